"""The page in Chromium. Its camera shows the portrait rolled clockwise, right of the centre."""

import base64
import csv
import io
import re
import threading
from contextlib import contextmanager

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from synthetic_images import write_clip
from web.harness import (
    PORTRAIT_PATH,
    TIMEOUT_S,
    WIDTH,
    ScriptedModel,
    find_chromium,
    launch_chromium,
    render_scene,
    run_server,
)

import headwise
from headwise.export.colours import get_track_colour
from headwise.io.images import read_image

pytestmark = pytest.mark.skipif(
    not find_chromium(), reason="needs Chromium on PATH, or its path in CHROMIUM"
)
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


class ScriptedDetector:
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


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    clip_path = tmp_path_factory.mktemp("camera") / "scene.y4m"
    # A low frame rate saves CPU time.
    write_clip(clip_path, [SCENE] * 2, codec="rawvideo", rate=8)
    with launch_chromium(clip_path) as running_browser:
        yield running_browser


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


def test_mirror_flips_overlay_but_not_signs(browser, server):
    with open_page(browser, server) as page:
        expect(get_cell(page, "roll")).to_have_text(ROLLED)
        expect(get_cell(page, "head")).to_have_text("#0")
        expect(page.get_by_text("The preview is mirrored")).to_be_visible()
        assert 0 < find_track_colour(page, "#drawing") < 0.45
        page.get_by_label("Mirror").uncheck()
        wait_for_new_result(page)
        assert find_track_colour(page, "#drawing") > 0.55
        expect(get_cell(page, "roll")).to_have_text(ROLLED)
        expect(page.get_by_text("The preview is mirrored")).to_be_hidden()
        expect(page.locator("#speed")).to_contain_text("frames/s")
        assert find_track_colour(page, "#plot")


def test_browser_without_video_frame_renders_to_canvas(browser, server):
    with open_page(browser, server, script="delete window.VideoFrame") as page:
        expect(get_cell(page, "roll")).to_have_text(ROLLED)


def test_restart_and_reload_leave_no_video_frame_open(browser, server):
    with open_page(browser, server, script=RECORD_VIDEO_FRAMES) as page:
        wait_for_new_result(page)
        page.get_by_role("button", name="Stop camera").click()
        page.get_by_role("button", name="Start camera").click()
        wait_for_new_result(page)
        page.evaluate("dispatchEvent(new PageTransitionEvent('pagehide'))")
        assert page.locator("#camera-state").inner_text() == "The camera is off."
        assert page.evaluate("videoFrames.length") >= 2
        page.wait_for_function("() => countOpenFrames() === 0")
        page.reload()
        wait_for_new_result(page)


def test_keyboard_controls_and_model_change_clears_zero(browser, model_path):
    with (
        run_server(model=model_path) as server,
        open_page(browser, server, script=RECORD_CANVAS_TEXT) as page,
    ):
        expect(get_cell(page, "yaw")).to_have_text("+142°")
        expect(page.locator("#camera-model")).to_have_text("Model: custom.headwise")
        assert "−180°" in page.evaluate("canvasTexts.plot")  # noqa: RUF001
        for key in ["Tab"] * 7 + ["Enter"]:
            page.keyboard.press(key)
        expect(get_cell(page, "roll")).to_have_text(NEAR_ZERO)
        expect(page.locator("#zero-note")).to_contain_text("measured from yaw +142°")
        for key in ("Tab", "Enter"):
            page.keyboard.press(key)
        expect(get_cell(page, "yaw")).to_have_text("+142°")
        page.keyboard.press("Enter")
        expect(page.locator("#clear-zero")).to_be_enabled()
        page.get_by_label("Model").press("ArrowDown")
        expect(page.locator("#camera-model")).to_have_text("Model: default")
        expect(page.locator("#zero-note")).to_be_empty()
        expect(get_cell(page, "roll")).to_have_text(ROLLED)


def test_stalled_server_shows_not_live_within_2_s_and_gets_no_more_frames(browser):
    detector = ScriptedDetector()
    with (
        run_server(detector=detector) as server,
        open_page(browser, server, script=RECORD_SOCKETS, fake_clock=True) as page,
    ):
        wait_for_new_result(page)
        assert np.abs(detector.latest_image.astype(int) - SCENE).mean() < 5
        detector.resume_event.clear()
        try:
            assert detector.blocked_event.wait(TIMEOUT_S)
            sent_count = page.evaluate("sentCount")
            page.clock.run_for(2000)
            assert page.locator("#camera-state").inner_text().startswith("Not live")
            assert page.locator("#heads tr").count() == 0
            assert not find_track_colour(page, "#drawing")
            expect(page.locator("#camera-state")).to_contain_text("waiting for the server")
            assert page.evaluate("sentCount") == sent_count
        finally:
            detector.resume_event.set()
        wait_for_new_result(page)
        expect(page.locator("#camera-state")).to_be_empty()


