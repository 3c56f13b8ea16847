// The camera panel: its controls, and the overlay, plot and table of the live results.

import { CameraSession } from "./camera_session.js";
import {
  createHeadLabel,
  createTableRow,
  formatAngle,
  getElement,
  resetCanvas,
  setText,
  showMessage,
} from "./dom.js";
import { drawHeads, drawMosaic } from "./drawing.js";
import { removeEventsBefore, showEvents } from "./events.js";
import { getFrameSize, getTime } from "./frames.js";
import { AnglePlot } from "./plot.js";
import { selectRegion } from "./region.js";
import { calibratedSize } from "./settings.js";

const CAMERA_CONSTRAINTS = { width: 640, height: 480, frameRate: 30, facingMode: "user" };
const CAMERA_ERROR_MESSAGES = {
  NotAllowedError:
    "Camera access was denied. Allow it in the browser's address bar, then press Start camera.",
  NotFoundError: "No camera was found. You can still choose a photo or video.",
  NotReadableError: "The camera cannot be read. Another program may be using it.",
};
// Numbers that change on every frame are unreadable.
const TABLE_INTERVAL_SECONDS = 0.1;
// The angles on display are removed if no result replaces them within this time.
const RESULT_TIMEOUT_SECONDS = 1.4;
// A result that arrives later than this, as the first one after a stall does, is only plotted.
const MAX_LATENCY_SECONDS = 2;
const STALENESS_CHECK_MILLISECONDS = 200;

const video = getElement("preview");
const plot = new AnglePlot(getElement("plot"));
let session = null;
let isStarting = false;
// When the result on display arrived, or a model began to load. It is null while the camera is off.
let resultTime = null;
let isLoading = false;
// Whether the message on display is that of a zero command without a head.
let isZeroRequested = false;
let activeRegion = null;
let tableTime = 0;
let speedSample = null;

export function initCameraPanel() {
  const regionField = getElement("camera-region");
  getElement("camera-switch").onclick = () => (session ? stopCamera() : startCamera());
  getElement("set-zero").onclick = () => sendCommand({ zero: true });
  getElement("clear-zero").onclick = () => sendCommand({ zero: false });
  getElement("mirror").onchange = showMirrorSetting;
  getElement("model").onchange = changeModel;
  getElement("anonymize").addEventListener("change", changeAnonymization);
  regionField.onchange = () => sendCommand({ region: regionField.value });
  getElement("camera-select").onclick = () =>
    selectRegion(getElement("stage"), getFrameSize(video), regionField, getElement("mirror").checked);
  addEventListener("pagehide", () => stopCamera());
  setInterval(checkStaleness, STALENESS_CHECK_MILLISECONDS);
  showMirrorSetting();
  changeAnonymization();
  startCamera();
}

async function startCamera() {
  if (isStarting) return;
  isStarting = true;
  showMessage("camera-message", "");
  setText("camera-state", "Waiting for the camera…");
  try {
    // A calibration holds for one mode of the camera, and not for a crop of another.
    const [width, height] = calibratedSize ?? [];
    const constraints = { ...CAMERA_CONSTRAINTS, ...(width && { width, height, resizeMode: "none" }) };
    const stream = await navigator.mediaDevices.getUserMedia({ video: constraints });
    const listener = { onState: showState, onResult: showResult, onFailure: stopCamera };
    const query = {
      model: getElement("model").value,
      region: getElement("camera-region").value,
      anonymize: getElement("anonymize").checked,
    };
    session = new CameraSession(video, stream, query, listener);
    setText("camera-switch", "Stop camera");
    showLoading();
  } catch (error) {
    stopCamera(
      CAMERA_ERROR_MESSAGES[error.name] ?? `The camera cannot be started: ${error.message}`,
    );
  }
  isStarting = false;
}

function stopCamera(errorMessage = "") {
  session?.close();
  session = null;
  resultTime = null;
  clearResult("The camera is off.");
  showMessage("camera-message", errorMessage);
  setText("camera-switch", "Start camera");
  getElement("set-zero").disabled = getElement("camera-select").disabled = true;
  showZero(null);
}

function sendCommand(command) {
  isZeroRequested = command.zero === true;
  session?.sendCommand(command);
}

