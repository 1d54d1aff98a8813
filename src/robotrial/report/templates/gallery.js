// Videos side by side. Each loads when it comes into view, and rests on its last frame.
const nearby = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) if (isIntersecting) loadClip(target);
}, { rootMargin: "300px" });

function loadClip(clip) {
  if (clip.src) return;
  clip.onloadedmetadata = () => {
    if (clip.paused) clip.currentTime = clip.duration;
  };
  clip.src = data.films[clip.parentElement.dataset.row][0];
}

for (const gallery of document.querySelectorAll(".gallery")) {
  const clips = [...gallery.querySelectorAll("video")];
  const button = gallery.querySelector(".play");
  const anyPlaying = () => clips.some((clip) => !clip.paused);
  for (const clip of clips) {
    nearby.observe(clip);
    clip.onplay = clip.onpause = () => (button.textContent = anyPlaying() ? "Pause" : "Play all");
  }
  button.onclick = () => {
    if (anyPlaying()) return clips.forEach((clip) => clip.pause());
    for (const clip of clips) {
      loadClip(clip);
      clip.currentTime = 0;
      // Pausing before playback has begun rejects the promise, and is no fault.
      clip.play().catch((error) => error.name === "AbortError" || console.error(error));
    }
  };
  for (const clip of gallery.querySelectorAll(".clip")) {
    clip.onclick = () => openTrial(data.columns.row.values.indexOf(Number(clip.dataset.row)));
  }
}
