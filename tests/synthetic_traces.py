"""Seeded head-pose traces with known gestures, for the analysis tests and benchmarks."""

import csv
from typing import NamedTuple

import numpy as np
from scipy import ndimage

GESTURE_AXES = {"shake": 0, "nod": 1}
_PERIOD_S = 14.0


class Trace(NamedTuple):
    time_s: np.ndarray
    angles: np.ndarray
    gestures: list  # Of (name, start_s, end_s).


class DetectionCounts(NamedTuple):
    expected: int
    detected: int
    matched: int
    on_time: int


def compute_ramp(time_s, start_s, duration_s):
    """Return a raised-cosine transition from 0 to 1."""
    return (1 - np.cos(np.pi * np.clip((time_s - start_s) / duration_s, 0, 1))) / 2


def compute_oscillation(time_s, start_s, frequency, cycle_count, amplitude):
    """Return a sine burst, which is zero outside its duration."""
    cycles = np.clip((time_s - start_s) * frequency, 0, cycle_count)
    return amplitude * np.sin(2 * np.pi * cycles)


def generate_trace(seed, frame_rate, duration_s, noise, amplitudes=(3, 12), frequencies=(1, 4)):
    """Generate a gesture and a distractor every 14 s, over a slow drift and white noise.

    Gestures have 2 to 5 cycles. A distractor is a slow turn and return, a glance down, or a quick
    look to each side. `noise` is the standard deviation on each angle, in degrees.
    """
    rng = np.random.default_rng(seed)
    time_s = np.arange(round(duration_s * frame_rate)) / frame_rate
    drift_phases = 2 * np.pi * (rng.uniform(0.02, 0.1, 3) * time_s[:, None] + rng.random(3))
    angles = rng.uniform(-1, 1, 3) * (30, 15, 5) + (6, 3, 2) * np.sin(drift_phases)
    gestures = []
    for period_start_s in np.arange(0, duration_s - _PERIOD_S + 1e-6, _PERIOD_S):
        rows = slice(*np.searchsorted(time_s, [period_start_s, period_start_s + _PERIOD_S]))
        name = str(rng.choice(list(GESTURE_AXES)))
        start_s = period_start_s + rng.uniform(0.8, 1.5)
        frequency, cycle_count = rng.uniform(*frequencies), rng.integers(4, 11) / 2
        amplitude = rng.choice([-1, 1]) * np.exp(rng.uniform(*np.log(amplitudes)))
        burst = compute_oscillation(time_s[rows], start_s, frequency, cycle_count, amplitude)
        end_s = start_s + cycle_count / frequency
        if rng.random() < 0.5:  # Real gestures usually decay.
            burst *= np.interp(time_s[rows], [start_s, end_s], [1.4, 0.8])
        angles[rows, GESTURE_AXES[name]] += burst
        gestures.append((name, start_s, end_s))
        angles[rows] += _generate_distractor(rng, time_s[rows] - period_start_s - 7.5)
    return Trace(time_s, angles + rng.normal(0, noise, angles.shape), gestures)


def _generate_distractor(rng, time_s):
    match rng.choice(["slow turn", "glance down", "look to each side"]):
        case "slow turn":
            axis, duration_s, hold_s = rng.integers(2), rng.uniform(1, 2.5), rng.uniform(0, 1)
            steps = rng.choice([-1, 1]) * rng.uniform(15, 45) * np.array([1, -1])
        case "glance down":
            axis, duration_s, hold_s = 1, rng.uniform(0.2, 0.5), rng.uniform(0, 1.5)
            steps = rng.uniform(10, 30) * np.array([-1, 1])
        case _:
            axis, duration_s, hold_s = 0, rng.uniform(0.3, 0.6), rng.uniform(0.5, 1.5)
            steps = rng.uniform(15, 40) * np.array([1, -2, 1])
    offsets = np.zeros((len(time_s), 3))
    for index, step in enumerate(steps):
        offsets[:, axis] += step * compute_ramp(time_s, index * (duration_s + hold_s), duration_s)
    return offsets


