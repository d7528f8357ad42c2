"""The verbs, and the one place where errors become a line and an exit code."""

import os
import sys
from typing import Annotated

import typer

from morphscan import __version__
from morphscan.cli import calibrate, check, evaluate, models, morph, review, serve, study, train
from morphscan.errors import MorphscanError
from morphscan.workers import silence_size_warning

# What a shell reports for any program whose reader has gone: 128, plus SIGPIPE's number.
_CLOSED_PIPE = 141

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for verb in (
    check.check,
    calibrate.calibrate,
    evaluate.evaluate,
    review.review,
    serve.serve,
    models.models,
    morph.morph,
    train.train,
    train.train_landmarks,
    study.study,
):
    app.command()(verb)


def _show_version(wanted: bool) -> None:
    if wanted:
        print("morphscan", __version__)
        raise typer.Exit


@app.callback()
def _root(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Detect morphed face photos, offline."""


def main() -> None:
    """Run the command line, and exit with its code."""
    # Small matrices gain nothing from threads, which would only compete with the networks.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    silence_size_warning()
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="morphscan")
    except SystemExit as end:
        # Typer and rich answer a closed pipe, as after `| head`, with exit code 1, which here would mean "flagged".
        if isinstance(end.__context__, BrokenPipeError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes once more as it exits.
            sys.exit(_CLOSED_PIPE)
        raise
    except (MorphscanError, OSError) as error:
        from morphscan.display import say

        if isinstance(error, OSError) and error.filename:
            say(f"Error: {error.filename}: {error.strerror}.")
        else:
            say(f"Error: {error}")
        sys.exit(2)
    except Exception:
        # Python's own exit code for a crash is 1, which here would mean that a photo was flagged.
        sys.excepthook(*sys.exc_info())
        sys.exit(2)
