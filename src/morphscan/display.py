"""Messages and progress, on standard error."""

from datetime import timedelta

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TaskID,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)

from morphscan.text import printable

# Seconds between lines of progress in a log.
_LOG_SECONDS = 30

messages = Console(stderr=True, markup=False, highlight=False, emoji=False)


def say(text: str) -> None:
    """Print one line on standard error. It may hold users' text."""
    messages.print(printable(text), soft_wrap=True)


class _Bar(Progress):
    """Where standard error is a log, a line now and then takes the bar's place."""

    logged = False
    _last_line = 0.0

    def advance(self, task_id: TaskID, advance: float = 1) -> None:
        super().advance(task_id, advance)
        task = self.tasks[task_id]
        elapsed = task.elapsed or 0
        if self.logged and elapsed > self._last_line + _LOG_SECONDS and task.time_remaining:
            self._last_line = elapsed
            left = timedelta(seconds=task.time_remaining)
            say(f"{task.description}: {task.completed:.0f} of {task.total:.0f}, {left} left")


def progress_bar(shown: bool = True) -> Progress:
    """Return a bar for standard error, which stays silent unless `shown`. A log gets lines in its place."""
    drawn = shown and messages.is_terminal
    bar = _Bar(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TimeRemainingColumn(),
        console=messages,
        transient=True,
        redirect_stdout=False,
        refresh_per_second=2,
        auto_refresh=drawn,  # Otherwise `track` counts in a thread, which runs only while a bar is drawn.
        disable=not drawn,
    )
    bar.logged = shown and not messages.is_terminal
    return bar
