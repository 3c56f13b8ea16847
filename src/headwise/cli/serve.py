"""The ``headwise serve`` command."""

import signal
import threading
from contextlib import suppress
from typing import Annotated

from typer import Option

from headwise.cli.messages import print_message
from headwise.cli.options import Camera, Detector, MinFace, MinScore, Model, Region, Threads


def serve(
    port: Annotated[int, Option(min=0, max=65535, help="0 selects any free port.")] = 8765,
    model: Model = "default",
    detector: Detector = "default",
    threads: Threads = 1,
    min_face: MinFace = None,
    min_score: MinScore = None,
    camera: Camera = None,
    region: Region = None,
    anonymize: Annotated[
        bool,
        Option("--anonymize", help="Show and save only frames in which nobody can be recognised."),
    ] = False,
    browser: Annotated[bool, Option(help="Open the page in your browser.")] = True,
) -> None:
    """Serve a local page with the live camera, and an HTTP API."""
    import webbrowser

    from headwise.geometry.region import parse_region
    from headwise.pipeline import PipelineConfig
    from headwise.web import LocalServer, create_app

    config = PipelineConfig(
        model,
        detector,
        threads,
        min_face=min_face,
        min_score=min_score,
        camera=camera,
        region=parse_region(region),
    )
    server = LocalServer(create_app(config, anonymize=anonymize), port)
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:
        # Shut down cleanly when the terminal closes, so that no upload stays on disk.
        signal.signal(signal.SIGHUP, lambda *_: server.stop())
    with suppress(KeyboardInterrupt):
        print_message(f"Serving at {server.url} (Ctrl-C stops it)")
        if browser:
            # With some browsers, webbrowser.open blocks until the browser exits.
            threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
        server.run()
