"""Stored files that say what they are: a `kind` and a `format` number, checked on every read."""

import hashlib
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from hardpan.errors import HardpanError
from hardpan.storage.atomic import write_text

Document = dict[str, Any]
Model = TypeVar("Model", bound=BaseModel)

MEGABYTE = 2**20


class FormatError(HardpanError):
    """A stored file is missing, damaged, too large, of another kind, or from a newer Hardpan."""


@dataclass(frozen=True)
class Format:
    """One kind of stored file. `migrations[n]` turns a document of format n into one of format n + 1."""

    kind: str
    version: int
    max_megabytes: int = 64
    migrations: Mapping[int, Callable[[Document], Document]] = field(default_factory=dict)

    def stamp(self, document: Mapping[str, Any]) -> Document:
        """`document` with this format's number and kind in front."""
        stamp = {"format": self.version, "kind": self.kind}
        return {**stamp, **document, **stamp}

    def accept(self, document: object, source: Path | str) -> Document:
        """Check the stamp of something just parsed from `source`, and bring it up to the current format."""
        if not isinstance(document, dict) or type(document.get("format")) is not int or "kind" not in document:
            raise FormatError(f"{source} is not a Hardpan {self.kind} file.")
        if document["kind"] != self.kind:
            raise FormatError(f"{source} is of the kind '{document['kind']}', not a Hardpan {self.kind} file.")
        if document["format"] > self.version:
            raise FormatError(
                f"{source} has {self.kind} format {document['format']}, and this Hardpan reads up to "
                f"{self.version}. Update Hardpan to open it."
            )
        for version in range(document["format"], self.version):
            if version not in self.migrations:
                raise FormatError(f"{source} has {self.kind} format {version}, which Hardpan cannot read.")
            document = {**self.migrations[version](document), "format": version + 1}
        return document

    def check_file(self, path: Path) -> None:
        """Refuse a missing or oversized file before anything is allocated for it."""
        if not path.is_file():
            raise FormatError(f"There is no {self.kind} file at {path}.")
        self.check_size(path.stat().st_size, path)

    def check_size(self, size: int, source: Path) -> None:
        if size > self.max_megabytes * MEGABYTE:
            raise FormatError(
                f"{source} holds {size / MEGABYTE:,.0f} MB; the limit for {self.kind} files is {self.max_megabytes} MB."
            )

    def damaged(self, source: Path | str, cause: object) -> FormatError:
        return FormatError(f"{source} is truncated, damaged or not a Hardpan {self.kind} file ({cause}).")


def write_json(path: Path, stored_as: Format, document: Mapping[str, Any], *, indent: int | None = 2) -> None:
    """Write strict JSON. NaN and infinity are a ValueError: what was not measured is None."""
    text = json.dumps(stored_as.stamp(document), indent=indent, ensure_ascii=False, allow_nan=False)
    write_text(path, text + "\n")


def read_json(path: Path, stored_as: Format) -> Document:
    """The document in the current format, with its `format` and `kind`."""
    stored_as.check_file(path)
    try:
        document = json.loads(path.read_bytes())
    except OSError as error:
        raise FormatError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        if re.search(rb"(?m)^(<{7}|={7}|>{7})", path.read_bytes()):
            raise FormatError(f"{path} has an unresolved git merge conflict. Keep one side of it.") from error
        raise stored_as.damaged(path, error) from error
    return stored_as.accept(document, path)


def read_model(path: Path, stored_as: Format, model: type[Model]) -> Model:
    """Read a JSON document and check its fields. The model does not see `format` and `kind`."""
    document = read_json(path, stored_as)
    del document["format"], document["kind"]
    try:
        return model.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        raise stored_as.damaged(path, f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from error


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
