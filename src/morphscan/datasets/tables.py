"""CSV as spreadsheets save it, and as they can safely open it."""

import csv
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from morphscan.errors import MorphscanError

_FORMULA = ("=", "+", "-", "@", "\t", "\r", "\n", "'")
_TITLE_ROWS = 20


def as_text(cell: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running a cell as a formula."""
    return "'" + cell if cell.lstrip(" ").startswith(_FORMULA) else cell


def from_text(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and cell[1:].lstrip(" ").startswith(_FORMULA) else cell


def plain_name(text: str) -> str:
    """`Bona fide`, `bona-fide` and `BONA_FIDE` are one name."""
    return re.sub(r"[\s_-]+", "_", text.strip().lower())


class Table:
    """The rows under the first line that names one of the `wanted` columns."""

    def __init__(self, path: Path, wanted: tuple[str, ...]) -> None:
        self.path = path
        self._header_line, self._delimiter, self.columns = self._find_header(wanted)
        named = [name for name in self.columns if name]
        if len(set(named)) < len(named):
            raise self.error(self._header_line, f"column '{max(named, key=named.count)}' appears twice")

    def error(self, line: int, cause: str) -> MorphscanError:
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
                first, line = line + 1, self._header_line + reader.line_num
                if line > first and any("\n" in c and c.count(self._delimiter) >= width - 1 for c in cells):
                    raise self.error(first, "a quote is not closed, so the next rows became part of one cell")
                if any(cells[width:]):
                    raise self.error(line, f"it has {len(cells)} cells, but the header has {width}")
                if any(cells):
                    row = dict(zip(self.columns, cells + [""] * (width - len(cells)), strict=False))
                    row.pop("", None)
                    yield line, row
        except csv.Error as error:
            raise self.error(self._header_line + reader.line_num, f"{error}; look for an unclosed quote") from None

    def _find_header(self, wanted: tuple[str, ...]) -> tuple[int, str, list[str]]:
        for number, line in enumerate(islice(self._lines(), _TITLE_ROWS), 1):
            for delimiter in ",;\t|":
                cells = next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True), [])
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
