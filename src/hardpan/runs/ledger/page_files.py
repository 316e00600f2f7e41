"""Rewrites the ledger's pages around what people have typed into them.

A page is a row of generated blocks between marks. Typed text belongs to the block above it, and goes where that goes.
A block ends with a fingerprint of each of its lines, which tells them from text that was typed or merged into it.
"""

import base64
import codecs
import difflib
import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path

from hardpan.config.files import decoded
from hardpan.errors import HardpanError
from hardpan.runs.ledger.former_pages import CHANGING_LINES
from hardpan.runs.ledger.page_blocks import ARCHIVE, HEAD, LATEST, Blocks, Layout
from hardpan.storage.atomic import write_bytes
from hardpan.viewing.markdown import code

Lines = list[str]
Typed = dict[str, Lines]  # by the block that it belongs to

_TOP = "(top)"  # owns what is typed above the first block
_MARK = re.compile(r"\s*<!-- hardpan:(?P<side>begin|end) (?P<owner>\S+)(?: (?P<checksum>[0-9a-f]{8}))? -->\s*")
_LISTED = re.compile(r"<!-- hardpan:lines ((?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?) -->")
_CONFLICT = re.compile(r"(<{7}|\|{7}|>{7})(?: .*)?|(={7})")
_ORPHAN = "There are no records of this here. The text below it is kept."


def rewrite_pages(folder: Path, layout: Layout, former: Callable[[], Iterable[str]], damaged: Collection[str]) -> None:
    """`former` gives the lines of earlier layouts. The blocks of the runs `damaged` stay as and where they are."""
    on_disk = {name: _read(folder / name) for name in layout.pages}
    for path in (folder / ARCHIVE).glob("*.md"):
        name = f"{ARCHIVE}/{path.name}"
        if name not in on_disk and "<!-- hardpan:" in _as_text(raw := _read(path)) and not damaged:
            on_disk[name] = raw  # a page that is no longer needed
    texts = {name: _as_text(raw) for name, raw in on_disk.items()}
    pages = _keeping(damaged, {name: layout.pages.get(name, {}) for name in texts}, texts)

    @cache
    def generated() -> set[bytes]:
        lines = [line for blocks in pages.values() for block in blocks.values() for line in block]
        listed = (one for text in texts.values() for found in _LISTED.findall(text) for one in _unpacked(found))
        return {*listed, *map(_fingerprint, [*lines, *former(), _ORPHAN])}

    def is_generated(line: str) -> bool:
        return line.startswith(CHANGING_LINES) or bool(_LISTED.match(line.strip())) or _fingerprint(line) in generated()

    found = {name: _typed_text(texts[name], is_generated) for name in pages}
    home = {owner: name for name, blocks in pages.items() for owner in blocks if owner != HEAD}
    home = {guest: home[host] for guest, (host, _) in layout.guests.items() if host in home} | home
    typed: dict[str, Typed] = {name: {} for name in pages}
    for name, pieces in found.items():
        for owner, lines in pieces.items():
            destination = typed[home.get(owner, name)]
            destination[owner] = _merged(destination.get(owner, []), lines)

    def write(name: str, pieces: Typed) -> None:
        if not pages[name] and not pieces:
            (folder / name).unlink()
        elif (raw := _page(pages[name], pieces, layout.guests).encode(errors="replace")) != on_disk[name]:
            write_bytes(folder / name, raw)
            on_disk[name] = raw

    # Text that changes pages is first added to the new one, so that a kill in between doubles it and never loses it.
    for name in pages:
        if typed[name].keys() - found[name].keys():
            write(name, found[name] | typed[name])
    for name in pages:
        write(name, typed[name])


def _keeping(run_ids: Collection[str], pages: dict[str, Blocks], texts: dict[str, str]) -> dict[str, Blocks]:
    """The pages with the blocks that list these runs as `texts` have them."""
    entries = tuple(f"- {code(run_id)}" for run_id in run_ids)
    for name, text in texts.items() if run_ids else ():
        lines = text.split("\n")
        marks = _marks(lines)
        for (start, begin), (stop, end) in pairwise([(-1, None), *marks, (len(lines), None)]):
            block, owners = lines[start + 1 : stop], [mark["owner"] for mark in (begin, end) if mark]
            concerned = any(owner in run_ids for owner in owners) or any(line.startswith(entries) for line in block)
            if not concerned or _is_outside(begin, end):
                continue
            owner = owners[0]
            if begin is None or begin["checksum"] != _checksum(block):
                # Without its records, its generated lines may pass for typed ones. So no run's page is touched.
                return {name: blocks for name, blocks in pages.items() if name == LATEST}
            if owner != HEAD:
                pages = {
                    page: {one: own for one, own in blocks.items() if one != owner} for page, blocks in pages.items()
                }
            order = list(pages[name])
            above = [order.index(mark["owner"]) for number, mark in marks if number < start and mark["owner"] in order]
            order.insert(max(above, default=0) + 1, owner)
            kept = pages[name] | {owner: _trimmed([line for line in block if not _LISTED.match(line)])}
            pages[name] = {one: kept[one] for one in order}
    return pages


def _is_outside(above: re.Match[str] | None, below: re.Match[str] | None) -> bool:
    return (above is None or above["side"] == "end") and (below is None or below["side"] == "begin")


def _marks(lines: Lines) -> list[tuple[int, re.Match[str]]]:
    return [(number, mark) for number, line in enumerate(lines) if "<!--" in line and (mark := _MARK.fullmatch(line))]


def _page(blocks: Blocks, typed: Typed, guests: Mapping[str, tuple[str, str]]) -> str:
    following: dict[str | None, Blocks] = defaultdict(dict)
    for owner in sorted(typed.keys() - blocks.keys() - {_TOP}):
        host, line = guests[owner] if owner in guests and guests[owner][0] in blocks else (None, _ORPHAN)
        following[host][owner] = [line]
    in_order = [entry for host, lines in blocks.items() for entry in ((host, lines), *following[host].items())]
    parts = [typed.get(_TOP, [])]
    for owner, lines in (*in_order, *following[None].items()):
        listed = base64.b64encode(b"".join(dict.fromkeys(map(_fingerprint, filter(None, lines))))).decode()
        lines = [*lines, "", f"<!-- hardpan:lines {listed} -->"]
        parts.append([f"<!-- hardpan:begin {owner} {_checksum(lines)} -->", *lines, f"<!-- hardpan:end {owner} -->"])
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
        if _is_outside(above, below):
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


def _fingerprint(line: str) -> bytes:
    """Of a line without the spaces and dashes that a Markdown formatter changes."""
    gist = "".join(line.replace("-", "").split()) or line
    return zlib.crc32(gist.encode(errors="replace")).to_bytes(4)


def _unpacked(listed: str) -> list[bytes]:
    packed = base64.b64decode(listed)
    return [packed[start : start + 4] for start in range(0, len(packed), 4)]
