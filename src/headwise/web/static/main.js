import { initCameraPanel } from "./camera.js";
import { getElement } from "./dom.js";
import { initFilePanel } from "./upload.js";

const response = await fetch("/settings");
const { models, calibrated_size: calibratedSize } = await response.json();
getElement("model").replaceChildren(...models.map((name) => new Option(name, name)));
initFilePanel();
initCameraPanel(calibratedSize);
