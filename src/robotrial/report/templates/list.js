// The list of trials. Only one page of rows is ever drawn.
const PAGE = 20;
const MOST_TALLIED = 12;
const varies = (name) => data.columns[name]?.values.length > 1;
const listed = ["trial", "policy", "task", "condition", "start", "outcome", "failure", "progress",
  "steps", "collisions", "interventions", "attempts"]
  .filter((name) => (name === "task" || name === "condition" ? varies(name) : data.columns[name]));
const trialTable = document.getElementById("trial-table");
const [previous, next] = ["previous", "next"].map((id) => document.getElementById(id));
const counted = (count) => count.toLocaleString("en");
let matches = [];
let first = 0;

function applyFilters() {
  const filters = currentFilters();
  matches = passing(filters);
  showFilters(filters);
  showTally(filters.size ? matches : []);
  turnTo(0);
}

/** Successes among the listed trials, so that a figure can be checked against them. */
function showTally(indices) {
  const sides = new Map();
  for (const index of indices) {
    const outcome = field("outcome", index);
    if (!OUTCOMES.scored.includes(outcome)) continue;
    const condition = field("condition", index);
    const name = field("policy", index) + (condition === "nominal" ? "" : `, under ${condition}`);
    const side = sides.get(name) ?? sides.set(name, [0, 0]).get(name);
    side[0] += outcome === "success";
    side[1] += 1;
  }
  const parts = [...sides].map(([name, side]) =>
    element("span", {}, element("bdi", {}, name), " ", element("b", {}, side.map(counted).join("/"))));
  const fits = parts.length > 0 && parts.length <= MOST_TALLIED;
  document.getElementById("tally").replaceChildren(...(fits ? ["Succeeded:", ...parts] : []));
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
  const [from, to, all] = [first + 1, first + page.length, matches.length].map(counted);
  document.getElementById("shown").textContent = page.length ? `${from}–${to} of ${all}` : "No trial matches";
  previous.disabled = first === 0;
  next.disabled = first + PAGE >= matches.length;
}

trialTable.tHead.append(element("tr", {}, ...[...listed.map(heading), ""].map((text) => element("th", {}, text))));
previous.onclick = () => turnTo(first - PAGE);
next.onclick = () => turnTo(first + PAGE);
addEventListener("hashchange", () => {
  player.close();
  applyFilters();
});
applyFilters();
