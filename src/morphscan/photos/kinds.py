"""What a file is, by its first bytes and its name, and what to tell someone who sends the wrong kind."""

import re
from collections.abc import Callable
from pathlib import PurePosixPath

from morphscan.errors import NotAssessed

# Enough to reach the photo in an e-mail, or in an application written as XML or JSON.
HEAD_BYTES = 65_536

# The first that matches names the kind. Pictures have Pillow's names.
_SIGNATURES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "BMP": rb"BM.{12}[\x0c-\x7c]\0\0\0",
    "WEBP": rb"RIFF....WEBP",
    "JPEG2000": rb"\xff\x4f\xff\x51|\0\0\0\x0cjP  ",
    "AVIF": rb"....ftyp(....){0,8}avi[fs]",
    "HEIF": rb"....ftyp(hei[cxms]|hev[cxms]|mif1|msf1)",
    "ZIP": rb"PK(\x03\x04|\x05\x06|\x07\x08)",
    "NIST": rb"1\.0*1:\d+\x1d",
    # Data group 2; a bare ISO/IEC 19794-5 record; a bare 39794-5 record; or a template or block from data group 2.
    "chip": rb"\x75.{1,5}\x7f\x61|FAC\0|(\x65|\x7f[\x61\x60\x2e]|\x5f\x2e)[\x82-\x84].{2,4}[\x02\xa0\xa1F]",
    "other archive": rb"7z\xbc\xaf|Rar!\x1a|\x1f\x8b\x08|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|.{257}ustar",
    # PDF readers accept the header anywhere in the first kilobyte.
    "PDF": rb".{0,1024}?%PDF-\d",
}
PICTURES = ("JPEG", "PNG", "TIFF", "BMP", "WEBP", "JPEG2000", "AVIF", "HEIF")
_CONTROL_BYTES = re.compile(rb"[\x00-\x08\x0e-\x19\x1c-\x1f]")
_UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")
# How JPEG, PNG, JPEG 2000 and PDF start in base64, and how an e-mail and RTF announce an attachment.
_ENCODED_PICTURE = re.compile(rb"/9j\\?/[24]|iVBORw0KGg|AAAADGpQ|/0\\?/\\?/UQ|JVBERi0|Encoding: base64|\\pict\b")
# `pathlib` folds a URL's two slashes into one, and a relative path may have been joined to a folder.
_URL = re.compile(r"(^|[/\\])[a-z][a-z0-9+]+:[/\\]", re.IGNORECASE)

# A file with one of these names gets a result whatever it holds, since someone meant it to be screened.
_PHOTO_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".tif", ".tiff", ".bmp", ".webp", ".gif", ".ppm", ".pgm"),
    *(".jp2", ".j2k", ".j2c", ".jpc", ".jpf", ".jpx", ".heic", ".heif", ".hif", ".avif"),
    *(".dg2", ".pdf", ".zip", ".an2", ".eft", ".nist", ".nst"),
)
_SPREADSHEET_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods", ".parquet")
_SYSTEM_NAMES = {
    *("thumbs.db", "ehthumbs.db", "desktop.ini", "$recycle.bin", "system volume information"),
    *("lost+found", "@eadir", "__macosx"),
}

URL_ADVICE = "This is a URL, and morphscan fetches nothing. Download the photo, or mount its store as a folder."
TABLE_ADVICE = "To screen the photos that a table names, give it to `morphscan check --list` as a CSV file."


def kind_of(data: bytes) -> str | None:
    """The key of `_SIGNATURES` that a file's first bytes match, or None."""
    return next((kind for kind, signature in _SIGNATURES.items() if re.match(signature, data, re.DOTALL)), None)


def is_url(path: str) -> bool:
    """Whether a path that does not exist was meant as a URL."""
    return bool(_URL.search(path))


def is_spreadsheet(name: str) -> bool:
    """Whether a name is a spreadsheet's. Most spreadsheets are ZIP files inside."""
    return name.lower().endswith(_SPREADSHEET_SUFFIXES)


def is_system_name(name: str) -> bool:
    """Whether a file or folder is hidden, or is one that a file manager or an office program keeps."""
    return name.startswith((".", "~$")) or name.lower() in _SYSTEM_NAMES


def is_bookkeeping(name: str) -> bool:
    """Whether a system file is not even worth a mention: macOS's notes on other files, or a results file's lock."""
    hidden_lock = name.startswith(".") and name.endswith(".lock")
    return name.startswith("._") or name == ".DS_Store" or hidden_lock


def may_hold_photo(name: str, read_head: Callable[[], bytes]) -> bool:
    """False only for text, tables and empty files. `read_head` gives the first `HEAD_BYTES` when needed."""
    if PurePosixPath(name).suffix.lower() in _PHOTO_SUFFIXES:
        return True
    head = read_head()
    kind = kind_of(head)
    if is_spreadsheet(name) and kind in (None, "ZIP"):
        return False
    return kind is not None or not _is_text(head) or bool(_ENCODED_PICTURE.search(head))


def not_a_photo(data: bytes) -> NotAssessed:
    """The refusal of a file that is in no format that we read, with the advice that fits it."""
    head = data[:HEAD_BYTES]
    if not head:
        message = "The file is empty. Get a fresh copy."
    elif kind_of(head) == "other archive":
        message = "This is an archive, but not a ZIP. Unpack it, or pack the photos as a ZIP."
    elif not _is_text(head):
        message = "The file is damaged or is not a photo. Send JPEG, PNG, TIFF, BMP, WebP, JPEG 2000, HEIC or AVIF."
    elif _ENCODED_PICTURE.search(head):
        message = "This is text with an encoded file in it, such as XML or an e-mail. Save the photo as its own file."
    else:
        message = f"This is text or a table, not a photo. {TABLE_ADVICE}"
    return NotAssessed("unreadable", message)


def _is_text(head: bytes) -> bool:
    return head.startswith(_UTF16_MARKS) or not _CONTROL_BYTES.search(head)
