// The trials, as columns. Text only ever enters the page as text nodes.
const data = JSON.parse(document.getElementById("trial-data").textContent);

/** One field of the trial at a place in the list; null where it is unknown. */
function field(name, index) {
  const column = data.columns[name];
  if (!column) return null;
  return (column.codes ? column.values[column.codes[index]] : column.values[index]) ?? null;
}

/** The addresses of a trial's video and trace, if it has them. */
function filmOf(index) {
  return data.films[field("row", index)];
}

/** A field as it is shown. Only robotrial's own codes lose their underscores. */
function shown(name, value) {
  if (name === "progress") return `${Number((100 * value).toFixed(1))}%`;
  const isCode = name === "failure" || name === "end_reason";
  return isCode ? value.replaceAll("_", " ") : String(value);
}

function heading(name) {
  return name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}
