"""The state of one tracked head."""

import math
from typing import NamedTuple

from headwise.detection.search import SPARSE_INTERVAL_S
from headwise.geometry.crops import Image
from headwise.geometry.heads import NO_TRACK
from headwise.geometry.kalman import Box, BoxFilter
from headwise.tracking.appearance import Appearance, Gallery
from headwise.tracking.observation import Observation
from headwise.tracking.smoothing import RotationFilter

# The gate's radius in box sizes, and its growth per second without a detection.
_GATE_RADIUS = 1.2
_GATE_RADIUS_PER_S = 4.0
_MAX_SIZE_RATIO = 1.6
_SIZE_RATIO_PER_S = 0.5

_MAX_RECENT_GAP_S = 0.15
# After a longer gap, the predicted motion says little about where the head is.
_MAX_MOTION_GAP_S = 0.7
# The appearance limit after such a gap. The gallery holds several poses, and a stranger's pose
# differs as much as the hidden person's may, so neither time nor rotation raises it.
_RETURN_LIMIT = 1.7
# The limit between sparse frames. It rises only for a head that has left its position.
_SPARSE_LIMIT = 2.1
_MAX_STILL_DISPLACEMENT = 0.3
# The appearance limit for a low-confidence detection to resume a hidden track.
_WEAK_RETURN_LIMIT = 1.3
# After a longer gap, such a detection is more likely to be background than the hidden head.
_MAX_WEAK_GAP_S = 0.4
# Where a face has just vanished, background may pass for a weak rear head. No head turns so fast.
_MAX_WEAK_ROTATION = 60.0
_RECENT_DISTANCE_DECAY = 0.7


class _Ramp(NamedTuple):
    """A linear function, clipped to the range from 0 to `maximum`."""

    slope: float
    maximum: float

    def apply(self, value: float) -> float:
        return min(max(self.slope * value, 0.0), self.maximum)


# Appearance distance per second, per degree, per box size and per unit of recent distance.
_GAP_ALLOWANCE = _Ramp(2.0, 0.8)
_ROTATION_ALLOWANCE = _Ramp(0.035, 0.8)
_MOTION_ALLOWANCE = _Ramp(4.0, 1.4)
_SPARSE_MOTION_ALLOWANCE = _Ramp(6.0, 2.5)
_RECENT_DISTANCE_LIMIT = _Ramp(3.0, 2.2)

# A box is noisier than usual by this factor per degree of uncertainty beyond the normal.
_EXTRA_BOX_NOISE = _Ramp(0.4, 6.0)
_NORMAL_UNCERTAINTY = 10.0


