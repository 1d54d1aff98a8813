import { $, element, get, label, place, post, pulse, rememberName, say, showVideo, spaced, typing, write } from "./common.js";
import * as form from "./scoring.js";

const POLL_MS = 200;
// For this long after the page changes, a second click or key press cannot move the robot.
const SETTLE_MS = 600;
const MODES = {
  manual: "Manual mode: robotrial cannot stop the robot. Keep the emergency stop in your hand.",
  rehearsal: "Rehearsal: the arm is simulated, and these trials never count as real ones.",
};
const BUSY = { resetting: "Resetting the robot. Keep clear.", reconnecting: "Reconnecting…" };

let state = null;
let scene = ""; // the phase and attempt that the panel was built for
let changedAt = 0;
let ticked = [];
let editing = null; // a past attempt whose verdict is being corrected
let watching = false;
let rows = 30;
let listed = "";
let asked = 0;
let stops = 0;
let marking = Promise.resolve();

const phase = () => (editing ? "scoring" : state.phase);
const card = () => editing ?? state.current;
const moving = () => ["running", "resetting"].includes(state?.phase);
const settled = () => performance.now() - changedAt > SETTLE_MS;

async function refresh() {
  const turn = ++asked;
  const advice = state?.mode === "manual" ? "" : " If the robot is still moving, use its emergency stop.";
  const fresh = await get(`state?shown=${rows}`, `robotrial cannot be reached.${advice}`);
  if (!fresh || turn !== asked) return;
  state = fresh;
  if (moving()) {
    editing = null;
    $("ask").close();
  }
  draw();
}

function stop() {
  stops++;
  post("stop");
}

async function act(path, fields = {}, about = card()) {
  const before = stops;
  const done = await post(path, { ...(about && { trial: about.trial, attempt: about.attempt }), ...fields });
  if (done && stops !== before) stop(); // on a slow network, a stop can overtake the start
  if (done && (path === "score" || path === "void")) editing = null;
  await refresh();
}

function draw() {
  // A mark can arrive just after the stop, and then belongs in the form.
  const marks = phase() === "scoring" ? [card().stage, card().interventions, card().collisions] : "";
  const now = `${phase()} ${card()?.code} ${marks}`;
  if (now !== scene) build(now);
  write("study", state.study);
  write("blind", state.phase === "unblinded" ? "Unblinded" : "Blind");
  write("count", `${state.done} of ${state.total}`);
  Object.assign($("progress"), { max: state.total, value: state.done });
  say("mode", MODES[state.mode]);
  write("fault", state.problem ?? "");
  $("problem").hidden = !state.problem;
  $("reconnect").disabled = state.phase === "reconnecting";
  const [stop, stopped] = state.mode === "manual" ? ["End the trial", "Ending…"] : ["Stop", "Stopping…"];
  label($("stop"), state.halted ? stopped : stop, "Space");
  drawCard();
  drawViewer();
  drawHistory();
  if (phase() === "ready") drawReady();
  if (phase() === "running") drawRunning();
}

function build(now) {
  if (now.split(" ")[1] !== scene.split(" ")[1] || ticked.length !== state.checklist.length) {
    ticked = state.checklist.map(() => false);
  }
  [scene, changedAt, watching] = [now, performance.now(), Boolean(editing)];
  document.body.className = phase();
  if (moving() || phase() === "ready") document.activeElement.blur();
  for (const part of document.querySelectorAll("[data-phase]")) {
    part.hidden = !part.dataset.phase.split(" ").includes(phase());
  }
  write("busy", BUSY[phase()] ?? "");
  scrollTo(0, 0);
  $("checklist").replaceChildren(...state.checklist.map((text, at) => item(text, at, () => tick(at))));
  $("marks").replaceChildren(...(card()?.stages ?? []).map((name, at) => item(spaced(name), at, () => reach(at + 1))));
  $("void").hidden = state.phase === "unblinded";
  if (phase() === "scoring") form.open(card(), state.failures);
}

function item(text, at, onclick) {
  return Object.assign(label(element("button", ""), text, at < 9 ? at + 1 : undefined), { onclick });
}

