"""Read and write still images. They are read upright, as a viewer shows them."""

import functools
import math
import re
import threading
import warnings
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, ImageFile, UnidentifiedImageError
from PIL import Image as Pillow

from headwise.errors import MediaError, format_cause
from headwise.geometry.crops import Image, to_grey
from headwise.io.frames import MAX_PIXELS, DecodedFrame, check_file, check_size, orient_image
from headwise.io.levels import convert_to_uint8, get_nominal_levels

# An explicit list, because Pillow would run an external program on PostScript.
_FORMATS = (
    "JPEG", "PNG", "GIF", "BMP", "PPM", "WEBP", "AVIF", "TIFF", "JPEG2000", "SUN", "TGA",
)  # fmt: skip
_HEIF_SIGNATURE = re.compile(rb"....ftyp(hei[cxms]|hev[cxms]|mif1|msf1)", re.DOTALL)
# In other formats, the images after the first are previews or depth maps.
_MULTIPAGE_FORMATS = ("TIFF", "WEBP", "PNG", "AVIF")
# The arguments of orient_image (transpose, flip_x, flip_y) for each EXIF orientation.
_ORIENTATIONS = {
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, True, False),
    7: (True, True, True),
    8: (True, False, True),
}
# The decoders' measured peak memory, in bytes a pixel, where it exceeds the default.
_DECODING_BYTES = {"AVIF": 14, "JPEG2000": 20, "WEBP": 13}
_DEFAULT_DECODING_BYTES, _WIDE_SAMPLE_DECODING_BYTES, _CANVAS_BYTES = 8, 14, 4
# Converting a strip at a time bounds the temporary copies, which cost 12 bytes a pixel.
_STRIP_PIXELS = 1 << 20
# Guards the process-wide settings that `_parse_header` changes.
_HEADER_LOCK = threading.Lock()


def read_image(path: str | Path, colour: bool = False) -> Image:
    """Read an image, or the first page of a stack.

    Parameters
    ----------
    path : str or Path
    colour : bool
        Whether to return RGB instead of grey.

    Returns
    -------
    ndarray of uint8, shape (height, width) or (height, width, 3)

    Raises
    ------
    MediaError
        If the file is unreadable, damaged or too large.
    """
    with closing(read_pages(path, colour)) as pages:
        return next(pages).pixels


def read_pages(path: str | Path, colour: bool = False) -> Generator[DecodedFrame]:
    """Yield each page of an image. The parameters and errors are those of `read_image`."""
    for page_index, image in enumerate(_seek_pages(path)):
        with _translate_errors(path):
            check_size(path, *image.size)
            pixels, is_panorama = _decode_page(image, path, colour), _is_panorama(image)
            if not getattr(image, "is_animated", False):
                image.close()  # Free Pillow's copy, 4 bytes a pixel, before the caller's work.
        yield DecodedFrame(page_index, None, pixels, is_panorama=is_panorama)


def read_image_size(path: str | Path) -> tuple[int, int]:
    """Return the stored width and height of an image's largest page, from its headers."""
    sizes = (image.size for image in _seek_distinct_pages(path))
    return max(sizes, key=lambda size: size[0] * size[1])


def estimate_decoding_bytes(path: str | Path) -> int:
    """Return the peak memory that decoding any one page of an image takes, from its headers."""

    def estimate_page_bytes(image: ImageFile.ImageFile) -> int:
        is_wide = image.mode in ("CMYK", "F", "I") or _has_16_bit_colour(image)
        default = _WIDE_SAMPLE_DECODING_BYTES if is_wide else _DEFAULT_DECODING_BYTES
        pixel_bytes = max(_DECODING_BYTES.get(image.format or "", 0), default)
        if image.format in ("PNG", "WEBP") and getattr(image, "is_animated", False):
            pixel_bytes += _CANVAS_BYTES
        return image.width * image.height * pixel_bytes

    return max(map(estimate_page_bytes, _seek_distinct_pages(path)))


