"""The file name suffixes of each kind of input."""

import os

IMAGE_SUFFIXES = frozenset((
    ".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".avif", ".heic", ".heif", ".hif", ".tif",
    ".tiff", ".bmp", ".dib", ".pgm", ".ppm", ".pbm", ".pnm", ".jp2", ".ras", ".sun", ".sr", ".tga",
))  # fmt: skip
VIDEO_SUFFIXES = frozenset((
    ".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".wmv", ".asf", ".gif", ".mpg", ".mpeg",
    ".ts", ".mts", ".m2ts", ".m2t", ".m2v", ".vob", ".flv", ".ogv", ".3gp", ".3g2", ".mxf", ".y4m",
    ".dv", ".ivf", ".h264", ".264", ".h265", ".265", ".hevc",
))  # fmt: skip
MEDIA_SUFFIXES = IMAGE_SUFFIXES | VIDEO_SUFFIXES
TABLE_SUFFIXES = frozenset((".csv", ".tsv", ".txt", ".jsonl", ".ndjson", ".json"))
SPREADSHEET_SUFFIXES = frozenset((".xlsx", ".xls", ".ods", ".numbers"))


def get_suffix(path: str | os.PathLike[str]) -> str:
    """Return the suffix of `path` in lower case."""
    return os.path.splitext(path)[1].lower()  # noqa: PTH122  # A Path for each file is slow.
