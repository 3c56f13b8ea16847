import pytest
from PIL import Image
from synthetic_images import create_walking_frames, write_clip


@pytest.fixture
def album(tmp_path):
    """A directory with 12 photos, a clip of 5 frames, and files that are not media."""
    directory = tmp_path / "album [2]"
    (directory / "day 2").mkdir(parents=True)
    for number in range(1, 13):
        Image.fromarray(create_walking_frames()[number]).save(directory / f"{number}.JPG")
    write_clip(directory / "day 2" / "clip.mp4", create_walking_frames()[:5])
    for name in (".DS_Store", "._1.JPG", "notes.txt", "Thumbs.db"):
        (directory / name).write_text("not media")
    return directory
