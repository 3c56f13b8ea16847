"""Images and clips with known poses, made from the portrait that Matplotlib ships."""

import functools
from fractions import Fraction

import av
import cv2
import numpy as np
from matplotlib.cbook import get_sample_data
from PIL import Image

FACE = np.array([168.0, 110.0, 184.0, 224.0])
"""The portrait's face box."""

_FAST_HIGH_QUALITY = {"crf": "16", "preset": "superfast"}
_ENCODER_OPTIONS = {
    "h264": _FAST_HIGH_QUALITY,
    "hevc": _FAST_HIGH_QUALITY | {"x265-params": "log-level=none"},
}


@functools.cache
def load_portrait():
    with Image.open(get_sample_data("grace_hopper.jpg", asfileobj=False)) as image:
        return np.asarray(image)


def create_background(seed=0, size=(320, 240)):
    blobs = np.random.default_rng(seed).integers(30, 225, (6, 8), np.uint8)
    return np.dstack([cv2.resize(blobs, size, interpolation=cv2.INTER_CUBIC)] * 3)


def paste_face(canvas, centre, height=48, roll=0.0, person=None, face_xywh=FACE):
    """Return a copy of `canvas` with a person whose face has the given `height` and `roll`.

    The video benchmarks pass other photos as `person`, with the box of their face.
    """
    person = load_portrait() if person is None else person
    face_x, face_y, face_width, face_height = face_xywh
    scale = height / face_height
    if scale < 1:
        person = cv2.GaussianBlur(person, (0, 0), 0.4 / scale)
    face_centre = face_x + face_width / 2, face_y + face_height / 2
    transform = cv2.getRotationMatrix2D(face_centre, -roll, scale)
    transform[:, 2] += np.subtract(centre, face_centre)
    mask = np.zeros(person.shape[:2], np.uint8)
    mask_centre = face_centre[0], face_centre[1] + 0.1 * face_height
    cv2.ellipse(mask, (mask_centre, (1.35 * face_height, 2.4 * face_height), 0), 255, -1)
    size = canvas.shape[1::-1]
    is_person = cv2.warpAffine(mask, transform, size)[..., None] > 127
    return np.where(is_person, cv2.warpAffine(person, transform, size), canvas)


def write_clip(
    path, frames, times=None, codec="h264", pix_fmt="yuv420p", prepare=None, rate=25, **options
):
    """Encode RGB `frames` (uint8 or uint16) to `path`, and return `path`.

    `times` are in seconds; without them, the frames are evenly spaced at `rate` per second.
    `prepare` is called with the stream before encoding, and `options` go to the muxer.
    """
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, rate=rate, options=_ENCODER_OPTIONS.get(codec, {}))
        encoder = stream.codec_context
        encoder.height, encoder.width = frames[0].shape[:2]
        encoder.pix_fmt = pix_fmt
        encoder.thread_count = 1
        if codec not in _ENCODER_OPTIONS:
            encoder.bit_rate = 4_000_000
        encoder.time_base = time_base = Fraction(1, rate if times is None else 1000)
        if prepare:
            prepare(stream)
        for index, pixels in enumerate(frames):
            input_format = "rgb24" if pixels.dtype == np.uint8 else "rgb48le"
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), format=input_format)
            frame.pts = index if times is None else round(times[index] * 1000)
            frame.time_base = time_base
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


@functools.cache
def create_walking_frames(count=20):
    return [paste_face(create_background(), (100 + 3 * index, 110), 60) for index in range(count)]
