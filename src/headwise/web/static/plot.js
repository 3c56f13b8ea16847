// A scrolling plot with a subplot for each angle and a line for each track.

import { resetCanvas } from "./dom.js";

const WINDOW_SECONDS = 10;
// Samples that are further apart than this are not joined.
const MAX_GAP_SECONDS = 0.5;
// Each subplot uses the smallest of its limits that contains every sample in the window.
const SUBPLOTS = [
  { angle: "yaw", limits: [90, 180], title: "yaw (+ is image left, the person's right)" },
  { angle: "pitch", limits: [60, 90], title: "pitch (+ is up)" },
  { angle: "roll", limits: [60, 180], title: "roll (+ is clockwise, to their left shoulder)" },
];
const MARGIN = { left: 46, top: 22, bottom: 8 };
const COLORS = { grid: "#2a323d", zeroLine: "#4a5565", text: "#a0abb9" };

export class AnglePlot {
  #canvas;
  #samplesByTrack = new Map();
  #endTime = 0;

  constructor(canvas) {
    this.#canvas = canvas;
    new ResizeObserver(() => this.#draw()).observe(canvas);
  }

  /** Add the heads of the frame at `time`, and scroll the plot so that it ends there. */
  addFrame(time, heads) {
    this.#endTime = Math.max(this.#endTime, time);
    for (const { track_id: trackId, color, yaw, pitch, roll } of heads) {
      if (!this.#samplesByTrack.has(trackId)) this.#samplesByTrack.set(trackId, []);
      this.#samplesByTrack.get(trackId).push({ time, color, yaw, pitch, roll });
    }
    for (const [trackId, samples] of this.#samplesByTrack) {
      while (samples[0]?.time < this.#endTime - WINDOW_SECONDS) samples.shift();
      if (!samples.length) this.#samplesByTrack.delete(trackId);
    }
    this.#draw();
  }

  clear() {
    this.#samplesByTrack.clear();
    this.#draw();
  }

  #draw() {
    const context = resetCanvas(this.#canvas);
    const width = this.#canvas.clientWidth;
    const subplotHeight = this.#canvas.clientHeight / SUBPLOTS.length;
    context.font = "12px system-ui, sans-serif";
    context.fillStyle = COLORS.text;
    context.textAlign = "right";
    context.fillText(`last ${WINDOW_SECONDS} s`, width, MARGIN.top - 8);
    for (const subplot of SUBPLOTS) {
      this.#drawSubplot(context, subplot, width, subplotHeight);
      context.translate(0, subplotHeight);
    }
  }

  #drawSubplot(context, { angle, limits, title }, width, height) {
    const tracks = [...this.#samplesByTrack.values()];
    const containsSamples = (limit) =>
      tracks.every((samples) => samples.every((sample) => Math.abs(sample[angle]) <= limit));
    const limit = limits.find(containsSamples) ?? limits.at(-1);
    const pixelsPerSecond = (width - MARGIN.left) / WINDOW_SECONDS;
    const pixelsPerDegree = (height - MARGIN.top - MARGIN.bottom) / (2 * limit);
    const timeToX = (time) => width - (this.#endTime - time) * pixelsPerSecond;
    const degreesToY = (degrees) => MARGIN.top + (limit - degrees) * pixelsPerDegree;

    context.textAlign = "right";
    for (const degrees of [limit, 0, -limit]) {
      context.fillStyle = degrees ? COLORS.grid : COLORS.zeroLine;
      context.fillRect(MARGIN.left, Math.round(degreesToY(degrees)), width, 1);
      context.fillStyle = COLORS.text;
      context.fillText(`${degrees}°`.replace("-", "−"), MARGIN.left - 6, degreesToY(degrees) + 4);
    }
    context.textAlign = "left";
    context.fillText(title, MARGIN.left, MARGIN.top - 8);

    context.lineWidth = 2;
    context.lineJoin = context.lineCap = "round";
    for (const samples of tracks) {
      context.strokeStyle = samples[0].color;
      context.beginPath();
      for (const polyline of splitIntoPolylines(samples, angle)) {
        const points = polyline.map(([time, degrees]) => [timeToX(time), degreesToY(degrees)]);
        // Starting half a pixel early makes a single sample visible.
        context.moveTo(points[0][0] - 0.5, points[0][1]);
        for (const point of points) context.lineTo(...point);
      }
      context.stroke();
    }
  }
}

/**
 * Split a track's samples of one angle into polylines of `[time, degrees]` points.
 * A polyline ends at a gap in time, or where the angle wraps: there it reaches ±180 degrees,
 * and the next one starts from the opposite limit.
 */
export function splitIntoPolylines(samples, angle) {
  const polylines = [];
  let previous = null;
  for (const sample of samples) {
    if (!previous || sample.time - previous.time > MAX_GAP_SECONDS) {
      polylines.push([]);
    } else if (Math.abs(sample[angle] - previous[angle]) > 180) {
      const edge = 180 * Math.sign(previous[angle]);
      const unwrappedStep = sample[angle] + 2 * edge - previous[angle];
      const fraction = unwrappedStep ? (edge - previous[angle]) / unwrappedStep : 0;
      const crossingTime = previous.time + fraction * (sample.time - previous.time);
      polylines.at(-1).push([crossingTime, edge]);
      polylines.push([[crossingTime, -edge]]);
    }
    polylines.at(-1).push([sample.time, sample[angle]]);
    previous = sample;
  }
  return polylines;
}
