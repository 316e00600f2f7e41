"""Users' files: where they lie, and their text and YAML as people really save it."""

import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml
from charset_normalizer import CharsetMatch, from_bytes

from hardpan.errors import HardpanError

PACKAGE_DIR = Path(__file__).resolve().parents[1]
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "cp1250", "latin_1", "utf_16_le", "utf_16_be"]  # in order of preference


def checkout_root() -> Path | None:
    """The checkout, worktree or code snapshot that this code runs from. None for an installed wheel."""
    root = PACKAGE_DIR.parents[1]
    return root if PACKAGE_DIR.parent.name == "src" and (root / "conf" / "config.yaml").is_file() else None


def conf_dir() -> Path:
    root = checkout_root()
    return root / "conf" if root else PACKAGE_DIR / "conf"


def shipped_options(group: str) -> list[str]:
    return sorted(file.stem for file in (conf_dir() / group).glob("*.yaml"))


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
    """The text of a user's file, with plain line ends. It never fails, since any bytes are Latin-1."""
    matches = from_bytes(raw, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    best = min((reading for match in matches for reading in (match, *match.submatch)), key=_rank)
    return re.sub(r"\r\n?", "\n", str(best))


def _rank(reading: CharsetMatch) -> tuple[bool, int, int]:
    """The library's own ranking is made for prose, and takes `1;–2` for Chinese. Data has digits and spaces."""
    text = str(reading)
    return "\0" in text[:64], -len(re.findall(r"[0-9 \n]", text[:4096])), _ENCODINGS.index(reading.encoding)


MAX_MEGABYTES = 1
MAX_NODES = 100_000
_TAG = "tag:yaml.org,2002:"

# YAML 1.2's plain scalars. Under 1.1, `24:00:00` is 86400, `123_4` is 1234, `010` is 8 and `off` is False.
_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9]*|[1-9][0-9]{0,2}(_[0-9]{3})+)",
    "float": r"[-+]?(([0-9]+\.[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+|\.inf)|\.nan",
    "merge": r"<<",
}


class _Loader(yaml.CSafeLoader):
    pass


class _Dumper(yaml.SafeDumper):
    """Quotes text that either version of YAML would read as something else."""


_Loader.yaml_implicit_resolvers = {}
for _name, _pattern in _SCALARS.items():
    _Loader.add_implicit_resolver(_TAG + _name, re.compile(rf"(?:{_pattern})\Z"), None)
    _Dumper.add_implicit_resolver(_TAG + _name, re.compile(rf"(?:{_pattern})\Z"), None)


def read_yaml(path: Path, is_text: Callable[[str], bool] = lambda key: False) -> dict[str, Any]:
    """The mapping in a YAML file. Values under dotted keys for which `is_text` holds stay as they were typed."""
    return parse_yaml(read_text(path), path, is_text)


def is_yaml(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml") and path.is_file()


def dump_yaml(data: Any) -> str:
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)


def read_text(path: Path) -> str:
    return decoded(read_limited(path, "config", MAX_MEGABYTES))


def parse_yaml(text: str, path: Path, is_text: Callable[[str], bool]) -> dict[str, Any]:
    if fence := re.search(r"^```", text, flags=re.MULTILINE):
        raise HardpanError(f"{path}, line {_line_of(fence)}: remove the ``` marks, which belong to Markdown.")
    # Text copied from a web page has no-break spaces in its indentation and after its colons.
    text = re.sub(r"^[ \t\xa0]*(-[ \xa0]+)?([^\s:]+:[ \xa0]+)?", _with_plain_spaces, text, flags=re.MULTILINE)
    loader = _Loader(_without_tab_indents(text, path))
    try:
        node = loader.get_single_node()
        if node is not None:
            _inspect(node, path, is_text)
        data = None if node is None else loader.construct_document(node)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        problem = " ".join(filter(None, [error.context, error.problem]))
        raise HardpanError(f"{path}, line {line}: not valid YAML ({problem}).") from error
    except (yaml.YAMLError, ValueError) as error:
        raise HardpanError(f"{path}: not valid YAML ({str(error).splitlines()[0]}).") from error
    finally:
        loader.dispose()
    if not isinstance(data, dict | None):
        raise HardpanError(f"{path} must hold `key: value` lines, with a space after each colon.")
    return data or {}


def _line_of(match: re.Match[str]) -> int:
    return match.string.count("\n", 0, match.start()) + 1


def _with_plain_spaces(match: re.Match[str]) -> str:
    return match[0].replace("\xa0", " ")


def _without_tab_indents(text: str, path: Path) -> str:
    """YAML forbids tabs as indentation. Alone they are unambiguous; mixed with spaces they are not."""
    indents = list(re.finditer(r"^[ \t]+(?=[^\s#])", text, flags=re.MULTILINE))
    tabbed = [indent for indent in indents if "\t" in indent[0]]
    if tabbed and any(re.match(r" |\t+ +\t", indent[0]) for indent in indents):
        line = _line_of(tabbed[0])
        raise HardpanError(f"{path}, line {line}: the indentation mixes tabs and spaces. Indent with spaces.")
    return re.sub(r"^[ \t]+", lambda indent: indent[0].replace("\t", "  "), text, flags=re.MULTILINE)


def _inspect(root: yaml.Node, path: Path, is_text: Callable[[str], bool]) -> None:
    """Refuse repeated keys and aliases that multiply without bound, and keep keys and text values as typed."""
    pending = [(root, "")]
    for _ in range(MAX_NODES):
        if not pending:
            return
        node, key = pending.pop()
        if key.count(".") > 32:
            break
        if isinstance(node, yaml.SequenceNode):
            pending += [(item, f"{key}.{index}") for index, item in enumerate(node.value)]
        elif isinstance(node, yaml.MappingNode):
            lines: dict[str, int] = {}
            for name, value in node.value:
                child, line = f"{key}.{name.value}".lstrip("."), name.start_mark.line + 1
                if child in lines:
                    raise HardpanError(f"{path}: '{child}' is set twice, on lines {lines[child]} and {line}. Keep one.")
                lines[child] = line
                name.tag = name.tag if name.tag == _TAG + "merge" else _TAG + "str"
                pending.append((value, child))
        elif node.tag in (_TAG + "int", _TAG + "float", _TAG + "bool") and is_text(key):
            node.tag = _TAG + "str"
    raise HardpanError(f"{path} holds more than {MAX_NODES:,} values, or an alias that contains itself.")
