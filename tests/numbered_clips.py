"""Small clips whose frames show their own index, for tests of decoding and timing."""

import av
import numpy as np
from synthetic_images import write_clip

from headwise.errors import MediaError
from headwise.io.frames import FrameRange
from headwise.io.reading import read_frames
from headwise.io.sources import find_sources

_BIT_COUNT, _BIT_SIZE = 8, 16


def create_numbered_frames(count):
    """Return frames with the index in binary along the top, and noise that resists compression."""
    noise = np.random.default_rng(0).integers(0, 255, (count, 32, _BIT_COUNT * _BIT_SIZE, 1))
    frames = np.repeat(noise, 3, axis=3).astype(np.uint8)
    for index, frame in enumerate(frames):
        bits = (index >> np.arange(_BIT_COUNT)) & 1
        frame[:_BIT_SIZE] = np.repeat(255 * bits, _BIT_SIZE)[:, None]
    return frames


def read_number(frame):
    """Return the index that a decoded grey frame shows."""
    bits = frame.pixels[_BIT_SIZE // 2, _BIT_SIZE // 2 :: _BIT_SIZE] > 127
    return int(bits @ (1 << np.arange(_BIT_COUNT)))


def write_numbered_clip(path, count=120, codec="h264", b_frames=0, times=None, rate=25, **options):
    """Write a numbered clip with a key frame every 10 frames."""

    def set_gop(stream):
        stream.codec_context.gop_size = 10
        stream.codec_context.max_b_frames = b_frames
        if codec == "h264":
            x264_options = f"scenecut=0:b-adapt=0:bframes={b_frames}"
            stream.codec_context.options["x264-params"] = x264_options

    pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
    frames = create_numbered_frames(count)
    return write_clip(path, frames, times, codec, pix_fmt, set_gop, rate, **options)


def shift_timestamp(source_path, path, frame_index, offset_s):
    """Copy an MPEG-TS clip, changing one frame's presentation timestamp in place."""
    with av.open(source_path) as container:
        packets = sorted((packet.pts, packet.pos) for packet in container.demux() if packet.size)
    pts, position = packets[frame_index]
    pts = (pts + round(offset_s * 90_000)) % (1 << 33)
    content = bytearray(source_path.read_bytes())
    start = content.index(b"\0\0\1\xe0", position) + 9
    # The 33 bits are stored in groups of 3, 15 and 15, each followed by a marker bit.
    field = (pts >> 30 << 33) | ((pts >> 15 & 0x7FFF) << 17) | ((pts & 0x7FFF) << 1)
    field |= (content[start] >> 4 << 36) | (1 << 32) | (1 << 16) | 1
    content[start : start + 5] = field.to_bytes(5)
    path.write_bytes(content)
    return path


def read_all(name, colour=False, threads=1, **frame_range):
    """Return a source's frames, and the reason for the error after them or else None."""
    (source,) = find_sources(name).items
    frames = []
    try:
        frames.extend(read_frames(source, FrameRange(**frame_range), colour, threads))
    except MediaError as error:
        return frames, error.reason
    return frames, None


def get_positions(frames):
    """Return each frame's index and time."""
    return [(frame.index, frame.time_s) for frame in frames]
