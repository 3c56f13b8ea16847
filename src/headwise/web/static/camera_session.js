// One camera stream and its connection. At most one frame is in flight; the newest one goes next.

import { Connection } from "./connection.js";
import { encodeFrame, getTime } from "./frames.js";

export class CameraSession {
  /** When the camera's newest frame arrived. */
  latestFrameTime = -Infinity;
  #video;
  #stream;
  #listener;
  #connection;
  #frameCallbackId;
  #closed = false;
  #needsColor = false;
  #lastSentTime = -Infinity;
  #framePending = false;
  // The server sends its state on connecting, as if in response to a command.
  #pendingCommandCount = 1;
  // Commands cannot be sent until the connection is open; null from then on.
  #queuedCommands = [];

  /**
   * Show `stream` in `video` and send its frames to the server.
   * `query` has the initial settings.
   * `listener` has `onState(state)`, `onResult(result)` and `onFailure(message)`.
   */
  constructor(video, stream, query, listener) {
    this.#video = video;
    this.#stream = video.srcObject = stream;
    this.#listener = listener;
    stream.getVideoTracks()[0].onended = () => listener.onFailure("The camera was disconnected.");
    // play() is rejected if the camera is stopped first; other failures end the track.
    video.play().catch(() => {});
    this.#connection = new Connection(
      "/live",
      query,
      {
        onMessage: (response) => this.#handleResponse(response),
        onDisconnect: () => listener.onFailure(""),
      },
    );
    this.#requestFrame();
  }

  sendCommand(command) {
    this.#pendingCommandCount++;
    const message = JSON.stringify(command);
    if (this.#queuedCommands) this.#queuedCommands.push(message);
    else this.#connection.send(message);
  }

  close() {
    this.#closed = true;
    this.#connection.close();
    this.#video.cancelVideoFrameCallback(this.#frameCallbackId);
    for (const track of this.#stream.getTracks()) track.stop();
    this.#video.srcObject = null;
  }

  #requestFrame() {
    this.#frameCallbackId = this.#video.requestVideoFrameCallback(() => {
      this.#requestFrame();
      this.latestFrameTime = getTime();
      this.#sendLatestFrame();
    });
  }

  async #sendLatestFrame() {
    const isBusy = this.#framePending || this.#pendingCommandCount > 0;
    const hasNewFrame = this.latestFrameTime > this.#lastSentTime;
    // The first frame's callback can precede the state in which the frame may be read.
    const isReadable = this.#video.readyState >= HTMLMediaElement.HAVE_CURRENT_DATA;
    if (isBusy || !hasNewFrame || !isReadable || document.hidden) return;
    this.#lastSentTime = this.latestFrameTime;
    this.#framePending = true;
    try {
      this.#connection.send(await encodeFrame(this.#video, this.#lastSentTime, this.#needsColor));
    } catch (error) {
      if (!this.#closed) this.#listener.onFailure(`The camera cannot be read: ${error.message}`);
    }
  }

  #handleResponse(response) {
    if (response.error) {
      this.#listener.onFailure(response.error);
      return;
    }
    if (response.heads) {
      this.#framePending = false;
      // A result that precedes a pending command belongs to the previous model or zero.
      if (!this.#pendingCommandCount) this.#listener.onResult(response);
    } else {
      for (const message of this.#queuedCommands ?? []) this.#connection.send(message);
      this.#queuedCommands = null;
      this.#needsColor = response.needs_color;
      this.#pendingCommandCount--;
      if (!this.#pendingCommandCount) this.#listener.onState(response);
    }
    this.#sendLatestFrame();
  }
}
