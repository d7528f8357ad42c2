"""The base of every card and preset section."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from morphscan.errors import MorphscanError


class Settings(BaseModel):
    """Frozen values, among which an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def parse(cls, values: Any, origin: object) -> Self:
        """Return the settings that `values` hold. Raises `MorphscanError`, naming `origin` and the first wrong key."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            problems = error.errors()
            # A misspelt key also shows as a missing one; the misspelling is the cause.
            first = next((p for p in problems if p["type"] == "extra_forbidden"), problems[0])
            cause = "unknown key" if first["type"] == "extra_forbidden" else first["msg"]
            raise MorphscanError(f"{origin}: {'.'.join(map(str, first['loc']))}: {cause}") from None
