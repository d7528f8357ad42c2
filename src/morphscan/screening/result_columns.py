"""A result as CSV cells. The columns follow from `ResultDict`: each plain value in it, however nested, has one."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from types import NoneType, UnionType
from typing import Any, Union, cast, get_args, get_origin

from typing_extensions import get_type_hints, is_typeddict

from morphscan.screening.result import ResultDict

Cell = str | float | None

# A column is named after the keys that lead to its value, as `model_hash` is. These have plainer names.
_PLAINER_NAMES = {
    "thresholds_review": "threshold_review",
    "thresholds_morph": "threshold_morph",
    "face_eye_distance": "eye_distance",
    "comparison_sha256": "reference_sha256",
}
_UNWRITTEN_PREFIX = "comparison_"


@dataclass(frozen=True)
class Column:
    """One plain value of a result: the `keys` that lead to it, and its type (`dict`, `list`, `float` and so on)."""

    keys: tuple[str, ...]
    kind: Any

    def value_in(self, result: Mapping[str, Any]) -> Any:
        """Return this column's value in `result`, or None if the part that holds it is null or absent."""
        value: Any = result
        for key in self.keys:
            if value is None:
                return None
            value = value.get(key)
        return value


def _columns_of(typed_dict: Any, outer_keys: tuple[str, ...] = ()) -> Iterator[Column]:
    for key, hint in get_type_hints(typed_dict).items():
        if get_origin(hint) in (Union, UnionType):
            (hint,) = (option for option in get_args(hint) if option is not NoneType)
        if is_typeddict(hint):
            yield from _columns_of(hint, (*outer_keys, key))
        else:
            yield Column((*outer_keys, key), get_origin(hint) or hint)


def _name_of(column: Column) -> str:
    name = "_".join(column.keys)
    return _PLAINER_NAMES.get(name) or name.removeprefix(_UNWRITTEN_PREFIX)


COLUMNS = {_name_of(column): column for column in _columns_of(ResultDict)}


def to_cells(result: ResultDict) -> dict[str, Cell]:
    """Return the cells of `result` by column name. Text is not yet made safe for a spreadsheet."""
    return {name: _to_cell(column.value_in(result)) for name, column in COLUMNS.items()}


def from_cells(cells: Mapping[str, str]) -> ResultDict:
    """Return the result that `to_cells` gave these cells for. A column that is empty or absent gives None.

    Raises:
        ValueError: A cell does not hold the number that its column needs.
    """
    result: dict[str, Any] = {}
    for name, column in COLUMNS.items():
        part = result
        for key in column.keys[:-1]:
            part = part.setdefault(key, {})
        part[column.keys[-1]] = _from_cell(cells.get(name, ""), column.kind)
    if result["face"]["box"] is None:
        result["face"] = None
    if result["comparison"]["matcher"]["hash"] is None:
        result["comparison"] = None
    return cast(ResultDict, result)


def _to_cell(value: Any) -> Cell:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, list):
        return " ".join(str(number) for number in value)
    if isinstance(value, dict):
        return " ".join(f"{name}={number}" for name, number in value.items())
    return cast(Cell, value)


def _from_cell(cell: str, kind: Any) -> Any:
    if kind is dict:
        return {name: _finite(number) for name, number in (pair.split("=") for pair in cell.split())}
    if not cell:
        return None
    if kind is bool:
        return cell.lower() == "true"
    if kind is list:
        return [int(number) for number in cell.split()]
    return _finite(cell) if kind is float else cell


def _finite(text: str) -> float:
    number = float(text)
    if not math.isfinite(number):
        raise ValueError(text)
    return number
