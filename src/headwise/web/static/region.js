// Selection of a region by dragging over a preview. Its field also accepts typed values.

import { clamp, createElement, fitFrame } from "./dom.js";

const MIN_SIDE_PIXELS = 8;

/**
 * Cover `container`, which shows a frame of `frameSize`, until the user drags a rectangle or
 * presses Escape. Then enter the rectangle in the input `field`, as if it had been typed.
 */
export function selectRegion(container, frameSize, field, mirrored = false) {
  container.querySelector(".region-selector")?.remove();
  const layer = createElement("div", { className: "region-selector", tabIndex: -1 });
  const hint = createElement("p", { textContent: "Drag around the heads to report." });
  const outline = createElement("div", { hidden: true });
  layer.append(hint, outline);
  container.append(layer);
  layer.focus();
  layer.onkeydown = ({ key }) => key === "Escape" && layer.remove();

  function getPoint({ clientX, clientY }) {
    const bounds = layer.getBoundingClientRect();
    const { scale, left, top } = fitFrame(frameSize, layer);
    const x = clamp((clientX - bounds.x - left) / scale, 0, frameSize.width);
    const y = clamp((clientY - bounds.y - top) / scale, 0, frameSize.height);
    return { x, y, layerX: left + scale * x, layerY: top + scale * y };
  }

  layer.onpointerdown = (downEvent) => {
    layer.setPointerCapture(downEvent.pointerId);
    hint.hidden = true;
    const start = getPoint(downEvent);
    layer.onpointermove = (event) => {
      const end = getPoint(event);
      const [left, width] = getSpan(start.layerX, end.layerX).map((value) => `${value}px`);
      const [top, height] = getSpan(start.layerY, end.layerY).map((value) => `${value}px`);
      Object.assign(outline.style, { left, top, width, height });
      outline.hidden = false;
    };
    layer.onpointerup = (event) => {
      const end = getPoint(event);
      layer.remove();
      const [x, width] = getSpan(start.x, end.x);
      const [y, height] = getSpan(start.y, end.y);
      if (Math.min(width, height) < MIN_SIDE_PIXELS) return;
      field.value = [mirrored ? frameSize.width - x - width : x, y, width, height].map(Math.round);
      field.dispatchEvent(new Event("change"));
    };
  };
}

function getSpan(first, second) {
  return [Math.min(first, second), Math.abs(second - first)];
}
