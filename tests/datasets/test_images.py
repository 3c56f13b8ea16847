import numpy as np
from PIL import Image

from headwise.datasets import LabelledHeads, pictures_of


def test_each_head_gets_its_own_frame_in_any_order(tmp_path):
    stack, photo = tmp_path / "stack.tif", tmp_path / "photo.png"
    first, *others = (Image.new("L", (8, 8), level) for level in (10, 20, 30))
    first.save(stack, save_all=True, append_images=others)
    Image.new("L", (8, 8), 99).save(photo)
    paths, frames = np.array([stack, photo, stack, stack], object), np.array([2, 0, 0, 2])
    heads = LabelledHeads(paths, frames, np.ones((4, 4)), np.ones((4, 3)), np.arange(4), "mixed")
    levels = {index: image[0, 0] for index, image in pictures_of(heads)}
    assert levels == {0: 30, 1: 99, 2: 10, 3: 30}
