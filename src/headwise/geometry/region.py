"""The region of interest: the rectangle of each frame whose heads are reported."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from headwise.errors import InputError, UsageError
from headwise.geometry.boxes import compute_box_centres


class Region(NamedTuple):
    """A rectangle in pixels of the upright frame. It may extend beyond the frame."""

    x: float
    y: float
    width: float
    height: float

    def contains_centres(self, xywh: NDArray[np.floating], slack: float = 0) -> NDArray[np.bool_]:
        """Return whether each box's centre is inside, or outside by at most `slack` box sizes."""
        offsets = compute_box_centres(xywh) - self[:2]
        margins = slack * xywh[..., 2:]
        return np.all((offsets >= -margins) & (offsets < margins + self[2:]), axis=-1)

    def shift(self, right: float, down: float) -> Region:
        """Return the rectangle translated by `right` and `down` pixels."""
        return self._replace(x=self.x + right, y=self.y + down)

    def check_image_shape(self, image_shape: tuple[int, ...]) -> None:
        """Raise `InputError` if the rectangle does not intersect an image of this shape."""
        height, width = image_shape[:2]
        if not (-self.width < self.x < width and -self.height < self.y < height):
            values = ",".join(f"{value:g}" for value in self)
            raise InputError(f"region {values} is outside the {width}x{height} frame")


def parse_region(value: Any) -> Region | None:
    """Parse the `region` setting.

    Parameters
    ----------
    value : None, str or array_like of shape (4,)
        The left, top, width and height in pixels. Text separates them with commas.

    Raises
    ------
    UsageError
        If `value` is not four finite numbers, or its width or height is at most one pixel.
    """
    if value is None:
        return None
    try:
        numbers = np.array(value.split(",") if isinstance(value, str) else value, np.float64)
    except TypeError, ValueError:
        numbers = np.empty(0)
    # The minimum size also rejects fractions of the frame.
    if numbers.shape != (4,) or not np.isfinite(numbers).all() or numbers[2:].min() <= 1:
        raise UsageError(
            "region must be x, y, width and height in pixels, such as 0,120,640,360, with a width "
            f"and height above 1; got {value!r}"
        )
    return Region(*numbers.tolist())
