import os
import struct
import subprocess
import sys
import zlib

import cv2
import numpy as np
import pillow_heif
import pytest
from numbered_clips import read_all
from PIL import Image
from synthetic_images import create_walking_frames, load_portrait, paste_face

import headwise
from headwise.io import images
from headwise.io.images import estimate_decoding_bytes, read_image, read_pages

pillow_heif.register_heif_opener()  # To write the test files.

RGB = paste_face(create_walking_frames()[0], (160, 120), 100, roll=12)
GREY = cv2.cvtColor(RGB, cv2.COLOR_RGB2GRAY)


def create_pillow_writer(mode="RGB", **options):
    return lambda path: Image.fromarray(RGB).convert(mode).save(path, **options)


def create_deep_writer(pixels, bits):
    return lambda path: cv2.imwrite(str(path), pixels.astype(np.uint16) << (bits - 8))


def write_sun_raster_with_colour_map(path):
    header = struct.pack(">8I", 0x59A66A95, *GREY.shape[::-1], 8, GREY.size, 1, 1, 768)
    path.write_bytes(header + bytes(range(255, -1, -1)) * 3 + (255 - GREY).tobytes())


WRITERS = {
    "a.jpg": create_pillow_writer(quality=95),
    "progressive.JPEG": create_pillow_writer(quality=95, progressive=True),
    "cmyk.jpg": create_pillow_writer("CMYK", quality=95),
    "cmyk.tif": create_pillow_writer("CMYK"),
    "a.heic": create_pillow_writer(quality=95),
    "really-heic.jpg": create_pillow_writer(format="HEIF", quality=95),
    "a.webp": create_pillow_writer(quality=95),
    "a.avif": create_pillow_writer(quality=95, speed=10),
    "a.bmp": create_pillow_writer(),
    "palette.png": lambda path: Image.fromarray(RGB).quantize().save(path),
    "still.gif": lambda path: Image.fromarray(GREY).save(path),
    "alpha.png": create_pillow_writer("RGBA"),
    "grey-alpha.png": create_pillow_writer("LA"),
    "16.png": create_deep_writer(GREY, 16),
    "12.tif": create_deep_writer(GREY, 12),
    "10.png": create_deep_writer(GREY, 10),
    "10-colour.png": create_deep_writer(RGB[..., ::-1], 10),
    "12-colour.tif": create_deep_writer(RGB[..., ::-1], 12),
    "float.tif": lambda path: Image.fromarray(GREY / np.float32(255)).save(path),
    "63.pgm": lambda path: path.write_bytes(b"P5 320 240 63\n" + (GREY >> 2).tobytes()),
    "map.ras": write_sun_raster_with_colour_map,
    "写真 [1] (é) 100%d.PNG": create_pillow_writer(),
    "no suffix": create_pillow_writer(format="PNG"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_format_decodes_to_same_image(name, tmp_path):
    WRITERS[name](tmp_path / name)
    (frame,), error = read_all(tmp_path / name)
    assert (frame.time_s, error) == (None, None)
    # Deep samples are stretched, so compare up to brightness and contrast.
    assert np.corrcoef(frame.pixels.ravel(), GREY.ravel())[0, 1] > 0.995
    assert frame.pixels.std() > 0.9 * GREY.std()
    assert read_image(tmp_path / name, colour=True).shape == RGB.shape


@pytest.mark.parametrize("mode", ["RGB", "P", "RGBA"])
def test_conversion_in_strips_gives_same_pixels(tmp_path, monkeypatch, mode):
    create_pillow_writer(mode)(tmp_path / "a.png")
    expected = read_image(tmp_path / "a.png", colour=True)
    monkeypatch.setattr(images, "_STRIP_PIXELS", 7 * RGB.shape[1])
    np.testing.assert_array_equal(read_image(tmp_path / "a.png", colour=True), expected)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "heic", "avif"])
@pytest.mark.parametrize(
    ("orientation", "inverse_transform"),
    {
        2: "FLIP_LEFT_RIGHT",
        3: "ROTATE_180",
        4: "FLIP_TOP_BOTTOM",
        5: "TRANSPOSE",
        6: "ROTATE_90",
        7: "TRANSVERSE",
        8: "ROTATE_270",
    }.items(),
)
def test_exif_orientation_is_applied(orientation, inverse_transform, suffix, tmp_path):
    upright, exif = load_portrait()[::8, ::8], Image.Exif()
    exif[274] = orientation
    stored = Image.fromarray(upright).transpose(Image.Transpose[inverse_transform])
    stored.save(
        tmp_path / f"a.{suffix}", exif=exif.tobytes(), **{} if suffix == "tif" else {"quality": 95}
    )
    assert cv2.absdiff(read_image(tmp_path / f"a.{suffix}", colour=True), upright).mean() < 10


