"""`headwise export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from headwise.cli.messages import print_message
from headwise.cli.options import Overwrite


def export(
    model: Annotated[
        str,
        Argument(
            metavar="MODEL", help="default, accurate, or a model trained with --method network."
        ),
    ],
    output: Annotated[Path, Option("--output", "-o", help="The .onnx file to write.")],
    overwrite: Overwrite = False,
) -> None:
    """Write a model as one ONNX graph, from a grey image and boxes to angles."""
    from headwise.onnx_export import export_onnx

    parity = export_onnx(model, output, overwrite=overwrite)
    print_message(
        f"Wrote {output}. On {parity.box_count} boxes it differs from Python by at most "
        f"{parity.rotation_degrees:.3f} degrees."
    )
