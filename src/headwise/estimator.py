"""One image to its heads: a detector, a pose model and a camera."""

import copy
from contextlib import AbstractContextManager
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from headwise.detection import DetectorChoice, DetectorConfig, load_detector
from headwise.detection.region import restrict_search
from headwise.geometry import Camera, Detections, Heads, Poses, parse_boxes, parse_image
from headwise.geometry.camera import CalibrationChoice
from headwise.geometry.crops import Image
from headwise.geometry.heads import NO_POSES
from headwise.geometry.panorama import merge_seam_detections, pad_panorama
from headwise.geometry.region import parse_region
from headwise.models import ModelChoice, NetworkEnsemble, load_model
from headwise.models.network import HEAD_PRIOR_LOGIT
from headwise.opencv import limit_threads

# Detected sizes are inexact, and a face of exactly `min_face` pixels must pass.
_MIN_FACE_TOLERANCE = 0.8
# The network's box correction converges in about two passes, from any convention of box.
_BOX_REFINEMENT_PASSES = 2


class Estimator:
    """Detects the heads in an image and estimates the rotation of each.

    Parameters
    ----------
    model : str, path or trained model
        "default", "accurate", "cwgdd", "lbif", the path of a model file, or a trained model.
    detector : str, path or callable
        "default", "viola-jones", the path of a YuNet ONNX file, or a function from an image to
        rows of x, y, w, h with an optional score, or to an object with an `xyxy` attribute.
    threads : int
        The maximum number of cores that a call uses.
    min_face : float, optional
        The height in pixels of the smallest face to report. By default it is 16, except that
        images of over 13 megapixels are searched at a reduced size; see `get_min_face`.
    min_score : float, optional
        The detector's confidence threshold, from 0 to 1; the default detector's default is 0.5.
    fov : float, optional
        The field of view across the image's width, in degrees. With it, angles are relative to
        the camera's axes instead of the line of sight, and heads have a `position`.
    camera : path, optional
        An OpenCV or ROS calibration file. It replaces `fov`, and adds the principal point and the
        lens distortion.
    zero : array_like, shape (3,), optional
        The yaw, pitch and roll to report as straight ahead, for a tilted camera.
    region : array_like, shape (4,), optional
        The x, y, width and height in pixels of a rectangle. Only its surroundings are searched,
        and only detected heads whose centre is in it are reported. Boxes, `fov` and `camera`
        still refer to the whole image.

    Raises
    ------
    InputError
        If a setting or the calibration file is invalid.
    ModelError
        If the model or the detector cannot be loaded.
    """

    def __init__(
        self,
        model: ModelChoice = "default",
        detector: DetectorChoice = "default",
        threads: int = 1,
        *,
        min_face: float | None = None,
        min_score: float | None = None,
        fov: float | None = None,
        camera: CalibrationChoice | None = None,
        zero: ArrayLike | None = None,
        region: ArrayLike | None = None,
    ) -> None:
        self.region = parse_region(region)
        self.config = DetectorConfig(threads, min_face, min_score)
        self.camera = Camera(fov, zero, camera)
        # The default model also verifies detections and measures faces, and is loaded once.
        network = NetworkEnsemble(threads) if model == "default" else None
        self.model = network or load_model(model, threads)
        if network is None and (detector == "default" or self.camera.gives_position):
            network = NetworkEnsemble(threads)
        self._size_network = network if self.camera.gives_position else None
        with self.thread_limit:
            self._unrestricted_detector = load_detector(detector, self.config, network)
        self.detector = restrict_search(self._unrestricted_detector, self.region)

    @property
    def thread_limit(self) -> AbstractContextManager[None]:
        """A single-use context manager that limits OpenCV and BLAS to `threads`."""
        return limit_threads(self.config.threads)

    def estimate(self, image: ArrayLike, boxes: Any = None, box_format: str = "xywh") -> Heads:
        """Estimate the pose of each head in an image.

        Parameters
        ----------
        image : ndarray or PIL.Image.Image
            A uint8 image: grey ``(h, w)``, RGB ``(h, w, 3)`` or RGBA.
        boxes : array_like or object, optional
            Face boxes ``(n, 4)`` in pixels to use instead of the detector's, or an object with an
            `xyxy` attribute, such as supervision's `Detections`.
        box_format : {"xywh", "xyxy", "cxcywh"}
            The meaning of the columns of `boxes`, if it is an array.

        Returns
        -------
        Heads
            One head for each of `boxes`, in order, or the detected heads by descending score.

        Raises
        ------
        InputError
            If the image or a box is invalid, or the calibration or region does not fit the image.
        """
        pixels = parse_image(image)
        with self.thread_limit:
            if boxes is None:
                detections = self.detect(pixels)
                poses = self.estimate_poses(pixels, detections)
            else:
                detections = parse_boxes(boxes, box_format)
                poses = self._predict_poses(pixels, detections.xywh)
            face_sizes = self.measure_faces(pixels, detections.xywh, are_given=boxes is not None)
        heads = self.create_heads(detections, poses, pixels.shape, face_sizes=face_sizes)
        return heads if boxes is not None else self.select_in_region(heads, pixels.shape)

    def estimate_panorama(self, image: ArrayLike, boxes: Any = None) -> Heads:
        """Do `estimate` for a 360-degree photo, whose left and right edges are adjacent.

        A head on that seam is reported once. Its box has its centre in the image, and extends
        beyond one edge.
        """
        pixels = parse_image(image)
        padded, padding = pad_panorama(pixels)
        offset = np.array([padding, 0, 0, 0])
        with self.thread_limit:
            if boxes is None:
                searcher = self.with_region(self.region and self.region.shift(padding, 0))
                detections = merge_seam_detections(searcher.detect(padded), padded.shape, padding)
                poses = self.estimate_poses(padded, detections)
            else:
                detections = parse_boxes(boxes)
                detections = detections._replace(xywh=detections.xywh + offset)
                poses = self._predict_poses(padded, detections.xywh)
            face_sizes = self.measure_faces(padded, detections.xywh, are_given=boxes is not None)
        xywh, width = detections.xywh - offset, pixels.shape[1]
        if boxes is None:
            xywh[:, 0] -= (xywh[:, 0] + xywh[:, 2] / 2) // width * width
        heads = self.create_heads(
            detections._replace(xywh=xywh), poses, pixels.shape, None, face_sizes
        )
        return heads if boxes is not None else self.select_in_region(heads, pixels.shape)

    def get_min_face(self, image_shape: tuple[int, ...]) -> float | None:
        """Return the height in pixels of the smallest face that `estimate` searches for.

        Returns None if that is unknown, as when the detector is a function.
        """
        return self.detector.get_min_face(image_shape)

    def with_zero(self, zero: ArrayLike | None) -> Self:
        """Return an estimator that shares this one's model and detector, with another `zero`."""
        estimator = copy.copy(self)
        estimator.camera = self.camera.with_zero(zero)
        return estimator

    def with_region(self, region: ArrayLike | None) -> Self:
        """Return an estimator that shares this one's model and detector, with another `region`."""
        estimator = copy.copy(self)
        estimator.region = parse_region(region)
        estimator.detector = restrict_search(self._unrestricted_detector, estimator.region)
        return estimator

    # The steps of `estimate`, which the tracker and the evaluation also use. They take validated
    # images and run within `thread_limit`.

    def detect(self, image: Image) -> Detections:
        """Run the detector, and drop the faces that are smaller than `min_face`."""
        detections = self.detector.detect(image)
        if self.config.min_face is None:
            return detections
        return detections.take(self.is_large_enough(detections.xywh))

    def is_large_enough(self, xywh: NDArray[np.float64]) -> NDArray[np.bool_]:
        """Return whether each box ``(..., 4)`` satisfies `min_face`."""
        return xywh[..., 2:].max(axis=-1) >= _MIN_FACE_TOLERANCE * (self.config.min_face or 0)

    def estimate_poses(self, image: Image, detections: Detections) -> Poses:
        """Estimate the poses in a detector's boxes, reusing any that this model already gave."""
        if detections.poses is not None and self.detector.pose_model is self.model:
            return detections.poses
        return self._predict_poses(image, self.model.box_style.apply(detections.xywh))

    def estimate_given_boxes(
        self, image: Image, boxes: Any, box_format: str = "xywh"
    ) -> Detections:
        """Parse a caller's boxes as `estimate` does, and return them with their poses."""
        xywh, score, _ = parse_boxes(boxes, box_format)
        return Detections(xywh, score, self._predict_poses(image, xywh))

    def measure_faces(
        self, image: Image, xywh: NDArray[np.float64], *, are_given: bool = False
    ) -> NDArray[np.float64] | None:
        """Return each face's width and height for its distance, or None if there are no positions.

        The default network corrects the boxes, so that distances depend on neither their
        convention nor their errors. Boxes that `are_given` follow the model's own convention.
        """
        if self._size_network is None:
            return None
        boxes = self.model.box_style.invert().apply(xywh) if are_given else xywh
        for _ in range(_BOX_REFINEMENT_PASSES):
            output = self._size_network.run_on_boxes(image, boxes)
            is_head = output.head_logit > -HEAD_PRIOR_LOGIT
            boxes = np.where(is_head[:, None], output.corrected_boxes, boxes)
        return boxes[:, 2:]

    def create_heads(
        self,
        detections: Detections,
        poses: Poses,
        image_shape: tuple[int, ...],
        track_id: ArrayLike | None = None,
        face_sizes: NDArray[np.float64] | None = None,
    ) -> Heads:
        """Combine boxes and poses into the result, applying the camera's corrections."""
        heads = Heads.from_detections(detections, poses.angles, poses.uncertainty, track_id)
        return self.camera.correct(heads, image_shape, face_sizes)

    def select_in_region(self, heads: Heads, image_shape: tuple[int, ...]) -> Heads:
        """Return the heads whose centre is in `region`; raise `InputError` if no pixel is."""
        if self.region is None:
            return heads
        self.region.check_image_shape(image_shape)
        return heads[self.region.contains_centres(heads.xywh)]

    def _predict_poses(self, image: Image, xywh: NDArray[np.float64]) -> Poses:
        return self.model.predict(image, xywh) if len(xywh) else NO_POSES
