"""Derive the paths of the overlays and crops from the paths of their sources."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePath

from headwise.errors import UsageError
from headwise.io.sources import Source, SourceKind
from headwise.io.suffixes import MEDIA_SUFFIXES, SPREADSHEET_SUFFIXES, TABLE_SUFFIXES
from headwise.outputs import find_unused_path
from headwise.pipeline.config import OutputConfig, PathArgument
from headwise.pipeline.tasks import Task

IMAGE_OVERLAY_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff")
VIDEO_CONTAINERS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska"}
"""FFmpeg's container format for each suffix of a video overlay."""

# Any other suffix is taken as part of a directory's name, as in "run.2" or "v1.final".
_FILE_SUFFIXES = (
    MEDIA_SUFFIXES | TABLE_SUFFIXES | SPREADSHEET_SUFFIXES | {".html", ".pdf", ".svg", ".zip"}
)
_PAGE_NAME = re.compile(r"(.*)-page[1-9]\d*(\.\w+)", re.DOTALL)
_CROP_NAME = re.compile(r"(.*)_\d{6,}_\d+\.jpg", re.DOTALL)


def get_page_path(overlay_path: Path, page_index: int) -> Path:
    """Return the overlay's path for one page of an image stack."""
    if page_index == 0:
        return overlay_path
    return overlay_path.with_stem(f"{overlay_path.stem}-page{page_index}")


def get_crop_path(crop_prefix: Path, frame_index: int, head_index: int) -> Path:
    """Return the path of one head's crop."""
    return crop_prefix.with_name(f"{crop_prefix.name}_{frame_index:06d}_{head_index}.jpg")


def is_overlay_directory(overlay: PathArgument) -> bool:
    """Return whether the `overlay` setting names a directory rather than a file."""
    path = Path(overlay)
    return path.is_dir() or path.suffix.lower() not in _FILE_SUFFIXES


def create_tasks(sources: list[Source], outputs: OutputConfig) -> list[Task]:
    """Return a task for each source. An output directory mirrors the sources' directories.

    Raises
    ------
    UsageError
        If the overlay names a file whose suffix does not fit, or one file for several sources.
    """
    overlay, crops = outputs.overlay, outputs.crops
    if not sources or (overlay is None and crops is None):
        return [Task(source) for source in sources]
    relative_paths = _get_relative_paths(sources)
    overlay_paths: list[Path | None] = [None] * len(sources)
    crop_prefixes: list[Path | None] = [None] * len(sources)
    if overlay is not None and is_overlay_directory(overlay):
        names = _get_overlay_names(sources, relative_paths)
        overlay_paths = [Path(overlay, name) for name in names]
    elif overlay is not None:
        _check_overlay_file(Path(overlay), sources)
        overlay_paths = [Path(overlay)]
    if crops is not None:
        names = _make_unique([path.with_suffix(".jpg") for path in relative_paths])
        crop_prefixes = [Path(crops, name.parent, name.stem) for name in names]
    return [
        Task(*fields, anonymize=outputs.anonymize)
        for fields in zip(sources, overlay_paths, crop_prefixes, strict=True)
    ]


def list_output_groups(task: Task) -> list[tuple[Path, str]]:
    """Return the directory and name of each group of files that a run of `task` replaces."""
    bases = {"crops": task.crop_prefix, "overlay": task.overlay_path}
    return [(base.parent, f"{kind} {base.name}") for kind, base in bases.items() if base]


def get_output_group(task: Task, path: Path) -> str | None:
    """Return the group of one of the task's images, or None for the overlay's first file."""
    groups = list_output_groups(task)
    if task.overlay_path and path.name == task.overlay_path.name:
        return None
    return groups[0 if _CROP_NAME.fullmatch(path.name) else -1][1]


