import numpy as np
import pytest
import torch

from headwise.geometry import angles_to_rotation, geodesic_degrees
from headwise.geometry.rotations import angles_from_matrices
from headwise.models.network import decode_poses
from headwise.models.sessions import WEIGHTS
from recipes.config import MiningConfig
from recipes.data.keypoints import HEAD_POINTS, fit_head, recover_image_side
from recipes.mining import mine_negatives
from recipes.training.head_crops import CropSampler, convert_labels
from recipes.training.image_store import ImageStore
from recipes.training.networks import create_head_network
from recipes.training.onnx_import import load_onnx_weights
from recipes.training.rotations import compute_geodesic_degrees, decode_rotations


@pytest.mark.parametrize(
    ("angles", "visible_points", "tolerance"),
    [
        ((0, 0, 0), [0, 1, 2, 3, 4], 5),
        ((35, 15, -10), [0, 1, 2, 3], 8),
        ((-80, -10, 0), [0, 2, 4], 15),
        ((180, 0, 0), [3, 4], 20),
    ],
)
def test_keypoints_give_back_the_projected_pose(angles, visible_points, tolerance):
    points = np.zeros((17, 2))
    points[:5] = 200 + 60 * angles_to_rotation(angles).apply(HEAD_POINTS)[:, :2]
    fit = fit_head(points, np.isin(np.arange(17), visible_points))
    assert geodesic_degrees(fit.angles, angles) < tolerance
    assert fit.height == pytest.approx(60, rel=0.2)


def test_image_side_is_recovered_from_normalised_pixels():
    assert recover_image_side((np.array([13, 101, 250, 377]) / 427).round(6)) == 427


def test_library_decodes_rotations_as_the_recipe_does():
    outputs = np.random.default_rng(0).normal(size=(200, 12))
    expected = angles_from_matrices(decode_rotations(torch.tensor(outputs[:, :6])).numpy())
    assert geodesic_degrees(decode_poses(outputs).angles, expected).max() < 1e-4


@torch.no_grad()
def test_augmented_labels_follow_the_mirrored_and_rolled_crops(dataset):
    boxes = dataset.boxes.join(dataset.images.dataset, on="image").query("dataset == 'coco'")
    labels = convert_labels(boxes.head(1).assign(kind="head"))
    network = create_head_network()
    sampler = CropSampler(ImageStore(dataset), network.crop_size, network.crop_scale)
    repeated = labels.select(torch.zeros(256, dtype=torch.int64))
    torch.manual_seed(0)
    load_onnx_weights(
        network, WEIGHTS / "pose-head.onnx", sampler.cut_augmented(repeated, repeated.image).crops
    )
    plain_rotation = decode_rotations(network(sampler.cut_plain(labels))[0][:, :6])
    repeated = repeated._replace(rotation=plain_rotation.expand(256, 3, 3))

    batch = sampler.cut_augmented(repeated, repeated.image)

    predicted = decode_rotations(network(batch.crops)[0][:, :6])
    assert compute_geodesic_degrees(predicted, batch.rotation).median() < 7


def test_mining_keeps_only_proposals_away_from_labelled_heads(dataset):
    graph = WEIGHTS / "detector.onnx"
    negatives = mine_negatives(graph, dataset, MiningConfig(), seed=0)
    portraits = dataset.boxes.join(dataset.images.dataset, on="image").query("dataset == 'coco'")
    pairs = negatives.merge(portraits, on="image", suffixes=("", "_label"))
    distance = np.hypot(pairs.cx - pairs.cx_label, pairs.cy - pairs.cy_label) / pairs.h_label
    on_portrait = pairs[(distance < 0.2) & (pairs.h > 0.6 * pairs.h_label)]
    # The portraits that stand in for animals are found, and those labelled as heads are not.
    assert set(on_portrait.kind_label) == {"no_person"}
