"""The comparison of an exported graph with the Python model that it was built from."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
from matplotlib.cbook import get_sample_data
from numpy.typing import NDArray

from headwise.errors import ModelError
from headwise.geometry import BoxTransform, geodesic_degrees
from headwise.geometry.crops import Image
from headwise.io.images import read_image
from headwise.models import PoseModel
from headwise.models.sessions import open_session

MAX_DIFFERENCE_DEGREES = 0.3
"""The limit on the difference in rotation and in uncertainty."""

# OpenCV's interpolation rounds a rare pixel differently on some processors, and the quantised
# network amplifies that. So a few boxes may exceed the limit, up to a larger one.
_MAX_OUTLIER_COUNT = 2
_MAX_OUTLIER_DEGREES = 3.0

# The face in the portrait that Matplotlib ships.
_FACE_BOX = np.array([[168.0, 110.0, 184.0, 224.0]])
# A face box, one that is off centre, one from brow to chin, and one around the whole head.
_BOX_VARIANTS = (
    BoxTransform(),
    BoxTransform(right=0.15, down=-0.1),
    BoxTransform(down=0.1, width=0.75, height=0.75),
    BoxTransform(down=-0.1, width=1.35, height=1.35),
)
# Image scales that give faces of 18 to 670 pixels, so that every branch of the crop runs.
_IMAGE_SCALES = (0.08, 0.3, 1, 3)


class ParityResult(NamedTuple):
    """The largest differences, in degrees, over `box_count` boxes."""

    rotation_degrees: float
    uncertainty_degrees: float
    box_count: int


def check_parity(graph: bytes, model: PoseModel) -> ParityResult:
    """Run `graph` and `model` on the same faces, and compare their results.

    Raises
    ------
    ModelError
        If they differ by more than `MAX_DIFFERENCE_DEGREES` on more than two boxes, or by more
        than three degrees on any.
    """
    session = open_session(graph, 1)
    differences: list[tuple[float, float]] = []
    for image, face_box in _generate_samples():
        variants = np.concatenate([variant.apply(face_box) for variant in _BOX_VARIANTS])
        boxes = model.box_style.apply(variants).astype(np.float32)
        expected = model.predict(image, boxes.astype(np.float64))
        angles, uncertainty = session.run(None, {"image": image, "boxes": boxes})
        if not np.isfinite(angles).all():
            raise ModelError("the exported graph gives angles that are not finite")
        differences += zip(
            geodesic_degrees(angles, expected.angles),
            np.abs(uncertainty - expected.uncertainty),
            strict=True,
        )
    rotation_degrees, uncertainty_degrees = np.max(differences, axis=0).tolist()
    box_differences = np.max(differences, axis=1)
    outlier_count = np.sum(box_differences > MAX_DIFFERENCE_DEGREES)
    if outlier_count > _MAX_OUTLIER_COUNT or not box_differences.max() <= _MAX_OUTLIER_DEGREES:
        raise ModelError(
            f"the exported graph differs from Python by {rotation_degrees:.2f} degrees in rotation "
            f"and {uncertainty_degrees:.2f} in uncertainty; the limit is {MAX_DIFFERENCE_DEGREES}"
        )
    return ParityResult(rotation_degrees, uncertainty_degrees, len(differences))


def _generate_samples() -> Iterator[tuple[Image, NDArray[np.float64]]]:
    """Yield images with their face box: at each scale, whole, and mirrored at the image's edge."""
    portrait = read_image(str(get_sample_data("grace_hopper.jpg", asfileobj=False)))
    left, top, width, height = _FACE_BOX[0].astype(int)
    close_up = np.fliplr(portrait[top : top + 2 * height, left : left + width])
    for image, face_box in [(portrait, _FACE_BOX), (close_up, _FACE_BOX * [0, 0, 1, 1])]:
        for scale in _IMAGE_SCALES:
            resized = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
            yield np.asarray(resized), face_box * scale
