"""Rewrites the ledger's pages around what people have typed into them.

A page is a row of generated blocks between marks. Typed text belongs to the block above it, and goes where that goes.
"""

import codecs
import difflib
import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache
from pathlib import Path

from hardpan.config.files import decoded
from hardpan.errors import HardpanError
from hardpan.runs.ledger.page_blocks import CHANGING_LINES, FORMER_LINES, HEAD, RUN_PAGES, Blocks
from hardpan.storage.atomic import write_bytes

Lines = list[str]
Typed = dict[str, Lines]  # by the block that it belongs to

_TOP = "(top)"  # owns what is typed above the first block
_MARK = re.compile(r"\s*<!-- hardpan:(?P<side>begin|end) (?P<owner>\S+)(?: (?P<checksum>[0-9a-f]{8}))? -->\s*")
_CONFLICT = re.compile(r"(<{7}|\|{7}|>{7})(?: .*)?|(={7})")
_ORPHAN = "There are no records of this here. The text below it is kept."


def rewrite_pages(folder: Path, pages: dict[str, Blocks], frozen: Collection[str] = ()) -> None:
    """The blocks of the runs `frozen`, whose records cannot all be read, stay as and where they are."""

    @cache
    def generated() -> set[str]:
        lines = [line for blocks in pages.values() for block in blocks.values() for line in block]
        return set(map(_gist, [*lines, *FORMER_LINES, _ORPHAN]))

    def is_generated(line: str) -> bool:
        return line.startswith(CHANGING_LINES) or _gist(line) in generated()

    on_disk = {name: _read(folder / name) for name in pages}
    texts_now = {name: _as_text(raw) for name, raw in on_disk.items()}
    for owner in frozen:
        pages = _keeping(owner, pages, texts_now)
    found = {name: _typed_text(texts_now[name], is_generated) for name in pages}
    home = {owner: name for name, blocks in pages.items() for owner in blocks if owner != HEAD}
    typed: dict[str, Typed] = {name: {} for name in pages}
    for name, texts in found.items():
        for owner, lines in texts.items():
            destination = typed[home.get(owner, name)]
            destination[owner] = _merged(destination.get(owner, []), lines)

    def write(name: str, texts: Typed) -> None:
        if (raw := _page(pages[name], texts).encode(errors="replace")) != on_disk[name]:
            write_bytes(folder / name, raw)
            on_disk[name] = raw

    # Text that changes pages is first added to the new one, so that a kill in between doubles it and never loses it.
    for name in pages:
        if typed[name].keys() - found[name].keys():
            write(name, found[name] | typed[name])
    for name in pages:
        write(name, typed[name])


def _keeping(owner: str, pages: dict[str, Blocks], texts: dict[str, str]) -> dict[str, Blocks]:
    """The pages with this block as `texts` have it."""
    kept = {name: {other: lines for other, lines in blocks.items() if other != owner} for name, blocks in pages.items()}
    for name in pages:
        lines = texts[name].split("\n")
        marks = _marks(lines)
        if not (own := [(number, mark) for number, mark in marks if mark["owner"] == owner]):
            continue
        (start, begin), (stop, _) = own[0], own[-1]
        if len(own) != 2 or begin["checksum"] != _checksum(lines[start + 1 : stop]):
            # Without its records, nothing tells its generated lines from typed ones. So no run's page is touched.
            return {name: blocks for name, blocks in pages.items() if name not in RUN_PAGES}
        order = list(kept[name])
        above = [order.index(mark["owner"]) for number, mark in marks if number < start and mark["owner"] in order]
        order.insert(max(above, default=0) + 1, owner)
        kept[name] = {other: kept[name].get(other) or _trimmed(lines[start + 1 : stop]) for other in order}
    return kept


def _marks(lines: Lines) -> list[tuple[int, re.Match[str]]]:
    return [(number, mark) for number, line in enumerate(lines) if "<!--" in line and (mark := _MARK.fullmatch(line))]


