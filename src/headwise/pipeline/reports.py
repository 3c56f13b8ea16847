"""The outputs that describe a whole run: plots, the summary, and the search-size notice."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from headwise.errors import UsageError
from headwise.estimator import Estimator
from headwise.export.summary import Summary
from headwise.geometry import Frame, Heads
from headwise.io.sources import Source, SourceKind
from headwise.outputs import Output
from headwise.pipeline.config import OutputConfig

CSV_SUFFIXES = (".csv", ".txt")
# Every detector searches an image of this size at full resolution.
_SMALL_IMAGE_SHAPE = (240, 320)


class Reports:
    """Collects frames for the plots and the summary, if they were requested.

    Attributes
    ----------
    outputs : list of Output
        Every file that may be written.
    groups : list of (Path, str)
        The directory and the group name of the numbered plots.

    Raises
    ------
    UsageError
        If a summary is requested and every source is a photo.
    """

    def __init__(self, outputs: OutputConfig, sources: list[Source]) -> None:
        self.outputs: list[Output] = []
        self.groups: list[tuple[Path, str]] = []
        self._summary: Summary | None = None
        self._plot = None
        self._plot_paths: dict[str | None, Path] = {}
        # A table source gives one frame for each row, in any order, so they are merged at the end.
        self._row_frames: dict[tuple[str, str], dict[int, list[Frame]]] = defaultdict(
            lambda: defaultdict(list)
        )
        if outputs.summary is not None:
            if sources and all(source.kind is SourceKind.IMAGE for source in sources):
                raise UsageError("--summary measures time, so it needs a video")
            self._summary, self._summary_path = Summary(), Path(outputs.summary)
            self.outputs.append(Output(self._summary_path, CSV_SUFFIXES))
        if outputs.plot is not None:
            from headwise.export import plot  # Matplotlib is slow to import.

            self._plot = plot.Plot()
            # Each video has a figure, and all photos share one.
            keys = dict.fromkeys(
                None if source.kind is SourceKind.IMAGE else source.name for source in sources
            )
            paths = _get_plot_paths(Path(outputs.plot), len(keys))
            self.groups.append((paths[0].parent, f"plot {Path(outputs.plot).name}"))
            self._plot_paths = dict(zip(keys, paths, strict=False))
            self.outputs += [Output(path, plot.PLOT_SUFFIXES) for path in paths]

    def add(self, frame: Frame, source: Source, source_cell: str) -> None:
        """Add a frame of `source`, which the table names `source_cell`."""
        if not self.outputs:
            return
        if source.rows:
            self._row_frames[source.name, source_cell][frame.index].append(frame)
        else:
            self._add_whole_frame(frame, source_cell)

    def get_group(self, path: Path) -> str | None:
        """Return the group name of a numbered plot, or None for any other output."""
        is_numbered = len(self._plot_paths) > 1 and path in self._plot_paths.values()
        return self.groups[0][1] if is_numbered else None

    def iter_writers(self) -> Iterator[tuple[Path, Callable[[Path], object]]]:
        """Yield each output's path, and a function that writes its content to a given file."""
        for (_, source_cell), frames_by_index in self._row_frames.items():
            for _, frames in sorted(frames_by_index.items()):
                heads = Heads.concatenate([frame.heads for frame in frames])
                self._add_whole_frame(frames[0]._replace(heads=heads), source_cell)
        if self._summary is not None:
            content = self._summary.format_csv().encode(errors="surrogateescape")
            yield self._summary_path, partial(Path.write_bytes, data=content)
        if self._plot is not None:
            from headwise.export.plot import save_figure

            for key, figure in self._plot.create_figures().items():
                path = self._plot_paths[key]
                yield path, partial(save_figure, figure, suffix=path.suffix)

    def _add_whole_frame(self, frame: Frame, source_cell: str) -> None:
        if self._plot is not None:
            self._plot.add(frame)
        if self._summary is not None:
            self._summary.add(frame._replace(source=source_cell))


def _get_plot_paths(path: Path, figure_count: int) -> list[Path]:
    if figure_count <= 1:
        return [path]
    return [path.with_stem(f"{path.stem}-{number}") for number in range(1, figure_count + 1)]


class SearchSizeNotice:
    """Tells once per run how small a face was searched for, if an image was reduced."""

    def __init__(self, estimator: Estimator, on_notice: Callable[[str], object]) -> None:
        self._estimator = estimator
        self._on_notice = on_notice
        # A user who sets min_face has chosen the size.
        self._is_pending = estimator.config.min_face is None
        self._checked: set[tuple[tuple[int, ...], bool]] = set()
        self._largest: tuple[float, str] | None = None

    def add(self, source: Source, image_shape: tuple[int, ...] | None) -> None:
        """Take the size of one of the source's images into account."""
        if not self._is_pending or image_shape is None or source.rows:
            return
        is_video = source.kind is not SourceKind.IMAGE
        if (image_shape, is_video) in self._checked:
            return
        self._checked.add((image_shape, is_video))
        searcher = self._estimator.detector.create_search() if is_video else self._estimator
        min_face = searcher.get_min_face(image_shape)
        full_size_min_face = searcher.get_min_face(_SMALL_IMAGE_SHAPE)
        if min_face is None or full_size_min_face is None or min_face <= full_size_min_face:
            return
        if self._largest is None or min_face > self._largest[0]:
            height, width = image_shape
            self._largest = (
                min_face,
                f"{source.name}: at {width}x{height}, the smallest face searched is "
                f"{min_face:.0f} pixels high; --min-face {full_size_min_face:.0f} finds smaller "
                "ones and takes longer",
            )

    def emit(self) -> None:
        """Give the notice for the most reduced image so far, unless it has been given."""
        if self._is_pending and self._largest is not None:
            self._is_pending = False
            self._on_notice(self._largest[1])
