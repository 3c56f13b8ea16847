import numpy as np
from matplotlib.colors import to_rgb

from headwise.export.colours import get_track_colour
from headwise.export.plot import Plot, save_figure


def create_figures(frames):
    plot = Plot()
    for frame in frames:
        plot.add(frame)
    return plot.create_figures()


def test_each_person_has_a_line_in_their_track_colour(create_frame):
    (figure,) = create_figures(create_frame(i, {3: i, 5: -i}) for i in range(3)).values()
    lines = figure.axes[0].lines
    assert [line.get_ydata().tolist() for line in lines] == [[0, 1, 2], [0, -1, -2]]
    assert [line.get_label() for line in lines] == ["person 3", "person 5"]
    np.testing.assert_allclose(np.multiply(to_rgb(lines[1].get_color()), 255), get_track_colour(5))


def test_line_leaves_the_axes_where_yaw_wraps(create_frame):
    frames = [create_frame(index, {0: yaw}) for index, yaw in enumerate([160, 175, -170, -150])]
    axes = create_figures(frames)["clip.mp4"].axes[0]
    expected = [160, 175, 190, np.nan, -185, -170, -150]
    np.testing.assert_array_equal(axes.lines[0].get_ydata(), expected)
    assert axes.get_ylim() == (-180, 180)


def test_line_breaks_where_the_head_or_the_frames_are_missing(create_frame):
    yaws = {0: {0: 1}, 1: {0: 2}, 2: {}, 3: {0: 3}, 50: {0: 4}, 51: {0: 5}}
    (line,) = create_figures(create_frame(*item) for item in yaws.items())["clip.mp4"].axes[0].lines
    gap = [np.nan] * 3
    np.testing.assert_array_equal(line.get_ydata(), [1, 2, *gap, 3, *gap, 4, 5])
    assert line.get_marker() == "."
    assert line.get_markevery()[5]


def test_each_video_has_a_figure_whose_title_is_plain_text(create_frame, tmp_path):
    name = r"$\bad$ 写真.mp4"
    still = create_frame(0, {-1: 5})._replace(time_s=None)
    figures = create_figures([create_frame(0, {}), create_frame(0, {0: 5}, source=name), still])
    assert list(figures) == ["clip.mp4", name, None]
    save_figure(figures[name], tmp_path / "plot.partial", ".svg")
    assert name in (tmp_path / "plot.partial").read_text("utf-8")
