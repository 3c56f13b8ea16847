"""The peers, run as their authors run them, on one thread."""

from functools import cache
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from headwise.geometry import angles_from_300wlp, create_boxes
from headwise.geometry.crops import Image
from headwise.models.sessions import open_session

_YUNET_MIN_SCORE = 0.6
_YOLOX_STRIDES = 8, 16, 32
_YOLOX_CLASSES = "body", "head", "hand", "face"
_YOLOX_MAX_IOU = 0.45


class FSANet:
    """The mean of FSA-Net's two published networks, which take one face at a time."""

    def __init__(self, directory: Path) -> None:
        self._sessions = [open_session(path, 1) for path in sorted(directory.glob("fsanet-*.onnx"))]

    def predict(self, bgr: Image, xywh: NDArray[np.floating]) -> NDArray[np.float32]:
        """Return angles in FSA-Net's own convention. This is the call that is timed."""
        angles = []
        for x, y, w, h in xywh:
            left, top = max(int(x - 0.3 * w), 0), max(int(y - 0.3 * h), 0)
            face = cv2.resize(bgr[top : int(y + 1.3 * h), left : int(x + 1.3 * w)], (64, 64))
            feed = {"input": (face.transpose(2, 0, 1)[None].astype(np.float32) - 127.5) / 128}
            first, second = (session.run(None, feed)[0][0] for session in self._sessions)
            angles.append((first + second) / 2)
        return np.array(angles)

    def estimate_angles(self, rgb: Image, xywh: NDArray[np.floating]) -> NDArray[np.float64]:
        """Return angles in headwise's convention."""
        return angles_from_300wlp(self.predict(cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), xywh))


class YuNet:
    """YuNet-s, in OpenCV and in ONNX Runtime."""

    def __init__(self, directory: Path) -> None:
        self.path = directory / "yunet_s_640_640.onnx"
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)
        self._detector = cv2.FaceDetectorYN.create(str(self.path), "", (640, 480), _YUNET_MIN_SCORE)
        self._session = open_session(self.path, 1)

    def detect(self, bgr: Image) -> NDArray[np.float32]:
        """Return rows of x, y, w, h and score."""
        self._detector.setInputSize(bgr.shape[1::-1])
        rows = self._detector.detect(bgr)[1]
        return np.empty((0, 5), np.float32) if rows is None else rows[:, [0, 1, 2, 3, 14]]

    def run_in_onnxruntime(self, bgr: Image) -> object:
        """Run the network alone. Its input is fixed at 640x640, so scale the time by area."""
        square = np.zeros((1, 3, 640, 640), np.float32)
        square[0, :, : bgr.shape[0], : bgr.shape[1]] = bgr.transpose(2, 0, 1)
        return self._session.run(None, {self._session.get_inputs()[0].name: square})


class YoloxN:
    """PINTO0309's YOLOX-n, a detector of bodies, heads, hands and faces. It does not resize."""

    def __init__(self, directory: Path) -> None:
        self._session = open_session(directory / "yolox-n.onnx", 1, many_shapes=True)

    def detect(
        self, bgr: Image, classes: tuple[str, ...] = ("head",), min_score: float = 0.3
    ) -> list[NDArray[np.float64]]:
        """Return rows of x, y, w, h and score for each of `classes`. A head's box has its hair."""
        bottom, right = (-side % _YOLOX_STRIDES[-1] for side in bgr.shape[:2])
        padded = cv2.copyMakeBorder(bgr, 0, bottom, 0, right, cv2.BORDER_CONSTANT, value=[114] * 3)
        ((cells,),) = self._session.run(None, {"input": cv2.dnn.blobFromImage(padded)})
        grid = _create_yolox_grid(*padded.shape[:2])
        results = []
        for name in classes:
            score = cells[:, 4] * cells[:, 5 + _YOLOX_CLASSES.index(name)]
            is_kept = score >= min_score
            boxes, origins, strides = cells[is_kept], grid[is_kept, :2], grid[is_kept, 2:]
            xywh = create_boxes((boxes[:, :2] + origins) * strides, np.exp(boxes[:, 2:4]) * strides)
            kept = cv2.dnn.NMSBoxes(xywh.tolist(), score[is_kept].tolist(), 0, _YOLOX_MAX_IOU)
            results.append(np.column_stack([xywh, score[is_kept]])[np.array(kept, np.intp)])
        return results


@cache
def _create_yolox_grid(height: int, width: int) -> NDArray[np.int64]:
    """Return the column, row and stride of each cell of YOLOX's output."""
    return np.array(
        [
            (column, row, stride)
            for stride in _YOLOX_STRIDES
            for row, column in np.ndindex(height // stride, width // stride)
        ]
    )
