"""The state of one tracked head, and the cost of continuing it with a detection."""

import math
from collections import deque

from headwise.detection.base import MAX_SHORT_GAP_S
from headwise.geometry.crops import Image
from headwise.geometry.heads import NO_TRACK
from headwise.geometry.kalman import Box, BoxFilter
from headwise.tracking.appearance import Appearance
from headwise.tracking.observation import Observation
from headwise.tracking.smoothing import NORMAL_UNCERTAINTY, RotationFilter

# The gate's radius in box sizes, and its growth with the square root of the seconds since a match.
_GATE_RADIUS, _GATE_GROWTH = 0.8, 2.5
# A box that is twice as large is as distant as one that has moved by this many box sizes.
_SIZE_WEIGHT = 2.0

# The appearance limit is 1 for a still face. It rises to a multiple of the head's recent change,
# and with each degree of pitch and each box size of motion, by at most `_MAX_ALLOWANCE` in all.
_VARIABILITY_FACTOR = 2.0
_PITCH_ALLOWANCE, _MOTION_ALLOWANCE = 0.04, 2.0
_MAX_ALLOWANCE = 3.0
# It also rises with each degree of uncertainty beyond a face's, because the box of a rear head
# jumps between its hair and its neck.
_UNCERTAINTY_ALLOWANCE = 0.5
_GALLERY_SIZE = 24
# Background can resemble a head, but it is static. Until a track has moved or its pixels have
# changed, weak detections continue it for only this long.
_MAX_STILL_WEAK_S = 1.0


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
        `NO_TRACK` until the track is confirmed.
    score : float
        The score of the last confident detection.
    confident_count : int
        The number of confident detections.
    time_since_confident_s : float
    is_visible : bool
        Whether the head was detected in the last lit frame.
    has_moved : bool
        Whether the head has been over half a box from its first position.
    rejected : Appearance or None
        A detection at this head's position in the last lit frame, if it matched no track.
    """

    def __init__(self, observation: Observation, box_noise: float) -> None:
        self.track_id = NO_TRACK
        self.score = observation.score
        self.confident_count = 1
        self.time_since_confident_s = 0.0
        self.is_visible = True
        self.has_moved = self._has_changed = False
        self._first_box = observation.box
        self.rejected: Appearance | None = None
        self.rotation_filter = RotationFilter()
        self._box_filter = BoxFilter(observation.box, box_noise)
        # The last box, moved by any pan since: where the head is if it has not moved itself.
        self._still_box = observation.box
        # The last box before filtering, and the motion that has been predicted since.
        self._detected_box, self._motion = observation.box, 0j
        self._last_observation = observation
        self._recent_distance = 0.0
        self._visible_s = 0.0
        self._gallery = deque([(self._visible_s, observation.appearance)], _GALLERY_SIZE)

    @property
    def box(self) -> Box:
        """The filtered box, or the predicted one if the head has not been detected since."""
        return self._box_filter.box

    @property
    def is_confirmed(self) -> bool:
        """Whether the track has an id."""
        return self.track_id != NO_TRACK

    @property
    def gap_s(self) -> float:
        """Seconds since the last detection."""
        return self._box_filter.time_since_update_s

    def predict(self, elapsed_s: float, shift: complex) -> None:
        """Advance to a frame `elapsed_s` seconds later, whose scene has moved by `shift` pixels."""
        self.time_since_confident_s += elapsed_s
        previous_centre = self.box.centre
        self._box_filter.predict(elapsed_s)
        self._motion += self.box.centre - previous_centre
        if shift:
            self._still_box = self._still_box._replace(centre=self._still_box.centre + shift)

    def update(self, observation: Observation, distance: float, is_lit: bool) -> None:
        """Add a detection whose appearance distance from this track is `distance`."""
        if is_lit:
            self._last_observation = observation
            self._recent_distance = max(distance, 0.7 * self._recent_distance)
            self._visible_s += self.gap_s
        if observation.is_confident:
            self.score = observation.score
            self.confident_count += 1
            self.time_since_confident_s = 0.0
            if self._visible_s - self._gallery[-1][0] > MAX_SHORT_GAP_S:
                self._gallery.append((self._visible_s, observation.appearance))
        # An uncertain head's box is noisier too.
        noise_factor = min(max(observation.uncertainty / NORMAL_UNCERTAINTY, 1), 3)
        self._box_filter.update(observation.box, noise_factor)
        self._still_box, self._detected_box, self._motion = self.box, observation.box, 0j
        self.is_visible = True
        self.has_moved |= 2 * abs(self.box.centre - self._first_box.centre) > self.box.size
        if not self._has_changed:
            is_static = observation.appearance.is_unchanged_from(self._gallery[0][1])
            self._has_changed = self.has_moved or not is_static

    def scale(self, x_factor: float, y_factor: float) -> None:
        """Convert to the coordinates of frames that were resized by these factors."""
        self._box_filter.scale(x_factor, y_factor)
        self._still_box = self._still_box.scale(x_factor, y_factor)
        self._first_box = self._first_box.scale(x_factor, y_factor)
        self._detected_box = self._detected_box.scale(x_factor, y_factor)

    def get_search_boxes(self) -> list[Box]:
        """Return the predicted box, and the box of a head that has stopped if that is distant."""
        predicted = self.box
        is_distant = abs(predicted.centre - self._still_box.centre) > predicted.size
        return [predicted, self._still_box] if is_distant else [predicted]

    def compute_gating_distance(self, box: Box) -> float:
        """Compute how far `box` is from where the head can be; over 1 is outside the gate."""
        predicted = self.box
        path = predicted.centre - self._still_box.centre
        offset = box.centre - self._still_box.centre
        if path:
            # The head may have stopped anywhere on its predicted path.
            offset -= path * min(max((offset / path).real, 0.0), 1.0)
        size_change = _SIZE_WEIGHT * math.log2(box.size / predicted.size)
        radius = _GATE_RADIUS + _GATE_GROWTH * math.sqrt(self.gap_s)
        return math.hypot(abs(offset) / predicted.size, size_change) / radius

    def compute_cost(self, image: Image, observation: Observation) -> tuple[float, float]:
        """Compute the cost of continuing with `observation`, and their appearance distance.

        The cost is the gating distance plus the appearance distance. It is infinite outside the
        gate, and if the appearance distance reaches its limit.
        """
        gating_distance = self.compute_gating_distance(observation.box)
        accepts_weak = self._has_changed or self.time_since_confident_s < _MAX_STILL_WEAK_S
        if gating_distance >= 1 or not (observation.is_confident or accepts_weak):
            return math.inf, math.inf
        # Weak detections may have drifted, so for a confident one they count as a gap.
        gap_s = self.time_since_confident_s if observation.is_confident else self.gap_s
        templates = [appearance for _, appearance in self._gallery if gap_s > MAX_SHORT_GAP_S]
        templates.append(self._last_observation.appearance)
        distance, limit = observation.appearance.compute_distance(templates), 1.0
        if distance >= limit:
            # A detector's box jumps when a head turns, while the shoulders stay.
            expected = self._detected_box._replace(centre=self._detected_box.centre + self._motion)
            if abs(observation.box.centre - expected.centre) < expected.size:
                distance = min(distance, Appearance(image, expected).compute_distance(templates))
            if observation.is_confident:
                limit += (1 - gating_distance) * self._compute_allowance(observation)
        return (gating_distance + distance if distance < limit else math.inf), distance

    def _compute_allowance(self, observation: Observation) -> float:
        """Compute how far above 1 the appearance distance of this same head may be."""
        last = self._last_observation
        variability = self._recent_distance
        if self.time_since_confident_s > MAX_SHORT_GAP_S:
            # The head may change during a gap as much as it did in up to a second before it.
            end_s = max(self._visible_s - min(self.time_since_confident_s, 1), self._gallery[0][0])
            earlier = [appearance for time_s, appearance in self._gallery if time_s <= end_s]
            variability = max(variability, last.appearance.compute_distance(earlier))
        if self.rejected is not None:
            # After a cut the appearance is steady again at once. Under moving shadows it is not.
            variability = max(variability, observation.appearance.compute_distance([self.rejected]))
        pitch_change = max(abs(observation.pitch - last.pitch) - NORMAL_UNCERTAINTY, 0)
        # A cut also displaces the box, so only motion that was predicted counts.
        displacement = abs(self._motion) / self.box.size
        allowance = (
            max(_VARIABILITY_FACTOR * variability - 1, 0)
            + _PITCH_ALLOWANCE * pitch_change
            + _MOTION_ALLOWANCE * displacement
        )
        excess = max(observation.uncertainty, last.uncertainty) - 2 * NORMAL_UNCERTAINTY
        return min(allowance, _MAX_ALLOWANCE) + _UNCERTAINTY_ALLOWANCE * max(excess, 0)
