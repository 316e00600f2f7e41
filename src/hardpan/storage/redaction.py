"""Keeps secrets out of stored text, and home folders out of text that is shared."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

REDACTED = "[redacted]"

_SECRET_WORD = r"(?:api[_-]?key|access[_-]?key|private[_-]?key|secret|token|password|passwd)"
_SECRET_VARIABLE = re.compile(rf"(?:^|_){_SECRET_WORD}(?:_KEY)?$", re.IGNORECASE)
_SHORTEST_SECRET = 8
# Each pattern's group 1 is kept, and the rest of its match is the secret.
_SECRET_PATTERNS = (
    re.compile(rf"({_SECRET_WORD}[\"']?\s{{0,3}}[=:]\s{{0,3}}[\"']?)[^\s\"',;]{{{_SHORTEST_SECRET},}}", re.IGNORECASE),
    re.compile(r"(://)[^/\s:@]+:[^/\s@]+(?=@)"),
    re.compile(r"(wandb login\s+(?:--\S+\s+)*)[\w-]{40,}"),
    re.compile(r"()\b(?:wandb_v1_|gh[pousr]_|github_pat_|glpat-|hf_|xox[abp]-)[\w-]{20,}"),
    re.compile(r"()\bAKIA[A-Z0-9]{16}\b"),
    re.compile(r"()-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|\Z)", re.DOTALL),
)
_ANY_HOME = re.compile(r"(?<![\w.~/:-])(?:/[\w.-]+)*?/(?:home|Users|users)/[^/\s'\",\]]+")


def without_secrets(text: str) -> str:
    """Redact the values of secret environment variables, and whatever has the shape of a credential."""
    for name in os.environ:
        if _SECRET_VARIABLE.search(name) and len(value := os.environ[name]) >= _SHORTEST_SECRET:
            text = text.replace(value, REDACTED)
    for pattern in _SECRET_PATTERNS:
        text = pattern.sub(rf"\1{REDACTED}", text)
    return text


def shareable(text: str) -> str:
    """`text` without secrets, and with `~` for this user's home folder and for any other's."""
    text = without_secrets(text)
    for home in (Path.home(), Path.home().resolve()):
        if home != home.parent:
            text = re.sub(rf"(?<![\w.~/-]){re.escape(str(home))}(?![\w-])", "~", text)
    return _ANY_HOME.sub("~", text)


def on_every_text(data: Any, change: Callable[[str], str]) -> Any:
    """Apply `change` to each string, keys included, in nested lists and dicts."""
    if isinstance(data, dict):
        return {on_every_text(key, change): on_every_text(value, change) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [on_every_text(item, change) for item in data]
    return change(data) if isinstance(data, str) else data
