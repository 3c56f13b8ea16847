"""Analysis of a finished pose table: people, neutral poses and events."""

import lazy_loader

# The command's help reads the defaults in `config`, which must not import NumPy.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