function drawCard() {
  const shown = phase() === "no_robot" ? null : card();
  $("card").hidden = !shown;
  if (!shown) return;
  write("code", shown.code);
  write("place", place(shown) + (shown.attempt > 1 ? ` · attempt ${shown.attempt}` : ""));
  write("instruction", shown.instruction || shown.task);
  say("condition", shown.condition === "nominal" ? null : shown.condition);
}

function drawViewer() {
  const replayable = phase() === "scoring" && card().filmed;
  const replaying = replayable && watching;
  const settingUp = phase() === "ready" && state.live;
  showVideo(replaying ? card() : null);
  $("live").hidden = replaying || !state.live || !$("live").getAttribute("src");
  $("dark").hidden = replaying || state.live;
  $("ghost").hidden = $("fade").hidden = !(settingUp && state.reference);
  const reference = `run/references/${state.reference}`;
  if (state.reference && $("ghost").getAttribute("src") !== reference) $("ghost").src = reference;
  $("ghost").style.opacity = $("opacity").value / 100;
  const hint = state.reference ? "Match the scene to its ghost." : "A new start: what you set up now becomes its ghost.";
  write("hint", settingUp ? hint : "");
  $("watch").hidden = !replayable;
  label($("watch"), watching ? "Show live" : "Replay", "P");
}

function drawReady() {
  $("reset").hidden = !state.can_reset;
  label($("reset"), state.needs_reset ? "Reset the robot" : "Reset again", "R");
  $("reset").className = state.needs_reset ? "large go" : "large";
  $("reset").disabled = Boolean(state.problem) || !settled();
  [...$("checklist").children].forEach((each, at) => (each.ariaPressed = ticked[at]));
  $("all").hidden = ticked.length < 2;
  $("start").disabled = $("reset").disabled || state.needs_reset || ticked.includes(false);
}

function drawRunning() {
  const { seconds, stage, interventions, collisions } = card();
  const elapsed = Math.min(state.elapsed ?? seconds, seconds);
  write("elapsed", `${Math.floor(elapsed)} / ${seconds} s`);
  Object.assign($("time"), { max: seconds, value: elapsed });
  [...$("marks").children].forEach((each, at) => (each.ariaPressed = at < stage));
  label($("intervention"), `Intervention${interventions ? ` ×${interventions}` : ""}`, "I");
  label($("collision"), `Collision${collisions ? ` ×${collisions}` : ""}`, "C");
}

function drawHistory() {
  $("past").hidden = !state.attempts || moving();
  $("more").hidden = state.attempts <= rows;
  $("pooled").hidden = state.phase === "unblinded";
  $("early").hidden = !["ready", "no_robot"].includes(state.phase);
  const now = JSON.stringify(state.history);
  if (now !== listed) $("history").replaceChildren(...state.history.map(historyRow));
  listed = now;
}

function historyRow(past) {
  const [word, tone] = past.voided ? ["void", ""] : past.success ? ["success", "success"] : ["failure", "failure"];
  const why = past.voided ?? (past.score.completed && !past.success ? "done with help" : spaced(past.score.failure ?? ""));
  const condition = past.condition === "nominal" ? "" : past.condition;
  const about = [place(past), condition, why, past.score?.note].filter(Boolean).join(" · ");
  const correct = element("button", "small", "Correct");
  correct.hidden = Boolean(past.voided);
  correct.onclick = () => {
    editing = past;
    draw();
  };
  const cells = [element("span", "code", past.code), element("span", `tag ${tone}`, word), element("span", "about", about)];
  return element("div", "take", ...cells, correct);
}

function tick(at) {
  ticked[at] = !ticked[at];
  draw();
}

function reach(stage) {
  if (stage === card().stages.length) stop();
  mark({ kind: "stage", stage });
}

// One at a time, since a stage counts only if it came before any intervention.
function mark(fields) {
  const { trial, attempt } = card();
  marking = marking.then(() => post("mark", { trial, attempt, ...fields }));
}

