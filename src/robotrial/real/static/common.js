// What both pages share. Text only ever enters a page through textContent.

export const $ = (id) => document.getElementById(id);
export const spaced = (code) => code.replaceAll("_", " ");
export const randomId = () => crypto.getRandomValues(new Uint32Array(3)).join("-");

// A reload is still the same page, and another tab is not.
const page = (sessionStorage.page ??= randomId());
export const pulse = () => fetch(`pulse?page=${page}`, { signal: AbortSignal.timeout(1000) });

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

export function write(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
}

export function say(id, text) {
  write(id, text ?? "");
  $(id).hidden = !text;
}

export function label(button, text, key) {
  if (button.dataset.label === text) return button;
  button.dataset.label = text;
  button.replaceChildren(text, ...(key === undefined ? [] : [element("kbd", "", String(key))]));
  return button;
}

export function showVideo(card) {
  const address = card && `run/videos/${String(card.trial).padStart(7, "0")}-${card.attempt}.mp4`;
  $("replay").hidden = !address;
  if (!address) $("replay").pause();
  else if ($("replay").getAttribute("src") !== address) $("replay").src = address;
}

export function place(card) {
  return `${card.task} · start ${card.start}`;
}

export function rememberName(key) {
  $("by").value = localStorage[key] ?? "";
  $("by").addEventListener("change", () => (localStorage[key] = $("by").value.trim()));
}

// A request that is lost is sent once more under the same id, which the server counts once.
export async function post(path, fields = {}) {
  const by = $("by").value.trim() || "operator";
  const body = JSON.stringify({ by, page, request: randomId(), ...fields });
  const send = () => fetch(path, { method: "POST", headers: { "Content-Type": "application/json" }, body });
  const reply = await send().catch(send).catch(() => null);
  say("refusal", reply?.ok ? null : reply ? await reply.text() : "That did not reach robotrial.");
  return Boolean(reply?.ok);
}

export async function get(path, lost) {
  const reply = await fetch(path, { signal: AbortSignal.timeout(5000) }).catch(() => null);
  const state = reply?.ok ? await reply.json().catch(() => null) : null;
  const refused = reply?.status === 403 && "robotrial has been started again. Open its new link.";
  say("offline", state ? null : refused || lost);
  return state;
}

export const typing = (event) => event.target.matches("textarea, input:not([type=range])");

// After a click, Enter and Space go back to being the page's own keys.
addEventListener("click", (event) => event.detail && event.target.closest("button")?.blur());
