// The file panel: uploads a photo or video and collects the response of file_job.py.

import { Connection } from "./connection.js";
import { getElement, setText, showMessage } from "./dom.js";
import { selectRegion } from "./region.js";
import { clearResult, showResult } from "./result.js";

const CHUNK_BYTES = 1_000_000;

let activeJob = null;
// The file whose job or result is on display. It is processed again when its settings change.
let currentFile = null;

class FileJob {
  #file;
  #connection;
  #attachments = {};
  #currentAttachment = null;

  constructor(file) {
    this.#file = file;
    const settings = {
      model: getElement("model").value,
      region: getElement("file-region").value,
      anonymize: getElement("anonymize").checked,
    };
    this.#connection = new Connection(
      "/file",
      { name: file.name, size: file.size, ...settings },
      { onMessage: (message) => this.#handleMessage(message), onDisconnect: () => this.close() },
    );
    showProgressBar(true);
    setText("file-state", `Processing ${file.name}…`);
  }

  /** Stop the job, which also stops the server's work on it. */
  close(errorMessage = "") {
    this.#connection.close();
    if (activeJob !== this) return;
    activeJob = null;
    showProgressBar(false);
    setText("file-state", "");
    showMessage("file-message", errorMessage);
  }

  #handleMessage(message) {
    if (message instanceof Blob) {
      this.#currentAttachment.chunks.push(message);
      return;
    }
    if (message.ready) this.#uploadFile();
    if (message.progress) getElement("progress").value = message.progress;
    if (message.attachment) {
      this.#currentAttachment = { type: message.type, chunks: [] };
      this.#attachments[message.attachment] = this.#currentAttachment;
    }
    if (message.summary) {
      this.close(message.error);
      showResult(this.#file.name, message.summary, this.#attachments);
      scrollToPanel();
    } else if (message.error) {
      this.close(message.error);
      scrollToPanel();
    }
  }

  async #uploadFile() {
    try {
      // A dropped directory is indistinguishable from a file until it is read.
      await this.#file.slice(0, 1).arrayBuffer();
    } catch {
      this.close(`${this.#file.name}: not a readable file`);
      return;
    }
    for (let offset = 0; offset < this.#file.size; offset += CHUNK_BYTES) {
      this.#connection.send(this.#file.slice(offset, offset + CHUNK_BYTES));
    }
  }
}

export function initFilePanel() {
  getElement("choose").onclick = () => getElement("file").click();
  getElement("cancel").onclick = () => {
    const { name } = currentFile;
    resetPanel();
    setText("file-state", `${name}: cancelled.`);
  };
  for (const id of ["anonymize", "file-region"]) {
    getElement(id).addEventListener("change", () => currentFile && processFiles([currentFile]));
  }
  getElement("file-select").onclick = () => {
    const container = getElement("overlay");
    const { naturalWidth, naturalHeight, videoWidth, videoHeight } = container.firstChild;
    const frameSize = { width: naturalWidth ?? videoWidth, height: naturalHeight ?? videoHeight };
    selectRegion(container, frameSize, getElement("file-region"));
  };
  getElement("close-result").onclick = () => {
    resetPanel();
    getElement("choose").focus();
  };
  getElement("file").onchange = ({ target }) => {
    processFiles(target.files);
    // Otherwise choosing the same file again, for another model, fires no event.
    target.value = "";
  };
  document.ondragover = (event) => {
    event.preventDefault();
    document.body.classList.add("dragging");
  };
  document.ondragleave = () => document.body.classList.remove("dragging");
  document.ondrop = (event) => {
    event.preventDefault();
    document.body.classList.remove("dragging");
    processFiles(event.dataTransfer.files);
  };
}

function processFiles(files) {
  if (!files.length) return;
  if (files.length > 1) {
    showMessage("file-message", "Drop one file at a time. `headwise estimate` accepts many.");
  } else {
    resetPanel();
    currentFile = files[0];
    activeJob = new FileJob(currentFile);
  }
  scrollToPanel();
}

function resetPanel() {
  activeJob?.close();
  currentFile = null;
  clearResult();
  showMessage("file-message", "");
}

function scrollToPanel() {
  getElement("file-panel").scrollIntoView({ block: "nearest" });
}

function showProgressBar(visible) {
  if (document.activeElement === getElement("cancel")) getElement("choose").focus();
  getElement("progress").hidden = getElement("cancel").hidden = !visible;
  getElement("progress").removeAttribute("value");
}
