"""The `headwise` command. Each command imports what it needs when it runs, to start quickly."""

import io
import logging
import os
import sys
from typing import Annotated

import typer

import headwise
from headwise.cli.analyze import analyze
from headwise.cli.demo import demo
from headwise.cli.estimate import estimate
from headwise.cli.evaluate import evaluate
from headwise.cli.export import export
from headwise.cli.messages import MessageHandler, print_message
from headwise.cli.reproduce import reproduce
from headwise.cli.serve import serve
from headwise.cli.train import train
from headwise.errors import HeadwiseError, UsageError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (demo, estimate, analyze, train, evaluate, export, reproduce, serve):
    app.command()(command)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"headwise {headwise.__version__}")
        raise typer.Exit


@app.callback()
def _parse_global_options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Which way each head is turned, in a photo, a video or a camera feed.

    Angles are degrees. Yaw is positive with the nose to the image's left, pitch with the nose up,
    and roll when the head leans clockwise.
    """


def main() -> None:
    """Run a command. It exits with 2 if it was rejected before any work, and 1 after a failure."""
    # Idle BLAS threads spin as soon as NumPy loads. Commands raise the limit when they need to.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Standard error already escapes the characters that the console's encoding lacks.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    handler = MessageHandler(logging.WARNING)
    logging.root.addHandler(handler)
    try:
        app(prog_name="headwise")
    except HeadwiseError as error:
        print_message(f"headwise: {error}")
        sys.exit(2 if isinstance(error, UsageError) else 1)
    finally:
        logging.root.removeHandler(handler)
