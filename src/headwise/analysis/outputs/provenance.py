"""What produced an analysis: as JSON, as a command and as a methods paragraph."""

import json
import shlex
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

import headwise
from headwise.analysis.config import AnalysisConfig
from headwise.analysis.inputs.table import Metadata
from headwise.analysis.measures.movement import SPEED_CUTOFF_HZ
from headwise.analysis.records import Recording
from headwise.geometry import ANGLE_NAMES


@dataclass(frozen=True)
class Provenance:
    """Each input table's metadata, the arguments of `analyze`, and its thresholds."""

    tables: dict[Path, Metadata | None]
    arguments: dict[str, Any]
    config: AnalysisConfig

    @property
    def settings(self) -> dict[str, Any]:
        return self.arguments | asdict(self.config)

    def format_command(self, directory: Path | None, options: dict[str, Any]) -> str:
        """Return the command that repeats the analysis with a people.csv, and further `options`.

        Without an output `directory`, the inputs may be temporary files, so only names are given.
        """
        tables = [str(path) if directory else path.name for path in self.tables]
        words = [
            "headwise",
            "analyze",
            *(tables or ["poses.csv"]),
            "-o",
            str(directory or "results"),
        ]
        defaults = asdict(AnalysisConfig()) | {"neutral": "auto", "thumbnails": True, "rotate": 0}
        overrides = {"people": "people.csv", "person_count": None}
        for name, value in (self.settings | options | overrides).items():
            option = name.replace("_", "-")
            if value != defaults.get(name):
                words += [f"--no-{option}"] if value is False else [f"--{option}", str(value)]
        return shlex.join([*words, "--overwrite"])

    def format_json(
        self,
        recordings: Sequence[Recording],
        notices: Sequence[str],
        format_source: Callable[[str], str],
    ) -> str:
        """Return the content of analysis.json."""
        people = [
            {
                "source": format_source(recording.source),
                "person": person.name,
                "track_ids": person.track_ids,
                "neutral": None
                if person.neutral is None
                else dict(zip(ANGLE_NAMES, person.neutral.round(2).tolist(), strict=True)),
                "not_measurable": person.limitations,
            }
            for recording in recordings
            for person in recording.people
        ]
        document = {
            "version": headwise.__version__,
            "settings": self.settings,
            "speed_band_hz": [0, SPEED_CUTOFF_HZ],
            "tables": [{"path": str(path), "metadata": item} for path, item in self.tables.items()],
            "people": people,
            "notices": notices,
        }
        return json.dumps(document, indent=2, default=np.generic.item) + "\n"