def test_every_page_of_stack_is_read(tmp_path):
    first, *rest = (Image.new("L", (9, 9), level) for level in (10, 20, 30))
    first.save(tmp_path / "stack.tif", save_all=True, append_images=rest)
    assert [(page.index, page.pixels[0, 0]) for page in read_pages(tmp_path / "stack.tif")] == [
        (0, 10),
        (1, 20),
        (2, 30),
    ]


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (None, "no such file"),
        (b"", "empty"),
        (b"<html>", "not an image"),
        (cv2.imencode(".jpg", RGB)[1][:3000].tobytes(), "truncated"),
    ],
    ids=["missing", "empty", "text", "cut"],
)
def test_error_names_file_and_reason(content, reason, tmp_path):
    if content is not None:
        (tmp_path / "bad.jpg").write_bytes(content)
    with pytest.raises(headwise.MediaError, match=rf"bad\.jpg: .*{reason}"):
        list(headwise.estimate(tmp_path / "bad.jpg"))


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's memory limits")
@pytest.mark.parametrize(
    ("side", "reason"), [(60_000, "256 megapixels"), (15_900, "not enough memory")]
)
def test_huge_image_is_reported_under_memory_limit(tmp_path, side, reason):
    import resource

    png = bytearray(cv2.imencode(".png", RGB)[1])
    png[16:24] = struct.pack(">2I", side, side)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    (tmp_path / "huge.png").write_bytes(png)
    result = subprocess.run(
        [sys.executable, "-m", "headwise", "estimate", os.fspath(tmp_path / "huge.png")],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30)),
        capture_output=True,
        text=True,
    )
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert reason in result.stderr


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "avif"])
def test_image_over_pillow_limit_is_decoded_with_that_limit_in_place(suffix, tmp_path, monkeypatch):
    path, limit, observed_limits = tmp_path / f"a.{suffix}", GREY.size // 4, []
    exif = Image.Exif()
    exif[274] = 3
    Image.fromarray(RGB).save(path, exif=exif.tobytes())
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", limit)
    decode_page = images._decode_page

    def observe_decoding(*arguments):
        observed_limits.append((Image.MAX_IMAGE_PIXELS, images._HEADER_LOCK.locked()))
        return decode_page(*arguments)

    monkeypatch.setattr(images, "_decode_page", observe_decoding)
    assert cv2.absdiff(read_image(path), GREY[::-1, ::-1].copy()).mean() < 3
    assert observed_limits == [(limit, False)]


def test_heif_plugin_is_imported_only_for_heif_file(tmp_path):
    for name in ("a.jpg", "a.heic"):
        WRITERS[name](tmp_path / name)
    script = """import sys; from headwise.io.images import read_image
for name in ("a.jpg", "a.heic"): print(read_image(name).size, "pillow_heif" in sys.modules)"""
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert output.split() == [str(GREY.size), "False", str(GREY.size), "True"]


@pytest.mark.parametrize(
    ("name", "pixel_bytes"), [("a.jpg", 8), ("a.webp", 13), ("10-colour.png", 14)]
)
def test_decoding_memory_depends_on_format(name, pixel_bytes, tmp_path):
    WRITERS[name](tmp_path / name)
    assert estimate_decoding_bytes(tmp_path / name) == pixel_bytes * GREY.size


FULL_SPHERE = 'GPano:ProjectionType="equirectangular" GPano:FullPanoWidthPixels="4000"'


@pytest.mark.parametrize("suffix", ["jpg", "webp"])
@pytest.mark.parametrize(
    ("xmp", "expected"),
    [
        (f'{FULL_SPHERE} GPano:CroppedAreaImageWidthPixels="4000"', True),
        (f'{FULL_SPHERE} GPano:CroppedAreaImageWidthPixels="3000"', False),
        ("<GPano:ProjectionType>equirectangular</GPano:ProjectionType>", True),
        ("", False),
    ],
)
def test_only_full_circle_is_a_panorama(xmp, expected, suffix, tmp_path):
    Image.new("RGB", (64, 32)).save(tmp_path / f"a.{suffix}", xmp=xmp.encode())
    (frame,) = read_pages(tmp_path / f"a.{suffix}")
    assert frame.is_panorama is frame.rotate(180).is_panorama is expected
    assert not frame.rotate(90).is_panorama
