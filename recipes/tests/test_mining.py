import numpy as np
import pandas as pd
import pytest

from headwise.models.sessions import WEIGHTS
from recipes.config import MiningConfig
from recipes.mining import drop_possible_heads, mine_negatives

IMAGES = pd.DataFrame({"dataset": "coco", "name": ["07", "08"], "width": 400, "height": 200})


def test_only_the_proposal_at_the_top_of_a_person_is_dropped(tmp_path):
    (tmp_path / "07.txt").write_text("0 0.25 0.5 0.2 0.8\n16 0.75 0.5 0.2 0.8\n")
    centres = {
        "head": (0, 100, 35),
        "knee": (0, 100, 140),
        "dog": (0, 300, 35),
        "other_photo": (1, 100, 35),
    }
    proposals = pd.DataFrame(centres, ["image", "cx", "cy"]).T.assign(w=24, h=30)

    kept = drop_possible_heads(proposals, IMAGES, tmp_path)

    assert list(kept.index) == ["knee", "dog", "other_photo"]


def test_directory_without_labels_is_an_error(tmp_path):
    with pytest.raises(FileNotFoundError, match="coco_boxes"):
        drop_possible_heads(pd.DataFrame(), IMAGES, tmp_path)


def test_negative_that_resembles_a_head_has_the_highest_score(dataset):
    config = MiningConfig(verifier=str(WEIGHTS / "verifier.onnx"))

    negatives = mine_negatives(WEIGHTS / "detector.onnx", dataset, config, seed=0)

    # The portraits that stand in for animals have no labelled head, so their face is mined.
    animals = dataset.boxes.query("kind == 'no_person'").set_index("image")
    hardest = negatives.loc[negatives.score.idxmax()]
    animal = animals.loc[hardest.image]
    assert np.hypot(hardest.cx - animal.cx, hardest.cy - animal.cy) < 0.25 * animal.h
    assert hardest.score > 10 * negatives.score.min()
