"""Separable Gabor filter banks with isotropic envelopes.

Such a kernel is the product of two 1-D kernels, each with an even (cosine) and an odd (sine) part.
The four real responses give both an orientation and its mirror image. Every pixel undergoes the
same operations, so a constant region gives exactly equal responses, which an FFT would not.
"""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import float32, int64, uint8
from numpy.typing import ArrayLike, NDArray

from headwise.descriptors._compile import (
    allocate_aligned,
    declare_input,
    declare_output,
    jit_kernel,
    jit_subroutine,
)

_X, _Y = 0, 1
_EVEN, _ODD = 0, 1
_TAPS_PER_PASS = 3


class GaborBank(NamedTuple):
    """Gabor filters at several scales, each at the orientations pi * j / n_orientations."""

    taps: NDArray[np.float32]
    """Indexed by scale, wave, axis, parity and distance from the centre. The waves are the
    orientations up to 90 degrees, followed by the unmodulated envelope."""
    radii: NDArray[np.int64]
    dc_offsets: NDArray[np.float32]
    """For each scale, the constant subtracted from the carrier wave to cancel its mean."""
    n_orientations: int


def create_gabor_bank(
    sizes: Sequence[int], sigmas: ArrayLike, wavelengths: ArrayLike, n_orientations: int
) -> GaborBank:
    """Create the kernels exp(-|z|^2 / 2s^2) (exp(i k.z) - exp(-(|k| s)^2 / 2)) / s^2.

    Each scale has an odd kernel size in `sizes`, an envelope standard deviation s in `sigmas` and
    a wavelength 2 pi / |k| in `wavelengths`, all in pixels.
    """
    radii = np.asarray(sizes, np.int64) // 2
    sigma = np.asarray(sigmas, float)
    wave_numbers = 2 * np.pi / np.asarray(wavelengths, float)
    angles = np.pi * np.arange(n_orientations // 2 + 1) / n_orientations
    directions = np.vstack([np.column_stack([np.cos(angles), np.sin(angles)]), [0, 0]])
    # Rounding makes cos(90 degrees) an exact zero.
    directions = directions.round(15)

    n_passes = math.ceil(radii.max() / _TAPS_PER_PASS)
    distances = np.arange(1 + n_passes * _TAPS_PER_PASS)
    envelopes = np.exp(-0.5 * (distances / sigma[:, None]) ** 2) / sigma[:, None]
    envelopes[distances > radii[:, None]] = 0
    phases = np.einsum("s,wa,d->swad", wave_numbers, directions, distances)
    taps = np.stack([np.cos(phases), np.sin(phases)], axis=3) * envelopes[:, None, None, None]
    dc_offsets = np.exp(-0.5 * (wave_numbers * sigma) ** 2)
    return GaborBank(
        np.ascontiguousarray(taps, np.float32), radii, dc_offsets.astype(np.float32), n_orientations
    )


@functools.lru_cache(maxsize=8)
def create_wiskott_bank(n_scales: int, n_orientations: int) -> GaborBank:
    """Create the standard bank for faces, with wavelengths from 4 pixels, half an octave apart.

    Each envelope's standard deviation equals its wavelength, and it is truncated at three of them.
    """
    wavelengths = compute_half_octave_wavelengths(n_scales)
    sizes = [2 * round(3 * sigma) + 1 for sigma in wavelengths]
    return create_gabor_bank(sizes, wavelengths, wavelengths, n_orientations)


def compute_half_octave_wavelengths(n_scales: int) -> tuple[float, ...]:
    """Return 4, 4 sqrt(2), 8 and so on, in pixels (equation 3 of the LBIF paper)."""
    return tuple(2 * 2 ** ((scale + 2) / 2) for scale in range(n_scales))


def compute_gabor_energy(
    image: NDArray[np.uint8], bank: GaborBank, out: NDArray[np.float32]
) -> None:
    """Fill `out` (n_bands, n_orientations, height, width) with squared response magnitudes.

    A band is the maximum over n_scales / n_bands consecutive scales. Borders use symmetric padding.
    """
    _gabor_energy_kernel(
        image, bank.taps, bank.radii, bank.dc_offsets, out.reshape(*out.shape[:2], -1)
    )


@jit_kernel(
    declare_input(uint8, 2),
    declare_input(float32, 5),
    declare_input(int64, 1),
    declare_input(float32, 1),
    declare_output(float32, 3),
)
def _gabor_energy_kernel(
    image: np.ndarray, taps: np.ndarray, radii: np.ndarray, dc_offsets: np.ndarray, out: np.ndarray
) -> None:
    height, width = image.shape
    n_bands, n_orientations, n_pixels = out.shape
    n_scales, n_waves, _, _, n_taps = taps.shape
    max_radius = n_taps - 1
    shifted = _stack_shifted_copies(image, max_radius)
    margin = max_radius * width
    row_responses = allocate_aligned((2, n_pixels + 2 * margin), np.float32)
    row_responses.fill(0)
    interior_even = row_responses[_EVEN, margin : margin + n_pixels]
    interior_odd = row_responses[_ODD, margin : margin + n_pixels]
    responses = allocate_aligned((5, n_pixels), np.float32)
    cos_cos, cos_sin, sin_cos = responses[0], responses[1], responses[2]
    sin_sin, blurred = responses[3], responses[4]
    x_distances, y_distances = np.empty(n_taps, np.uint64), np.empty(n_taps, np.uint64)
    for tap in range(n_taps):
        x_distances[tap], y_distances[tap] = tap * n_pixels, tap * width

    for scale in range(n_scales):
        band, index_in_band = divmod(scale, n_scales // n_bands)
        radius = radii[scale]
        # Iterate in reverse: every wave needs the response to the unmodulated envelope.
        for wave in range(n_waves - 1, -1, -1):
            x_taps, y_taps = taps[scale, wave, _X], taps[scale, wave, _Y]
            _convolve_even_odd(shifted, x_distances, x_taps, radius, interior_even, interior_odd)
            _reflect_margin_rows(row_responses, height, width, radius)
            if wave == n_waves - 1:
                _convolve_even_odd(
                    row_responses[_EVEN], y_distances, y_taps, radius, blurred, cos_sin
                )
                continue
            _convolve_even_odd(row_responses[_EVEN], y_distances, y_taps, radius, cos_cos, cos_sin)
            _convolve_even_odd(row_responses[_ODD], y_distances, y_taps, radius, sin_cos, sin_sin)

            dc_offset = dc_offsets[scale]
            for mirrored in range(2 if 0 < 2 * wave < n_orientations else 1):
                energy = out[band, n_orientations - wave if mirrored else wave]
                sign = np.float32(-1 if mirrored else 1)
                for pixel in range(n_pixels):
                    real = cos_cos[pixel] - sign * sin_sin[pixel] - dc_offset * blurred[pixel]
                    imaginary = cos_sin[pixel] + sign * sin_cos[pixel]
                    squared_magnitude = real * real + imaginary * imaginary
                    energy[pixel] = (
                        max(energy[pixel], squared_magnitude)
                        if index_in_band
                        else squared_magnitude
                    )


@jit_subroutine
def _convolve_even_odd(
    source: np.ndarray,
    distances: np.ndarray,
    taps: np.ndarray,
    radius: int,
    even: np.ndarray,
    odd: np.ndarray,
) -> None:
    """Filter the interior of flat `source` into `even` and `odd`; tap k is `distances[k]` away."""
    n_pixels = len(even)
    # Unsigned indices avoid Numba's negative-index check, which would prevent vectorisation.
    origin = np.uint64((len(source) - n_pixels) // 2)
    centre_tap = taps[_EVEN, 0]
    for pixel in range(np.uint64(n_pixels)):
        even[pixel] = centre_tap * source[origin + pixel]
        odd[pixel] = 0
    for first_tap in range(1, radius + 1, _TAPS_PER_PASS):
        even_1, even_2 = taps[_EVEN, first_tap], taps[_EVEN, first_tap + 1]
        even_3 = taps[_EVEN, first_tap + 2]
        odd_1, odd_2 = taps[_ODD, first_tap], taps[_ODD, first_tap + 1]
        odd_3 = taps[_ODD, first_tap + 2]
        # Loading the distances from memory hides that they are affine in `first_tap`. LLVM would
        # otherwise hoist its alias check out of this loop, fail it, and run the scalar code.
        distance_1, distance_2 = distances[first_tap], distances[first_tap + 1]
        distance_3 = distances[first_tap + 2]
        for pixel in range(np.uint64(n_pixels)):
            after_1 = source[origin + distance_1 + pixel]
            before_1 = source[origin - distance_1 + pixel]
            after_2 = source[origin + distance_2 + pixel]
            before_2 = source[origin - distance_2 + pixel]
            after_3 = source[origin + distance_3 + pixel]
            before_3 = source[origin - distance_3 + pixel]
            even[pixel] = (
                even[pixel]
                + even_1 * (after_1 + before_1)
                + even_2 * (after_2 + before_2)
                + even_3 * (after_3 + before_3)
            )
            odd[pixel] = (
                odd[pixel]
                + odd_1 * (after_1 - before_1)
                + odd_2 * (after_2 - before_2)
                + odd_3 * (after_3 - before_3)
            )


@jit_subroutine
def _stack_shifted_copies(image: np.ndarray, max_radius: int) -> np.ndarray:
    """Concatenate all horizontal shifts of `image`, so that row filters become flat loops."""
    height, width = image.shape
    padded = np.empty((height, width + 2 * max_radius), np.float32)
    for x in range(width + 2 * max_radius):
        column = _reflect_index(x - max_radius, width)
        for y in range(height):
            padded[y, x] = image[y, column]
    copies = allocate_aligned(((2 * max_radius + 1) * height * width,), np.float32)
    for shift in range(2 * max_radius + 1):
        for y in range(height):
            start = np.uint64((shift * height + y) * width)
            for x in range(np.uint64(width)):
                copies[start + x] = padded[y, np.uint64(shift) + x]
    return copies


@jit_subroutine
def _reflect_margin_rows(planes: np.ndarray, height: int, width: int, n_rows: int) -> None:
    """Fill `n_rows` margin rows above and below each flat plane by symmetric padding."""
    margin = (planes.shape[1] - height * width) // 2
    for distance in range(n_rows):
        for row in (-1 - distance, height + distance):
            target = np.uint64(margin + row * width)
            source = np.uint64(margin + _reflect_index(row, height) * width)
            for plane in range(len(planes)):
                for x in range(np.uint64(width)):
                    planes[plane, target + x] = planes[plane, source + x]


@jit_subroutine
def _reflect_index(index: int, length: int) -> int:
    while not 0 <= index < length:
        index = -1 - index if index < 0 else 2 * length - 1 - index
    return index
