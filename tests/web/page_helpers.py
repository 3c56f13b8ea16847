"""Drive the page in Chromium. Its camera shows the portrait rolled, right of the centre."""

import base64
import re
import threading
from contextlib import contextmanager

import numpy as np
from playwright.sync_api import expect
from web.harness import (
    TIMEOUT_S,
    render_scene,
)

from headwise.export.colours import get_track_colour

expect.set_options(timeout=1000 * TIMEOUT_S)

SCENE = render_scene(roll=25, x_offset=120)
PHONE, LAPTOP = (375, 667), (1366, 650)
ROLLED = re.compile(r"^\+[123]\d°$")
NEAR_ZERO = re.compile(r"^.[0-5]°$")
# Returns the mean x, as a fraction of the width, of a canvas's pixels that have the given colour.
FIND_COLOR = """(canvas, color) => {
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  let sum = 0, count = 0;
  for (let offset = 0; offset < data.length; offset += 4) {
    if (color.some((value, channel) => Math.abs(data[offset + channel] - value) > 8)) continue;
    sum += (offset / 4) % canvas.width;
    count++;
  }
  return count && sum / count / canvas.width;
}"""
DROP_FILE = """([name, content]) => {
  const dataTransfer = new DataTransfer();
  const bytes = Uint8Array.from(atob(content), (character) => character.charCodeAt());
  dataTransfer.items.add(new File([bytes], name));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""
RECORD_VIDEO_FRAMES = """
window.videoFrames = [];
window.VideoFrame = class extends VideoFrame {
  constructor(source) { super(source); videoFrames.push(this); }
};
// A closed frame has no format.
window.countOpenFrames = () => videoFrames.filter((frame) => frame.format).length;
"""
RECORD_CANVAS_TEXT = """
window.canvasTexts = { drawing: {}, plot: {} };
const { fillText } = CanvasRenderingContext2D.prototype;
CanvasRenderingContext2D.prototype.fillText = function (text, ...position) {
  const scale = (this.getTransform().a * this.canvas.clientWidth) / this.canvas.width;
  canvasTexts[this.canvas.id][text] = scale * parseFloat(this.font);
  fillText.call(this, text, ...position);
};
"""
RECORD_SOCKETS = """
window.sockets = [];
window.sentCount = 0;
window.WebSocket = class extends WebSocket {
  constructor(url) { super(url); sockets.push(this); }
  send(data) { sentCount++; super.send(data); }
};
"""


class BlockingDetector:
    """Returns `boxes`, and blocks while `resume_event` is clear."""

    def __init__(self, box_count=1):
        self.boxes = np.array([[370.0 - 170 * index, 130, 140, 170] for index in range(box_count)])
        self.latest_image = None
        self.resume_event, self.blocked_event = threading.Event(), threading.Event()
        self.resume_event.set()

    def __call__(self, image):
        self.latest_image = image
        if not self.resume_event.is_set():
            self.blocked_event.set()
            self.resume_event.wait(TIMEOUT_S)
        return self.boxes


@contextmanager
def open_page(browser, server, camera=True, script="", viewport=LAPTOP, fake_clock=False):
    """Yield the page. It must log no error, such as a CSP violation, and fetch no other site."""
    errors, urls = [], []
    with browser.new_context(
        permissions=["camera"] if camera else [],
        viewport=dict(zip(("width", "height"), viewport, strict=True)),
    ) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda entry: entry.type == "error" and errors.append(entry.text))
        page.on("request", lambda request: urls.append(request.url))
        page.add_init_script(script)
        if fake_clock:
            page.clock.install()
        else:
            # On a busy machine, the staleness check would clear results during assertions.
            page.add_init_script("window.setInterval = () => {}")
        page.goto(server.url)
        expect(page.locator("#model option").first).to_be_attached()
        yield page
    # The page polls a server that has stopped.
    assert [error for error in errors if "ERR_CONNECTION_REFUSED" not in str(error)] == []
    assert all(url.startswith((server.url, "blob:", "data:")) for url in urls)


def get_cell(page, column):
    return page.locator("#heads td").nth(["head", "yaw", "pitch", "roll"].index(column))


def find_track_colour(page, selector):
    return page.locator(selector).evaluate(FIND_COLOR, list(get_track_colour(0)))


def wait_for_new_result(page):
    page.locator("#heads").evaluate("body => body.replaceChildren()")
    expect(get_cell(page, "head")).to_be_attached()


def drop_file(page, name, content):
    page.evaluate(DROP_FILE, [name, base64.b64encode(content).decode()])


def download_file(page, link_name, directory):
    with page.expect_download() as download:
        page.get_by_role("link", name=link_name).press("Enter")
    path = directory / download.value.suggested_filename
    download.value.save_as(path)
    return path


def assert_in_viewport(page, *selectors):
    for selector in selectors:
        expect(page.locator(selector).first).to_be_in_viewport(ratio=0.99, timeout=10_000)


def assert_no_horizontal_overflow(page, selector):
    overflows = page.locator(selector).evaluate_all(
        "elements => elements.map((element) => element.scrollWidth > element.clientWidth)"
    )
    assert set(overflows) == {False}


def drag_across(page, selector, start, end):
    """Drag between two points that are given as fractions of the element's size."""
    page.locator(selector).scroll_into_view_if_needed()
    x, y, width, height = page.locator(selector).bounding_box().values()
    page.mouse.move(x + start[0] * width, y + start[1] * height)
    page.mouse.down()
    page.mouse.move(x + end[0] * width, y + end[1] * height)
    page.mouse.up()
