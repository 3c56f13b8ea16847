// WebSocket connections to the server, and the one message that reports their loss.

import { showMessage } from "./dom.js";
import { loadSettings } from "./settings.js";

const DISCONNECTED_MESSAGE = "The server does not answer. Start `headwise serve` again.";
const POLL_INTERVAL_MILLISECONDS = 1000;

let pollTimer;

/** Remove the message as soon as the server answers again. It may have other settings by then. */
function waitForServer() {
  clearTimeout(pollTimer);
  pollTimer = setTimeout(
    () => loadSettings().then(() => showMessage("connection-message", ""), waitForServer),
    POLL_INTERVAL_MILLISECONDS,
  );
}

export class Connection {
  #socket;

  /**
   * `onMessage` receives a Blob for a binary message, and otherwise the parsed JSON.
   * `onDisconnect` is called if the connection fails or the server closes it.
   */
  constructor(path, query, { onMessage, onDisconnect }) {
    this.#socket = new WebSocket(`ws://${location.host}${path}?${new URLSearchParams(query)}`);
    this.#socket.onopen = () => showMessage("connection-message", "");
    this.#socket.onmessage = ({ data }) => onMessage(data instanceof Blob ? data : JSON.parse(data));
    this.#socket.onclose = () => {
      showMessage("connection-message", DISCONNECTED_MESSAGE);
      waitForServer();
      onDisconnect();
    };
  }

  send(data) {
    if (this.#socket.readyState === WebSocket.OPEN) this.#socket.send(data);
  }

  /** Close the connection. No handler is called afterwards. */
  close() {
    this.#socket.onopen = this.#socket.onmessage = this.#socket.onclose = null;
    this.#socket.close();
  }
}
