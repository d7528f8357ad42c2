"""Users' text, kept as text."""

import re

_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Spell out control characters and undecodable bytes, which a terminal would obey or refuse."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)
