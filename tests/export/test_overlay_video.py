import av
import numpy as np
import pytest

from headwise import MediaError
from headwise.export.overlay_video import OverlayVideo


def test_video_keeps_irregular_timing_and_its_first_size(tmp_path):
    path = tmp_path / "a:b.partial"
    video = OverlayVideo(path, "mp4")
    for time_s, shape in [(5, (33, 47, 3)), (5.1, (33, 47, 3)), (7, (66, 94, 3))]:
        video.write(np.zeros(shape, np.uint8), time_s)
    video.close()
    with path.open("rb") as file, av.open(file) as container:
        frames = list(container.decode(video=0))
    assert [frame.time for frame in frames] == pytest.approx([0, 0.1, 2])
    assert {(frame.width, frame.height) for frame in frames} == {(48, 34)}


def test_write_failure_names_the_file(tmp_path):
    video = OverlayVideo(tmp_path / "absent" / "overlay.mp4", "mp4")

    def write_video():
        try:
            video.write(np.zeros((16, 16, 3), np.uint8), 0)
        finally:
            video.close()

    with pytest.raises(MediaError, match=r"overlay\.mp4: cannot be written"):
        write_video()
