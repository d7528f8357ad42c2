"""Showing things to people: progress, and users' text kept as text."""

import re

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)

_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

messages = Console(stderr=True, markup=False, highlight=False, emoji=False)


def say(text: str) -> None:
    messages.print(printable(text), soft_wrap=True)


def progress_bar(shown: bool = True) -> Progress:
    """A bar on standard error, drawn only on a terminal."""
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TimeRemainingColumn(),
        console=messages,
        transient=True,
        redirect_stdout=False,
        refresh_per_second=2,
        disable=not (shown and messages.is_terminal),
    )


def printable(text: str) -> str:
    """Spell out control characters and undecodable bytes, which a terminal would obey or refuse."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)
