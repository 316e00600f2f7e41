"""One `key=value` argument. Text and paths are taken as typed; other values follow Hydra's grammar."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from types import NoneType
from typing import Any, Self

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override as HydraOverride
from hydra.errors import HydraException

from hardpan.config.keys import Schema
from hardpan.errors import HardpanError

# Prose, in which even the word "null" is meant as written.
_PROSE_KEYS = ("label", "text", "reason", "purpose")
# Typed as text, but names rather than prose, so that `-m` sweeps them.
_SWEPT_TEXT_KEYS = ("policy", "init_from", "resume", "device", "cluster.partition", "cluster.host")

_ARGUMENT = re.compile(r"(?P<prefix>\+\+|\+|~|)(?P<key>[\w$][\w$./@-]*)(=(?P<text>.*))?", re.DOTALL)
_QUOTED = re.compile(r"'[^']*'|\"[^\"]*\"")
_LIST_ITEM = re.compile(rf"\s*({_QUOTED.pattern}|[^,]*?)\s*(?:,|\Z)")


@dataclass(frozen=True)
class Override:
    prefix: str
    key: str
    text: str

    @classmethod
    def parse(cls, argument: str) -> Self:
        match = _ARGUMENT.fullmatch(argument)
        if not match or (match["text"] is None and match["prefix"] != "~"):
            raise HardpanError(f"'{argument}' is not of the form key=value. Put quotes around a value with spaces.")
        return cls(match["prefix"], match["key"], match["text"] or "")

    def __str__(self) -> str:
        return f"~{self.key}" if self.deletes else f"{self.prefix}{self.key}={self.text}"

    @property
    def deletes(self) -> bool:
        return self.prefix == "~"

    @property
    def is_hydras(self) -> bool:
        return self.key.startswith(("hydra.", "hydra/"))

    def is_literal(self, schema: Schema) -> bool:
        holds_mappings = "{" in self.text and schema.names_under(f"{self.key}.0")
        return schema.is_text(self.key) or (schema.is_text_list(self.key) and not holds_mappings)

    def value(self, schema: Schema) -> Any:
        if not self.is_literal(schema):
            return self.plain_value()
        optional = NoneType in schema.types(self.key)
        if optional and (not self.text or (self.text == "null" and self.key not in _PROSE_KEYS)):
            return None
        if schema.is_text_list(self.key):
            return self.items()
        if not self.text and Path in schema.types(self.key):
            raise HardpanError(f"{self}: the path is empty.")
        return _unquoted(self.text)

    def plain_value(self) -> Any:
        """The value by Hydra's grammar. What the grammar cannot read stays text, for validation to judge."""
        parsed = self._by_grammar()
        if parsed and parsed.is_sweep_override():
            raise HardpanError(f"{self} gives several values. Add -m to sweep over them, or write a list as [a,b].")
        return parsed.value() if parsed else self.text

    def items(self) -> list[str]:
        """The entries of `[a,b]` or `a,b`, each as typed."""
        bracketed = self.text.startswith("[") and self.text.endswith("]")
        if not bracketed and os.path.exists(self.text):  # noqa: PTH110 - Path.exists raises for a long text
            return [self.text]
        return [_unquoted(item) for item in _LIST_ITEM.findall(self.text[1:-1] if bracketed else self.text) if item]

    def sweeps(self, schema: Schema) -> bool:
        """Whether, under `-m`, this stands for several values."""
        if self.is_literal(schema):
            return self.key in _SWEPT_TEXT_KEYS and len(self.items()) > 1
        parsed = self._by_grammar()
        return parsed is not None and parsed.is_sweep_override()

    def _by_grammar(self) -> HydraOverride | None:
        try:
            return OverridesParser.create().parse_override(f"key={self.text}")
        except HydraException:
            return None


def _unquoted(text: str) -> str:
    """Hydra's users quote awkward values by habit."""
    return text[1:-1] if _QUOTED.fullmatch(text) else text
