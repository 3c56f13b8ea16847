"""How far `head_z` varies with pose on Pointing'04, and the fit of `geometry.head_size`.

Each series shows one seated person at 93 poses, so its distances should all equal the frontal one.
The coefficients are fitted on the odd-numbered subjects, and only the others are reported.
"""

import argparse
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

import headwise
from headwise.datasets import LabelledHeads, load_pointing04, pictures_of
from headwise.geometry import compute_iou
from headwise.geometry.head_size import estimate_face_height

_TOLERANCE = 0.15
_ROBUST_LOSS_SCALE = 0.05
_MIN_IOU = 0.1
_COEFFICIENT_COUNT = 4


def detect_subjects(labels: LabelledHeads) -> tuple[LabelledHeads, headwise.Heads]:
    """Return the labels whose head is detected, and those heads with their measured sizes."""
    estimator, measurer = headwise.Estimator(), headwise.Estimator(fov=60)
    indices, matches = [], []
    for index, image in pictures_of(labels):
        heads = estimator.estimate(image)
        iou = compute_iou(heads.xywh, labels.xywh[[index]])[:, 0]
        if iou.max(initial=0) > _MIN_IOU:
            indices.append(index)
            match = heads[[iou.argmax()]]
            match.xywh[:, 2:] = measurer.measure_faces(image, match.xywh)
            matches.append(match)
    return labels[indices], headwise.Heads.concatenate(matches)


def find_frontal_indices(labels: LabelledHeads) -> NDArray[np.intp]:
    """Return, for each image, the index of the frontal image of its series."""
    # A name such as "person01146+0+0" ends its first part with the series and a two-digit index.
    series = [path.stem.replace("-", "+").split("+")[0][:-2] for path in labels.paths]
    frontal_indices = np.flatnonzero((labels.yaw == 0) & (labels.pitch == 0))
    index_by_series = {series[index]: index for index in frontal_indices}
    return np.array([index_by_series[name] for name in series])


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.distance", description=__doc__)
    parser.add_argument("directory", type=Path, help="Pointing'04")
    labels, heads = detect_subjects(load_pointing04(parser.parse_args().directory))
    frontal_indices = find_frontal_indices(labels)
    sizes, matrices = heads.xywh[:, 2:], heads.rotation.as_matrix()
    is_training = labels.subject % 2 == 1

    def compute_residuals(coefficients: NDArray[np.float64]) -> NDArray[np.float64]:
        heights = estimate_face_height(sizes, matrices, coefficients)
        return np.log(heights[frontal_indices] / heights)[is_training]

    initial = np.zeros(_COEFFICIENT_COUNT)
    fit = least_squares(compute_residuals, initial, loss="soft_l1", f_scale=_ROBUST_LOSS_SCALE)
    print(f"refitted coefficients: {fit.x.round(3).tolist()}")
    print(f"distance against the frontal image's, on {np.sum(~is_training)} held-out images:")
    for name, heights in {
        "box height alone": sizes[:, 1],
        "bundled coefficients": estimate_face_height(sizes, matrices),
        "refitted coefficients": estimate_face_height(sizes, matrices, fit.x),
    }.items():
        ratios = (heights[frontal_indices] / heights)[~is_training]
        errors = np.abs(ratios - 1)
        _, poses = np.unique(labels.angles[~is_training, :2], axis=0, return_inverse=True)
        worst_bias = max(abs(np.median(ratios[poses == pose]) - 1) for pose in np.unique(poses))
        print(
            f"  {name:22} within {_TOLERANCE:.0%}: {np.mean(errors < _TOLERANCE):.1%}, "
            f"median {np.median(errors):.1%}, 95th percentile {np.percentile(errors, 95):.1%}, "
            f"worst pose's median {worst_bias:.1%}"
        )


if __name__ == "__main__":
    main()
