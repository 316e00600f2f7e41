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

MAX_MEGABYTES = 1
MAX_VALUES = 100_000
_MAX_DEPTH = 32
_TAG = "tag:yaml.org,2002:"

# YAML 1.2's plain scalars. Under 1.1, `24:00:00` is 86400, `123_4` is 1234, `010` is 8 and `off` is False.
_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9]*|[1-9][0-9]{0,2}(_[0-9]{3})+)",
    "float": r"[-+]?(([0-9]+\.[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+|\.inf)|\.nan",
    "merge": r"<<",
}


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
    if "\xa0" in text:  # Text copied from a web page has no-break spaces in its indentation and after its colons.
        text = re.sub(r"(?m)^[ \t\xa0]*(-[ \xa0]+)?([^\s:]+:[ \xa0]+)?", lambda at: at[0].replace("\xa0", " "), text)
    if "\t" in text:
        text = _without_tab_indents(text, path)
    try:
        _refuse_too_much(text, path)
        node = yaml.compose(text, _Loader)
        data = node and _Loader("").construct_document(_as_typed(node, "", path, is_text))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        problem = " ".join(filter(None, [error.context, error.problem]))
        raise HardpanError(f"{path}, line {line}: not valid YAML ({problem}).") from error
    except (yaml.YAMLError, ValueError) as error:
        raise HardpanError(f"{path}: not valid YAML ({str(error).splitlines()[0]}).") from error
    if not isinstance(data, dict | None):
        raise HardpanError(f"{path} must hold `key: value` lines, with a space after each colon.")
    return data or {}


def _line_of(match: re.Match[str]) -> int:
    return match.string.count("\n", 0, match.start()) + 1


def _without_tab_indents(text: str, path: Path) -> str:
    """YAML forbids tabs as indentation. Alone they are unambiguous; mixed with spaces they are not."""
    indents = list(re.finditer(r"^[ \t]+(?=[^\s#])", text, flags=re.MULTILINE))
    tabbed = [indent for indent in indents if "\t" in indent[0]]
    if tabbed and any(re.match(r" |\t+ +\t", indent[0]) for indent in indents):
        line = _line_of(tabbed[0])
        raise HardpanError(f"{path}, line {line}: the indentation mixes tabs and spaces. Indent with spaces.")
    return re.sub(r"^[ \t]+", lambda indent: indent[0].replace("\t", "  "), text, flags=re.MULTILINE)


def _refuse_too_much(text: str, path: Path) -> None:
    """Counted as the text is parsed, with each alias at the size of what it repeats, before anything is built."""
    count, sizes = 0.0, dict[str, float]()
    around: list[tuple[Any, float]] = []  # the open lists and mappings, each with the count at its start
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.CollectionEndEvent):
            start, before = around.pop()
            sizes[start.anchor] = count - before
        elif isinstance(event, yaml.NodeEvent):
            # A key and its value count as one.
            count += 0.5 if around and isinstance(around[-1][0], yaml.MappingStartEvent) else 1
            anchor = event.anchor or ""
            if isinstance(event, yaml.AliasEvent):
                count += sizes.get(anchor, 0)
            elif isinstance(event, yaml.ScalarEvent):
                sizes[anchor] = len(event.value) // 100  # A long text that is repeated fills the memory too.
            else:
                sizes[anchor] = math.inf  # while it is open
                around.append((event, count))
        if count > MAX_VALUES:
            raise HardpanError(f"{path} holds more than {MAX_VALUES:,} values, or an alias that contains itself.")
        _check_depth(len(around), path)


def _check_depth(depth: int, path: Path) -> None:
    if depth > _MAX_DEPTH:
        raise HardpanError(f"{path} nests its values more than {_MAX_DEPTH} deep.")


def _as_typed(node: yaml.Node, key: str, path: Path, is_text: Callable[[str], bool]) -> yaml.Node:
    """Marks keys and text values so that they stay text, and refuses repeated keys."""
    _check_depth(key.count("."), path)  # Aliases nest too.
    if isinstance(node, yaml.SequenceNode):
        for index, item in enumerate(node.value):
            _as_typed(item, f"{key}.{index}", path, is_text)
    elif isinstance(node, yaml.MappingNode):
        lines: dict[str, int] = {}
        for name, value in node.value:
            child, line = f"{key}.{name.value}".lstrip("."), name.start_mark.line + 1
            if child in lines:
                raise HardpanError(f"{path}: '{child}' is set twice, on lines {lines[child]} and {line}. Keep one.")
            lines[child] = line
            name.tag = name.tag if name.tag == _TAG + "merge" else _TAG + "str"
            _as_typed(value, child, path, is_text)
    elif node.tag in (_TAG + "int", _TAG + "float", _TAG + "bool") and is_text(key):
        node.tag = _TAG + "str"
    return node