def find_derived_paths(tasks: list[Task]) -> list[Path]:
    """Return the paths of pages and crops that the tasks could write and that are in use.

    The number of pages and heads is unknown before the work, so this matches the names of the
    existing files, and of their partial files, against the patterns of the derived names.
    """
    overlay_names, crop_names = defaultdict(set), defaultdict(set)
    for task in tasks:
        if task.overlay_path and task.source.kind is SourceKind.IMAGE:
            overlay_names[task.overlay_path.parent].add(task.overlay_path.name.lower())
        if task.crop_prefix:
            crop_names[task.crop_prefix.parent].add(task.crop_prefix.name.lower())
    return [
        *_find_matches(_PAGE_NAME, overlay_names),
        *_find_matches(_CROP_NAME, crop_names),
    ]


def _find_matches(pattern: re.Pattern[str], base_names: dict[Path, set[str]]) -> Iterator[Path]:
    for directory, names in base_names.items():
        with suppress(OSError):
            entries = {path.name.removesuffix(".partial") for path in directory.iterdir()}
            for entry in sorted(entries):
                if _get_base_name(pattern, entry) in names:
                    yield directory / entry


def _get_base_name(pattern: re.Pattern[str], name: str) -> str | None:
    match = pattern.fullmatch(name.lower())
    return "".join(match.groups()) if match else None


def _check_overlay_file(path: Path, sources: list[Source]) -> None:
    if len(sources) > 1:
        reason = f"there are {len(sources)} sources; name a directory for their overlays"
        raise UsageError(reason, path=path)
    suffixes = _get_overlay_suffixes(sources[0])
    if path.suffix.lower() not in suffixes:
        reason = f"the overlay of a {sources[0].kind.value} must end in {', '.join(suffixes)}"
        raise UsageError(reason, path=path)


def _get_overlay_suffixes(source: Source) -> tuple[str, ...]:
    return IMAGE_OVERLAY_SUFFIXES if source.kind is SourceKind.IMAGE else tuple(VIDEO_CONTAINERS)


def _get_overlay_names(sources: list[Source], relative_paths: list[PurePath]) -> list[PurePath]:
    names = []
    for source, path in zip(sources, relative_paths, strict=True):
        suffixes = _get_overlay_suffixes(source)
        names.append(path if path.suffix.lower() in suffixes else path.with_suffix(suffixes[0]))
    unique_names = _make_unique(names)
    # The overlay of scan-page1.tif must not collide with page 1 of the overlay of scan.tif.
    used_names = {str(name).lower() for name in unique_names}
    return _make_unique(
        [
            name.with_stem(f"{name.stem}-2")
            if _get_base_name(_PAGE_NAME, str(name)) in used_names
            else name
            for name in unique_names
        ]
    )


def _make_unique(paths: list[PurePath]) -> list[PurePath]:
    """Append -2, -3, ... to the stems of repeated paths, ignoring case as Windows and macOS do."""
    unique_paths: dict[str, PurePath] = {}
    for path in paths:
        unused_path = find_unused_path(path, lambda item: str(item).lower() in unique_paths)
        unique_paths[str(unused_path).lower()] = unused_path
    return list(unique_paths.values())


def _get_relative_paths(sources: list[Source]) -> list[PurePath]:
    directories = list({Path(source.name).parent for source in sources if source.is_file})
    relative_directories = strip_common_parent([path.resolve() for path in directories])
    mirrored = dict(zip(directories, relative_directories, strict=True))
    return [
        mirrored[Path(source.name).parent] / Path(source.name).name
        if source.is_file
        else PurePath(source.kind.value)
        for source in sources
    ]


def strip_common_parent(directories: list[PurePath]) -> list[PurePath]:
    """Return absolute directories relative to their deepest common parent.

    Directories on different Windows drives or shares have no common parent, so each keeps its
    drive as its first component: ``C:\\a`` and ``D:\\b`` give ``C/a`` and ``D/b``.
    """
    if len({directory.drive.lower() for directory in directories}) > 1:
        return [
            PurePath(re.sub(r"\W+", "-", directory.drive).strip("-"), *directory.parts[1:])
            for directory in directories
        ]
    all_parts = [directory.parts for directory in directories]
    common_length = len(os.path.commonprefix(all_parts))  # noqa: RUF071  # Compares components.
    return [PurePath(*parts[common_length:]) for parts in all_parts]