class Track:
    """One head over time.

    Parameters
    ----------
    observation : Observation
        The first detection.
    box_noise : float
        Standard deviation of the detector's box centres, in box heights.

    Attributes
    ----------
    track_id : int
        `NO_TRACK` until the tracker confirms the track.
    age_s : float
        Seconds since the first detection.
    first_score : float
        The score of the first detection.
    time_since_confident_s : float
        Seconds since the last confident detection.
    is_visible : bool
        Whether the head was detected in the last lit frame.
    is_replaced : bool
        Whether a different head appeared nearby just as this one disappeared.
    """

    def __init__(self, observation: Observation, box_noise: float) -> None:
        self.track_id = NO_TRACK
        self.age_s = 0.0
        self.first_score = observation.score
        self.time_since_confident_s = 0.0
        self.is_visible = True
        self.is_replaced = False
        self.gallery = Gallery(observation.appearance)
        self.box_filter = BoxFilter(observation.box, box_noise)
        self.rotation_filter = RotationFilter()
        self._last_box = observation.box
        self.last_observation = observation
        self._recent_distance = 0.0
        self._is_sparse = False

    @property
    def box(self) -> Box:
        """The filtered box, or the predicted one if the head has not been detected since."""
        return self.box_filter.box

    @property
    def is_confirmed(self) -> bool:
        """Whether the track has an id."""
        return self.track_id != NO_TRACK

    @property
    def time_since_update_s(self) -> float:
        """Seconds since the last detection."""
        return self.box_filter.time_since_update_s

    @property
    def is_recent(self) -> bool:
        """Whether the last detection is too recent for the head's appearance to have changed."""
        return self.time_since_update_s <= _MAX_RECENT_GAP_S

    @property
    def is_continuous(self) -> bool:
        """Whether the head's motion since its last detection is predictable."""
        return not self._is_sparse and self.time_since_update_s <= _MAX_MOTION_GAP_S

    def predict(self, elapsed_s: float) -> None:
        """Advance to a frame `elapsed_s` seconds later."""
        self.age_s += elapsed_s
        self.time_since_confident_s += elapsed_s
        self._is_sparse = elapsed_s > SPARSE_INTERVAL_S
        self.box_filter.predict(elapsed_s)

    def update(self, observation: Observation, distance: float, is_lit: bool) -> None:
        """Add a detection whose appearance distance from this track is `distance`."""
        if is_lit:
            self.gallery.add(observation.appearance, self.time_since_update_s)
            self._recent_distance = max(distance, _RECENT_DISTANCE_DECAY * self._recent_distance)
        extra_noise = _EXTRA_BOX_NOISE.apply(observation.uncertainty - _NORMAL_UNCERTAINTY)
        self.box_filter.update(observation.box, 1 + extra_noise)
        self.last_observation = observation
        if observation.is_confident:
            self.time_since_confident_s = 0.0
        self._last_box = self.box
        self.is_visible = True
        self.is_replaced = False

    def scale(self, x_factor: float, y_factor: float) -> None:
        """Convert to the coordinates of frames that were resized by these factors."""
        self.box_filter.scale(x_factor, y_factor)
        self._last_box = self._last_box.scale(x_factor, y_factor)
        self.gallery.latest_box = self.gallery.latest_box.scale(x_factor, y_factor)

    def get_search_boxes(self) -> list[Box]:
        """Return the predicted box, and for a hidden head that was moving also its last box."""
        predicted = self.box
        if self.is_visible or abs(predicted.centre - self._last_box.centre) < predicted.size:
            return [predicted]
        return [predicted, self._last_box]

    def compute_gating_distance(self, box: Box) -> float:
        """Compute how far `box` is from where the head can be; over 1 is outside the gate."""
        predicted = self.box
        path = predicted.centre - self._last_box.centre
        offset = box.centre - self._last_box.centre
        if path:
            # The head may have stopped anywhere on the path, though a visible one rarely at once.
            min_progress = 0.5 if self.is_visible else 0.0
            offset -= path * min(max((offset / path).real, min_progress), 1.0)
        gap_s = self.time_since_update_s
        radius = predicted.size * (_GATE_RADIUS + _GATE_RADIUS_PER_S * gap_s)
        max_size_ratio = _MAX_SIZE_RATIO + _SIZE_RATIO_PER_S * gap_s
        size_distance = abs(math.log(box.size / predicted.size, max_size_ratio))
        return max(abs(offset) / radius, size_distance)

    def compute_appearance_distance(self, image: Image, appearance: Appearance) -> float:
        """Compute the distance to a head in `image`; see `compute_appearance_limit`."""
        # A stranger in the same position shares the background, which fills the best blocks.
        return self.gallery.compute_distance(
            image, appearance, latest_only=self.is_recent, uses_all_blocks=not self.is_continuous
        )

    def compute_appearance_limit(self, observation: Observation, gating_distance: float) -> float:
        """Compute the appearance distance from which a detection is another person.

        The limit is 1 between consecutive frames of a still head. While the track `is_continuous`,
        it rises with everything else that can explain a change of appearance.
        """
        if not self.is_continuous:
            return self._compute_return_limit(observation)
        allowance = 0.0
        rotation = observation.compute_rotation_from(self.last_observation)
        uncertainty = observation.uncertainty + self.last_observation.uncertainty
        if observation.is_confident:
            excess_gap_s = 0.0 if self.is_replaced else self.time_since_update_s - _MAX_RECENT_GAP_S
            allowance = _GAP_ALLOWANCE.apply(excess_gap_s) + _ROTATION_ALLOWANCE.apply(rotation)
        elif rotation > _MAX_WEAK_ROTATION + uncertainty:
            return 0.0
        elif not self.is_visible:
            return _WEAK_RETURN_LIMIT if self.time_since_update_s <= _MAX_WEAK_GAP_S else 0.0
        # A head far from the predicted path has to match better than one on it.
        allowance *= 1 - gating_distance
        # A cut also displaces the box, so only motion that was predicted counts.
        allowance += _MOTION_ALLOWANCE.apply(self._measure_displacement(self.box))
        return max(_RECENT_DISTANCE_LIMIT.apply(self._recent_distance), 1.0) + allowance

    def _compute_return_limit(self, observation: Observation) -> float:
        if not (observation.is_confident or self.is_visible):
            return 0.0
        if not self._is_sparse:
            return _RETURN_LIMIT
        displacement = self._measure_displacement(observation.box) - _MAX_STILL_DISPLACEMENT
        return _SPARSE_LIMIT + _SPARSE_MOTION_ALLOWANCE.apply(displacement)

    def _measure_displacement(self, box: Box) -> float:
        """Return the distance of `box` from the last detection, in box sizes."""
        return abs(box.centre - self._last_box.centre) / self.box.size
