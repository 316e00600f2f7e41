"""The errors that users are meant to read, and the wording that their messages share."""

import difflib
import importlib
from collections.abc import Iterable
from types import ModuleType
from typing import Any


class HardpanError(Exception):
    """Input that Hardpan refuses. The command line prints the message without a traceback."""


class ModeFailed(HardpanError):
    """A mode ran and its verdict is failure. The document is still printed under `json=true`."""

    def __init__(self, message: str, document: dict[str, Any]) -> None:
        super().__init__(message)
        self.document = document


class Stopped(ModeFailed):
    """Training saved its work and ended early, because a signal asked it to."""


def in_words(error: Exception) -> str:
    """A refusal as it is worded, and any other error with its type."""
    return str(error) if isinstance(error, HardpanError) else f"{type(error).__name__}: {error}"


def nearest_choice(given: str, choices: Iterable[str]) -> str:
    """A sentence that names the choice closest to `given`, or lists them all when none is close."""
    options = sorted(choices)
    close = difflib.get_close_matches(given, options, n=1)
    return f"Did you mean '{close[0]}'?" if close else f"Choose from: {', '.join(options)}."


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, naming the extra that brings it when it is missing."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise HardpanError(
            f"This needs the package '{module}'. Install Hardpan's '{extra}' extra: pip install '.[{extra}]'"
        ) from error
