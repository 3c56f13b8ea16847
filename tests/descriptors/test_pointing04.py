"""Classification accuracy of CWGDD and LBIF on Pointing'04."""

import numpy as np
import pytest
from PIL import Image
from sklearn.model_selection import PredefinedSplit, cross_val_score
from sklearn.svm import SVC

from headwise.datasets import load_pointing04
from headwise.descriptors import CWGDD, LBIF


@pytest.fixture(scope="module")
def labelled_crops(shared_data):
    heads = load_pointing04(shared_data / "pointing04")
    heads = heads[(heads.yaw % 30 == 0) & (heads.pitch % 30 == 0) & (abs(heads.pitch) <= 60)]
    crops = []
    for path, (x, y, w, h) in zip(heads.paths, np.floor(heads.xywh).astype(int), strict=True):
        with Image.open(path) as image:
            crops.append(np.asarray(image.convert("L"))[max(y, 0) : y + h, max(x, 0) : x + w])
    return heads, crops


@pytest.mark.parametrize(
    ("descriptor_class", "min_pan_accuracy", "min_tilt_accuracy"),
    [(CWGDD, 0.80, 0.70), (LBIF, 0.84, 0.78)],
)
def test_linear_svm_classifies_pose_of_held_out_subjects(
    labelled_crops, descriptor_class, min_pan_accuracy, min_tilt_accuracy
):
    heads, crops = labelled_crops
    features = descriptor_class().transform(crops)
    gram_matrix = features @ features.T
    folds = PredefinedSplit(np.unique(heads.subject, return_inverse=True)[1] // 5)
    svm = SVC(kernel="precomputed")
    assert len(heads) == 1050
    assert cross_val_score(svm, gram_matrix, heads.yaw, cv=folds).mean() >= min_pan_accuracy
    assert cross_val_score(svm, gram_matrix, heads.pitch, cv=folds).mean() >= min_tilt_accuracy
