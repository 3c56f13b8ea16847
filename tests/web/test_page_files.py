"""Dropped files on the page, and its layout."""

import csv

import numpy as np
import pytest
from playwright.sync_api import expect
from web.harness import (
    PORTRAIT_PATH,
    WIDTH,
    run_server,
)
from web.page_helpers import (
    LAPTOP,
    PHONE,
    RECORD_CANVAS_TEXT,
    BlockingDetector,
    assert_in_viewport,
    assert_no_horizontal_overflow,
    download_file,
    drag_across,
    drop_file,
    open_page,
)

from headwise.io.images import read_image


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


def test_dropped_photo_works_without_camera(browser, tmp_path):
    with (
        run_server(detector=BlockingDetector(2)) as server,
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
    detector = BlockingDetector(3)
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
