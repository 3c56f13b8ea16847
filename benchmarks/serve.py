"""Measure the live page's frame rate and latency in Chromium, and the HTTP call's overhead.

Run as `python -m benchmarks.serve`. The browser renders without a GPU and shares the machine with
the server. Latency runs from a frame's appearance in the preview until its heads are drawn, so it
excludes the latency of the camera and the preview.
"""

import argparse
import functools
import itertools
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from PIL import Image as Pillow
from PIL import ImageOps

from benchmarks.timing import measure_median_seconds
from headwise import Estimator
from headwise.geometry.crops import Image
from headwise.io.frames import FrameRange
from headwise.io.images import read_image
from headwise.io.video.recording import Video
from tests.synthetic_images import write_clip
from tests.web import harness

FRAME_RATE = 30
CLIP_FRAME_COUNT = 90
LARGE_IMAGE_SIZE = (3200, 3750)
WARMUP_S = 2
# This listener is added after the page's own, so it runs once the page has drawn the result.
RECORD_RESULTS = """
window.results = [];
window.WebSocket = class extends WebSocket {
  constructor(url) {
    super(url);
    queueMicrotask(() => this.addEventListener("message", ({ data }) => {
      const { time_s, heads } = JSON.parse(data);
      if (heads) results.push([time_s, performance.now() / 1000, heads.length]);
    }));
  }
};
"""


def load_camera_images(clip_path: Path | None) -> list[Image]:
    """Return the frames that the fake camera plays in a loop."""
    if clip_path is None:
        return harness.render_oscillation(CLIP_FRAME_COUNT)
    size = (harness.WIDTH, harness.HEIGHT)
    with Video(str(clip_path)) as video:
        frames = itertools.islice(video.iter_frames(FrameRange(), colour=True), CLIP_FRAME_COUNT)
        return [np.asarray(ImageOps.fit(Pillow.fromarray(frame.pixels), size)) for frame in frames]


def measure_page(url: str, images: list[Image], directory: Path, duration_s: float) -> None:
    """Print the frame rate and latency that the page reaches."""
    clip_path = write_clip(directory / "camera.y4m", images, codec="rawvideo", rate=FRAME_RATE)
    with harness.launch_chromium(clip_path) as browser:
        page = browser.new_context(permissions=["camera"]).new_page()
        page.add_init_script(RECORD_RESULTS)
        page.goto(url)
        page.locator("#speed", has_text="frames/s").wait_for(timeout=300_000)
        page.wait_for_timeout(1000 * WARMUP_S)
        page.evaluate("results.length = 0")
        page.wait_for_timeout(1000 * duration_s)
        capture_times, draw_times, head_counts = np.transpose(page.evaluate("results"))
    frame_rate = (len(draw_times) - 1) / np.ptp(draw_times)
    latencies_ms = 1000 * (draw_times - capture_times)
    median_ms, p99_ms = np.percentile(latencies_ms, [50, 99])
    first_quarter_ms, *_, last_quarter_ms = map(np.median, np.array_split(latencies_ms, 4))
    print(
        f"page: {frame_rate:.1f} of {FRAME_RATE} frames/s, {head_counts.mean():.2f} heads a frame"
    )
    print(
        f"latency: median {median_ms:.0f} ms, 99th percentile {p99_ms:.0f} ms; "
        f"first quarter {first_quarter_ms:.0f} ms, last quarter {last_quarter_ms:.0f} ms"
    )


def measure_socket(port: int, images: list[Image]) -> None:
    """Print the round-trip time of a frame when no browser shares the machine."""
    indexed_images = enumerate(itertools.cycle(images))
    with harness.open_socket(port, "/live") as socket:
        harness.receive_json(socket)

        def send_frame() -> object:
            index, image = next(indexed_images)
            frame = harness.encode_frame(image, index / FRAME_RATE)
            return harness.send_message(socket, frame)["heads"]

        seconds = measure_median_seconds({"frame": send_frame}, rounds=7, calls=FRAME_RATE)["frame"]
    print(f"without a browser: {1000 * seconds:.1f} ms from sending a frame to its response")


def measure_http_call(port: int, estimator: Estimator, path: Path) -> None:
    """Print the time of an HTTP call beside that of the same work in Python."""
    post_image = functools.partial(harness.send_request, port, "/api/estimate", path.read_bytes())
    result = post_image().json()
    if "error" in result:
        raise SystemExit(f"{path}: {result['error']}")
    callables = {"HTTP": post_image, "Python": lambda: estimator.estimate(read_image(path))}
    timings = measure_median_seconds(callables, rounds=9)
    text = ", ".join(f"{name} {1000 * seconds:.1f} ms" for name, seconds in timings.items())
    print(f"{result['width']}x{result['height']}, {len(result['heads'])} heads: {text}")


def main() -> None:
    """Run the benchmark."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--seconds", type=float, default=30, help="how long to run the page; 0 omits the browser"
    )
    parser.add_argument("--model", default="default")
    parser.add_argument("--clip", type=Path, help="a video to use as the camera")
    parser.add_argument("--photos", type=Path, nargs="+", help="images for the HTTP call")
    options = parser.parse_args()
    if options.seconds and not harness.find_chromium():
        parser.error("needs Chromium on PATH, or its path in CHROMIUM")
    images, estimator = load_camera_images(options.clip), Estimator(options.model)
    with TemporaryDirectory() as directory, harness.run_server(model=options.model) as server:
        if options.seconds:
            measure_page(server.url, images, Path(directory), options.seconds)
        measure_socket(server.port, images)
        large_path = Path(directory, "large.jpg")
        portrait = read_image(harness.PORTRAIT_PATH, colour=True)
        Pillow.fromarray(cv2.resize(portrait, LARGE_IMAGE_SIZE)).save(large_path, quality=92)
        for path in options.photos or [harness.PORTRAIT_PATH, large_path]:
            measure_http_call(server.port, estimator, path)


if __name__ == "__main__":
    main()
