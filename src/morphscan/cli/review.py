"""The `review` verb."""

import getpass
import secrets
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from morphscan.cli.options import MatcherOption
from morphscan.errors import MorphscanError, require_extra

_LOOPBACK = "127.0.0.1"
# Fixed, so that an open page finds a restarted review again; and not `serve`'s, so that both can run.
_DEFAULT_PORT = 8001
# 128 bits cannot be guessed.
_KEY_BYTES = 16


def review(
    results: Annotated[Path, Argument(help="A .csv or .jsonl file that `check --output` wrote. It is not changed.")],
    examiner: Annotated[
        str | None, Option(show_default="your login name", help="The name to record with each verdict.")
    ] = None,
    verdicts: Annotated[
        Path | None, Option(show_default="NAME.verdicts.jsonl, beside the results", help="Where verdicts are kept.")
    ] = None,
    photos: Annotated[
        Path | None,
        Option(
            exists=True,
            file_okay=False,
            show_default="where check ran",
            help="The folder that the rows' relative paths start from.",
        ),
    ] = None,
    model: Annotated[str, Option(help="The model that gave the results. It draws the heat maps.")] = "default",
    matcher: MatcherOption = None,
    port: Annotated[int, Option(min=0, max=65535, help="0 takes a free one.")] = _DEFAULT_PORT,
) -> None:
    """Open the examiner's page on a batch's flagged and unassessed rows, and keep her verdicts."""
    require_extra("serve")
    from morphscan.display import say
    from morphscan.screening.model_reference import open_model
    from morphscan.service.access import Access
    from morphscan.service.pool import Workers
    from morphscan.service.review.app import Review, create_review_app
    from morphscan.service.review.cases import read_cases
    from morphscan.service.review.verdicts import MOST_NAME_CHARACTERS, open_verdicts
    from morphscan.service.server import listen, run
    from morphscan.text import printable
    from morphscan.workers import TIME_LIMIT

    if not results.is_file():
        raise MorphscanError(f"{results}: no such file. Make one with `morphscan check FOLDER --output results.csv`.")
    examiner = printable(examiner or _login_name())
    if len(examiner) > MOST_NAME_CHARACTERS:
        raise MorphscanError(f"The name in --examiner is over {MOST_NAME_CHARACTERS} characters.")
    access = Access.from_environment(_LOOPBACK, [])
    key_in_address = ""
    if access.key is None:
        # Every user of this machine can reach loopback, so the photos and verdicts always need a key.
        access = Access(key=secrets.token_hex(_KEY_BYTES))
        key_in_address = f"/#key={access.key}"
    workers = Workers(open_model(model, matcher=matcher), 1, TIME_LIMIT)
    if workers.model.matcher:
        workers.model.require_comparison()
    with workers.pool:
        workers.pool.submit(int)  # The worker loads its model while the rows are read.
        cases = read_cases(results, photos)
        with open_verdicts(verdicts or results.with_suffix(".verdicts.jsonl")) as kept:
            app = create_review_app(Review(results.name, cases, kept, examiner), workers)
            listener, url = listen(_LOOPBACK, port)
            decided = sum(verdict.verdict is not None for key, verdict in kept.latest.items() if key in cases)
            progress = f"{decided} of {len(cases)} cases decided. Verdicts go to {kept.path}."
            say(f"{progress} Ctrl-C stops. Open {url}{key_in_address}")
            run(app, access, listener)


def _login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have a number and no name.
        raise MorphscanError("You have no login name to record with verdicts. Give --examiner NAME.") from None
