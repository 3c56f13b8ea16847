"""``POST /api/estimate``: one image in, its heads out."""

import threading
from contextlib import closing
from http import HTTPStatus

from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response

from headwise.estimator import Estimator
from headwise.io.sources import Source, SourceKind
from headwise.pipeline import PipelineConfig, Run
from headwise.web.limits import ConcurrencyLimiter, Limits, RequestError
from headwise.web.messages import Record, build_head_records
from headwise.web.registry import ModelRegistry
from headwise.web.uploads import Upload, create_upload


class ImageEndpoint:
    """Processes one image at a time, with models that stay loaded between requests.

    `default_estimator` is the estimator of the registry's default model.
    """

    def __init__(
        self, registry: ModelRegistry, limits: Limits, default_estimator: Estimator
    ) -> None:
        self._registry = registry
        self._limits = limits
        self._limiter = ConcurrencyLimiter(limits.images.max_concurrent, "requests")
        # It bounds memory, and OpenCV's detectors are not thread-safe.
        self._lock = threading.Lock()
        self._estimators = {registry.default_name: default_estimator}

    async def handle_request(self, request: Request) -> Response:
        """Respond with the image's size and heads, or with an `error`."""
        try:
            return JSONResponse(await self._process_request(request))
        except RequestError as error:
            return JSONResponse({"error": str(error)}, error.status)
        except ClientDisconnect:
            return Response(status_code=HTTPStatus.BAD_REQUEST)

    async def _process_request(self, request: Request) -> Record:
        model_name, config = self._registry.parse_query(request.query_params)
        if request.headers.get("content-type", "").startswith("multipart/"):
            raise RequestError(
                "send the image as the whole body, not as a form: curl --data-binary"
            )
        with self._limiter.acquire(), create_upload("the body", self._limits.images) as upload:
            upload.check_byte_count(int(request.headers.get("content-length", 0)))
            await upload.write_chunks(request.stream(), self._limits.upload_timeout_s)
            return await run_in_threadpool(self._estimate_heads, upload, model_name, config)

    def _estimate_heads(self, upload: Upload, model_name: str, config: PipelineConfig) -> Record:
        source = Source(str(upload.path), SourceKind.IMAGE)
        notices: list[str] = []
        with self._lock:
            upload.check_pixel_count(source)
            if model_name not in self._estimators:
                self._estimators[model_name] = config.create_estimator()
            estimator = self._estimators[model_name].with_region(config.region)
            run = Run(source, config, estimator=estimator, on_notice=notices.append)
            with closing(run.__iter__()) as frames:
                first_page = next(frames)
        assert run.image_shape is not None
        height, width = run.image_shape
        heads = build_head_records(first_page.heads, estimator.camera.gives_position)
        result: Record = {"width": width, "height": height, "heads": heads}
        if notices:
            result["notice"] = upload.format_notice(notices[0])
        return result
