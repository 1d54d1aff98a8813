import { $, get, place, post, rememberName, say, showVideo, spaced, typing, write } from "./common.js";

const FIRST_LOOK_MS = 700;
let card = null;
let sending = false;

async function refresh() {
  const name = localStorage.scorer ?? "";
  const state = await get(`state?by=${encodeURIComponent(name)}`, "robotrial cannot be reached.");
  if (!state) return;
  card = name ? state.next : null;
  write("study", state.study);
  write("count", name ? `${state.left} to score` : "");
  $("card").hidden = !card;
  $("dark").hidden = Boolean(card);
  say("idle", card ? null : name ? "Nothing is left for you to score." : "Enter your name to begin.");
  showVideo(card);
  if (!card) return;
  write("place", place(card));
  write("instruction", card.instruction || card.task);
  say("goal", card.stages.length ? `Stages: ${card.stages.map(spaced).join(", ")}` : null);
}

async function judge(success) {
  if (!card || sending) return;
  sending = $("yes").disabled = $("no").disabled = true;
  await post("review", { by: localStorage.scorer, trial: card.trial, attempt: card.attempt, success });
  await refresh();
  // The second half of a double click must not score the next video.
  setTimeout(() => (sending = $("yes").disabled = $("no").disabled = false), FIRST_LOOK_MS);
}

rememberName("scorer");
$("by").addEventListener("change", () => ($("by").blur(), refresh()));
$("yes").onclick = () => judge(true);
$("no").onclick = () => judge(false);
addEventListener("keydown", (event) => {
  if (typing(event) || event.repeat || event.ctrlKey || event.metaKey) return;
  ({ s: $("yes"), f: $("no") })[event.key.toLowerCase()]?.click();
});
refresh();
setInterval(() => card || refresh(), 2000);
