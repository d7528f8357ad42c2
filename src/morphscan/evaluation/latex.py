"""A table as LaTeX that needs no package, so that `\\input` takes it into any paper."""

from morphscan.evaluation.tables import Cell, Table
from morphscan.text import printable

_ESCAPES = str.maketrans(
    {
        **{character: f"\\{character}" for character in "_%&#${}"},
        # After the end of a row, these would be read as its options.
        **{character: f"{{{character}}}" for character in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "–": "--",
    }
)


def as_latex(table: Table, about: str) -> str:
    """A `table*` float. `about` ends its caption, and says which data and protocol it is of."""
    sides = "l" * table.labels + "r" * (len(table.header) - table.labels)
    header = [
        _stacked([_escaped(line) for line in title.split("\n")], side)
        for title, side in zip(table.header, sides, strict=True)
    ]
    lines = [
        r"\begin{table*}",
        r"\centering\footnotesize\setlength{\tabcolsep}{3pt}",
        rf"\caption{{{_escaped(table.caption)}. {_escaped(about)}.}}",
        rf"\begin{{tabular}}{{{sides}}}",
        r"\hline",
        " & ".join(header) + r" \\",
        r"\hline",
        *(" & ".join(map(_cell, row)) + r" \\" for row in table.rows),
        r"\hline",
        r"\end{tabular}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"


def _escaped(text: str) -> str:
    return printable(text).translate(_ESCAPES)


def _cell(cell: Cell) -> str:
    value, *small_print = map(_escaped, cell)
    return _stacked([value, *(rf"{{\scriptsize {line}}}" for line in small_print)], "r")


def _stacked(lines: list[str], side: str) -> str:
    if len(lines) == 1:
        return lines[0]
    return rf"\begin{{tabular}}[t]{{@{{}}{side}@{{}}}}" + r" \\ ".join(lines) + r"\end{tabular}"
