"""A Kalman filter on rotations, with adaptive process noise and measurement noise."""

import math

import numpy as np

from headwise.geometry.kalman import KalmanFilter, Vector

# At this norm, the distance between nearby quaternions is the angle between them in degrees.
_QUATERNION_NORM = 2 * 180 / math.pi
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
_MIN_NOISE_SCALE, _MAX_NOISE_SCALE = 0.05, 16.0

# A normal estimate's error is mostly a constant bias, which no filter removes. Uncertainty beyond
# that level means gross errors, which last several frames and would otherwise pass for motion.
_NORMAL_UNCERTAINTY = 8.5
_GROSS_ERROR_PER_DEGREE = 0.7


class RotationFilter:
    """Smooth one head's rotation.

    The state is a quaternion, so nothing special happens at full profile or where an angle wraps.
    Innovations caused by noise cancel and those caused by motion add up, so the process noise
    grows with the amount by which their running mean, the drift, exceeds its expected size.
    """

    def __init__(self) -> None:
        self._kalman: KalmanFilter[Vector] | None = None
        self._time_s = -math.inf
        self._drift = self._last_innovation = np.zeros(4)
        self._peak_drift = 0.0
        self._noise_scale = 1.0

    def update(
        self, quaternion: Vector, measurement_std: float, uncertainty: float, time_s: float
    ) -> Vector:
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
        ndarray of shape (4,)
            The smoothed quaternion, not normalised.
        """
        elapsed_s, self._time_s = time_s - self._time_s, time_s
        gross_error_std = _GROSS_ERROR_PER_DEGREE * max(uncertainty - _NORMAL_UNCERTAINTY, 0.0)
        kalman = self._kalman
        if kalman is None or elapsed_s > _MAX_GAP_S:
            return self._restart(quaternion, math.hypot(measurement_std, gross_error_std))

        kalman.predict(elapsed_s)
        # q and -q are the same rotation: use the one nearer to the state.
        measurement = quaternion * math.copysign(_QUATERNION_NORM, quaternion.dot(kalman.value))
        innovation = measurement - kalman.value
        jitter_std = self._estimate_jitter(innovation, measurement_std, elapsed_s)
        noise_std = math.hypot(jitter_std, gross_error_std)
        excess_drift = self._measure_excess_drift(innovation, noise_std, elapsed_s)
        process_noise = (
            _PROCESS_NOISE_AT_REST * jitter_std**2
            + _PROCESS_NOISE_PER_VELOCITY * float(kalman.velocity.dot(kalman.velocity))
            + _PROCESS_NOISE_PER_DRIFT * excess_drift
        )
        kalman.add_process_noise(elapsed_s, process_noise)
        kalman.update(measurement, noise_std)
        return kalman.value

    def _restart(self, quaternion: Vector, noise_std: float) -> Vector:
        value = quaternion * _QUATERNION_NORM
        self._kalman = KalmanFilter(value, noise_std, _INITIAL_VELOCITY_STD)
        self._drift = self._last_innovation = np.zeros(4)
        self._peak_drift = 0.0
        self._noise_scale = 1.0
        return value

    def _estimate_jitter(self, innovation: Vector, model_std: float, elapsed_s: float) -> float:
        """Scale the model's noise to the jitter that this camera's estimates really have."""
        change = innovation - self._last_innovation
        self._last_innovation = innovation
        # The difference of two innovations has six times the variance of one axis.
        observed_scale = float(change.dot(change)) / (6 * model_std**2)
        # The limit keeps one sudden turn from counting as noise.
        observed_scale = min(observed_scale, 4 * self._noise_scale)
        weight = min(elapsed_s / _NOISE_TIME_CONSTANT_S, 0.1)
        scale = self._noise_scale + weight * (observed_scale - self._noise_scale)
        self._noise_scale = min(max(scale, _MIN_NOISE_SCALE), _MAX_NOISE_SCALE)
        return model_std * math.sqrt(self._noise_scale)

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
