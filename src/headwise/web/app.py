"""The application and its routes."""

import mimetypes
from pathlib import Path

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse
from starlette.routing import Mount, Route, WebSocketRoute
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from headwise.pipeline import PipelineConfig
from headwise.web.camera_endpoint import CameraEndpoint
from headwise.web.file_endpoint import FileEndpoint
from headwise.web.image_endpoint import ImageEndpoint
from headwise.web.limits import Limits
from headwise.web.origin import OriginMiddleware
from headwise.web.registry import ModelRegistry

_STATIC_DIRECTORY = Path(__file__).with_name("static")


def create_app(
    config: PipelineConfig, limits: Limits | None = None, *, anonymize: bool = False
) -> ASGIApp:
    """Create the ASGI application that serves the page and the HTTP API.

    Parameters
    ----------
    config : PipelineConfig
        The settings of every request. Its model is the first that clients can choose.
    limits : Limits, optional
    anonymize : bool
        Whether the page always hides faces, instead of leaving that choice to its user.

    Returns
    -------
    ASGIApp

    Raises
    ------
    InputError, ModelError
        If a setting is invalid, or the model, detector or calibration cannot be loaded.
    """
    limits = limits or Limits()
    estimator = config.create_estimator()
    calibration = estimator.camera.calibration
    registry = ModelRegistry(config)
    image_endpoint = ImageEndpoint(registry, limits, estimator)
    # Some Windows registries map .js to text/plain, which browsers do not execute.
    mimetypes.add_type("text/javascript", ".js")

    async def get_page(request: Request) -> FileResponse:
        return FileResponse(_STATIC_DIRECTORY / "index.html")

    async def get_models(request: Request) -> JSONResponse:
        return JSONResponse({"models": registry.names})

    async def get_page_settings(request: Request) -> JSONResponse:
        calibrated_size = calibration.image_size if calibration else None
        return JSONResponse(
            {
                "models": registry.names,
                "calibrated_size": calibrated_size,
                "anonymize": anonymize,
                "region": config.region,
            }
        )

    routes = [
        Route("/", get_page),
        Route("/settings", get_page_settings),
        Mount("/static", StaticFiles(directory=_STATIC_DIRECTORY)),
        Route("/api/models", get_models),
        Route("/api/estimate", image_endpoint.handle_request, methods=["POST"]),
        WebSocketRoute("/live", CameraEndpoint(registry, limits).handle_connection),
        WebSocketRoute("/file", FileEndpoint(registry, limits, anonymize).handle_connection),
    ]
    return OriginMiddleware(Starlette(routes=routes))
