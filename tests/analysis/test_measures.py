import numpy as np
import pandas
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage
from synthetic_traces import build_columns, create_times, generate_conversation

from headwise.analysis.measures.synchrony import correlate_windows


def create_sway(time_s, noise=0.0):
    """Return a yaw of 10 sin(2 pi 0.4 t) around 175 degrees, whose mean speed is 16 a second."""
    angles = np.random.default_rng(0).normal(0, noise, (len(time_s), 3))
    angles[:, 0] = (angles[:, 0] + 355 + 10 * np.sin(2 * np.pi * 0.4 * time_s)) % 360 - 180
    return angles


@pytest.mark.parametrize("frame_rate", [12, 25, 60])
@pytest.mark.parametrize("noise", [0, 0.7])
def test_movement_matches_analytic_values_at_any_frame_rate(frame_rate, noise, analyze_tracks):
    time_s = create_times(30, frame_rate)
    (row,) = analyze_tracks(build_columns(time_s, create_sway(time_s, noise))).movement
    assert (row.visible_s, row.mean_speed, row.rms_yaw) == pytest.approx((30, 16, 7.07), rel=0.04)
    assert (row.nod_count, row.shake_count) == (0, 0)


def test_noise_floor_is_speed_of_still_head(analyze_tracks):
    time_s = create_times(60)
    angles = np.random.default_rng(0).normal(0, 0.5, (len(time_s), 3))
    result = analyze_tracks(build_columns(time_s, angles))
    (row,), (recording,) = result.movement, result._recordings
    assert row.speed_noise_floor == pytest.approx(
        np.nanmean(recording.people[0].speed.values), rel=0.1
    )
    assert row.mean_speed < row.speed_noise_floor / 2


def test_values_that_data_cannot_give_are_empty_cells(analyze_tracks, tmp_path):
    time_s = create_times(30, 3)
    tracks = [build_columns(time_s, create_sway(time_s), track_id) for track_id in (0, 1)]
    analyze_tracks(*tracks).save(tmp_path / "out")
    header, row, _ = (tmp_path / "out/movement.csv").read_text().splitlines()
    cells = dict(zip(header.split(","), row.split(","), strict=True))
    empty_names = [name for name, cell in cells.items() if not cell]
    assert empty_names == ["mean_speed", "nod_count", "shake_count", "speed_noise_floor"]
    assert (tmp_path / "out/synchrony.csv").read_text().splitlines()[1] == "clip.mp4,0,1,,,,,0"


def test_cross_correlation_matches_pandas_with_missing_samples():
    rng = np.random.default_rng(0)
    own, other = ndimage.gaussian_filter1d(rng.exponential(9, (2, 70)), 2)
    own[20:26] = other[[3, 50, 66]] = np.nan

    def correlate(lag):
        first, second = own[max(-lag, 0) :][:60], other[max(lag, 0) :][:60]
        return pandas.Series(first).corr(pandas.Series(second))

    expected = np.arctanh([correlate(lag) for lag in range(-10, 11)])
    assert_allclose(correlate_windows(own, other[None], 10)[0], expected, atol=1e-9)


@pytest.mark.parametrize("lag_s", [1.5, -0.8])
def test_follower_has_high_z_and_signed_lag(lag_s, analyze_tracks):
    time_s, angles = generate_conversation(0, 15, 160)
    delayed = np.roll(angles, round(15 * lag_s), axis=0)
    (row,) = analyze_tracks(
        build_columns(time_s, angles, 0), build_columns(time_s, delayed, 1)
    ).synchrony
    assert (row.person, row.other, row.window_count) == ("0", "1", 5)
    assert row.lag_s == pytest.approx(lag_s, abs=0.11)
    assert row.z > 3


def test_z_of_unrelated_pairs_is_standard_normal(analyze_tracks):
    tracks = [build_columns(*generate_conversation(seed, 10, 130), seed) for seed in range(13)]
    z = analyze_tracks(*tracks, facing_people=False).synchrony.z
    assert len(z) == 78
    assert abs(z.mean()) < 0.3
    assert 0.8 < z.std() < 1.3
    assert (z > 2).mean() < 0.07