def count_matches(expected, detected, onset_tolerance_s=0.3):
    """Match gestures one to one, by name and overlap. Each is (name, start_s, end_s)."""
    unmatched, onset_errors = list(detected), []
    for name, start_s, end_s in expected:
        for candidate in unmatched:
            if candidate[0] == name and candidate[1] < end_s and candidate[2] > start_s:
                onset_errors.append(abs(candidate[1] - start_s))
                unmatched.remove(candidate)
                break
    on_time_count = sum(error <= onset_tolerance_s for error in onset_errors)
    return DetectionCounts(len(expected), len(detected), len(onset_errors), int(on_time_count))


def build_columns(time_s, angles, track_id=0, *, source="clip.mp4", keep=slice(None), **columns):
    """Return one track's table columns. `keep` selects rows, and `columns` overrides defaults."""
    yaw, pitch, roll = np.round(np.broadcast_to(angles, (len(time_s), 3)), 2).T
    defaults = {
        "source": source,
        "frame": np.arange(len(time_s)),
        "time_s": np.round(time_s, 6),
        "track_id": track_id,
        "x": 100.0 + 300 * track_id,
        "y": 100.0,
        "w": 80.0,
        "h": 100.0,
        "score": 0.99,
        "yaw": yaw,
        "pitch": pitch,
        "roll": roll,
        "uncertainty": 6.0,
    }
    return {
        name: np.broadcast_to(values, len(time_s))[keep]
        for name, values in (defaults | columns).items()
    }


def write_table(path, *tracks):
    """Write tracks from `build_columns` as one CSV table, ordered by source and frame."""
    columns = {name: np.concatenate([track[name] for track in tracks]) for name in tracks[0]}
    order = np.lexsort((columns["frame"], columns["source"]))
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        for rows in np.array_split(order, len(order) // 50_000 + 1):
            writer.writerows(
                zip(*(column[rows].tolist() for column in columns.values()), strict=True)
            )
    return path


def create_times(duration_s, frame_rate=30):
    return np.arange(round(duration_s * frame_rate)) / frame_rate


def hold_poses(time_s, *holds, base=(0, 0, 0)):
    """Return angles at `base`, except during each (start_s, end_s, angles) in `holds`."""
    angles = np.tile(np.array(base, float), (len(time_s), 1))
    for start_s, end_s, pose in holds:
        weight = compute_ramp(time_s, start_s - 0.1, 0.2) - compute_ramp(time_s, end_s - 0.1, 0.2)
        angles += np.outer(weight, np.subtract(pose, base))
    return angles


def get_intervals(result, event, person=None, target=None):
    """Return the (start_s, end_s) of matching events, as an array."""
    intervals = [
        (row.start_s, row.end_s)
        for row in result.events
        if row.event == event and person in (None, row.person) and target in (None, row.target)
    ]
    return np.reshape(intervals, (-1, 2))


def get_gestures(result):
    """Return the nods and shakes as (name, start_s, end_s)."""
    return [
        (row.event, row.start_s, row.end_s) for row in result.events if row.event in GESTURE_AXES
    ]


def get_angles(poses):
    return np.column_stack([poses.yaw, poses.pitch, poses.roll])


def generate_conversation(seed, frame_rate, duration_s):
    """Return the times and angles of a head that moves in irregular bursts."""
    rng = np.random.default_rng(seed)
    time_s = create_times(duration_s, frame_rate)
    noise = rng.normal(size=(len(time_s), 4))
    angles = ndimage.gaussian_filter1d(noise[:, :3], 0.25 * frame_rate, axis=0)
    activity = ndimage.gaussian_filter1d(noise[:, 3:], 0.7 * frame_rate, axis=0)
    return time_s, (3, 2, 1) * angles / angles.std() * np.exp(0.6 * activity / activity.std())
