// WebSocket connections to the server, and the one message that reports their loss.

import { setText } from "./dom.js";

const DISCONNECTED_MESSAGE = "The server does not answer. Start `headwise serve` again.";

export class Connection {
  #socket;

  /**
   * `onMessage` receives a Blob for a binary message, and otherwise the parsed JSON.
   * `onDisconnect` is called if the connection fails or the server closes it.
   */
  constructor(path, query, { onMessage, onDisconnect }) {
    this.#socket = new WebSocket(`ws://${location.host}${path}?${new URLSearchParams(query)}`);
    this.#socket.onopen = () => setText("connection-message", "");
    this.#socket.onmessage = ({ data }) => onMessage(data instanceof Blob ? data : JSON.parse(data));
    this.#socket.onclose = () => {
      setText("connection-message", DISCONNECTED_MESSAGE);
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
