"""The models that a client may choose. A client sends a name, never a path."""

from dataclasses import replace
from pathlib import Path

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
