// The result of an uploaded file: its summary, overlay, table and downloads.
// The server keeps no copy, so these blobs are the only one.

import { createElement, createHeadLabel, createTableRow, getElement, setText } from "./dom.js";

// Each attachment has a link with the id `save-<name>`.
const ATTACHMENT_NAMES = ["table", "overlay", "report"];
const FILE_SUFFIXES = {
  "text/csv": ".csv",
  "image/jpeg": "-overlay.jpg",
  "video/mp4": "-overlay.mp4",
  "text/html": "-report.html",
};

/** Show a file's `summary`, and offer its `attachments`, each a `{ type, chunks }` by name. */
export function showResult(fileName, summary, attachments) {
  const stem = fileName.replace(/\.[^.]*$/, "");
  for (const [name, { type, chunks }] of Object.entries(attachments)) {
    const href = URL.createObjectURL(new Blob(chunks, { type }));
    const download = stem + FILE_SUFFIXES[type];
    Object.assign(getElement(`save-${name}`), { href, download, hidden: false });
  }
  if (attachments.overlay) showOverlay(fileName, summary, getElement("save-overlay").href);
  showTable(summary);
  setText("file-notice", summary.notices.join("\n"));
  const settings = `Model: ${summary.model}.${summary.is_anonymized ? " Anonymized." : ""}`;
  setText("file-state", `${fileName}: ${describeCounts(summary)}. ${settings}`);
  getElement("file-select").disabled = !attachments.overlay;
  getElement("result").hidden = getElement("close-result").hidden = false;
}

export function clearResult() {
  for (const name of ATTACHMENT_NAMES) {
    const link = getElement(`save-${name}`);
    URL.revokeObjectURL(link.href);
    link.hidden = true;
  }
  getElement("overlay").replaceChildren();
  getElement("file-select").disabled = true;
  setText("file-state", "");
  getElement("result").hidden = getElement("close-result").hidden = true;
}

function showOverlay(fileName, { is_video: isVideo, rows }, src) {
  const container = getElement("overlay");
  if (isVideo) {
    container.append(createElement("video", { src, controls: true, muted: true }));
    return;
  }
  const image = createElement("img", { src, alt: `${fileName} with its heads marked` });
  // The labels in a large image are unreadable at the page's scale, so the page adds its own.
  image.onload = () => {
    // The overlay shows only the first page of a stack.
    for (const row of rows.filter(({ frame }) => frame === 0)) {
      const label = createHeadLabel(row.label, row.color);
      label.style.setProperty("--x", (row.x + row.w / 2) / image.naturalWidth);
      label.style.setProperty("--y", (row.y + row.h) / image.naturalHeight);
      image.parentElement?.append(label);
    }
  };
  container.append(image);
}

function showTable({ is_video: isVideo, frame_count: frameCount, head_count: headCount, rows }) {
  const showFrame = isVideo || frameCount > 1;
  getElement("frame-column").hidden = !showFrame;
  getElement("time-column").hidden = !isVideo;
  const createRow = (row) => {
    const cells = [];
    if (showFrame) cells.push(row.frame);
    if (isVideo) cells.push(formatNumber(row.time_s));
    cells.push(createHeadLabel(row.label, row.color));
    cells.push(...[row.yaw, row.pitch, row.roll, row.uncertainty].map(formatNumber));
    return createTableRow(cells);
  };
  getElement("rows").replaceChildren(...rows.map(createRow));
  const omitted = headCount > rows.length ? `, and the other ${headCount - rows.length} rows` : "";
  setText("rows-note", headCount ? `The download also has each head's box and score${omitted}.` : "");
}

function describeCounts(summary) {
  const { frame_count: frameCount, track_count: trackCount, max_head_count: maxHeadCount } = summary;
  if (!summary.is_video) {
    const heads = formatCount(summary.head_count, "head");
    return frameCount > 1 ? `${heads} in ${frameCount} pages` : heads;
  }
  const frames = formatCount(frameCount, "frame");
  if (trackCount <= maxHeadCount) return `${formatCount(trackCount, "person", "people")} in ${frames}`;
  // A person who leaves and returns gets a new id, so the number of ids is only an upper bound.
  return `up to ${trackCount} people (${trackCount} ids, at most ${maxHeadCount} at once) in ${frames}`;
}

function formatCount(count, singular, plural = `${singular}s`) {
  return `${count || "no"} ${count === 1 ? singular : plural}`;
}

function formatNumber(value) {
  return value?.toFixed(2) ?? "";
}
