"""Constant-velocity Kalman filters with variable time steps (CWGDD paper, equations 11 to 13)."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

type Vector = NDArray[np.float64]


class KalmanFilter[Value: (complex, Vector)]:
    """Estimate a vector and its velocity.

    All components have the same noise, so they share one 2x2 covariance, stored as three scalars.

    Parameters
    ----------
    value : complex or ndarray
        The first measurement.
    value_std, velocity_std : float
        Initial standard deviations of each component and of its change per second.
    """

    def __init__(self, value: Value, value_std: float, velocity_std: float) -> None:
        self.value: Value = value
        self.velocity: Value = value * 0.0
        self.variance = value_std**2
        self._covariance = 0.0
        self._velocity_variance = velocity_std**2

    def predict(self, elapsed_s: float) -> None:
        """Extrapolate the state by `elapsed_s` seconds at constant velocity."""
        self.value = self.value + self.velocity * elapsed_s
        self.variance += elapsed_s * (2 * self._covariance + elapsed_s * self._velocity_variance)
        self._covariance += elapsed_s * self._velocity_variance

    def add_process_noise(self, elapsed_s: float, process_noise: float) -> None:
        """Add white-noise acceleration: `process_noise` is velocity variance gained per second."""
        self.variance += process_noise * elapsed_s**3 / 3
        self._covariance += process_noise * elapsed_s**2 / 2
        self._velocity_variance += process_noise * elapsed_s

    def update(self, measurement: Value, measurement_std: float) -> None:
        """Correct the state with a measurement."""
        innovation = measurement - self.value
        innovation_variance = self.variance + measurement_std**2
        gain = self.variance / innovation_variance
        velocity_gain = self._covariance / innovation_variance
        self.value = self.value + innovation * gain
        self.velocity = self.velocity + innovation * velocity_gain
        self._velocity_variance -= velocity_gain * self._covariance
        self._covariance *= 1 - gain
        self.variance *= 1 - gain


class Box(NamedTuple):
    """One box in pixels, with its centre as the complex number ``x + yj``.

    Tracking handles a few boxes on every frame, where scalar arithmetic is about ten times as
    fast as NumPy.
    """

    centre: complex
    width: float
    height: float

    @classmethod
    def from_xywh(cls, xywh: Sequence[float]) -> Self:
        """Convert from left, top, width and height."""
        left, top, width, height = xywh
        return cls(complex(left + width / 2, top + height / 2), width, height)

    @property
    def xywh(self) -> tuple[float, float, float, float]:
        """Left, top, width and height."""
        centre, width, height = self
        return centre.real - width / 2, centre.imag - height / 2, width, height

    @property
    def size(self) -> float:
        """The longer side, which changes least with roll."""
        return max(self.width, self.height)

    def scale(self, x_factor: float, y_factor: float) -> Box:
        """Return the same box in an image that was resized by these factors."""
        centre = complex(self.centre.real * x_factor, self.centre.imag * y_factor)
        return Box(centre, self.width * x_factor, self.height * y_factor)


def stack_boxes(boxes: Sequence[Box]) -> NDArray[np.float64]:
    """Convert boxes to an array ``(n, 4)`` of left, top, width and height."""
    return np.array([box.xywh for box in boxes], np.float64).reshape(-1, 4)


class BoxFilter:
    """Filter a box: its centre with a Kalman filter, and its size with an exponential average.

    The size has no velocity, which would extrapolate an occluded box to a negative size.

    Parameters
    ----------
    box : Box
        The first measurement.
    box_noise : float
        Standard deviation of a measured centre, in box heights.

    Attributes
    ----------
    time_since_update_s : float
        Seconds predicted since the last measurement.
    """

    # The units are box heights and seconds.
    _INITIAL_VELOCITY_STD = 3.0
    _PROCESS_NOISE = 4.0
    # A measurement further from the prediction is motion, not noise, so the box must not lag.
    _MAX_INNOVATION = 0.4
    _SIZE_TIME_CONSTANT_S = 0.1
    # Without measurements the velocity decays, because people seldom keep it for seconds.
    _COASTING_TIME_CONSTANT_S = 1.0

    def __init__(self, box: Box, box_noise: float) -> None:
        self.box = box
        self.time_since_update_s = 0.0
        self._box_noise = box_noise
        self._centre = KalmanFilter(
            box.centre, box_noise * box.height, self._INITIAL_VELOCITY_STD * box.height
        )

    def predict(self, elapsed_s: float) -> None:
        """Extrapolate `box` by `elapsed_s` seconds."""
        _, width, height = self.box
        if self.time_since_update_s:
            self._centre.velocity *= math.exp(-elapsed_s / self._COASTING_TIME_CONSTANT_S)
        self._centre.predict(elapsed_s)
        self._centre.add_process_noise(elapsed_s, self._PROCESS_NOISE * height**2)
        self.box = Box(self._centre.value, width, height)
        self.time_since_update_s += elapsed_s

    def update(self, measurement: Box, noise_factor: float = 1.0) -> None:
        """Correct `box` with a measurement that is `noise_factor` times as noisy as normal."""
        _, width, height = self.box
        innovation = abs(measurement.centre - self._centre.value) / height
        is_jump = innovation > self._MAX_INNOVATION * math.sqrt(noise_factor)
        noise_std = noise_factor * self._box_noise * measurement.height
        self._centre.update(measurement.centre, noise_std)
        if is_jump:
            self._centre.value = measurement.centre
        time_constant_s = noise_factor * self._SIZE_TIME_CONSTANT_S
        weight = 1 - math.exp(-self.time_since_update_s / time_constant_s)
        width += weight * (measurement.width - width)
        height += weight * (measurement.height - height)
        self.box = Box(self._centre.value, width, height)
        self.time_since_update_s = 0.0

    def scale(self, x_factor: float, y_factor: float) -> None:
        """Convert to the coordinates of a resized image, and reset the velocity."""
        self.box = self.box.scale(x_factor, y_factor)
        self._centre = BoxFilter(self.box, self._box_noise)._centre