def is_still_image(path: str | Path) -> bool:
    """Return whether the file's content is an image, and not a video or an animated GIF."""
    try:
        with _translate_errors(path), _open_image(path) as image:
            return not (image.format == "GIF" and getattr(image, "is_animated", False))
    except MediaError:
        return False


def _open_image(path: str | Path) -> ImageFile.ImageFile:
    formats: tuple[str, ...] = _FORMATS
    with Path(path).open("rb") as file:
        if _HEIF_SIGNATURE.match(file.read(12)):
            import pillow_heif  # Slow to import, and few files need it.

            pillow_heif.register_heif_opener()
            formats = ("HEIF", "AVIF")
    return _parse_header(lambda: Pillow.open(path, formats=formats))


def _seek_pages(path: str | Path) -> Generator[ImageFile.ImageFile]:
    """Yield the open image once for each page, positioned on that page."""
    check_file(path)
    with _translate_errors(path):
        image = _open_image(path)
    with image:
        with _translate_errors(path):
            is_multipage = image.format in _MULTIPAGE_FORMATS
            page_count = _parse_header(lambda: getattr(image, "n_frames", 1)) if is_multipage else 1
        yield image
        for page_index in range(1, page_count):
            with _translate_errors(path):
                if image.format == "TIFF":
                    _parse_header(functools.partial(image.seek, page_index))
                else:
                    image.seek(page_index)  # This decodes the previous page.
            yield image


def _seek_distinct_pages(path: str | Path) -> Iterator[ImageFile.ImageFile]:
    """Yield the pages that may differ in size: a TIFF's. Seeking in other formats decodes."""
    with closing(_seek_pages(path)) as pages:
        for image in pages:
            yield image
            if image.format != "TIFF":
                return


def _parse_header[Result](parse: Callable[[], Result]) -> Result:
    """Call a Pillow function that decodes no pixels, without its warnings about metadata.

    A header that Pillow's pixel limit rejects is parsed again with `MAX_PIXELS` as the limit.
    """
    with _HEADER_LOCK, warnings.catch_warnings(action="ignore"):
        with suppress(Pillow.DecompressionBombError):
            return parse()
        original_limit = Pillow.MAX_IMAGE_PIXELS
        try:
            Pillow.MAX_IMAGE_PIXELS = MAX_PIXELS // 2  # Pillow raises at twice its limit.
            return parse()
        finally:
            Pillow.MAX_IMAGE_PIXELS = original_limit


@contextmanager
def _translate_errors(path: str | Path) -> Iterator[None]:
    """Convert the decoders' errors to `MediaError`."""
    try:
        yield
    except MediaError:
        raise
    except UnidentifiedImageError as error:
        raise MediaError("not an image, or too damaged to recognise", path=path) from error
    except Pillow.DecompressionBombError as error:
        reason = f"the image is over the limit of {MAX_PIXELS // 1_000_000} megapixels"
        raise MediaError(reason, path=path) from error
    except Exception as error:
        if isinstance(error, MemoryError) or getattr(error, "code", 0) == cv2.Error.StsNoMem:
            raise MediaError("not enough memory to decode the image", path=path) from error
        raise MediaError(f"damaged or truncated ({format_cause(error)})", path=path) from error


def _decode_page(image: ImageFile.ImageFile, path: str | Path, colour: bool) -> Image:
    if _has_16_bit_colour(image):
        rgb = _decode_16_bit_colour(path, image.tell())
        return rgb if colour else to_grey(rgb)
    if not colour and image.format in ("JPEG", "MPO"):
        image.draft("L", None)  # Decode only the luma channel.
    if image.format == "AVIF" and _exceeds_avif_limit(image):
        flags = cv2.IMREAD_COLOR_RGB if colour else cv2.IMREAD_GRAYSCALE
        pixels = _decode_with_opencv(path, image.tell(), flags | cv2.IMREAD_IGNORE_ORIENTATION)
    elif image.mode.startswith(("I", "F")):
        grey = _convert_deep_grey(image)
        pixels = np.asarray(cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB), np.uint8) if colour else grey
    else:
        pixels = _convert_8_bit(image, colour)
    # Read the tag after decoding: a decoder that applies the orientation itself clears it.
    orientation = _ORIENTATIONS.get(_parse_header(image.getexif).get(ExifTags.Base.Orientation, 1))
    return orient_image(pixels, *orientation) if orientation else pixels


