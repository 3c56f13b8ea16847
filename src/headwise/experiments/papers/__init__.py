"""The experiments of the CWGDD and LBIF papers, on any labelled dataset.

`reproduction` is the entry point. `paper_specs` and `database_specs` describe what to run,
`cwgdd` and `lbif` compute the result rows, and `report` renders them with `plots` and the
templates, which hold all of the report's prose.
"""

from headwise.experiments.papers.reproduction import Reproduction, reproduce

__all__ = ["Reproduction", "reproduce"]