def test_disconnection_is_reported_until_server_restarts(browser):
    with run_server() as server, open_page(browser, server) as page:
        message = page.locator("#connection-message")
        wait_for_new_result(page)
        server.stop()
        expect(message).to_have_text("The server does not answer. Start headwise serve again.")
        expect(message).to_be_in_viewport()
        expect(page.locator("#heads tr")).to_have_count(0)
        with run_server(port=server.port, anonymize=True):
            expect(message).to_be_empty()
            expect(page.get_by_label("Anonymize")).to_be_checked()
            expect(page.get_by_label("Anonymize")).to_be_disabled()
            page.get_by_role("button", name="Start camera").click()
            wait_for_new_result(page)


def test_server_that_stalls_during_model_change_shows_not_live(browser):
    detector = ScriptedDetector()
    with (
        run_server(detector=detector) as server,
        open_page(browser, server, fake_clock=True) as page,
    ):
        wait_for_new_result(page)
        detector.resume_event.clear()
        try:
            assert detector.blocked_event.wait(TIMEOUT_S)
            page.get_by_label("Model").select_option("accurate")
            page.clock.run_for(2000)
            state = page.locator("#camera-state").inner_text()
            assert state == "Not live: waiting for the server to load accurate…"
        finally:
            detector.resume_event.set()
        expect(page.locator("#camera-model")).to_have_text("Model: accurate")


def test_failed_zero_is_reported_until_head_appears(browser):
    detector = ScriptedDetector(0)
    with run_server(detector=detector) as server, open_page(browser, server) as page:
        page.get_by_role("button", name="Take this pose as zero").click()
        expect(page.locator("#camera-message")).to_contain_text("no head is in view")
        drop_file(page, "a.jpg", PORTRAIT_PATH.read_bytes())
        expect(page.locator("#file-state")).to_contain_text("no heads")
        expect(page.locator("#rows-note")).to_be_empty()
        detector.boxes = ScriptedDetector().boxes
        expect(page.locator("#camera-message")).to_be_empty()


def test_turning_away_is_shown_while_it_continues(browser):
    model = ScriptedModel()
    with (
        run_server(model=model, detector=ScriptedDetector()) as server,
        open_page(browser, server) as page,
    ):
        wait_for_new_result(page)
        page.get_by_role("button", name="Take this pose as zero").click()
        expect(page.locator("#clear-zero")).to_be_enabled()
        model.angles = 60, 0, 0
        expect(page.locator("#events li")).to_have_text(["#0 turned away"])
        model.angles = 0, 0, 0
        expect(page.locator("#events li")).to_have_count(0)


def drag_across(page, selector, start, end):
    """Drag between two points that are given as fractions of the element's size."""
    page.locator(selector).scroll_into_view_if_needed()
    x, y, width, height = page.locator(selector).bounding_box().values()
    page.mouse.move(x + start[0] * width, y + start[1] * height)
    page.mouse.down()
    page.mouse.move(x + end[0] * width, y + end[1] * height)
    page.mouse.up()


