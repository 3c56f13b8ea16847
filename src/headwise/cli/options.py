"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Data = Annotated[
    Path, Argument(metavar="DATA", help="A table of labels, or the directory of a known database.")
]
Model = Annotated[str, Option(help="default, accurate, cwgdd, lbif, or a trained model's file.")]
Detector = Annotated[str, Option(help="default, viola-jones, or a YuNet ONNX file.")]
Threads = Annotated[int, Option(min=1, help="The number of cores that each job may use.")]
MinFace = Annotated[
    float | None,
    Option(
        metavar="PIXELS",
        help="The height of the smallest face to find. Without it, large images are searched at "
        "a reduced size.",
    ),
]
MinScore = Annotated[
    float | None,
    Option(metavar="SCORE", help="The detector's threshold, from 0 to 1.", show_default="0.5"),
]
Camera = Annotated[
    Path | None,
    Option(
        metavar="FILE",
        help="An OpenCV or ROS calibration file. It gives angles relative to the camera's axes, "
        "and positions.",
    ),
]
Rotate = Annotated[
    int,
    Option(metavar="DEGREES", help="Rotate each image clockwise first, by 90, 180 or 270 degrees."),
]
Region = Annotated[
    str | None,
    Option(
        metavar="X,Y,W,H",
        help="Report only the heads whose centre is in this rectangle, in pixels.",
    ),
]
Overwrite = Annotated[
    bool, Option("--overwrite", help="Replace existing outputs. An input is never replaced.")
]
