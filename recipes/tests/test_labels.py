import numpy as np
import pandas as pd
import pytest
import torch

from headwise.detection.proposals import ProposalNetwork
from headwise.geometry import angles_to_rotation, geodesic_degrees
from headwise.geometry.rotations import angles_from_matrices
from headwise.models.network import decode_poses
from headwise.models.sessions import WEIGHTS
from recipes.data.keypoints import HEAD_POINTS, fit_head, recover_image_side
from recipes.data.sources import merge_heads
from recipes.training.batch_random import BatchRandom
from recipes.training.head_crops import CropSampler, convert_labels
from recipes.training.image_store import ImageStore
from recipes.training.networks import create_head_network
from recipes.training.onnx_import import load_onnx_weights
from recipes.training.rotations import compute_geodesic_degrees, decode_rotations
from recipes.training.scene_tiles import PADDING, TILE_SIZE, TileSource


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
    crops = sampler.cut_augmented(repeated, repeated.image, repeated).crops
    load_onnx_weights(network, WEIGHTS / "pose-head.onnx", crops)
    plain_rotation = decode_rotations(network(sampler.cut_plain(labels))[0][:, :6])
    repeated = repeated._replace(rotation=plain_rotation.expand(256, 3, 3))

    batch = sampler.cut_augmented(repeated, repeated.image, repeated)

    predicted = decode_rotations(network(batch.crops)[0][:, :6])
    assert compute_geodesic_degrees(predicted, batch.rotation).median() < 7


def test_further_head_replaces_only_the_uncertain_box_on_it():
    box = {"dataset": "coco", "name": "07", "cx": 0.5, "cy": 0.5, "w": 0.1, "h": 0.1}
    changes = {
        "same": {"cx": 0.52},
        "beside": {"cx": 0.7},
        "crowd": {"h": 0.5},
        "other": {"name": "8"},
    }
    heads = pd.DataFrame([box | change | {"id": key} for key, change in changes.items()])

    merged = merge_heads(
        heads.assign(kind="ignore"), pd.DataFrame([box | {"kind": "head", "id": "new"}])
    )

    assert list(merged.id) == ["beside", "crowd", "other", "new"]


def test_rendered_identity_is_on_one_side_of_the_split(dataset):
    renders = dataset.images.query("dataset == 'render'")
    assert renders.groupby(renders.name.str[0]).split.agg(set).tolist() == [{"dev"}, {"train"}]


def test_tile_boxes_lie_on_the_heads_that_the_proposal_network_finds(dataset):
    boxes = dataset.boxes.query("kind == 'head'").join(
        dataset.images[["dataset", "split"]], on="image"
    )
    torch.manual_seed(0)
    batch = TileSource(ImageStore(dataset), dataset.images, boxes, "train").draw(64)
    network, distances = ProposalNetwork(), []
    for tile, x, y, _, height, label in zip(
        *(field.flatten(1).numpy() for field in batch), strict=True
    ):
        peaks = network.find_peaks(tile.reshape(TILE_SIZE, -1).astype(np.uint8), min_logit=1)
        for peak_x, peak_y in peaks[:, 1:3] - TILE_SIZE / 2:
            distances.append(
                (np.hypot(x - peak_x, y - peak_y) / height.clip(1))[label != PADDING].min()
            )
    assert len(distances) > 20
    assert np.median(distances) < 0.15


def test_effect_changes_the_same_selection_in_both_halves_of_a_paired_batch():
    torch.manual_seed(0)
    images = torch.zeros(40, 1, 2, 2)

    is_selected = BatchRandom(40, is_paired=True).apply(
        lambda selected, random: selected + random.uniform(1, 2), 0.5, images
    )

    assert 0 < is_selected.sum() < 40
    assert torch.equal(images > 0, is_selected.expand_as(images))
    assert torch.equal(*images.chunk(2))