def test_camera_region_and_anonymization(browser, server):
    with open_page(browser, server, viewport=PHONE) as page:
        wait_for_new_result(page)
        page.get_by_label("Anonymize").check()
        wait_for_new_result(page)
        expect(page.locator("#mosaic")).to_have_js_property("width", WIDTH // 8)
        screenshot = Image.open(io.BytesIO(page.locator("#stage").screenshot()))
        assert not len(headwise.Estimator().estimate(screenshot))

        # The preview is mirrored, so its right quarter is the frame's left one.
        page.get_by_label("Select a region of the camera").click()
        drag_across(page, "#stage", (0.75, 0.01), (1.02, 1.02))
        expect(page.locator("#heads tr")).to_have_count(0)
        field = page.get_by_label("Region of the camera, in pixels")
        region = [int(value) for value in field.input_value().split(",")]
        assert region == pytest.approx([0, 5, 160, 475], abs=3)
        field.fill("")
        field.press("Enter")
        wait_for_new_result(page)


def test_changed_settings_process_file_again(browser, server):
    with open_page(browser, server, camera=False) as page:
        drop_file(page, "a.jpg", PORTRAIT_PATH.read_bytes())
        expect(page.locator("#file-state")).to_have_text("a.jpg: 1 head. Model: default.")
        page.get_by_label("Anonymize").check()
        expect(page.locator("#file-state")).to_contain_text("Anonymized.")
        expect(page.locator("#overlay .head-label")).to_be_attached()
        page.get_by_label("Select a region of the file").click()
        drag_across(page, "#overlay", (0.1, 0.7), (0.9, 0.9))
        expect(page.locator("#file-state")).to_contain_text("no heads")


def test_plot_lines_wrap_at_180_degrees_and_break_at_gaps(browser, server):
    samples = [(0, 170), (0.2, -170), (0.4, -160), (2, 0)]
    with open_page(browser, server, camera=False) as page:
        polylines = page.evaluate(
            """async (samples) => (await import("/static/plot.js")).splitIntoPolylines(
              samples.map(([time, yaw]) => ({ time, yaw })), "yaw")""",
            [list(sample) for sample in samples],
        )
    assert polylines == [[[0, 170], [0.1, 180]], [[0.1, -180], [0.2, -170], [0.4, -160]], [[2, 0]]]


def test_dropped_photo_works_without_camera(browser, tmp_path):
    with (
        run_server(detector=ScriptedDetector(2)) as server,
        open_page(browser, server, camera=False) as page,
    ):
        expect(page.locator("#camera-message")).to_contain_text("Camera access was denied")
        drop_file(page, "<b>notes.jpg", b"words")
        expect(page.locator("#file-message")).to_contain_text("<b>notes.jpg: not an image")
        drop_file(page, "=<b>me.jpg", PORTRAIT_PATH.read_bytes())
        expect(page.locator("#file-state")).to_have_text("=<b>me.jpg: 2 heads. Model: default.")
        expect(page.locator("#file-message")).to_be_empty()
        expect(page.locator("#overlay .head-label")).to_have_text(["1", "2"])
        expect(page.locator("#rows .head-label")).to_have_text(["1", "2"])
        expect(page.get_by_role("link", name="Download the report")).to_have_count(0)
        table = download_file(page, "Download the table", tmp_path).read_text()
        row, _ = csv.DictReader(table.splitlines())
        assert row["source"] == "./=<b>me.jpg"
        assert float(page.locator("#rows td").nth(1).inner_text()) == float(row["yaw"])
        overlay = read_image(download_file(page, "Download the overlay", tmp_path))
    assert np.abs(overlay.astype(int) - read_image(PORTRAIT_PATH)).max() > 100


def test_chosen_video_counts_people_and_offers_report(browser, server, video_path, tmp_path):
    with open_page(browser, server, camera=False) as page:
        with page.expect_file_chooser() as chooser:
            page.get_by_role("button", name="Choose a file").press("Enter")
        chooser.value.set_files(video_path)
        expected_state = "one.mkv: 1 person in 24 frames. Model: default."
        expect(page.locator("#file-state")).to_have_text(expected_state)
        expect(page.locator("#overlay video")).to_have_js_property("videoWidth", WIDTH)
        table_path = download_file(page, "Download the table", tmp_path)
        report_path = download_file(page, "Download the report", tmp_path)
    assert (table_path.name, len(table_path.read_text().splitlines())) == ("one.csv", 25)
    assert report_path.name == "one-report.html"
    assert "one.mkv" in report_path.read_text(encoding="utf-8")


@pytest.mark.parametrize("viewport", [PHONE, LAPTOP], ids=["375x667", "1366x650"])
def test_layout_fits_small_viewport(browser, model_path, video_path, viewport):
    detector = ScriptedDetector(3)
    with (
        run_server(model=model_path, detector=detector) as server,
        open_page(browser, server, script=RECORD_CANVAS_TEXT, viewport=viewport) as page,
    ):
        expect(page.locator("#heads tr")).to_have_count(3)
        assert_in_viewport(page, "#choose", "#stage", "#camera-table thead")
        assert_no_horizontal_overflow(page, "html, #camera-table th, #camera-table td")
        assert min(page.evaluate("Object.values(canvasTexts.drawing)")) >= 12
        button_box = page.locator("#choose").bounding_box()
        detector.boxes = detector.boxes[:1]
        expect(page.locator("#heads tr")).to_have_count(1)
        assert page.locator("#choose").bounding_box() == button_box
        page.get_by_role("button", name="Stop camera").click()

        page.evaluate("scrollTo(0, 10_000)")
        drop_file(page, "notes.jpg", b"words")
        expect(page.locator("#file-message")).to_contain_text("not an image")
        assert_in_viewport(page, "#file-message")

        detector.resume_event.clear()
        try:
            page.evaluate("scrollTo(0, 10_000)")
            drop_file(page, "one.mkv", video_path.read_bytes())
            assert_in_viewport(page, "#progress", "#cancel")
            page.locator("#cancel").click()
            expect(page.locator("#file-state")).to_have_text("one.mkv: cancelled.")
            drop_file(page, "one.mkv", video_path.read_bytes())
        finally:
            detector.resume_event.set()
        expect(page.locator("#overlay video")).to_have_js_property("videoWidth", WIDTH)
        assert_in_viewport(page, "#file-state", "#save-report", "#overlay video", "#rows tr")
        assert_no_horizontal_overflow(page, "html, #file-table")
