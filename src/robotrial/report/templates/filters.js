// Which trials are listed. The address holds the filters, as in #trials?policy=a&outcome=failure:
// a trial must pass every name, and any one of a name's values.
const sets = JSON.parse(document.getElementById("trial-sets").textContent);
const MOST_OPTIONS = 1000;
const OUTCOMES = { scored: ["success", "failure"], "no outcome": ["unscored", "pending"] };
const VIDEOS = { filmed: filmOf, "random sample": (index) => field("sampled", index) };

/** Each turns one value into a test of one trial. Any other name is a column. */
const TESTS = {
  outcome: (value) => among("outcome", Object.hasOwn(OUTCOMES, value) ? OUTCOMES[value] : [value]),
  video: (value) => (Object.hasOwn(VIDEOS, value) ? VIDEOS[value] : () => false),
  having: (name) => (index) => field(name, index) > 0,
  reached(value) {
    const [stage, stages] = value.split("/");
    return (index) => field("outcome", index) === "success" || field("progress", index) >= stage / stages - 1e-6;
  },
  set(key) {
    const { keep = true, rows } = sets[key] ?? {};
    const named = new Set(rows);
    return (index) => named.has(field("row", index)) === keep;
  },
  search(text) {
    const wanted = text.toLowerCase();
    const hits = Object.entries(data.columns).filter(([, column]) => column.codes)
      .map(([name, { values, codes }]) =>
        [codes, values.map((value) => shown(name, value).toLowerCase().includes(wanted))]);
    return (index) => String(field("trial", index)) === text
      || hits.some(([codes, found]) => found[codes[index]]);
  },
};

function among(name, values) {
  return (index) => values.includes(String(field(name, index)));
}

function currentFilters() {
  return new URLSearchParams(location.hash.match(/^#trials\?(.*)/)?.[1]);
}

/** The places in the list of the trials that pass. */
function passing(filters) {
  let found = Array.from({ length: data.count }, (_, index) => index);
  for (const name of new Set(filters.keys())) {
    const values = filters.getAll(name);
    const tests = Object.hasOwn(TESTS, name) ? values.map(TESTS[name]) : [among(name, values)];
    found = found.filter((index) => tests.some((test) => test(index)));
  }
  return found;
}

/** A control changes the address in place, so Back returns to the figure that led here. */
function setFilter(name, value) {
  const filters = currentFilters();
  if (value) filters.set(name, value);
  else filters.delete(name);
  history.replaceState(null, "", `#trials?${filters}`);
  applyFilters();
}

const controls = new Map();

function addControl(name, control) {
  control.oninput = () => setFilter(name, control.value);
  controls.set(name, control);
  document.getElementById("filters").append(element("label", {}, heading(name), control));
}

function addChoice(name, values) {
  const options = values.map((value) => new Option(shown(name, value), value));
  addControl(name, element("select", { name }, new Option("all", ""), ...options));
}

function described(name, values) {
  if (name === "set") return `Trials ${sets[values[0]]?.label ?? "of another version of this page"}`;
  if (name === "having") return `With ${values.join(" or ")}`;
  if (name === "reached") return `Reached stage ${values[0].replace("/", " of ")}`;
  return `${heading(name)}: ${values.join(", ")}`;
}

/** What no control can show becomes a button that takes the filter away. */
function showFilters(filters) {
  for (const [name, control] of controls) {
    const values = filters.getAll(name);
    const value = values.length === 1 ? values[0] : "";
    if (control.value !== value) control.value = value;
    if (control.selectedIndex < 0) control.value = "";
  }
  const others = [...new Set(filters.keys())].filter((name) => name && !controls.get(name)?.value);
  const chips = others.map((name) => element("button",
    { type: "button", className: "chip", title: "Remove this filter", onclick: () => setFilter(name, "") },
    described(name, filters.getAll(name))));
  const all = filters.size ? [element("a", { href: "#trials" }, "Show all")] : [];
  document.getElementById("chips").replaceChildren(...chips, ...all);
}

for (const name of ["policy", "task", "condition", "outcome", "failure"]) {
  const values = data.columns[name]?.values;
  if (!values || values.length > MOST_OPTIONS || (name !== "failure" && values.length < 2)) continue;
  addChoice(name, name === "outcome" ? [...values, "scored"] : values);
}
if (Object.keys(data.films).length) addChoice("video", Object.keys(VIDEOS));
addControl("search", element("input", { type: "search", name: "search", placeholder: "text or trial number" }));
