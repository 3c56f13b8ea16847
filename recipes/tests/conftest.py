import zipfile

import cv2
import numpy as np
import pandas as pd
import pytest
from matplotlib.cbook import get_sample_data

from recipes.__main__ import main
from recipes.data.pack import PackedDataset
from recipes.data.sources import assign_split

PORTRAIT_BOX = {"cx": 0.51, "cy": 0.37, "w": 0.36, "h": 0.37}


@pytest.fixture(scope="session")
def dataset_path(tmp_path_factory):
    """Pack a miniature of the training data, made from the portrait that Matplotlib ships."""
    root = tmp_path_factory.mktemp("data")
    for name in ("coco", "coco-boxes", "fairface", "scenes"):
        (root / name).mkdir()
    portrait = cv2.imread(str(get_sample_data("grace_hopper.jpg", asfileobj=False)))
    scene = cv2.resize(portrait, (256, 256), interpolation=cv2.INTER_AREA)
    pose = {"pitch": 0, "roll": 0, "weight": 0.8, "tolerance": 2, "score": 0.5}
    rows = []
    for index, number in enumerate(20 * group + split for group in range(6) for split in (1, 2)):
        name = f"{number:012d}"
        cv2.imwrite(str(root / "coco" / f"{name}.jpg"), scene)
        # Every third portrait stands in for an animal, which is a negative.
        kind, yaw, source = [
            ("head", 0, "ensemble"),
            ("head", 150, "keypoints"),
            ("no_person", None, None),
        ][index % 3]
        row = {"dataset": "coco", "name": name, "aspect": 0.85, "kind": kind, "yaw": yaw}
        rows.append(row | PORTRAIT_BOX | pose | {"pose_from": source})
    pd.DataFrame(rows).to_csv(root / "heads.csv.gz", index=False)
    corner = {"kind": "ignore", "cx": 0.05, "cy": 0.05, "w": 0.05, "h": 0.05}
    pd.DataFrame([rows[0] | corner]).to_csv(root / "more-heads.csv.gz", index=False)
    (root / "coco-boxes" / f"{rows[0]['name']}.txt").write_text("0 0.5 0.55 0.9 0.9\n")
    cv2.imwrite(str(root / "coco" / f"{1002:012d}.jpg"), cv2.blur(scene, (99, 99)))

    grey = cv2.resize(portrait[..., 1], (112, 112))
    renders = {
        "images": [np.dstack([grey, np.full_like(grey, 255)])] * 4,
        "angles": np.zeros((4, 3)),
        "sizes": np.full((4, 2), 0.36),
        "identities": list("aabb"),
    }
    np.savez(root / "renders.npz", **renders)

    names = [f"train/{number}.webp" for number in range(80)]
    assert "dev" in {assign_split("fairface", name) for name in names}
    face = cv2.imencode(".webp", cv2.resize(portrait[120:330, 155:365], (96, 96)))[1].tobytes()
    with zipfile.ZipFile(root / "fairface" / "train-1.zip", "w") as archive:
        for name in names:
            archive.writestr(name, face)
    labels = {"x": 6, "y": -4, "w": 84, "h": 102, "yaw": 0, "pitch": 0, "roll": 0}
    table = pd.DataFrame({"source": names, "disagreement": 2} | labels)
    table.to_csv(root / "fairface" / "train.csv", index=False)

    noise = np.random.default_rng(0).integers(0, 256, (120, 160), np.uint8)
    cv2.imwrite(str(root / "scenes" / "empty.webp"), noise)
    (root / "scenes" / "train.csv").write_text("source,score\nempty.webp,\n")

    path = root / "dataset"
    options = {"data": root, "photos": root, "renders": root / "renders.npz", "output": path}
    main(["pack", *(f"--{name}={value}" for name, value in options.items())])
    return path


@pytest.fixture(scope="session")
def dataset(dataset_path):
    return PackedDataset(dataset_path)
