// The live overlay: each head's box, axes, track id and angles.
// It is drawn in CSS pixels, so labels keep their size however small the preview is.

import { clamp, fitFrame, formatAngle, resetCanvas } from "./dom.js";

// The person's left, down, and the nose, which points along -z. Lengths are in box heights.
const AXES = [
  { length: 0.5, color: "#ff463c" },
  { length: 0.5, color: "#28d25a" },
  { length: -0.75, color: "#3282ff" },
];
const NOSE_AXIS_INDEX = 2;
const LABEL = { font: "13px system-ui, sans-serif", height: 20, padding: 5, baseline: 15 };
// A label names its angles only if that makes it at most this many box widths long.
const MAX_LABEL_TO_BOX_RATIO = 2;

/** Draw `heads` and any `region`, which refer to a frame of `frameSize`, over its preview. */
export function drawHeads(canvas, frameSize, heads, region, mirrored) {
  const context = resetCanvas(canvas);
  const { scale, left, top } = fitFrame(frameSize, canvas);
  const convertBox = (x, y, width, height) => {
    const frameX = mirrored ? frameSize.width - x - width : x;
    return new DOMRect(left + scale * frameX, top + scale * y, scale * width, scale * height);
  };
  if (region) {
    const { x, y, width, height } = convertBox(...region);
    context.fillStyle = "#0008";
    context.fillRect(0, 0, canvas.clientWidth, canvas.clientHeight);
    context.clearRect(x, y, width, height);
    context.strokeStyle = "#fff";
    context.strokeRect(x, y, width, height);
  }
  for (const head of heads) {
    const box = convertBox(head.x, head.y, head.w, head.h);
    context.lineWidth = 2;
    context.strokeStyle = head.color;
    context.strokeRect(box.x, box.y, box.width, box.height);
    drawAxes(context, head.axes, box, mirrored);
    drawLabel(context, head, box);
  }
}

/** Draw an anonymized frame, given as rows of grey levels. */
export function drawMosaic(canvas, rows) {
  const image = new ImageData(rows[0].length, rows.length);
  rows.flat().forEach((level, index) => image.data.set([level, level, level, 255], 4 * index));
  Object.assign(canvas, { width: image.width, height: image.height });
  canvas.getContext("2d").putImageData(image, 0, 0);
}

function drawAxes(context, directions, box, mirrored) {
  const axes = AXES.map(({ length, color }, index) => {
    const [x, y, z] = directions[index].map((component) => component * length * box.height);
    return { x: mirrored ? -x : x, y, z, color, isNose: index === NOSE_AXIS_INDEX };
  });
  const centerX = box.x + box.width / 2;
  const centerY = box.y + box.height / 2;
  context.save();
  context.lineWidth = Math.max(box.height / 45, 2);
  context.lineCap = "round";
  // Draw from far to near, so that nearer axes cover farther ones.
  for (const { x, y, z, color, isNose } of axes.toSorted((first, second) => second.z - first.z)) {
    context.strokeStyle = context.fillStyle = color;
    context.beginPath();
    context.moveTo(centerX, centerY);
    context.lineTo(centerX + x, centerY + y);
    context.stroke();
    if (!isNose) continue;
    // As in overlay files, the nose ends in a disc, or in a ring if the head faces away.
    context.beginPath();
    context.arc(centerX + x, centerY + y, (z > 0 ? 3 : 2) * context.lineWidth, 0, 2 * Math.PI);
    if (z > 0) context.stroke();
    else context.fill();
  }
  context.restore();
}

function drawLabel(context, head, box) {
  const [yaw, pitch, roll] = [head.yaw, head.pitch, head.roll].map(formatAngle);
  const { clientWidth, clientHeight } = context.canvas;
  context.font = LABEL.font;
  const measureLabel = (text) => context.measureText(text).width + 2 * LABEL.padding;
  const longText = `${head.label}: yaw ${yaw}, pitch ${pitch}, roll ${roll}`;
  const shortText = `${head.label}: ${yaw}, ${pitch}, ${roll}`;
  // Measure a constant string, so that the label does not flicker between forms as digits change.
  const longWidth = measureLabel("#00: yaw +000°, pitch +00°, roll +00°");
  const maxWidth = Math.min(MAX_LABEL_TO_BOX_RATIO * box.width, clientWidth);
  const text = longWidth <= maxWidth ? longText : shortText;
  const width = measureLabel(text);
  const left = clamp(box.x, 0, clientWidth - width);
  const top = clamp(box.y - LABEL.height - 2, 0, clientHeight - LABEL.height);
  context.fillStyle = "#000b";
  context.fillRect(left, top, width, LABEL.height);
  context.fillStyle = "#fff";
  context.fillText(text, left + LABEL.padding, top + LABEL.baseline);
}
