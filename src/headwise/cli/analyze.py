"""`headwise analyze`."""

import math
from collections import Counter
from dataclasses import fields
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from headwise.analysis.config import FIGURE_FORMATS, OUTPUT_NAMES, AnalysisConfig
from headwise.checks import check_choice
from headwise.cli.messages import print_message
from headwise.cli.options import Overwrite
from headwise.outputs import Output, check_outputs, create_directory

_DEFAULTS = AnalysisConfig()


def analyze(
    tables: Annotated[
        list[Path],
        Argument(metavar="TABLE...", help="Tables from `headwise estimate`, OpenFace or py-feat."),
    ],
    output: Annotated[
        Path, Option("--output", "-o", metavar="DIRECTORY", help="The directory for the results.")
    ],
    people: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Names for the ids: a CSV file of track_id,person. Ids with one name merge, "
            "and an empty name drops the id.",
        ),
    ] = None,
    person_count: Annotated[
        int | None,
        Option(metavar="COUNT", help="Assign the ids to this many people, and write people.csv."),
    ] = None,
    targets: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Directions to look for: a CSV file of target,yaw,pitch,radius, "
            "in degrees from the neutral pose.",
        ),
    ] = None,
    neutral: Annotated[
        str,
        Option(
            metavar="auto|none|START:END",
            help="Each person's neutral pose: their most common one, none, "
            "or the most common one between two times in seconds.",
        ),
    ] = "auto",
    figure: Annotated[
        str | None, Option(metavar="svg|pdf|png", help="Also save a figure in this format.")
    ] = None,
    thumbnails: Annotated[
        bool, Option(help="Show each head in the report, if the video is there.")
    ] = True,
    rotate: Annotated[
        int,
        Option(
            metavar="DEGREES",
            help="The --rotate of estimate, for thumbnails if the table lacks that column.",
        ),
    ] = 0,
    frame_rate: Annotated[
        float | None, Option(metavar="HERTZ", help="The frame rate of a py-feat table's video.")
    ] = None,
    overwrite: Overwrite = False,
    max_gap: Annotated[
        float, Option(metavar="SECONDS", help="The longest gap to interpolate.")
    ] = _DEFAULTS.max_gap,
    max_uncertainty: Annotated[
        float, Option(metavar="DEGREES", help="The uncertainty above which a pose is an outlier.")
    ] = _DEFAULTS.max_uncertainty,
    smooth: Annotated[bool, Option(help="Smooth the angles, with zero phase.")] = _DEFAULTS.smooth,
    min_amplitude: Annotated[
        float, Option(metavar="DEGREES", help="The smallest nod or shake, to each side.")
    ] = _DEFAULTS.min_amplitude,
    min_frequency: Annotated[
        float, Option(metavar="HERTZ", help="The slowest nod or shake.")
    ] = _DEFAULTS.min_frequency,
    max_frequency: Annotated[
        float, Option(metavar="HERTZ", help="The fastest nod or shake.")
    ] = _DEFAULTS.max_frequency,
    min_strokes: Annotated[
        int, Option(metavar="COUNT", help="The fewest one-way movements in a nod or shake.")
    ] = _DEFAULTS.min_strokes,
    max_gesture_uncertainty: Annotated[
        float,
        Option(metavar="DEGREES", help="The uncertainty above which gestures are not measurable."),
    ] = _DEFAULTS.max_gesture_uncertainty,
    facing_people: Annotated[
        bool, Option(help="Whether people can face each other; turn it off for a video call.")
    ] = _DEFAULTS.facing_people,
    facing_radius: Annotated[
        float, Option(metavar="DEGREES", help="How closely the nose must point at another person.")
    ] = _DEFAULTS.facing_radius,
    min_facing: Annotated[
        float, Option(metavar="SECONDS", help="The shortest facing event.")
    ] = _DEFAULTS.min_facing,
    away_angle: Annotated[
        float, Option(metavar="DEGREES", help="The angle from neutral that starts turned_away.")
    ] = _DEFAULTS.away_angle,
    min_away: Annotated[
        float, Option(metavar="SECONDS", help="The shortest turned_away event.")
    ] = _DEFAULTS.min_away,
    max_away_gap: Annotated[
        float,
        Option(metavar="SECONDS", help="How long a head may be undetected within turned_away."),
    ] = _DEFAULTS.max_away_gap,
    hysteresis: Annotated[
        float, Option(metavar="DEGREES", help="How far back past its threshold an event ends.")
    ] = _DEFAULTS.hysteresis,
    max_dropout: Annotated[
        float, Option(metavar="SECONDS", help="The longest interruption within one event.")
    ] = _DEFAULTS.max_dropout,
    synchrony_window: Annotated[
        float, Option(metavar="SECONDS", help="The window in which speeds are cross-correlated.")
    ] = _DEFAULTS.synchrony_window,
    max_lag: Annotated[
        float, Option(metavar="SECONDS", help="The largest lag of the cross-correlation.")
    ] = _DEFAULTS.max_lag,
) -> None:
    """Measure nods, shakes, facing, movement and synchrony in tables of poses.

    Writes report.html, CSV tables, events.eaf and analysis.json. The video is not needed. The
    events describe where each head faces, not gaze.
    """
    arguments = locals()
    thresholds = {field.name: arguments[field.name] for field in fields(AnalysisConfig)}
    from headwise import analysis

    if figure is not None:
        check_choice("figure", figure, FIGURE_FORMATS)
    # The remaining file names depend on the table's sources, and `save` checks those.
    outputs = [Output(output / name) for name in OUTPUT_NAMES]
    check_outputs(outputs, [*tables, people, targets], overwrite)
    with create_directory(output):
        result = analysis.analyze(
            tables,
            people,
            targets,
            neutral,
            person_count=person_count,
            frame_rate=frame_rate,
            **thresholds,
        )
        result.save(
            output, overwrite=overwrite, figure=figure, thumbnails=thumbnails, rotate=rotate
        )
    counts = {**result.count_people(), **Counter(result.events.event)}
    listed = ", ".join(f"{name}: {count}" for name, count in counts.items()) or "tracks: 0"
    if count := sum(map(math.isnan, result.movement.nod_count + result.movement.shake_count)):
        print_message(
            f"Gestures are mostly not measurable for {count} of {len(result.movement)} heads, "
            "so their counts are empty; the report says why."
        )
    for method in sorted(set(result.summary.facing_method) - {""}):
        print_message(f"Who faces whom was determined from the {method}.")
    print_message(f"Wrote {output} ({listed}). Open {output / 'report.html'}")
