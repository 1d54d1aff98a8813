"""What makes any page readable, measured in the browser."""

import os
from pathlib import Path

FAINT = """() => {
  const pen = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const known = new Map(), faint = new Set();
  function luminance(layers) {
    const key = layers.join();
    if (!known.has(key)) {
      for (const fillStyle of ["#fff", ...layers]) {
        Object.assign(pen, { fillStyle }).fillRect(0, 0, 1, 1);
      }
      const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((v) => v / 255)
        .map((v) => (v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4));
      known.set(key, 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05);
    }
    return known.get(key);
  }
  const behind = (part) =>
    part ? [...behind(part.parentElement), getComputedStyle(part).backgroundColor] : [];
  for (const part of document.body.querySelectorAll("*")) {
    const text = [...part.childNodes].find((node) => node.nodeType === 3 && node.data.trim());
    if (!text || !part.checkVisibility() || part.closest(":disabled")) continue;
    const style = getComputedStyle(part), layers = behind(part);
    const ink = part.ownerSVGElement ? style.fill : style.color;
    const ends = [layers, [...layers, ink]].map(luminance);
    const ratio = Math.max(...ends) / Math.min(...ends);
    if (ratio < 4.5) faint.add(`${part.tagName}.${part.classList}: ${ratio.toFixed(2)}`);
  }
  return [...faint];
}"""


def look(page, name):
    """Nothing sticks out sideways, and in both themes all text has WCAG's contrast of 4.5.

    With ROBOTRIAL_SCREENSHOTS set to a folder, pictures are kept there.
    """
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        if folder := os.environ.get("ROBOTRIAL_SCREENSHOTS"):
            whole = name.startswith("report")
            page.screenshot(path=Path(folder) / f"{name}-{scheme}.png", full_page=whole)
        assert page.evaluate(FAINT) == [], (name, scheme)
