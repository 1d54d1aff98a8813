// One trial's video, in step with plots of its state and actions. Time t shows step ⌊t × hz⌋.
const player = document.getElementById("player");
const video = player.querySelector("video");
const plots = player.querySelector(".plots");
const now = player.querySelector(".now");
const FACTS = ["instruction", "outcome", "failure", "end_reason", "error", "progress", "steps",
  "collisions", "interventions", "condition", "seed", "object", "scene", "camera"];
let loading = null;
let playing = null;

function openTrial(index) {
  const start = field("start", index);
  document.getElementById("player-title").textContent = [
    `Trial ${field("trial", index)}`, field("policy", index), field("task", index),
    ...(start === null ? [] : [`start ${start}`]),
  ].join(" · ");
  player.querySelector("dl").replaceChildren(...FACTS.flatMap((name) => {
    const value = field(name, index);
    if (value === null || value === "") return [];
    return [element("dt", {}, heading(name)), element("dd", {}, shown(name, value))];
  }));
  const film = filmOf(index);
  loading = playing = null;
  plots.replaceChildren();
  now.textContent = "";
  player.classList.toggle("filmed", Boolean(film));
  player.showModal();
  if (!film) return;
  const [src, trace] = film;
  Object.assign(video, { autoplay: true, src });
  if (trace) loadTrace(trace);
  else plots.append(element("h4", {}, "This trial has no stored steps."));
}

function loadTrace(src) {
  const script = (loading = element("script", { src }));
  script.onload = script.onerror = () => {
    script.remove();
    if (script !== loading) return;
    if (script.trace) drawTrace(script.trace);
    else plots.append(element("h4", {}, `${decodeURIComponent(src)} is missing from beside this page.`));
  };
  document.head.append(script);
}

function drawTrace(trace) {
  const current = (playing = { trace, readouts: [], step: null });
  for (const panel of trace.panels) {
    const names = Object.keys(panel.lines);
    const keys = names.length > 1 ? names : [];
    plots.append(element("h4", {}, panel.title,
      ...keys.map((name) => element("span", { className: `key ${name}` }, name))));
    panel.labels.forEach((label, dimension) => {
      const lines = names.map((name) => [name, panel.lines[name][dimension]]);
      const readout = element("output", {});
      current.readouts.push([readout, lines[0][1]]);
      plots.append(element("span", { className: "label", title: label }, label), strip(lines, trace), readout);
    });
  }
  (function follow() {
    if (playing !== current) return;
    showStep();
    requestAnimationFrame(follow);
  })();
}

function svg(tag, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

/** One dimension's lines on a shared scale. Each value holds for its step, and a null is a gap. */
function strip(lines, trace) {
  const known = lines.flatMap(([, values]) => values).filter((value) => value !== null);
  const low = known.reduce((a, b) => Math.min(a, b), Infinity);
  const high = known.reduce((a, b) => Math.max(a, b), -Infinity);
  const height = (value) => (high > low ? 90 - (80 * (value - low)) / (high - low) : 50).toFixed(1);
  const drawing = svg("svg", { viewBox: `0 0 ${trace.steps} 100`, preserveAspectRatio: "none" });
  for (const [step] of trace.incidents) {
    drawing.append(svg("path", { class: "incident", d: `M${step + 0.5} 0V100` }));
  }
  for (const [name, values] of lines) {
    const moves = values.map((value, step) => value === null ? ""
      : `${(values[step - 1] ?? null) === null ? `M${step} ` : "V"}${height(value)}H${step + 1}`);
    drawing.append(svg("path", { class: name, d: moves.join("") }));
  }
  const title = known.length ? `From ${low} to ${high}` : "";
  const area = element("div", { className: "strip", title }, drawing);
  area.onpointerdown = area.onpointermove = (event) => {
    if (event.buttons !== 1) return;
    const box = area.getBoundingClientRect();
    const step = Math.floor(((event.clientX - box.left) / box.width) * trace.steps);
    video.pause();
    // The middle of the frame, so that rounding cannot show its neighbour.
    video.currentTime = (Math.max(0, Math.min(step, trace.steps - 1)) + 0.5) / trace.hz;
  };
  return area;
}

function showStep() {
  const { trace, readouts } = playing;
  const step = Math.max(0, Math.min(Math.floor(video.currentTime * trace.hz), trace.steps - 1));
  if (step === playing.step) return;
  playing.step = step;
  plots.style.setProperty("--cursor", `${(100 * (step + 0.5)) / trace.steps}%`);
  for (const [readout, values] of readouts) readout.textContent = values[step] ?? "";
  const last = trace.incidents.findLast(([at]) => at <= step);
  const incident = last ? ` · ${last[1].replaceAll("_", " ")} ${last[2]} at step ${last[0]}` : "";
  now.textContent = `Step ${step} of ${trace.steps}${incident}`;
}

player.onclose = () => {
  if (player.open) return;
  loading = playing = null;
  video.pause();
};
player.onclick = (event) => event.target === player && player.close();
