"""The thresholds of an analysis, and the names of its outputs."""

from dataclasses import dataclass, fields

from headwise.checks import check_integer, check_number
from headwise.errors import UsageError

OUTPUT_NAMES = (
    "poses.csv",
    "events.csv",
    "summary.csv",
    "movement.csv",
    "synchrony.csv",
    "analysis.json",
    "report.html",
)
FIGURE_FORMATS = ("svg", "pdf", "png")


@dataclass(frozen=True, kw_only=True)
class AnalysisConfig:
    """The keyword options of `headwise.analyze`.

    Attributes
    ----------
    max_gap : float
        The longest gap in a person's rows that is interpolated, in seconds.
    max_uncertainty : float
        The uncertainty above which a pose is an outlier, in degrees. It is raised to twice the
        person's median, and to 2.5 times its value for a head in profile or seen from behind.
    smooth : bool
        Whether to apply zero-phase smoothing to the angles.
    min_amplitude : float
        The smallest nod or shake, in degrees to each side of its centre.
    min_frequency, max_frequency : float
        The frequency range of a nod or shake, in hertz.
    min_strokes : int
        The minimum number of one-way movements in a nod or shake. Down, up, down is three.
    max_gesture_uncertainty : float
        The mean uncertainty above which nods and shakes are not measurable, in degrees.
    facing_people : bool
        Whether people can face each other. Pass False for a video call.
    facing_radius : float
        The largest angle between the nose and the direction of a person who is faced, in degrees.
    min_facing : float
        The shortest `facing` or `mutual_facing` event, in seconds.
    away_angle : float
        The angle between the nose and its neutral direction that starts `turned_away`, in degrees.
    min_away : float
        The shortest `turned_away` event, in seconds.
    max_away_gap : float
        How long a head may be undetected within one `turned_away` event, in seconds.
    hysteresis : float
        How far the nose must move back past a threshold to end an event, in degrees.
    max_dropout : float
        The longest interruption that does not end an event, in seconds.
    synchrony_window, max_lag : float
        The length of the windows in which speeds are cross-correlated, and the largest lag to
        each side, in seconds.
    """

    max_gap: float = 0.5
    max_uncertainty: float = 20.0
    smooth: bool = True
    min_amplitude: float = 2.0
    min_frequency: float = 0.5
    max_frequency: float = 5.0
    min_strokes: int = 3
    max_gesture_uncertainty: float = 14.0
    facing_people: bool = True
    facing_radius: float = 35.0
    min_facing: float = 0.5
    away_angle: float = 30.0
    min_away: float = 0.5
    max_away_gap: float = 3.0
    hysteresis: float = 5.0
    max_dropout: float = 0.2
    synchrony_window: float = 30.0
    max_lag: float = 5.0

    @property
    def max_usable_uncertainty(self) -> float:
        """The uncertainty above which a pose is rejected in any view, in degrees."""
        return 2.5 * self.max_uncertainty

    def __post_init__(self) -> None:
        for field in fields(self):
            if field.type is float:
                check_number(field.name, getattr(self, field.name), 0)
        check_integer("min_strokes", self.min_strokes, 2)
        check_number("synchrony_window", self.synchrony_window, 2, 600)
        check_number("max_lag", self.max_lag, 0, 60)
        check_number("min_amplitude", self.min_amplitude, 0.1, 90)
        check_number("min_frequency", self.min_frequency, 0.1)
        check_number("facing_radius", self.facing_radius, 0, 180)
        check_number("away_angle", self.away_angle, 0, 180)
        if self.max_frequency <= self.min_frequency:
            raise UsageError(
                f"max_frequency must exceed min_frequency ({self.min_frequency:g}), "
                f"got {self.max_frequency:g}"
            )
        if self.hysteresis >= self.away_angle:
            raise UsageError(
                f"hysteresis must be less than away_angle ({self.away_angle:g}), "
                f"got {self.hysteresis:g}"
            )
