// The form for a verdict, and for its correction.
import { $, element, label, spaced, write } from "./common.js";

const ENDINGS = {
  operator: "Stopped.",
  time_limit: "Time ran out.",
  finished: "The trial ended by itself.",
  policy_fault: "The policy failed to act, which counts as a failure.",
  rig_fault: "The rig failed.",
  stale_observation: "An observation was stale.",
  console_lost: "The console was lost.",
  shutdown: "robotrial was ended during this trial.",
  killed: "robotrial was killed during this trial.",
};
const ORDINARY = ["operator", "time_limit", "finished"];

let card, failures, draft;

export const ending = ({ ended }) => [ENDINGS[ended.cause], ended.error].filter(Boolean).join(" ");
export const cutShort = ({ ended }) => ![...ORDINARY, "policy_fault"].includes(ended.cause);

export function open(shown, classes) {
  [card, failures] = [shown, classes];
  const faulted = card.ended.cause === "policy_fault";
  const finished = card.stages.length > 0 && card.stage === card.stages.length;
  const marked = { completed: faulted ? false : finished || null, stage: card.stage, failure: null };
  const { completed, stage, failure } = card.score ?? marked;
  draft = { completed, stage: Math.min(stage ?? 0, Math.max(card.stages.length - 1, 0)), failure };
  $("interventions").value = card.interventions;
  $("interventions").min = card.score ? 0 : card.interventions;
  $("collisions").value = card.collisions;
  $("note").value = card.score?.note ?? "";
  $("reason").value = "";
  $("correcting").hidden = $("cancel").hidden = !card.score;
  $("yes").disabled = faulted;
  const advice = cutShort(card) && !card.score ? " Make sure that the robot has stopped. Then score what you saw, or void it." : "";
  write("ending", ending(card) + advice);
  $("ending").classList.toggle("bad", !ORDINARY.includes(card.ended.cause));
  const stages = ["nothing", ...card.stages.slice(0, -1)];
  $("stages").replaceChildren(...stages.map((name, stage) => chip(name, { stage }, stage < 10 ? stage : undefined)));
  $("failures").replaceChildren(...failures.map((failure) => chip(failure, { failure })));
  draw();
}

export function choose(change) {
  Object.assign(draft, change);
  draw();
}

export function stepFailure(by) {
  const at = failures.indexOf(draft.failure);
  if (!$("why").hidden) choose({ failure: failures.at(at < 0 && by < 0 ? -1 : (at + by) % failures.length) });
}

export function verdict() {
  const text = (id) => $(id).value.trim() || null;
  return {
    completed: draft.completed,
    stage: $("reached").hidden ? null : draft.stage,
    failure: $("why").hidden ? null : draft.failure,
    interventions: Number($("interventions").value),
    collisions: Number($("collisions").value),
    note: text("note"),
    reason: text("reason"),
  };
}

function chip(name, change, key) {
  const button = label(element("button", ""), spaced(name), key);
  button.onclick = () => choose(change);
  return button;
}

function draw() {
  const helped = Number($("interventions").value) > 0;
  label($("yes"), helped ? "Done with help" : "Success", "S");
  $("yes").className = `large ${helped ? "unsure" : "success"}`;
  $("yes").ariaPressed = draft.completed === true;
  $("no").ariaPressed = draft.completed === false;
  $("reached").hidden = card.stages.length < 2 || !(draft.completed === false || (draft.completed && helped));
  $("why").hidden = draft.completed !== false || $("yes").disabled || !failures.length;
  [...$("stages").children].forEach((each, stage) => (each.ariaPressed = stage === draft.stage));
  [...$("failures").children].forEach((each, at) => (each.ariaPressed = failures[at] === draft.failure));
  $("save").disabled = draft.completed === null || (Boolean(card.score) && !$("reason").value.trim());
}

$("yes").onclick = () => choose({ completed: true });
$("no").onclick = () => choose({ completed: false });
$("interventions").oninput = $("reason").oninput = draw;