def _page(blocks: Blocks, typed: Typed) -> str:
    orphans = {owner: [_ORPHAN] for owner in sorted(typed) if owner not in blocks and owner != _TOP}
    parts = [typed.get(_TOP, [])]
    for owner, lines in (blocks | orphans).items():
        parts.append(
            [f"<!-- hardpan:begin {owner} {_checksum(lines)} -->", *lines, "", f"<!-- hardpan:end {owner} -->"]
        )
        parts.append(typed.get(owner, []))
    return "\n\n".join("\n".join(part) for part in parts if part) + "\n"


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return b""
    except OSError as error:
        raise HardpanError(f"Cannot read {path}: {error.strerror}.") from error


def _as_text(raw: bytes) -> str:
    """A page with plain line ends, in whichever encoding an editor saved it."""
    if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return re.sub(r"\r\n?", "\n", raw.decode("utf-16", errors="replace"))
    # Line by line, since a merge can leave one person's UTF-8 beside another's Windows-1252.
    lines = (line.removeprefix(codecs.BOM_UTF8) + b"\n" for line in raw.splitlines())
    return "".join(line.decode() if line.isascii() else decoded(line) for line in lines)


def _typed_text(page: str, is_generated: Callable[[str], bool]) -> Typed:
    typed: Typed = defaultdict(list)
    for side in _sides_of_conflicts(page.split("\n")):
        for owner, lines in _typed_pieces(side, is_generated):
            if lines := _trimmed(lines):
                typed[owner] = _merged(typed[owner], lines)
    return dict(typed)


def _sides_of_conflicts(lines: Lines) -> list[Lines]:
    """The page as each side of a merge had it, or just the page if it has no conflict marks."""
    if not any(line.startswith(("<<<<<<<", ">>>>>>>")) for line in lines):
        return [lines]
    sides: tuple[Lines, Lines] = ([], [])
    hunk: list[tuple[str, Lines]] = []  # the marks of an open conflict, each with the lines after it
    for line in lines:
        mark = match[1] or match[2] if (match := _CONFLICT.fullmatch(line.rstrip())) else None
        seen = [earlier for earlier, _ in hunk]
        if mark == "<<<<<<<" or (hunk and mark in ("|||||||", "=======") and "=======" not in seen):
            hunk.append((mark, []))
        elif mark == ">>>>>>>":
            for earlier, section in hunk:
                # What follows ||||||| is the common ancestor, which both sides have since changed.
                if earlier != "|||||||":
                    sides[earlier == "======="].extend(section)
            hunk = []
        else:
            for target in [hunk[-1][1]] if hunk else sides:
                target.append(line)
    return [side + [line for _, section in hunk for line in section] for side in sides]


def _typed_pieces(lines: Lines, is_generated: Callable[[str], bool]) -> Iterator[tuple[str, Lines]]:
    marks = _marks(lines)
    for (start, above), (stop, below) in zip([(-1, None), *marks], [*marks, (len(lines), None)], strict=True):
        between = lines[start + 1 : stop]
        owner = above["owner"] if above else _TOP
        if (above is None or above["side"] == "end") and (below is None or below["side"] == "begin"):
            yield owner, between
        elif above is None or above["checksum"] != _checksum(between):
            # Someone typed inside a block or deleted a mark, or git mixed two versions.
            kept = "\n".join(line for line in between if not line.strip() or not is_generated(line))
            yield owner, re.sub(r"\n{3,}", "\n\n", kept).split("\n")


def _merged(ours: Lines, theirs: Lines) -> Lines:
    """Every line of two versions of a text, with what they share only once."""
    if not {line for line in ours if line.strip()} & set(theirs):
        return _trimmed([*ours, "", *theirs])
    lines: Lines = []
    for change, start, stop, their_start, their_stop in difflib.SequenceMatcher(None, ours, theirs).get_opcodes():
        lines += ours[start:stop] + ([] if change == "equal" else theirs[their_start:their_stop])
    return lines


def _trimmed(lines: Lines) -> Lines:
    filled = [number for number, line in enumerate(lines) if line.strip()]
    return lines[filled[0] : filled[-1] + 1] if filled else []


def _checksum(lines: Sequence[str]) -> str:
    return f"{zlib.crc32(''.join(''.join(lines).split()).encode(errors='replace')):08x}"


def _gist(line: str) -> str:
    """A line without the spaces and dashes that a Markdown formatter changes."""
    return re.sub(r"[\s-]+", "", line) or line
