"""The result of an analysis, and its files."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from headwise.analysis.config import FIGURE_FORMATS, OUTPUT_NAMES, AnalysisConfig
from headwise.analysis.inputs.names import plan_file_names
from headwise.analysis.inputs.people import format_people
from headwise.analysis.outputs.csv_output import write_csv
from headwise.analysis.outputs.elan import format_elan
from headwise.analysis.outputs.provenance import Provenance
from headwise.analysis.records import Recording
from headwise.checks import check_choice
from headwise.errors import UsageError
from headwise.files import write_all_atomically
from headwise.io.tables.paths import SourceFormatter
from headwise.outputs import Output, check_outputs, claim_outputs, replace_output_group

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class AnalysisResult:
    """What `headwise.analyze` returns.

    The tables are NumPy record arrays with the columns of the CSV files: ``events.person`` is a
    column, ``events[0]`` is a row, and ``pandas.DataFrame(events)`` converts one. A value
    that the data cannot give is NaN, so counts are floats.

    Attributes
    ----------
    poses : numpy.recarray
        The cleaned table, relative to each person's neutral pose, with the added columns `person`
        and `interpolated`. An empty cell is NaN, or -1 for `frame` and `track_id`.
    events : numpy.recarray
        A row for each event, in time order within each source.
    summary : numpy.recarray
        A row for each person and target.
    movement, synchrony : numpy.recarray
        A row for each source and person, and for each source and pair.
    notices : list of str
        Problems that did not stop the analysis. They are also logged as warnings.
    config : AnalysisConfig
        The thresholds that were used.
    """

    poses: np.recarray
    events: np.recarray
    summary: np.recarray
    movement: np.recarray
    synchrony: np.recarray
    notices: list[str]
    config: AnalysisConfig
    _provenance: Provenance
    _recordings: list[Recording]
    _input_paths: Sequence[object]

    def __repr__(self) -> str:
        return f"<AnalysisResult: {len(self.poses)} poses, {len(self.events)} events>"

    def count_people(self) -> dict[str, int]:
        """Return the numbers of named `people` and of unnamed `tracks` in all sources, unless 0."""
        people = (person for recording in self._recordings for person in recording.people)
        return dict(Counter("tracks" if person.is_track else "people" for person in people))

    def save(
        self,
        directory: str | os.PathLike[str],
        *,
        overwrite: bool = False,
        figure: str | None = None,
        thumbnails: bool = True,
        rotate: int = 0,
    ) -> list[Path]:
        """Write the tables, the ELAN files and the report, either all of them or none.

        Parameters
        ----------
        directory : path-like
            It is created if necessary.
        overwrite : bool, default False
            Whether to replace existing files, and to remove the unmodified files of an earlier
            analysis that this one does not write. An input is never replaced or removed.
        figure : {"svg", "pdf", "png"}, optional
            Also save each source's figure in this format.
        thumbnails : bool, default True
            Whether the report shows each head, where the video exists.
        rotate : int, default 0
            The `rotate` option of `estimate`, for the thumbnails of a table without that column.

        Returns
        -------
        list of Path
            The files that were written.

        Raises
        ------
        UsageError
            If a file exists without `overwrite`, is an input, or is locked by another run.
        MediaError
            If a file cannot be written.
        """
        directory = Path(directory)
        sources = [recording.source for recording in self._recordings]
        elan_names = plan_file_names("events", ".eaf", sources)
        figure_names = []
        if figure is not None:
            suffix = f".{check_choice('figure', figure, FIGURE_FORMATS)}"
            figure_names = plan_file_names("figure", suffix, sources)
        names = [*OUTPUT_NAMES, *elan_names, *figure_names]
        if self._provenance.arguments["person_count"]:
            names.append("people.csv")
        paths = [directory / name for name in names]
        check_outputs(map(Output, paths), self._input_paths, overwrite)
        with (
            # Each lock is an open file, so only the names that every run writes are locked.
            claim_outputs(map(Output, paths[: len(OUTPUT_NAMES)]), overwrite=overwrite),
            write_all_atomically(paths) as partial_paths,
        ):
            files = dict(zip(names, partial_paths, strict=True))
            options = {"figure": figure, "thumbnails": thumbnails, "rotate": rotate}
            command = self._provenance.format_command(directory, options)
            report = self._render_report(None if thumbnails else {}, rotate, command)
            files["report.html"].write_text(report, "utf-8")
            format_source = SourceFormatter(directory).format_source
            for name in ("poses", "events", "summary", "movement", "synchrony"):
                write_csv(files[f"{name}.csv"], getattr(self, name), format_source)
            description = self._provenance.format_json(
                self._recordings, self.notices, format_source
            )
            files["analysis.json"].write_text(description, "utf-8")
            if "people.csv" in files:
                people = format_people(self._recordings, format_source, has_doubtful=True)
                files["people.csv"].write_bytes(people.encode(errors="surrogateescape"))
            for name, recording in zip(elan_names, self._recordings, strict=True):
                files[name].write_bytes(format_elan(recording, format_source(recording.source)))
            for name, source in zip(figure_names, sources, strict=False):
                from headwise.export.plot import save_figure  # Matplotlib loads slowly.

                save_figure(self.create_figure(source), files[name], suffix)
        replace_output_group(directory, "analysis", paths, self._input_paths, overwrite)
        return paths

    def render_report(
        self, videos: Mapping[str, str | os.PathLike[str]] | None = None, *, rotate: int = 0
    ) -> str:
        """Render the self-contained HTML report.

        Parameters
        ----------
        videos : mapping, optional
            The video file of each source, for the thumbnails. No other file is opened. By
            default, each source that exists is its own video.
        rotate : int, default 0
            As in `save`.

        Returns
        -------
        str
            The page. If a video cannot be read, it lacks those thumbnails and a warning is logged.
        """
        command = self._provenance.format_command(None, {"rotate": rotate})
        return self._render_report(videos, rotate, command)

    def _render_report(
        self, videos: Mapping[str, str | os.PathLike[str]] | None, rotate: int, command: str
    ) -> str:
        from headwise.analysis.outputs.report import render_report  # Jinja loads slowly.

        check_choice("rotate", str(rotate), ("0", "90", "180", "270"))
        if videos is None:
            videos = {item.source: item.path for item in self._recordings if item.path is not None}
        return render_report(
            self._recordings,
            videos,
            rotate,
            summary=self.summary,
            movement=self.movement,
            notices=self.notices,
            provenance=self._provenance,
            command=command,
        )

    # Quoted, because `inspect.signature` would fail on a name that only type checkers import.
    def create_figure(self, source: str | None = None) -> "Figure":  # noqa: UP037
        """Create a figure of each person's angles above a timeline of their events.

        Parameters
        ----------
        source : str, optional
            A value of the `source` column. It is required if the table has several videos.

        Returns
        -------
        matplotlib.figure.Figure
            The figure, to adjust and save with `savefig`.

        Raises
        ------
        UsageError
            If `source` does not identify one video.
        """
        from headwise.analysis.outputs.figure import create_figure

        matches = [item for item in self._recordings if source in (None, item.source)]
        if len(matches) != 1:
            listed = ", ".join(repr(item.source) for item in self._recordings[:10])
            raise UsageError(f"source must be one of {listed}; got {source!r}")
        return create_figure(matches[0])
