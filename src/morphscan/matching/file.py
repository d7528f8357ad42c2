"""The matcher's file, as the user names it."""

import os
from dataclasses import dataclass
from pathlib import Path

from morphscan.errors import MorphscanError
from morphscan.files import file_hash

VARIABLE = "MORPHSCAN_MATCHER"
DLIB_FILE = "dlib_face_recognition_resnet_model_v1.dat"
DLIB_SHA256 = "55533b28a95800a551ba546ba62fe69625c7e95a7061c338adffead08719da30"
DOWNLOAD = f"curl -fL https://github.com/davisking/dlib-models/raw/master/{DLIB_FILE}.bz2 | bunzip2 > {DLIB_FILE}"
NO_MATCHER = (
    f"A comparison needs a face matcher: name its file with --matcher or {VARIABLE}. To get dlib's, run: {DOWNLOAD}"
)

MatcherName = str | os.PathLike[str]


@dataclass(frozen=True)
class MatcherFile:
    """A matcher that has been found but not loaded. `hash` is the SHA-256 of its file."""

    path: Path
    hash: str

    @property
    def is_dlib(self) -> bool:
        """Whether this is dlib's descriptor. Any other matcher is an ONNX file."""
        return self.hash == DLIB_SHA256

    @property
    def name(self) -> str:
        """What results call this matcher."""
        return "dlib" if self.is_dlib else self.path.stem


def find_matcher(matcher: MatcherName | None) -> MatcherFile | None:
    """Identify a matcher's file by its checksum.

    Args:
        matcher: The file. With None, the one that `MORPHSCAN_MATCHER` names.

    Returns:
        The file, or None if neither names one.

    Raises:
        MorphscanError: The file cannot be read, or is neither dlib's descriptor nor an ONNX file.
    """
    matcher = matcher or os.environ.get(VARIABLE)
    if not matcher:
        return None
    path = Path(matcher).absolute()
    try:
        file = MatcherFile(path, file_hash(path))
    except OSError as error:
        raise MorphscanError(f"Cannot read the matcher {matcher}: {error.strerror}.") from None
    if file.is_dlib or path.suffix.lower() == ".onnx":
        return file
    if path.suffix.lower() == ".bz2":
        raise MorphscanError(f"The matcher {matcher} is still packed. Unpack it with bunzip2.")
    raise MorphscanError(
        f"{matcher} is not an .onnx file, and lacks the checksum of dlib's descriptor. To get that, run: {DOWNLOAD}"
    )
