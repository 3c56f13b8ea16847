"""The HMAX parameters of BIF and LBIF: 8 bands, each with two filter sizes and one window size."""

from headwise.descriptors._histograms import count_windows

FILTER_SIZES = range(5, 37, 2)
SIGMAS = (2.0, 2.8, 3.6, 4.5, 5.4, 6.3, 7.3, 8.2, 9.2, 10.2, 11.3, 12.3, 13.4, 14.6, 15.8, 17.0)
"""The standard deviation of each filter's envelope, in pixels."""
WAVELENGTHS = (
    2.5, 3.5, 4.6, 5.6, 6.8, 7.9, 9.1, 10.3, 11.5, 12.7, 14.1, 15.4, 16.8, 18.2, 19.7, 21.2,
)  # fmt: skip

STRIDES = range(3, 11)
"""Each band's window stride in pixels. A window is `STRIDES_PER_WINDOW` strides wide."""
STRIDES_PER_WINDOW = 2


def count_all_windows(size: int) -> int:
    """Return the total number of windows, over all bands, in a crop of `size` x `size` pixels."""
    return sum(count_windows(size, stride, STRIDES_PER_WINDOW) for stride in STRIDES)
