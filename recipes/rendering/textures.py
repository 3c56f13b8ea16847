"""Separate an avatar's texture into the parts that are recoloured for each render."""

import io

import numpy as np
from numpy.typing import NDArray
from PIL import Image

ATLAS_SIZE = 512
_LUMA = np.array([0.299, 0.587, 0.114])
# All bodies share one UV layout. The face is symmetric about this u.
FACE_CENTRE_U = 0.32

type Channel = NDArray[np.float64]


def create_atlas(encoded_texture: bytes, is_wig: bool) -> NDArray[np.uint8]:
    """Return four channels: the grey level, a hair mask, a clothes mask and the hair's detail."""
    with Image.open(io.BytesIO(encoded_texture)) as image:
        resized = image.convert("RGB").resize((ATLAS_SIZE, ATLAS_SIZE), Image.Resampling.BOX)
    rgb = np.asarray(resized) / 255
    grey = rgb @ _LUMA
    if is_wig:
        hair, clothes, hair_sample = np.ones_like(grey), np.zeros_like(grey), grey
    else:
        hair, clothes, hair_sample = _segment_body(rgb, grey)
    detail = 0.5 + (grey - np.median(hair_sample)) / (6 * hair_sample.std() + 0.06)
    return (255 * np.dstack([grey, hair, clothes, detail]).clip(0, 1)).astype(np.uint8)


def _segment_body(rgb: Channel, grey: Channel) -> tuple[Channel, Channel, Channel]:
    """Return the masks of painted hair and of clothes, and the grey levels of a patch of scalp."""
    v, u = np.indices(grey.shape) / ATLAS_SIZE
    lateral = np.abs(u - FACE_CENTRE_U)
    is_scalp = (np.abs(lateral - 0.25) < 0.03) & (np.abs(v - 0.19) < 0.04)
    is_cheek = (np.abs(lateral - 0.1) < 0.04) & (np.abs(v - 0.29) < 0.03)
    is_eye = np.hypot(lateral - 0.18, v - 0.055) <= 0.058
    skin, scalp = np.median(rgb[is_cheek], axis=0), grey[is_scalp]

    skin_to_hair = np.median(rgb[is_scalp], axis=0) - skin
    by_colour = 2 * (rgb - skin) @ skin_to_hair / (skin_to_hair @ skin_to_hair + 1e-4) - 0.5
    face_distance = np.hypot(lateral / 0.15, np.minimum(v - 0.27, 0) / 0.125)
    by_position = 6 * (face_distance - 1.55) * (v < 0.26)
    is_bald = scalp.std() <= 0.06 * scalp.mean()
    may_be_hair = (u < 0.65) & (v < 0.43) & ~is_eye & ~is_bald
    hair = np.maximum(by_colour, by_position).clip(0, 1) * (8 * (face_distance - 0.9)).clip(0, 1)

    chroma = (rgb + 0.02) / (grey[..., None] + 0.02)
    skin_distance = np.linalg.norm(chroma - skin / (skin @ _LUMA), axis=2)
    clothes = 12 * (skin_distance - 0.16) * ((v > 0.45) | (u > 0.65))
    return hair * may_be_hair, clothes, scalp
