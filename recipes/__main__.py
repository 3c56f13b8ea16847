"""Rebuild the bundled weights. See recipes/README.md."""

import argparse
import logging
from pathlib import Path

from recipes.bundle import OUTPUT_FILES, bundle_model
from recipes.config import RecipeConfig
from recipes.data.keypoints import label_directory
from recipes.data.sources import build_dataset
from recipes.stages import Recipe


def create_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m recipes", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)

    label = commands.add_parser("label", help="label heads from COCO's person keypoints")
    label.add_argument("keypoints", type=Path, help="a directory of YOLO pose label files")
    label.add_argument("--output", type=Path, default="build/keypoint-heads.csv.gz")

    pack = commands.add_parser("pack", help="pack the labels and photos into one file")
    pack.add_argument("--data", type=Path, required=True, help="the label tables' directory")
    pack.add_argument("--photos", type=Path, required=True, help="coco/, fairface/, fairface-wide/")
    pack.add_argument("--output", type=Path, default="build/dataset.npz")

    train = commands.add_parser("train", help="train, calibrate and export models")
    train.add_argument("--dataset", type=Path, default="build/dataset.npz")
    train.add_argument("--config", type=Path, help="a TOML file that overrides config.py")
    train.add_argument("--models", nargs="+", choices=OUTPUT_FILES, default=list(OUTPUT_FILES))
    train.add_argument("--work", type=Path, default="build/work", help="the cache's directory")
    train.add_argument("--output", type=Path, default="build/weights")

    for command in (label, pack, train):
        command.add_argument("--overwrite", action="store_true", help="replace existing outputs")
    return parser


def main(arguments: list[str] | None = None) -> None:
    parser = create_parser()
    options = parser.parse_args(arguments)
    outputs = [options.output]
    if options.command == "train":
        outputs = [options.output / file for name in options.models for file in OUTPUT_FILES[name]]
    for path in outputs:
        if path.exists() and not options.overwrite:
            parser.error(f"{path} exists; pass --overwrite to replace it")
    options.output.parent.mkdir(parents=True, exist_ok=True)

    if options.command == "label":
        label_directory(options.keypoints).round(4).to_csv(options.output, index=False)
    elif options.command == "pack":
        build_dataset(options.data, options.photos).save(options.output)
    else:
        config = RecipeConfig.load(options.config) if options.config else RecipeConfig()
        recipe = Recipe(config, options.dataset, options.work)
        for name in options.models:
            bundle_model(recipe, name, options.output)


if __name__ == "__main__":
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("recipes").setLevel(logging.INFO)
    main()
