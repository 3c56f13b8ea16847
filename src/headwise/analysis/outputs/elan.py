"""Events in the ELAN Annotation Format (EAF 3.0)."""

import mimetypes
from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

from headwise.analysis.records import EVENT_NAMES, Event, Recording
from headwise.files import format_for_display

_LINGUISTIC_TYPE = "head-event"


def format_elan(recording: Recording, relative_source: str) -> bytes:
    """Return the ELAN document of one recording, with a tier for each person and kind of event.

    `relative_source` is the video's path from the document's directory.
    """
    document = ElementTree.Element(
        "ANNOTATION_DOCUMENT",
        {
            "AUTHOR": "headwise",
            "DATE": datetime.now(UTC).isoformat(timespec="seconds"),
            "FORMAT": "3.0",
            "VERSION": "3.0",
            "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
            "xsi:noNamespaceSchemaLocation": "http://www.mpi.nl/tools/elan/EAFv3.0.xsd",
        },
    )
    header = ElementTree.SubElement(document, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    if recording.path is not None:
        _add_media_descriptor(header, recording.path, relative_source)
    time_order = ElementTree.SubElement(document, "TIME_ORDER")
    times_ms = sorted({time for event in recording.events for time in _convert_to_ms(event)})
    slot_ids = {time_ms: f"ts{number}" for number, time_ms in enumerate(times_ms, 1)}
    for time_ms, slot_id in slot_ids.items():
        ElementTree.SubElement(
            time_order, "TIME_SLOT", TIME_SLOT_ID=slot_id, TIME_VALUE=str(time_ms)
        )

    annotation_count = 0
    for (person, tier_id), events in _assign_tiers(recording).items():
        tier = ElementTree.SubElement(
            document,
            "TIER",
            LINGUISTIC_TYPE_REF=_LINGUISTIC_TYPE,
            PARTICIPANT=person,
            TIER_ID=tier_id,
        )
        for event in events:
            annotation_count += 1
            start_ms, end_ms = _convert_to_ms(event)
            annotation = ElementTree.SubElement(
                ElementTree.SubElement(tier, "ANNOTATION"),
                "ALIGNABLE_ANNOTATION",
                ANNOTATION_ID=f"a{annotation_count}",
                TIME_SLOT_REF1=slot_ids[start_ms],
                TIME_SLOT_REF2=slot_ids[end_ms],
            )
            ElementTree.SubElement(annotation, "ANNOTATION_VALUE").text = (
                event.target or event.event
            )
    ElementTree.SubElement(header, "PROPERTY", NAME="lastUsedAnnotationId").text = str(
        annotation_count
    )
    ElementTree.SubElement(
        document,
        "LINGUISTIC_TYPE",
        GRAPHIC_REFERENCES="false",
        LINGUISTIC_TYPE_ID=_LINGUISTIC_TYPE,
        TIME_ALIGNABLE="true",
    )
    ElementTree.indent(document)
    return ElementTree.tostring(document, "UTF-8", xml_declaration=True)


def _add_media_descriptor(header: ElementTree.Element, path: Path, relative_source: str) -> None:
    descriptor = ElementTree.SubElement(
        header,
        "MEDIA_DESCRIPTOR",
        # ELAN does not decode percent-escapes.
        MEDIA_URL=unquote(path.resolve().as_uri()),
        MIME_TYPE=mimetypes.guess_file_type(path)[0] or "video/*",
    )
    if not Path(relative_source).is_absolute():
        prefix = "" if relative_source.startswith("../") else "./"
        descriptor.set("RELATIVE_MEDIA_URL", prefix + format_for_display(relative_source))


def _convert_to_ms(event: Event) -> tuple[int, int]:
    start_ms = max(round(1000 * event.start_s), 0)
    return start_ms, max(round(1000 * event.end_s), start_ms + 1)


def _assign_tiers(recording: Recording) -> dict[tuple[str, str], list[Event]]:
    """Group events by person and tier id.

    ELAN forbids overlaps within a tier, so an event that overlaps another of its kind (facing two
    targets at once) goes to an additional, numbered tier.
    """
    layers: dict[tuple[str, str], list[list[Event]]] = defaultdict(lambda: [[]])
    for event in recording.events:
        candidates = layers[event.person, event.event]
        for layer in candidates:
            if not layer or layer[-1].end_s <= event.start_s:
                layer.append(event)
                break
        else:
            candidates.append([event])
    tiers = {}
    for person in recording.people:
        for event_name in EVENT_NAMES:
            for number, layer in enumerate(layers[person.name, event_name], 1):
                suffix = f" {number}" if number > 1 else ""
                tiers[person.name, f"{person.name} {event_name}{suffix}"] = layer
    return tiers
