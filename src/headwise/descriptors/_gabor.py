"""Separable Gabor filter banks with isotropic envelopes.

Such a kernel is the product of two 1-D kernels, each with an even (cosine) and an odd (sine) part.
The four real responses give both an orientation and its mirror image. Every pixel undergoes the
same operations, so a constant region gives exactly equal responses, which an FFT would not.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numba import float32, int64, uint8
from numpy.typing import ArrayLike, NDArray

from headwise.descriptors._compile import (
    allocate_aligned,
    declare_input,
    declare_output,
    jit_inline,
    jit_kernel,
    jit_subroutine,
)
from headwise.descriptors._simd import LANE_COUNT, broadcast_scalar, load, load_half, maximum, store

_X, _Y = 0, 1
_EVEN, _ODD = 0, 1
_SIZE, _HALF = LANE_COUNT, LANE_COUNT // 2
# A row of the intermediate planes holds the even values, and then the odd ones.
_STRIDE = 2 * _SIZE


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

    distances = np.arange(1 + radii.max())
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
    """Fill `out` (n_bands, n_orientations, 32, 32) with squared response magnitudes.

    A band is the maximum over n_scales / n_bands consecutive scales. Borders use symmetric padding.
    """
    assert image.shape == out.shape[2:] == (_SIZE, _SIZE)
    _gabor_energy_kernel(image, bank.taps, bank.radii, bank.dc_offsets, out)


@jit_kernel(
    declare_input(uint8, 2),
    declare_input(float32, 5),
    declare_input(int64, 1),
    declare_input(float32, 1),
    declare_output(float32, 4),
)
def _gabor_energy_kernel(
    image: np.ndarray, taps: np.ndarray, radii: np.ndarray, dc_offsets: np.ndarray, out: np.ndarray
) -> None:
    # A row of the image is one SIMD vector, so each filter's sums stay in registers.
    n_bands, n_orientations, _, _ = out.shape
    n_scales, n_waves, _, _, n_taps = taps.shape
    margin, envelope = n_taps - 1, n_waves - 1
    # The wave at 90 degrees is constant along x, so it shares the envelope's row responses.
    vertical = -1 if n_orientations % 2 else n_orientations // 2
    folded = _fold_rows(image, n_taps)
    rows = allocate_aligned((n_waves, (_SIZE + 2 * margin) * _STRIDE), np.float32)
    dc_terms = allocate_aligned((_SIZE, _SIZE), np.float32)

    out.fill(0)
    for scale in range(n_scales):
        band, radius = scale // (n_scales // n_bands), radii[scale]
        for y in range(_SIZE):
            for wave in range(n_waves):
                if wave != vertical:
                    even, odd = _filter_row(folded, y, taps, (scale, wave, _X), radius)
                    store(rows, (wave, (margin + y) * _STRIDE), even)
                    store(rows, (wave, (margin + y) * _STRIDE + _SIZE), odd)
        _reflect_rows(rows, margin, radius)
        for y in range(_SIZE):
            left, _, right, _ = _filter_columns(
                rows, envelope, (margin + y) * _STRIDE, _HALF, taps, (scale, envelope, _Y), radius
            )
            store(dc_terms, (y, 0), dc_offsets[scale] * left)
            store(dc_terms, (y, _HALF), dc_offsets[scale] * right)
        # The waves at 0 and 90 degrees lack an odd part along one axis, which halves their work.
        for wave in range(envelope):
            index, mirrored_wave = (scale, wave, _Y), n_orientations - wave
            for y in range(_SIZE):
                start = (margin + y) * _STRIDE
                if wave == vertical:
                    sums = _filter_columns(rows, envelope, start, _HALF, taps, index, radius)
                    _keep_max_energy(out, (band, wave, y, 0), sums[0], sums[1], dc_terms)
                    _keep_max_energy(out, (band, wave, y, _HALF), sums[2], sums[3], dc_terms)
                    continue
                for x in range(0, _SIZE, _HALF):
                    if wave == 0:
                        sums = _filter_columns(rows, wave, start + x, _SIZE, taps, index, radius)
                        _keep_max_energy(out, (band, wave, y, x), sums[0], sums[2], dc_terms)
                        continue
                    cos_cos, cos_sin, sin_cos, sin_sin = _filter_columns(
                        rows, wave, start + x, _SIZE, taps, index, radius
                    )
                    real, imaginary = cos_cos - sin_sin, cos_sin + sin_cos
                    _keep_max_energy(out, (band, wave, y, x), real, imaginary, dc_terms)
                    real, imaginary = cos_cos + sin_sin, cos_sin - sin_cos
                    _keep_max_energy(out, (band, mirrored_wave, y, x), real, imaginary, dc_terms)


@jit_inline
def _keep_max_energy(
    out: np.ndarray, index: tuple[int, ...], real: Any, imaginary: Any, dc_terms: np.ndarray
) -> None:
    real -= load_half(dc_terms, index[2:])
    store(out, index, maximum(load_half(out, index), real * real + imaginary * imaginary))


@jit_subroutine
def _fold_rows(image: np.ndarray, n_taps: int) -> np.ndarray:
    """Return, by row and distance, the sum and the difference of the pixels on either side.

    Every filter along x shares these. At distance 0, the sum is the pixel itself.
    """
    padded = np.empty(_SIZE + 2 * n_taps, np.float32)
    folded = allocate_aligned((_SIZE, n_taps * _STRIDE), np.float32)
    for y in range(_SIZE):
        for index in range(len(padded)):
            padded[index] = image[y, _reflect_index(index - n_taps)]
        for distance in range(n_taps):
            after, before = load(padded, (n_taps + distance,)), load(padded, (n_taps - distance,))
            store(folded, (y, distance * _STRIDE), after + before if distance else after)
            store(folded, (y, distance * _STRIDE + _SIZE), after - before)
    return folded


@jit_inline
def _filter_row(
    folded: np.ndarray, y: int, taps: np.ndarray, filter_index: tuple[int, int, int], radius: int
) -> tuple[Any, Any]:
    """Return the even and the odd response of row `y` to ``taps[filter_index]``."""
    even = odd = broadcast_scalar(np.float32(0))
    for distance in range(radius + 1):
        even += taps[(*filter_index, _EVEN, distance)] * load(folded, (y, distance * _STRIDE))
        odd += taps[(*filter_index, _ODD, distance)] * load(folded, (y, distance * _STRIDE + _SIZE))
    return even, odd


@jit_inline
def _filter_columns(
    rows: np.ndarray,
    plane: int,
    start: int,
    step: int,
    taps: np.ndarray,
    filter_index: tuple[int, int, int],
    radius: int,
) -> tuple[Any, Any, Any, Any]:
    """Filter along y the two half rows of ``rows[plane]`` at `start` and ``start + step``.

    Returns the even and the odd response of the first, and then those of the second.
    """
    centre_tap = taps[(*filter_index, _EVEN, 0)]
    first_even = centre_tap * load_half(rows, (plane, start))
    second_even = centre_tap * load_half(rows, (plane, start + step))
    first_odd = second_odd = np.float32(0) * first_even
    for distance in range(1, radius + 1):
        even_tap = taps[(*filter_index, _EVEN, distance)]
        odd_tap = taps[(*filter_index, _ODD, distance)]
        below, above = start + distance * _STRIDE, start - distance * _STRIDE
        after, before = load_half(rows, (plane, below)), load_half(rows, (plane, above))
        first_even += even_tap * (after + before)
        first_odd += odd_tap * (after - before)
        after = load_half(rows, (plane, below + step))
        before = load_half(rows, (plane, above + step))
        second_even += even_tap * (after + before)
        second_odd += odd_tap * (after - before)
    return first_even, first_odd, second_even, second_odd


@jit_subroutine
def _reflect_rows(rows: np.ndarray, margin: int, row_count: int) -> None:
    """Fill `row_count` rows above and below each plane of `rows` by symmetric padding."""
    for distance in range(row_count):
        for y in (-1 - distance, _SIZE + distance):
            target, source = (margin + y) * _STRIDE, (margin + _reflect_index(y)) * _STRIDE
            for plane in range(len(rows)):
                for x in range(0, _STRIDE, _SIZE):
                    store(rows, (plane, target + x), load(rows, (plane, source + x)))


@jit_subroutine
def _reflect_index(index: int) -> int:
    phase = index % (2 * _SIZE)
    return min(phase, 2 * _SIZE - 1 - phase)
