// The server's settings, which are the initial values of the page's controls.

import { getElement } from "./dom.js";

let settingsText = null;

/** The `[width, height]` of `--camera`, or null. */
export let calibratedSize = null;

/** Fetch the settings and apply them to the controls, unless they are unchanged. */
export async function loadSettings() {
  const text = await (await fetch("/settings")).text();
  if (text === settingsText) return;
  const { models, calibrated_size: size, anonymize, region } = JSON.parse(text);
  settingsText = text;
  calibratedSize = size;
  getElement("model").replaceChildren(...models.map((name) => new Option(name, name)));
  getElement("file-region").value = getElement("camera-region").value = region?.join() ?? "";
  const checkbox = getElement("anonymize");
  checkbox.disabled = anonymize;
  if (anonymize && !checkbox.checked) {
    checkbox.checked = true;
    checkbox.dispatchEvent(new Event("change"));
  }
}
