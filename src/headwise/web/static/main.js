import { initCameraPanel } from "./camera.js";
import { loadSettings } from "./settings.js";
import { initFilePanel } from "./upload.js";

await loadSettings();
initFilePanel();
initCameraPanel();
