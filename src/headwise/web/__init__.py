"""The live page, and the HTTP API for programs in other languages."""

from headwise.web.app import create_app
from headwise.web.limits import Limits
from headwise.web.server import LocalServer

__all__ = ["Limits", "LocalServer", "create_app"]
