"""The `review` verb."""

import getpass
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from morphscan.cli.options import MatcherOption
from morphscan.errors import MorphscanError, require_extra

_LOOPBACK = "127.0.0.1"
# Fixed, so that an open page finds a restarted review again; and not `serve`'s, so that both can run.
_DEFAULT_PORT = 8001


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
    from morphscan.service.review.verdicts import open_verdicts
    from morphscan.service.server import listen, run
    from morphscan.workers import TIME_LIMIT

    if not results.is_file():
        raise MorphscanError(f"{results}: no such file. Make one with `morphscan check FOLDER --output results.csv`.")
    access = Access.from_environment(_LOOPBACK, [])
    workers = Workers(open_model(model, matcher=matcher), 1, TIME_LIMIT)
    if workers.model.matcher:
        workers.model.require_comparison()
    with workers.pool:
        workers.pool.submit(int)  # The worker loads its model while the rows are read.
        cases = read_cases(results, photos)
        with open_verdicts(verdicts or results.with_suffix(".verdicts.jsonl")) as kept:
            app = create_review_app(Review(results.name, cases, kept, examiner or getpass.getuser()), workers)
            listener, url = listen(_LOOPBACK, port)
            decided = sum(verdict.verdict is not None for key, verdict in kept.latest.items() if key in cases)
            say(f"{decided} of {len(cases)} cases decided. Verdicts go to {kept.path}. Ctrl-C stops. Open {url}")
            run(app, access, listener)
