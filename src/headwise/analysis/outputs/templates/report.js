const TIME_STEPS = JSON.parse(document.body.dataset.timeSteps);
const UNITS_PER_SECOND = 100;

function formatClock(seconds, decimals) {
  const text = new Date(Math.round(1000 * (seconds % 3600))).toISOString();
  const minutesAndSeconds = text.slice(14, decimals ? 21 : 19);
  const hours = Math.floor(seconds / 3600);
  return hours ? `${hours}:${minutesAndSeconds}` : minutesAndSeconds.replace(/^0/, "");
}

// The grid is fixed. Zooming and scrolling change each view box and the tick labels.
function enableZoom(chart) {
  const fullStart = Number(chart.dataset.start);
  const fullStep = Number(chart.dataset.step);
  const tickCount = chart.querySelector(".time-ticks").children.length - 1;
  const slider = chart.querySelector("input");
  const [zoomIn, zoomOut] = chart.querySelectorAll("[data-zoom]");
  const steps = [fullStep];
  for (const step of TIME_STEPS.toReversed()) {
    if (step <= steps.at(-1) / 2.5) steps.push(step);
  }
  let level = 0;

  const getStart = () => fullStart + slider.valueAsNumber * steps[level];

  function updateView() {
    const step = steps[level];
    for (const svg of chart.querySelectorAll("svg")) {
      svg.viewBox.baseVal.x = UNITS_PER_SECOND * getStart();
      svg.viewBox.baseVal.width = UNITS_PER_SECOND * step * tickCount;
    }
    for (const ticks of chart.querySelectorAll(".time-ticks")) {
      for (const [index, label] of [...ticks.children].entries()) {
        label.textContent = formatClock(Math.max(getStart() + index * step, 0), step < 1);
      }
    }
  }

  // Keeps the time at `fraction` of the chart's width in position.
  function setLevel(requestedLevel, fraction = 0.5) {
    const anchor = getStart() + fraction * tickCount * steps[level];
    level = Math.min(Math.max(requestedLevel, 0), steps.length - 1);
    slider.max = Math.ceil((fullStep / steps[level] - 1) * tickCount);
    slider.value = Math.round((anchor - fullStart) / steps[level] - fraction * tickCount);
    slider.disabled = level === 0;
    // A disabled button would lose the keyboard focus.
    zoomOut.ariaDisabled = level === 0;
    zoomIn.ariaDisabled = level === steps.length - 1;
    updateView();
  }

  zoomIn.addEventListener("click", () => setLevel(level + 1));
  zoomOut.addEventListener("click", () => setLevel(level - 1));
  slider.addEventListener("input", updateView);
  for (const svg of chart.querySelectorAll("svg")) {
    svg.style.cursor = "zoom-in";
    svg.addEventListener("click", (event) => {
      const bounds = svg.getBoundingClientRect();
      setLevel(level + 1, (event.clientX - bounds.left) / bounds.width);
    });
  }
  chart.querySelector(".zoom").hidden = false;
  setLevel(0);
}

function formatCell(text) {
  const escaped = /^[=+\-@]/.test(text) ? `'${text}` : text;
  return /[",;]/.test(escaped) ? `"${escaped.replaceAll('"', '""')}"` : escaped;
}

function accessStorage(operation) {
  try {
    operation(localStorage);
  } catch {
    // A sandboxed page has no storage, and only forgets the names on reload.
  }
}

function enablePeopleEditor() {
  const textArea = document.querySelector("#people-text");
  const inputs = [...document.querySelectorAll(".track input")];
  const [header] = textArea.value.split("\n");

  function updateText() {
    const rows = inputs.map((input) => {
      const cells = [input.dataset.trackId, input.value.trim()];
      if (header.includes("source")) cells.push(input.closest("section").dataset.source);
      return cells.map(formatCell).join(",");
    });
    textArea.value = `${[header, ...rows].join("\n")}\n`;
  }

  // Typed names belong to this page and to the names that it was written with.
  const storageKey = `headwise ${location.pathname} ${textArea.defaultValue}`;
  for (const input of inputs) {
    input.addEventListener("input", () => {
      updateText();
      accessStorage((storage) => (storage[storageKey] = JSON.stringify(inputs.map((item) => item.value))));
    });
  }
  accessStorage((storage) => {
    JSON.parse(storage[storageKey] ?? "[]").forEach((name, index) => (inputs[index].value = name));
  });
  updateText();

  const button = document.querySelector("#people-download");
  button.hidden = false;
  button.addEventListener("click", () => {
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob([textArea.value], { type: "text/csv" }));
    link.download = "people.csv";
    link.click();
  });
}

document.querySelectorAll(".chart").forEach(enableZoom);
enablePeopleEditor();
