"""The `headwise train` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from headwise.cli.error_tables import format_error_table
from headwise.cli.messages import print_message, show_progress_bar
from headwise.cli.options import Data, Detector, MinFace, MinScore, Overwrite, Rotate, Threads
from headwise.outputs import Output, claim_outputs

if TYPE_CHECKING:
    from headwise.training import TrainingResult


def train(
    data: Data,
    output: Annotated[
        Path, Option("--output", "-o", help="The model file to write, such as my.headwise.")
    ],
    method: Annotated[
        str,
        Option(
            help="auto selects the best of network, lbif, cwgdd and combined by cross-validation. "
            "The papers' methods are cwgdd-svr and slbif-nc."
        ),
    ] = "auto",
    detector: Detector = "default",
    min_face: MinFace = None,
    min_score: MinScore = None,
    rotate: Rotate = 0,
    threads: Threads = 1,
    overwrite: Overwrite = False,
) -> None:
    """Train a model on your own labels, and report its error on held-out subjects."""
    from headwise import training
    from headwise.datasets.table import load_labels
    from headwise.models.files import MODEL_SUFFIX
    from headwise.models.fitted import FACE_FEATURES_WARNING

    heads = load_labels(data)
    with claim_outputs([Output(output, [MODEL_SUFFIX])], [data, detector, *heads.paths], overwrite):
        with show_progress_bar() as progress:
            result = training.train(
                heads,
                method,
                detector,
                threads,
                min_face=min_face,
                min_score=min_score,
                rotate=rotate,
                progress=progress,
            )
        # Save before printing, so that a closed pipe cannot lose the model.
        result.model.save(output)
    _print_result(result)
    print_message(f"Wrote {output}.")
    if result.model.has_face_features:
        print_message(FACE_FEATURES_WARNING)


def _print_result(result: TrainingResult) -> None:
    errors_by_name = {"default model": result.default}
    for method, errors in result.held_out.items():
        errors_by_name[f"{method} (saved)" if method == result.method else method] = errors
    print(
        f"Mean errors in degrees, cross-validated in {result.fold_count} folds of "
        f"{result.subject_count} subjects:"
    )
    print(format_error_table("method", errors_by_name))
    for note in result.notes:
        print_message(note)
    if result.default.mean_mae < result.held_out[result.method].mean_mae:
        print_message("The default model is more accurate on these labels than the trained one.")
