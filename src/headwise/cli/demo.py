"""`headwise demo`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from headwise.cli.options import Detector, Model, Overwrite
from headwise.outputs import Output, check_outputs, find_unused_path

_DEFAULT_PATH = Path("headwise-demo.png")


def demo(
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            help="The image to write.",
            show_default=f"{_DEFAULT_PATH}, numbered if that exists",
        ),
    ] = None,
    model: Model = "default",
    detector: Detector = "default",
    overwrite: Overwrite = False,
) -> None:
    """Print and draw the angles of a built-in portrait."""
    from matplotlib.cbook import get_sample_data

    from headwise.pipeline import estimate
    from headwise.pipeline.image_paths import IMAGE_OVERLAY_SUFFIXES

    if output is None:
        output = _DEFAULT_PATH if overwrite else find_unused_path(_DEFAULT_PATH)
    check_outputs([Output(output, IMAGE_OVERLAY_SUFFIXES)], overwrite=overwrite)
    portrait_path = str(get_sample_data("grace_hopper.jpg", asfileobj=False))
    frames = estimate(
        portrait_path, model=model, detector=detector, overlay=output, overwrite=overwrite
    )
    for frame in frames:
        for head in frame.heads:
            print(
                f"yaw {head.yaw:+.1f}, pitch {head.pitch:+.1f}, roll {head.roll:+.1f} degrees, "
                f"uncertainty {head.uncertainty:.1f}"
            )
    print(f"Saved the image as {output.absolute()}")
