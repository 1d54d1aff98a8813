// The list of trials: filters run over the columns, and only one page of rows is ever drawn.
const PAGE = 20;
const MOST_OPTIONS = 1000;
const varies = (name) => data.columns[name]?.values.length > 1;
const listed = ["trial", "policy", "task", "condition", "start", "outcome", "failure", "progress",
  "steps", "collisions", "interventions"]
  .filter((name) => (name === "task" || name === "condition" ? varies(name) : data.columns[name]));
const anyFilm = Object.keys(data.films).length > 0;
const trialTable = document.getElementById("trial-table");
const [previous, next] = ["previous", "next"].map((id) => document.getElementById(id));
const filters = new Map();
let matches = [];
let first = 0;

/** Add a control. `test` turns its value into a test of one trial. */
function addFilter(label, control, test) {
  control.oninput = () => {
    if (control.value) filters.set(label, test(control.value));
    else filters.delete(label);
    applyFilters();
  };
  document.getElementById("filters").append(element("label", {}, label, control));
}

function choice(name, options) {
  return element("select", { name }, new Option("all", ""),
    ...options.map((text, code) => new Option(text, code)));
}

function search(text) {
  const wanted = text.toLowerCase();
  const hits = Object.entries(data.columns).filter(([, column]) => column.codes)
    .map(([name, { values, codes }]) =>
      [codes, values.map((value) => shown(name, value).toLowerCase().includes(wanted))]);
  return (index) => String(field("trial", index)) === text
    || hits.some(([codes, found]) => found[codes[index]]);
}

function applyFilters() {
  const tests = [...filters.values()];
  matches = [];
  for (let index = 0; index < data.count; index++) {
    if (tests.every((test) => test(index))) matches.push(index);
  }
  turnTo(0);
}

function trialRow(index) {
  const cells = listed.map((name) => {
    const value = field(name, index);
    const className = name === "outcome" ? `outcome ${value}` : "";
    return element("td", {}, element("span", { className }, value === null ? "" : shown(name, value)));
  });
  const open = element("button", { type: "button" }, filmOf(index) ? "Play" : "Details");
  open.classList.toggle("quiet", !filmOf(index));
  return element("tr", { onclick: () => openTrial(index) }, ...cells, element("td", {}, open));
}

function turnTo(place) {
  first = place;
  const page = matches.slice(first, first + PAGE);
  trialTable.tBodies[0].replaceChildren(...page.map(trialRow));
  const [from, to, all] = [first + 1, first + page.length, matches.length]
    .map((count) => count.toLocaleString("en"));
  document.getElementById("shown").textContent = page.length ? `${from}–${to} of ${all}` : "No trial matches";
  previous.disabled = first === 0;
  next.disabled = first + PAGE >= matches.length;
}

for (const name of ["policy", "task", "condition", "outcome", "failure"]) {
  const column = data.columns[name];
  if (!column || column.values.length > MOST_OPTIONS || (name !== "failure" && !varies(name))) continue;
  addFilter(heading(name), choice(name, column.values.map((value) => shown(name, value))),
    (code) => (index) => column.codes[index] === Number(code));
}
if (anyFilm) {
  addFilter("Video", choice("video", ["filmed", "random sample"]),
    (code) => (code === "0" ? filmOf : (index) => field("sampled", index)));
}
addFilter("Search", element("input", { type: "search", name: "search", placeholder: "text or trial number" }), search);
trialTable.tHead.append(element("tr", {}, ...[...listed.map(heading), ""].map((text) => element("th", {}, text))));
previous.onclick = () => turnTo(first - PAGE);
next.onclick = () => turnTo(first + PAGE);
applyFilters();
