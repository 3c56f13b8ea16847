// DOM and formatting helpers that the camera panel and the file panel share.

export function getElement(id) {
  return document.getElementById(id);
}

/** Create an element with the given properties. Use `textContent` for text, never markup. */
export function createElement(tagName, properties = {}) {
  return Object.assign(document.createElement(tagName), properties);
}

/** Set an element's text only if it differs, so that screen readers do not repeat it. */
export function setText(id, text) {
  const element = getElement(id);
  if (element.textContent !== text) element.textContent = text;
}

/** Show a message, with any `headwise ...` command in it as code. */
export function showMessage(id, text) {
  const parts = text.split(/`(headwise [^`]*)`/);
  getElement(id).replaceChildren(
    ...parts.map((part, index) => (index % 2 ? createElement("code", { textContent: part }) : part)),
  );
}

/** Create a table row. Each cell is a string or an element; strings are never parsed as markup. */
export function createTableRow(cells) {
  const row = createElement("tr");
  for (const cell of cells) row.insertCell().append(cell);
  return row;
}

/** Create the label of a head, underlined in the color of its box. */
export function createHeadLabel(text, color) {
  const label = createElement("span", { className: "head-label", textContent: text });
  label.style.borderColor = color;
  return label;
}

/** Format an angle as whole degrees with an explicit sign. */
export function formatAngle(degrees) {
  const rounded = Math.round(degrees);
  return `${rounded < 0 ? "−" : "+"}${Math.abs(rounded)}°`;
}

/** Clear a canvas, match its resolution to the display, and return a context in CSS pixels. */
export function resetCanvas(canvas) {
  const width = Math.round(canvas.clientWidth * devicePixelRatio);
  const height = Math.round(canvas.clientHeight * devicePixelRatio);
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const context = canvas.getContext("2d");
  context.reset();
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}

/** Return the scale and the offset at which a frame is fitted into the center of `element`. */
export function fitFrame({ width, height }, { clientWidth, clientHeight }) {
  const scale = Math.min(clientWidth / width, clientHeight / height);
  return { scale, left: (clientWidth - scale * width) / 2, top: (clientHeight - scale * height) / 2 };
}

export function clamp(value, min, max) {
  return Math.max(Math.min(value, max), min);
}
