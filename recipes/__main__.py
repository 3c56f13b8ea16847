"""Rebuild the bundled weights. See recipes/README.md."""

import argparse
import logging
from pathlib import Path

import numpy as np

from recipes.config import DESCRIPTOR_MODELS, NETWORK_FILES, RecipeConfig
from recipes.data.keypoints import label_directory
from recipes.data.sources import build_dataset


def create_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m recipes", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)

    label = commands.add_parser("label", help="label heads from COCO's person keypoints")
    label.add_argument("keypoints", type=Path, help="a directory of YOLO pose label files")
    label.add_argument("--output", type=Path, default="build/keypoint-heads.csv.gz")

    render = commands.add_parser("render", help="render heads from the VALID avatars")
    render.add_argument("avatars", type=Path, help="the directory of */*.glb")
    render.add_argument("--count", type=int, default=14_000)
    render.add_argument("--output", type=Path, default="build/renders.npz")

    pack = commands.add_parser("pack", help="pack the labels, photos and renders")
    pack.add_argument("--data", type=Path, required=True, help="the label tables' directory")
    pack.add_argument("--photos", type=Path, required=True, help="the photos' directory")
    pack.add_argument("--renders", type=Path, default="build/renders.npz")
    pack.add_argument("--output", type=Path, default="build/dataset")

    train = commands.add_parser("train", help="run a network's schedule, or resume it")
    train.add_argument("network", choices=NETWORK_FILES)

    export = commands.add_parser("export", help="quantise the snapshots, and fit the score")
    export.add_argument("networks", nargs="*", choices=NETWORK_FILES, help="the others are copied")
    export.add_argument("--output", type=Path, default="build/weights")

    descriptor = commands.add_parser("train-descriptor", help="train a descriptor model")
    descriptor.add_argument("model", choices=DESCRIPTOR_MODELS)
    descriptor.add_argument("--output", type=Path, required=True, help="a .headwise file")

    for command in (train, export, descriptor):
        command.add_argument("--dataset", type=Path, default="build/dataset")
        command.add_argument("--config", type=Path, help="a TOML file that overrides config.py")
        command.add_argument("--snapshots", type=Path, default=Path(__file__).parent / "snapshots")
        command.add_argument("--work", type=Path, default="build/work", help="the cache")
    for command in (label, render, pack, export, descriptor):
        command.add_argument("--overwrite", action="store_true", help="replace existing outputs")
    return parser


def main(arguments: list[str] | None = None) -> None:
    parser = create_parser()
    options = parser.parse_args(arguments)
    if "output" in options:
        if options.output.exists() and not options.overwrite:
            parser.error(f"{options.output} exists; pass --overwrite to replace it")
        options.output.parent.mkdir(parents=True, exist_ok=True)

    if options.command == "label":
        label_directory(options.keypoints).round(4).to_csv(options.output, index=False)
    elif options.command == "render":
        from recipes.rendering.renderer import render_heads

        np.savez_compressed(options.output, **render_heads(options.avatars, options.count))  # type: ignore[arg-type]
    elif options.command == "pack":
        build_dataset(options.data, options.photos, options.renders, options.output)
    else:
        from recipes.stages import Recipe

        config = RecipeConfig.load(options.config) if options.config else RecipeConfig()
        recipe = Recipe(config, options.dataset, options.snapshots, options.work)
        if options.command == "train":
            recipe.train_network(options.network)
        elif options.command == "export":
            recipe.export_bundle(options.networks, options.output)
        else:
            recipe.train_descriptor(options.model).save(options.output)


if __name__ == "__main__":
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("recipes").setLevel(logging.INFO)
    main()
