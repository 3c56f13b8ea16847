"""Export of a pose model as one ONNX graph that includes its preprocessing."""

import logging
import os
from pathlib import Path
from typing import TYPE_CHECKING

from headwise.errors import UsageError
from headwise.files import write_atomically
from headwise.models import BUNDLED, ModelChoice, load_model
from headwise.models.fitted import FACE_FEATURES_WARNING, FittedModel
from headwise.outputs import Output, claim_outputs

if TYPE_CHECKING:
    from headwise.onnx_export.parity import ParityResult

_logger = logging.getLogger(__name__)


def export_onnx(
    model: ModelChoice, path: str | os.PathLike[str], *, overwrite: bool = False
) -> "ParityResult":  # noqa: UP037  # `inspect.signature` would evaluate an unquoted name.
    """Write a model as a self-contained ONNX file, after checking it against Python's results.

    The graph's inputs are `image`, grey uint8 ``(h, w)``, and `boxes`, float32 ``(n, 4)`` as x, y,
    w, h. Its outputs are `angles` ``(n, 3)`` and `uncertainty` ``(n,)`` in degrees. A warning is
    logged if the file contains feature vectors of training faces.

    Parameters
    ----------
    model : str, path or trained model
        "default", "accurate", or a model trained with ``method="network"``.
    path : str or path-like
        The file to write, whose suffix must be ``.onnx``.
    overwrite : bool
        Whether an existing file may be replaced.

    Returns
    -------
    ParityResult
        The largest differences from `Estimator.estimate` on the check's images.

    Raises
    ------
    UsageError
        If the model cannot be exported, the path is rejected, or `onnx` is not installed.
    ModelError
        If the model cannot be loaded, or the graph fails the check. Nothing is written.
    """
    try:
        from headwise.onnx_export.graph import build_graph
        from headwise.onnx_export.parity import check_parity
    except ModuleNotFoundError as error:
        raise UsageError(f"exporting needs {error.name}: pip install onnx") from error

    inputs = [] if model in BUNDLED else [model]
    with claim_outputs([Output(path, (".onnx",))], inputs, overwrite):
        pose_model = load_model(model)
        graph = build_graph(pose_model)
        result = check_parity(graph, pose_model)
        with write_atomically(Path(path)) as partial_path:
            partial_path.write_bytes(graph)
    if isinstance(pose_model, FittedModel) and pose_model.has_face_features:
        _logger.warning("%s: %s", path, FACE_FEATURES_WARNING)
    return result
