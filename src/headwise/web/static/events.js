// The live events, as labels over the preview.

import { createElement, createHeadLabel, getElement } from "./dom.js";

const GESTURE_DISPLAY_SECONDS = 3;

// The list's items, by their text. Unchanged ones stay, so that screen readers do not repeat them.
const items = new Map();

/** Show a frame's gestures for a few seconds, and each head's turn for as long as it continues. */
export function showEvents({ time_s: time, heads, gestures, turned_away: turnedAway }) {
  for (const gesture of gestures) showItem(gesture, gesture.event, time + GESTURE_DISPLAY_SECONDS);
  for (const track of turnedAway) {
    const isVisible = heads.some(({ label }) => label === track.label);
    showItem(track, isVisible ? "turned away" : "turned away or out of view", time);
  }
  removeEventsBefore(time);
}

export function removeEventsBefore(time) {
  for (const [key, { element, endTime }] of items) {
    if (endTime >= time) continue;
    element.remove();
    items.delete(key);
  }
}

function showItem({ label, color }, text, endTime) {
  const key = `${label} ${text}`;
  let element = items.get(key)?.element;
  if (!element) {
    element = getElement("events").appendChild(createElement("li"));
    element.append(createHeadLabel(label, color), ` ${text}`);
  }
  items.set(key, { element, endTime });
}
