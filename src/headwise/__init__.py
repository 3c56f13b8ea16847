"""Head pose estimation for photos, videos and camera feeds."""

import lazy_loader

__version__ = "0.3.0"

# The names in __init__.pyi are imported on first use, so that `headwise --help` starts at once.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
