// Links within the page: unfold what they lead to, and bring it into view.
function goTo(hash) {
  const target = document.getElementById(hash.slice(1).split("?")[0]);
  if (!target) return;
  for (let part = target; part; part = part.parentElement.closest("details")) part.open = true;
  target.scrollIntoView();
}

// The browser notes where the reader was before anything moves, which is what Back returns to.
addEventListener("click", (event) => {
  const hash = event.target.closest("a")?.getAttribute("href");
  if (hash?.startsWith("#") && !(event.ctrlKey || event.metaKey || event.shiftKey)) setTimeout(goTo, 0, hash);
});
if (performance.getEntriesByType("navigation")[0]?.type === "navigate") goTo(location.hash);
