"""Face boxes from a COCO annotation file."""

import json
import logging
import re
from pathlib import Path
from typing import Any

from headwise.errors import InputError, format_cause
from headwise.files import translate_read_errors
from headwise.io.chunks import Chunk

_logger = logging.getLogger(__name__)


def read_coco(path: Path) -> Chunk:
    """Return a row for each face or head annotation, numbered by its position in the file."""
    with translate_read_errors(path):
        content = path.read_bytes()
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        reason = f"invalid JSON ({error}); a JSON Lines table must be named .jsonl"
        raise InputError(reason, path=path) from None
    try:
        return _convert_annotations(document, path)
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else format_cause(error)
        raise InputError(
            "expected COCO JSON, with images (id, file_name) and annotations (image_id, bbox): "
            + cause,
            path=path,
        ) from None


def _convert_annotations(document: Any, path: Path) -> Chunk:
    file_names = {image["id"]: image["file_name"] for image in document["images"]}
    category_ids = _select_categories(document, path)
    numbers, rows = [], []
    for number, annotation in enumerate(document["annotations"], 1):
        if annotation.get("iscrowd") or annotation.get("category_id") not in category_ids:
            continue
        if annotation["image_id"] not in file_names:
            reason = f"annotation {number}: no image has the id {annotation['image_id']!r}"
            raise InputError(reason, path=path)
        x, y, width, height = annotation["bbox"]
        numbers.append(number)
        rows.append((file_names[annotation["image_id"]], x, y, width, height))
    if not rows:
        raise InputError("it has no face or head annotations", path=path)
    return Chunk(numbers, dict(zip(("source", *"xywh"), zip(*rows, strict=True), strict=True)))


def _select_categories(document: Any, path: Path) -> set[Any]:
    """Return the ids of the face categories, else of the head categories, else of the only one."""
    names = {category["id"]: str(category["name"]) for category in document.get("categories", [])}
    used_ids = {annotation.get("category_id") for annotation in document["annotations"]}
    used_names = {key: names.get(key, str(key)) for key in used_ids}
    for word in ("face", "head"):
        pattern = re.compile(rf"(?<![a-z]){word}s?(?![a-z])", re.IGNORECASE)
        if matching_ids := {key for key, name in used_names.items() if pattern.search(name)}:
            return matching_ids
    if len(used_ids) > 1:
        listed = ", ".join(map(repr, sorted(used_names.values())[:5]))
        raise InputError(f"no category is named face or head; found {listed}", path=path)
    if "person" in used_names.values():
        _logger.warning("%s: the 'person' boxes are read as boxes around heads, not bodies", path)
    return used_ids
