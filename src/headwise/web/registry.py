"""The models that a client may choose. A client sends a name, never a path."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from headwise.errors import UsageError
from headwise.geometry.region import parse_region
from headwise.models import BUNDLED
from headwise.pipeline import PipelineConfig
from headwise.web.limits import RequestError


class ModelRegistry:
    """Maps model names to configurations: first the model of `config`, then the bundled ones.

    Attributes
    ----------
    names : list of str
    default_name : str
        The name of the model of `config`.
    """

    def __init__(self, config: PipelineConfig) -> None:
        self.default_name = Path(str(config.model)).name
        if self.default_name in BUNDLED and config.model not in BUNDLED:
            self.default_name += " (file)"
        self._configs = {self.default_name: config}
        self._configs |= {name: replace(config, model=name) for name in BUNDLED}
        self.names = list(self._configs)

    def get_config(self, name: str) -> PipelineConfig:
        """Return the configuration of a model; raise `RequestError` if `name` is unknown."""
        if name not in self._configs:
            raise RequestError(f"{name}: no such model; choose from {', '.join(self.names)}")
        return self._configs[name]

    def parse_query(self, query: Mapping[str, str]) -> tuple[str, PipelineConfig]:
        """Return the name and the configuration for a request's `model` and `region`.

        An absent parameter has the server's value, and an empty `region` is the whole frame.
        """
        name = query.get("model", self.default_name)
        config = self.get_config(name)
        if "region" in query:
            try:
                config = replace(config, region=parse_region(query["region"].strip() or None))
            except UsageError as error:
                raise RequestError(str(error)) from error
        return name, config
