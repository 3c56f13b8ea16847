"""The live camera on the page."""

import io

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from web.harness import (
    PORTRAIT_PATH,
    TIMEOUT_S,
    WIDTH,
    ScriptedModel,
    run_server,
)
from web.page_helpers import (
    NEAR_ZERO,
    PHONE,
    RECORD_CANVAS_TEXT,
    RECORD_SOCKETS,
    RECORD_VIDEO_FRAMES,
    ROLLED,
    SCENE,
    BlockingDetector,
    drag_across,
    drop_file,
    find_track_colour,
    get_cell,
    open_page,
    wait_for_new_result,
)

import headwise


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


def test_frame_is_not_read_before_the_video_has_data(browser, server):
    script = """
    let checkCount = 0;
    Object.defineProperty(HTMLMediaElement.prototype, "readyState", {
      get: () => (++checkCount > 3 ? 4 : 1),
    });
    window.VideoFrame = class extends VideoFrame {
      constructor(source) {
        if (checkCount <= 3) throw new DOMException("no data", "InvalidStateError");
        super(source);
      }
    };
    """
    with open_page(browser, server, script=script) as page:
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
    detector = BlockingDetector()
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
    detector = BlockingDetector()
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
    detector = BlockingDetector(0)
    with run_server(detector=detector) as server, open_page(browser, server) as page:
        page.get_by_role("button", name="Take this pose as zero").click()
        expect(page.locator("#camera-message")).to_contain_text("no head is in view")
        drop_file(page, "a.jpg", PORTRAIT_PATH.read_bytes())
        expect(page.locator("#file-state")).to_contain_text("no heads")
        expect(page.locator("#rows-note")).to_be_empty()
        detector.boxes = BlockingDetector().boxes
        expect(page.locator("#camera-message")).to_be_empty()


def test_turning_away_is_shown_while_it_continues(browser):
    model = ScriptedModel()
    with (
        run_server(model=model, detector=BlockingDetector()) as server,
        open_page(browser, server) as page,
    ):
        wait_for_new_result(page)
        page.get_by_role("button", name="Take this pose as zero").click()
        expect(page.locator("#clear-zero")).to_be_enabled()
        model.angles = 60, 0, 0
        expect(page.locator("#events li")).to_have_text(["#0 turned away"])
        model.angles = 0, 0, 0
        expect(page.locator("#events li")).to_have_count(0)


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


def test_plot_lines_wrap_at_180_degrees_and_break_at_gaps(browser, server):
    samples = [(0, 170), (0.2, -170), (0.4, -160), (2, 0)]
    with open_page(browser, server, camera=False) as page:
        polylines = page.evaluate(
            """async (samples) => (await import("/static/plot.js")).splitIntoPolylines(
              samples.map(([time, yaw]) => ({ time, yaw })), "yaw")""",
            [list(sample) for sample in samples],
        )
    assert polylines == [[[0, 170], [0.1, 180]], [[0.1, -180], [0.2, -170], [0.4, -160]], [[2, 0]]]
