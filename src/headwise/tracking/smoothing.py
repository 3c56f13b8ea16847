"""A Kalman filter on rotations, with adaptive process noise and measurement noise."""

import math

import numpy as np

from headwise.geometry.kalman import KalmanFilter, Vector

NORMAL_UNCERTAINTY = 8.5
"""Up to this, an estimate's error is mostly a constant bias, which no filter removes.

Uncertainty beyond it means gross errors, which last several frames and could pass for motion.
"""

# At this norm, the distance between nearby quaternions is the angle between them in degrees.
_QUATERNION_NORM = 2 * math.degrees(1)
_INITIAL_VELOCITY_STD = 30.0
# After a longer gap the filter restarts, because the head may have turned anywhere.
_MAX_GAP_S = 0.5

_PROCESS_NOISE_AT_REST = 4.0
_PROCESS_NOISE_PER_VELOCITY = 0.3
_PROCESS_NOISE_PER_DRIFT = 4000.0
_DRIFT_TIME_CONSTANT_S = 0.06
_DRIFT_DECAY_S = 0.25
# Drift counts as motion beyond this multiple of the mean square that noise alone gives it.
_DRIFT_SIGNIFICANCE = 5.0
_NOISE_TIME_CONSTANT_S = 1.0


class RotationFilter:
    """Smooth one head's rotation.

    The state is a quaternion, so nothing special happens at full profile or where an angle wraps.
    Innovations caused by noise cancel and those caused by motion add up, so the process noise
    grows with the amount by which their running mean, the drift, exceeds its expected size.
    """

    def __init__(self) -> None:
        self._kalman: KalmanFilter[Vector] | None = None
        self._time_s = -math.inf
        self._drift = self._last_measurement = self._last_step = np.zeros(4)
        self._peak_drift = 0.0
        self._noise_scale = 1.0
        self._peak_step = 0.0

    def update(
        self, quaternion: Vector, measurement_std: float, uncertainty: float, time_s: float
    ) -> tuple[Vector, float]:
        """Add an estimate of the rotation.

        Parameters
        ----------
        quaternion : ndarray of shape (4,)
            The estimate, with unit norm.
        measurement_std : float
            The model's frame-to-frame noise, in degrees.
        uncertainty : float
            The model's expected error, in degrees.
        time_s : float
            The frame's time.

        Returns
        -------
        quaternion : ndarray of shape (4,)
            The smoothed rotation, not normalised.
        uncertainty : float
            Its expected error, which includes its distance from the estimate.
        """
        elapsed_s, self._time_s = time_s - self._time_s, time_s
        gross_error_std = max(uncertainty - NORMAL_UNCERTAINTY, 0.0)
        kalman = self._kalman
        if kalman is None or elapsed_s > _MAX_GAP_S:
            value = self._last_measurement = quaternion * _QUATERNION_NORM
            noise_std = math.hypot(measurement_std, gross_error_std)
            self._kalman = KalmanFilter(value, noise_std, _INITIAL_VELOCITY_STD)
            self._drift, self._peak_drift, self._peak_step = np.zeros(4), 0.0, 0.0
            return value, uncertainty

        if gross_error_std:
            # Estimates with little weight could not stop a velocity that one of them started.
            kalman.velocity *= math.exp(-elapsed_s * gross_error_std / NORMAL_UNCERTAINTY)
        kalman.predict(elapsed_s)
        # q and -q are the same rotation: use the one nearer to the state.
        measurement = quaternion * math.copysign(_QUATERNION_NORM, quaternion.dot(kalman.value))
        step = measurement - self._last_measurement
        self._last_measurement = measurement
        jitter_std = self._estimate_jitter(step, measurement_std, elapsed_s)
        gross_error_std = self._estimate_gross_error(step, gross_error_std, elapsed_s)
        noise_std = math.hypot(jitter_std, gross_error_std)
        excess_drift = self._measure_excess_drift(measurement - kalman.value, noise_std, elapsed_s)
        process_noise = (
            _PROCESS_NOISE_AT_REST * jitter_std**2
            + _PROCESS_NOISE_PER_VELOCITY * float(kalman.velocity.dot(kalman.velocity))
            + _PROCESS_NOISE_PER_DRIFT * excess_drift
        )
        kalman.add_process_noise(elapsed_s, process_noise)
        kalman.update(measurement, noise_std)
        residual = measurement - kalman.value
        return kalman.value, math.sqrt(uncertainty**2 + residual.dot(residual))

    def _estimate_jitter(self, step: Vector, model_std: float, elapsed_s: float) -> float:
        """Scale the model's noise to the jitter that this camera's estimates really have.

        At a low frame rate, a nod changes as abruptly as noise does, but about one axis only. So
        of two consecutive steps, only the part of the shorter that is normal to the longer counts.
        """
        last_step = self._last_step
        square, last_square = float(step.dot(step)), float(last_step.dot(last_step))
        # A reused estimate says nothing about the noise.
        if square:
            self._last_step = step
            squared_area = square * last_square - float(step.dot(last_step)) ** 2
            observed_scale = squared_area / max(square, last_square) / (2 * model_std**2)
            # The upper limit keeps one sudden turn from counting as noise.
            observed_scale = min(max(observed_scale, 0.05), 4 * self._noise_scale)
            weight = min(elapsed_s / _NOISE_TIME_CONSTANT_S, 0.1)
            self._noise_scale += weight * (observed_scale - self._noise_scale)
        return model_std * math.sqrt(self._noise_scale)

    def _estimate_gross_error(self, step: Vector, model_std: float, elapsed_s: float) -> float:
        """Raise the gross error that the model expects to the largest recent step of its estimates.

        The estimates of a rear head jump between readings, whereas a real turn is gradual. The
        limit leaves a fast turn of a head with nearly normal uncertainty unaffected.
        """
        decayed_peak = self._peak_step * math.exp(-elapsed_s / _NOISE_TIME_CONSTANT_S)
        self._peak_step = max(math.sqrt(step.dot(step)), decayed_peak)
        return max(model_std, min(self._peak_step, model_std**2 / 2))

    def _measure_excess_drift(
        self, innovation: Vector, noise_std: float, elapsed_s: float
    ) -> float:
        """Return the recent peak of the squared drift, less what the current noise explains."""
        weight = 1 - math.exp(-elapsed_s / _DRIFT_TIME_CONSTANT_S)
        self._drift = self._drift + (innovation - self._drift) * weight
        decayed_peak = self._peak_drift * math.exp(-elapsed_s / _DRIFT_DECAY_S)
        expected_drift = 3 * noise_std**2 * weight / (2 - weight)
        threshold = _DRIFT_SIGNIFICANCE * expected_drift
        # Drift that was insignificant when it occurred must not count once the noise has fallen.
        drift = float(self._drift.dot(self._drift))
        self._peak_drift = max(drift if drift > threshold else 0.0, decayed_peak)
        return max(self._peak_drift - threshold, 0.0)
