"""Face boxes from a COCO annotation file."""

import json
import logging
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from headwise.errors import InputError, format_cause
from headwise.io.tables.chunks import Chunk
from headwise.text import read_text

_EXPECTED = "expected COCO JSON, with images (id, file_name) and annotations (image_id, bbox)"
# The noun must be what the name denotes: "masked face" and "face with mask", but not "face mask".
_CATEGORY_PATTERN = (
    r"((?!(not|non|no|with|without) {0}s?\b)\w+ )*{0}s?"
    r"( (with|without|no|front|frontal|profile|side|left|right|box|bbox)\b.*)?"
)
_MAX_PROBED_FILE_COUNT = 20

_logger = logging.getLogger(__name__)


def read_coco(path: Path) -> Chunk:
    """Return a row for each face or head annotation, numbered by its position in the file."""
    text = read_text(path)
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        hint = "; a JSON Lines table must be named .jsonl" if "Extra data" in str(error) else ""
        raise InputError(f"invalid JSON ({error}){hint}", path=path) from None
    if not isinstance(document, dict):
        reason = "got a list; a results file names no images, so add it as their annotations"
        raise InputError(f"{_EXPECTED}; {reason}", path=path)
    try:
        return _convert_annotations(document, path)
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else format_cause(error)
        raise InputError(f"{_EXPECTED}: {cause}", path=path) from None


def _convert_annotations(document: Any, path: Path) -> Chunk:
    file_names = {image["id"]: image["file_name"] for image in document["images"]}
    if len(file_names) < len(document["images"]):
        raise InputError("two images have the same id", path=path)
    category_ids = _select_categories(document, path)
    numbers, names, boxes, empty_numbers = [], [], [], []
    for number, annotation in enumerate(document["annotations"], 1):
        is_crowd = annotation.get("iscrowd") in (1, "1")
        if is_crowd or annotation.get("category_id") not in category_ids:
            continue
        image_id, box = annotation["image_id"], annotation["bbox"]
        if image_id not in file_names:
            raise InputError(f"annotation {number}: no image has the id {image_id!r}", path=path)
        if not isinstance(box, list) or len(box) != 4:
            reason = f"annotation {number}: bbox must be [x, y, width, height], got {box!r:.60}"
            raise InputError(reason, path=path)
        if 0 in box[2:]:
            empty_numbers.append(number)
            continue
        numbers.append(number)
        names.append((file_names[image_id] or "").replace("\\", "/"))
        boxes.append(box)
    if empty_numbers:
        message = "%s: skipped boxes of zero size: %d, the first in annotation %d"
        _logger.warning(message, path, len(empty_numbers), empty_numbers[0])
    if not boxes:
        raise InputError("the file has no face or head annotations", path=path)
    directory = _find_image_directory(path, list(dict.fromkeys(names))[:_MAX_PROBED_FILE_COUNT])
    sources = [name and os.path.join(directory, name) for name in names]  # noqa: PTH118
    return Chunk(
        numbers, {"source": sources, **dict(zip("xywh", zip(*boxes, strict=True), strict=True))}
    )


def _select_categories(document: Any, path: Path) -> set[Any]:
    """Return the ids of the face categories, else of the head categories, else of the only one."""
    all_names = {item["id"]: str(item["name"]) for item in document.get("categories", [])}
    used_ids = {annotation.get("category_id") for annotation in document["annotations"]}
    names = {key: all_names.get(key, str(key)) for key in used_ids}
    for noun in ("face", "head"):
        matching_ids = {
            key
            for key, name in names.items()
            if re.fullmatch(
                _CATEGORY_PATTERN.format(noun), " ".join(re.findall("[a-z]+", name.lower()))
            )
        }
        if matching_ids:
            if skipped := sorted(names[key] for key in used_ids - matching_ids):
                _logger.warning("%s: skipped the categories %s", path, _format_names(skipped))
            return matching_ids
    listed = _format_names(sorted(names.values()))
    if len(used_ids) > 1:
        raise InputError(f"no category is named face or head; found {listed}", path=path)
    if used_ids & all_names.keys():
        _logger.warning("%s: the %s boxes are read as boxes around heads", path, listed)
    return used_ids


def _format_names(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names[:5])) + (", ..." if names[5:] else "")


def _find_image_directory(path: Path, file_names: Sequence[str]) -> str:
    """Return the directory that holds most of `file_names`, relative to that of `path`."""

    def count_files(directory: Path) -> int:
        return sum(os.path.isfile(directory / name) for name in file_names)  # noqa: PTH113

    own_directory = path.parent.resolve()
    if count_files(own_directory):
        return ""
    roots = [own_directory]
    if own_directory.name.lower().startswith(("annot", "label")):
        roots.append(own_directory.parent)
    # Splits may reuse file names. By convention, instances_val2017.json describes val2017/.
    ranks = {
        directory: (count, directory.name in path.stem)
        for root in roots
        for directory in (root, *root.glob("*/"), *root.glob("images/*/"))
        if (count := count_files(directory))
    }
    best_rank = max(ranks.values(), default=None)
    best = sorted(os.path.relpath(key, own_directory) for key in ranks if ranks[key] == best_rank)
    if len(best) > 1:
        reason = f"the images are in both {best[0]} and {best[1]}; move this file into one of them"
        raise InputError(reason, path=path)
    return best[0] if best else ""
