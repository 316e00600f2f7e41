"""Paths as people type them, and small text files as their editors and spreadsheets save them."""

import codecs
import re
from pathlib import Path

from hardpan.errors import HardpanError


def with_home(path: str | Path) -> Path:
    """`path` with a leading `~` or `~user` expanded."""
    try:
        return Path(path).expanduser()
    except RuntimeError:
        raise HardpanError(f"{path}: there is no home folder '{Path(path).parts[0]}'. Yours is written ~/.") from None


def read_limited(path: Path, kind: str, megabytes: int) -> bytes:
    limit = megabytes * 1_000_000
    try:
        with path.open("rb") as file:
            raw = file.read(limit + 1)
    except FileNotFoundError:
        raise HardpanError(f"There is no {kind} file at {path}.") from None
    except OSError as error:
        raise HardpanError(f"Cannot read {path}: {error.strerror}.") from error
    if len(raw) > limit:
        raise HardpanError(f"{path} is larger than the limit of {megabytes} MB for a {kind} file.")
    return raw


def decoded(raw: bytes) -> str:
    """UTF-8 or UTF-16, with or without a byte-order mark, as text with plain line ends. Else UnicodeDecodeError."""
    encoding = "utf-8-sig"
    if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    elif b"\0" in raw[:64]:
        encoding = "utf-16-le" if raw.index(b"\0") % 2 else "utf-16-be"
    return re.sub(r"\r\n?", "\n", raw.decode(encoding))