function changeModel() {
  if (!session) return;
  sendCommand({ model: getElement("model").value });
  showLoading();
}

function changeAnonymization() {
  const { checked } = getElement("anonymize");
  getElement("mosaic").hidden = !checked;
  sendCommand({ anonymize: checked });
}

function showLoading() {
  resultTime = getTime();
  isLoading = true;
  clearResult(`Loading ${getElement("model").value}…`);
  // Track ids restart, so earlier lines would be joined to other people's.
  plot.clear();
}

function showState({ model, zero, region, notice }) {
  resultTime = getTime();
  isLoading = false;
  if (String(region) !== String(activeRegion)) plot.clear();
  activeRegion = region;
  getElement("model").value = model;
  getElement("set-zero").disabled = getElement("camera-select").disabled = false;
  setText("camera-model", `Model: ${model}`);
  showMessage("camera-message", notice ?? "");
  showZero(zero);
}

function showResult(result) {
  const { time_s: time, heads, mosaic } = result;
  plot.addFrame(time, heads);
  const latency = getTime() - time;
  if (latency > MAX_LATENCY_SECONDS) return;
  resultTime = getTime();
  setText("camera-state", "");
  if (isZeroRequested && heads.length) {
    isZeroRequested = false;
    showMessage("camera-message", "");
  }
  if (mosaic) drawMosaic(getElement("mosaic"), mosaic);
  const mirrored = getElement("mirror").checked;
  drawHeads(getElement("drawing"), getFrameSize(video), heads, activeRegion, mirrored);
  showEvents(result);
  if (time - tableTime >= TABLE_INTERVAL_SECONDS) {
    tableTime = time;
    getElement("heads").replaceChildren(...heads.map(createHeadRow));
  }
  updateSpeed(latency);
}

/** Remove the angles on display, and show `status` over the preview in their place. */
function clearResult(status) {
  speedSample = null;
  resetCanvas(getElement("drawing"));
  resetCanvas(getElement("mosaic"));
  removeEventsBefore(Infinity);
  getElement("heads").replaceChildren();
  setText("speed", "");
  setText("camera-state", status);
}

function checkStaleness() {
  const now = getTime();
  if (resultTime === null || now - resultTime <= RESULT_TIMEOUT_SECONDS) return;
  const isCameraRunning = now - session.latestFrameTime < RESULT_TIMEOUT_SECONDS / 2;
  let cause = isCameraRunning ? "server" : "camera";
  if (isLoading) cause = `server to load ${getElement("model").value}`;
  clearResult(`Not live: waiting for the ${cause}…`);
  plot.addFrame(now, []);
}

function updateSpeed(latency) {
  if (!speedSample) {
    speedSample = { startTime: getTime(), frameCount: 0, totalLatency: 0 };
    return;
  }
  speedSample.frameCount++;
  speedSample.totalLatency += latency;
  const elapsed = getTime() - speedSample.startTime;
  if (elapsed < 1) return;
  const frameRate = Math.round(speedSample.frameCount / elapsed);
  const milliseconds = Math.round((1000 * speedSample.totalLatency) / speedSample.frameCount);
  setText("speed", `${frameRate} frames/s, ${milliseconds} ms latency`);
  speedSample = null;
}

function createHeadRow({ label, color, yaw, pitch, roll, uncertainty }) {
  const angles = [yaw, pitch, roll].map(formatAngle);
  return createTableRow([createHeadLabel(label, color), ...angles, `${Math.round(uncertainty)}°`]);
}

function showZero(zero) {
  const clearButton = getElement("clear-zero");
  // Disabling the focused button would reset the keyboard focus.
  if (!zero && document.activeElement === clearButton) getElement("set-zero").focus();
  clearButton.disabled = !zero;
  const [yaw, pitch, roll] = zero?.map(formatAngle) ?? [];
  const note = `Angles are measured from yaw ${yaw}, pitch ${pitch}, roll ${roll}.`;
  setText("zero-note", zero ? note : "");
}

function showMirrorSetting() {
  const { checked } = getElement("mirror");
  getElement("stage").classList.toggle("mirrored", checked);
  getElement("mirror-note").hidden = !checked;
}