function ask(question, consequence, verb, reason, then) {
  write("question", question);
  write("consequence", consequence);
  write("confirm", verb);
  $("because").hidden = reason === null;
  $("answer").value = reason ?? "";
  $("answer").oninput = () => ($("confirm").disabled = reason !== null && !$("answer").value.trim());
  $("answer").oninput();
  $("confirm").onclick = () => ($("ask").close(), then($("answer").value.trim() || null));
  $("ask").showModal();
}

const unblind = (reason) => act("unblind", { reason }, null);
const clicks = {
  // The second half of a double click on Start lands here. No other press is ever ignored.
  stop: (event) => (event.detail > 1 && !settled()) || stop(),
  reset: () => act("reset"),
  start: () => act("start", { ticked: ticked.length }),
  all: () => (ticked.fill(true), draw()),
  intervention: () => mark({ kind: "intervention" }),
  collision: () => mark({ kind: "collision" }),
  save: () => {
    $("save").disabled = true;
    act("score", form.verdict()).then(() => phase() === "scoring" && form.choose({}));
  },
  cancel: () => ((editing = null), draw()),
  void: () => {
    const about = card();
    const cause = form.cutShort(about) ? form.ending(about) : "";
    const consequence = "It stays in the log and in the report, and the trial is run again.";
    ask(`Void ${about.code}?`, consequence, "Void", cause, (reason) => act("void", { reason }, about));
  },
  unblind: () => ask("Unblind the study?", "No trial can be run or scored blind after this.", "Unblind", null, unblind),
  early: () => ask("End the study early?", "The remaining trials can never be run, and every rate will carry their worst case.", "Unblind", "", unblind),
  dismiss: () => $("ask").close(),
  reconnect: () => act("reconnect", {}, null),
  watch: () => ((watching = !watching), draw(), watching && $("replay").play().catch(() => {})),
  more: () => ((rows = state.attempts + 30), refresh()),
};
for (const [id, onclick] of Object.entries(clicks)) $(id).onclick = onclick;
$("opacity").oninput = draw;

const press = (id) => () => $(id).closest("[hidden]") || $(id).click();
const nth = (id, first) => (digit) => $(id).closest("[hidden]") || $(id).children[digit - first]?.click();
const KEYS = {
  ready: {
    r: press("reset"), a: () => clicks.all(), enter: press("start"), digit: nth("checklist", 1),
    g: () => (($("opacity").value = { 0: 45, 100: 0 }[$("opacity").value] ?? 100), draw()),
  },
  running: { i: press("intervention"), c: press("collision"), digit: nth("marks", 1) },
  scoring: {
    s: press("yes"), f: press("no"), v: press("void"), p: press("watch"), enter: press("save"),
    escape: press("cancel"), n: () => $("note").focus(), digit: nth("stages", 0),
    arrowright: () => form.stepFailure(1), arrowleft: () => form.stepFailure(-1),
  },
};

addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  // Even when this page has not yet heard that the robot is moving.
  if (key === "escape" || (key === " " && (moving() || !typing(event)))) stop();
  if (key === " " && (moving() || event.target === document.body)) event.preventDefault();
  if (!state || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  if ($("ask").open) {
    if (key === "enter" && typing(event)) event.preventDefault(), $("confirm").click();
    return;
  }
  const submits = key === "enter" && !event.shiftKey && event.target !== $("by");
  if (typing(event) && !submits) return void (["escape", "enter"].includes(key) && !event.shiftKey && event.target.blur());
  if (key === "enter" && event.target.matches("button, a")) return;
  const keys = KEYS[phase()] ?? {};
  const action = /^\d$/.test(key) ? keys.digit : keys[key];
  if (action) event.preventDefault(), action(Number(key));
});

function forever(work, pause) {
  const again = () => setTimeout(() => forever(work, pause), pause);
  // A hidden page has no stop key, so it falls silent and the robot holds.
  if (document.hidden) again();
  else work().then(again, again);
}

function nextFrame() {
  return new Promise((done) => {
    if (!state?.live) return done();
    $("live").onload = $("live").onerror = done;
    $("live").src = `live.jpg?${Date.now()}`;
  });
}

rememberName("operator");
forever(refresh, POLL_MS);
forever(pulse, POLL_MS);
forever(nextFrame, 70);
