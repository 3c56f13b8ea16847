import numpy as np
import pandas as pd
import pytest

from headwise.models.sessions import WEIGHTS
from recipes.config import MiningConfig
from recipes.data.coco import read_people
from recipes.mining import drop_possible_heads, mine_negatives

GRAPHS = WEIGHTS / "detector.onnx", WEIGHTS / "verifier.onnx"


def test_only_the_proposal_at_the_top_of_a_person_is_dropped(tmp_path):
    (tmp_path / "07.txt").write_text("0 100 100 80 160\n16 300 100 80 160\n")
    centres = {
        "head": (0, 100, 35),
        "knee": (0, 100, 140),
        "dog": (0, 300, 35),
        "other_photo": (1, 100, 35),
    }
    proposals = pd.DataFrame(centres, ["image", "cx", "cy"]).T.assign(w=24, h=30)

    kept = drop_possible_heads(proposals, read_people(tmp_path).assign(image=0))

    assert list(kept.index) == ["knee", "dog", "other_photo"]


def test_directory_without_labels_is_an_error(tmp_path):
    with pytest.raises(FileNotFoundError, match="no person boxes"):
        read_people(tmp_path)


def test_negative_that_resembles_a_head_has_the_highest_score(dataset):
    negatives = mine_negatives(*GRAPHS, dataset, MiningConfig(), seed=0)

    # The portraits that stand in for animals have no labelled head, so their face is mined.
    animals = dataset.boxes.query("kind == 'no_person'").set_index("image")
    hardest = negatives.loc[negatives.score.idxmax()]
    animal = animals.loc[hardest.image]
    assert np.hypot(hardest.cx - animal.cx, hardest.cy - animal.cy) < 0.25 * animal.h
    assert hardest.score > 10 * negatives.score.min()


def test_mining_keeps_only_proposals_away_from_labelled_heads(dataset):
    negatives = mine_negatives(*GRAPHS, dataset, MiningConfig(), seed=0)
    portraits = dataset.boxes.join(dataset.images.dataset, on="image").query(
        "dataset == 'coco' and kind in ('head', 'no_person')"
    )
    pairs = negatives.merge(portraits, on="image", suffixes=("", "_label"))
    distance = np.hypot(pairs.cx - pairs.cx_label, pairs.cy - pairs.cy_label) / pairs.h_label
    on_portrait = pairs[(distance < 0.2) & (pairs.h > 0.6 * pairs.h_label)]
    # The portraits that stand in for animals are found, and those labelled as heads are not.
    assert set(on_portrait.kind_label) == {"no_person"}
