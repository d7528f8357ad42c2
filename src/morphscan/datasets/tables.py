"""CSV as spreadsheets save it, and as they can safely open it."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from morphscan.errors import MorphscanError
from morphscan.text import printable

_FORMULA = ("=", "+", "-", "@", "\t", "\r", "\n", "'")
_NEEDS_QUOTES = re.compile(r'[",\r\n]')
# The header is looked for in this many lines, since an export may begin with a title.
_TITLE_ROWS = 20
# No header is this long, and the csv module refuses a cell of much more.
_LONGEST_HEADER = 100_000
# The last line of a table that was pasted from a Markdown page.
_CODE_FENCE = "```"


def as_text(cell: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running a cell as a formula."""
    return "'" + cell if cell.lstrip(" ").startswith(_FORMULA) else cell


def from_text(cell: str) -> str:
    """Undo `as_text`."""
    return cell[1:] if cell.startswith("'") and cell[1:].lstrip(" ").startswith(_FORMULA) else cell


def safe_cell(value: str | float | None) -> str:
    """Return a value as a cell of one line, which no spreadsheet runs and no terminal obeys. None is empty."""
    if isinstance(value, str):
        return as_text(printable(value))
    return "" if value is None else str(value)


def quoted(cell: str, always: bool = False) -> str:
    """Return a cell in quotes if CSV needs them, or if they are `always` wanted."""
    if always or _NEEDS_QUOTES.search(cell):
        return '"' + cell.replace('"', '""') + '"'
    return cell


def csv_line(quoted_cells: Iterable[str]) -> bytes:
    """Return one row in UTF-8, from cells that have been through `quoted`."""
    return (",".join(quoted_cells) + "\r\n").encode()


def plain_name(text: str) -> str:
    """`Bona fide`, `bona-fide` and `BONA_FIDE` are one name."""
    return re.sub(r"[\s_-]+", "_", text.strip().lower())


class Table:
    """The rows under the first line that names one of the `wanted` columns.

    Attributes:
        path: The file.
        columns: The header's names, as `plain_name` gives them.

    Raises:
        MorphscanError: The file is not UTF-8 text with such a header. Iterating raises it for a malformed row.
    """

    def __init__(self, path: Path, wanted: tuple[str, ...]) -> None:
        self.path = path
        if path.exists() and not path.is_file():  # The rows are read more than once, which a pipe does not allow.
            raise MorphscanError(f"{path} is not an ordinary file. Save the table as a CSV file, and name that.")
        self._header_line, self._delimiter, self.columns = self._find_header(wanted)
        named = [name for name in self.columns if name]
        if len(set(named)) < len(named):
            raise self.error(self._header_line, f"column '{max(named, key=named.count)}' appears twice")

    def error(self, line: int, cause: str) -> MorphscanError:
        """Return the error to raise for a fault in one row."""
        return MorphscanError(f"{self.path}, row {line}: {cause}.")

    def __iter__(self) -> Iterator[tuple[int, dict[str, str]]]:
        """Each row that is not empty, with its line number."""
        reader = csv.reader(
            islice(self._lines(), self._header_line, None), delimiter=self._delimiter, skipinitialspace=True
        )
        width, line = len(self.columns), self._header_line
        try:
            for raw in reader:
                cells = [from_text(cell.strip()) for cell in raw]
                first_line, line = line + 1, self._header_line + reader.line_num
                if line > first_line and any(map(self._holds_a_row, cells)):
                    raise self.error(first_line, "a quote is not closed, so the next rows became part of one cell")
                if any(cells[width:]):
                    raise self.error(line, f"it has {len(cells)} cells, but the header has {width}")
                if any(cells) and cells != [_CODE_FENCE]:
                    row = dict(zip(self.columns, cells + [""] * (width - len(cells)), strict=False))
                    row.pop("", None)  # Columns with no name are ignored.
                    yield line, row
        except csv.Error as error:
            raise self.error(self._header_line + reader.line_num, f"{error}; look for an unclosed quote") from None

    def _holds_a_row(self, cell: str) -> bool:
        """A note may have line breaks, but one that also has a whole row's delimiters is not a note."""
        return "\n" in cell and cell.count(self._delimiter) >= len(self.columns) - 1

    def _find_header(self, wanted: tuple[str, ...]) -> tuple[int, str, list[str]]:
        for number, line in enumerate(islice(self._lines(), _TITLE_ROWS), 1):
            for delimiter in ",;\t|":
                cells = next(csv.reader([line[:_LONGEST_HEADER]], delimiter=delimiter, skipinitialspace=True), [])
                names = [plain_name(cell) for cell in cells]
                if any(name in names for name in wanted):
                    return number, delimiter, names
        raise MorphscanError(f"{self.path}: no header row names a column '" + "' or '".join(wanted) + "'.")

    def _lines(self) -> Iterator[str]:
        try:
            with self.path.open(encoding="utf-8-sig", newline="") as file:
                yield from file
        except UnicodeDecodeError:
            raise MorphscanError(f"{self.path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
