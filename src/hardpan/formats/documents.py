"""An import path of release 1."""

from hardpan.storage.documents import Format, FormatError

__all__ = ["Format", "FormatError"]
