"""The colour that identifies a track in overlays, plots, reports and the live page."""

type Colour = tuple[int, int, int]

TRACK_COLOURS: tuple[Colour, ...] = (
    (230, 126, 0),
    (0, 158, 200),
    (226, 70, 170),
    (70, 165, 40),
    (150, 105, 240),
    (235, 80, 70),
    (0, 165, 140),
    (175, 145, 0),
    (85, 125, 245),
    (190, 120, 95),
)
"""RGB colours of medium luminance, which are legible on a white page and on a dark label."""


def get_track_colour(track_id: int) -> Colour:
    """Return the RGB colour, 0 to 255, of a track. A head with no track has the first colour."""
    return TRACK_COLOURS[max(int(track_id), 0) % len(TRACK_COLOURS)]