def _is_panorama(image: Pillow.Image) -> bool:
    """Return whether the image's Photo Sphere (GPano) tags say that it spans 360 degrees."""
    # XMP holds a property as an attribute or as an element.
    tags = dict(re.findall(rb"GPano:(\w+)\s*(?:=\s*[\"']|>)\s*(\w+)", image.info.get("xmp") or b""))
    full_width = tags.get(b"FullPanoWidthPixels")
    if full_width is None:
        is_full_width = image.width == 2 * image.height
    else:
        is_full_width = tags.get(b"CroppedAreaImageWidthPixels", b"%d" % image.width) == full_width
    return tags.get(b"ProjectionType") in (b"equirectangular", b"cylindrical") and is_full_width


def _has_16_bit_colour(image: ImageFile.ImageFile) -> bool:
    # In BMP, ";16" means 16 bits a pixel. OpenCV cannot seek in formats other than TIFF.
    is_supported = image.format == "TIFF" or (image.format != "BMP" and not image.tell())
    return is_supported and image.mode in ("RGB", "RGBA") and ";16" in str(image.tile[:1])


def _decode_16_bit_colour(path: str | Path, page_index: int) -> Image:
    """Decode with OpenCV: Pillow keeps only the high byte, which is nearly 0 in 10-bit data."""
    samples = _decode_with_opencv(path, page_index, cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR_BGR)
    bgr = convert_to_uint8(samples, get_nominal_levels(16))
    return np.asarray(cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB))


def _exceeds_avif_limit(image: Pillow.Image) -> bool:
    """Return whether Pillow would reject the image: by default, above 44 megapixels."""
    return 2 * image.width * image.height > (Pillow.MAX_IMAGE_PIXELS or math.inf)


def _decode_with_opencv(path: str | Path, page_index: int, flags: int) -> NDArray[Any]:
    content = np.memmap(path, np.uint8, "r")
    _, pages = cv2.imdecodemulti(content, flags, None, (page_index, page_index + 1))
    if not pages:
        raise OSError("the pixel data cannot be decoded")
    return pages[0]


def _convert_deep_grey(image: Pillow.Image) -> Image:
    samples = np.asarray(image)
    if samples.dtype.kind == "u":
        native_samples = samples.astype(np.uint16, copy=False)
        return convert_to_uint8(native_samples, get_nominal_levels(16))
    return convert_to_uint8(samples, None)


def _convert_8_bit(image: Pillow.Image, colour: bool) -> Image:
    image.load()
    width, height = image.size
    pixels = np.empty((height, width, 3) if colour else (height, width), np.uint8)
    strip_height = max(_STRIP_PIXELS // width, 1)
    for top in range(0, height, strip_height):
        bottom = min(top + strip_height, height)
        strip = image if height <= strip_height else image.crop((0, top, width, bottom))
        pixels[top:bottom] = _convert_strip(strip, colour)
    return pixels


def _convert_strip(strip: Pillow.Image, colour: bool) -> Image:
    if strip.has_transparency_data:
        background = Pillow.new("RGBA", strip.size, "white")
        strip = Pillow.alpha_composite(background, strip.convert("RGBA"))
    if strip.mode == "L" and not colour:
        return np.asarray(strip)
    rgb = np.asarray(strip if strip.mode == "RGB" else strip.convert("RGB"))
    return rgb if colour else to_grey(rgb)
