// Camera frames, encoded as the messages that camera_endpoint.py reads.
// Frames are never mirrored; only the preview is.
//
// Frames are read from the preview, and no VideoFrame outlives encodeFrame. An open VideoFrame
// pins one of the camera's few capture buffers. MediaStreamTrackProcessor would save a few
// milliseconds, but Chromium can leak its queued frame when the track stops or the page unloads,
// and the camera then stalls until the next garbage collection, for ten seconds or more.

const HEADER_BYTES = 12;
const MAX_FRAME_SIDE = 640;
// Pixel formats whose first plane is luma.
const PLANAR_FORMATS = ["I420", "NV12"];
// Expands limited-range luma, 16 to 235, as the server does for video files.
const FULL_RANGE_LUMA = Uint8ClampedArray.from({ length: 256 }, (_, y) => ((y - 16) * 255) / 219);

const context = document.createElement("canvas").getContext("2d", { willReadFrequently: true });

/** Return the time in seconds on the clock that timestamps the frames. */
export function getTime() {
  return performance.now() / 1000;
}

/** Return the size at which frames are sent, which is the size that boxes refer to. */
export function getFrameSize({ videoWidth, videoHeight }) {
  const scale = Math.min(MAX_FRAME_SIDE / Math.max(videoWidth, videoHeight), 1);
  return { width: Math.round(videoWidth * scale), height: Math.round(videoHeight * scale) };
}

/** Encode the current frame of `video` as a header and then RGBA pixels if `color`, else luma. */
export async function encodeFrame(video, time, color) {
  const size = getFrameSize(video);
  const lumaMessage = color ? null : await copyLuma(video, size);
  const message = lumaMessage ?? renderPixels(video, size, color);
  const header = new DataView(message.buffer);
  header.setFloat64(0, time, true);
  header.setUint16(8, size.width, true);
  header.setUint16(10, size.height, true);
  return message;
}

/** Copy the frame's luma plane, which is faster than rendering. Return null if it has none. */
async function copyLuma(video, size) {
  if (!window.VideoFrame) return null;
  const frame = new VideoFrame(video);
  try {
    if (!hasLumaPlane(frame, size)) return null;
    const message = new Uint8Array(HEADER_BYTES + frame.allocationSize());
    await frame.copyTo(message.subarray(HEADER_BYTES));
    const length = HEADER_BYTES + size.width * size.height;
    if (!frame.colorSpace.fullRange) {
      for (let index = HEADER_BYTES; index < length; index++) {
        message[index] = FULL_RANGE_LUMA[message[index]];
      }
    }
    return message.subarray(0, length);
  } finally {
    frame.close();
  }
}

function hasLumaPlane({ format, visibleRect, rotation, flip }, { width, height }) {
  const hasFrameSize = visibleRect.width === width && visibleRect.height === height;
  return PLANAR_FORMATS.includes(format) && hasFrameSize && !rotation && !flip;
}

function renderPixels(video, { width, height }, color) {
  if (context.canvas.width !== width || context.canvas.height !== height) {
    Object.assign(context.canvas, { width, height });
  }
  context.drawImage(video, 0, 0, width, height);
  const rgba = context.getImageData(0, 0, width, height).data;
  const message = new Uint8Array(HEADER_BYTES + (color ? rgba.length : width * height));
  if (color) {
    message.set(rgba, HEADER_BYTES);
    return message;
  }
  for (let index = HEADER_BYTES, offset = 0; index < message.length; index++, offset += 4) {
    // BT.601 luma weights in 8-bit fixed point.
    const weightedSum = 77 * rgba[offset] + 150 * rgba[offset + 1] + 29 * rgba[offset + 2];
    message[index] = (weightedSum + 128) >> 8;
  }
  return message;
}
