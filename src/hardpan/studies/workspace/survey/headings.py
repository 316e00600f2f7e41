"""The words of a survey file, in lower case: which axis a heading names, and which unit a text states."""

import functools
import re
from collections.abc import Iterator
from itertools import takewhile
from typing import Literal, NamedTuple

from hardpan.storage.csv_tables import UNIT_IN_HEADING

AXES = {
    "distance": "distance|dist|x|station|sta|stn|chainage|chain|ch|offset|off|easting|northing",
    "height": "height|ht|h|z|y|elevation|elev|elv|el|level|lvl|lev|rl|gl|altitude|alt|depth",
}
Role = Literal["survey", "target"]
# The words that tell several columns of heights apart, in order of preference.
_ROLES = {"survey": ("as[ _-]?built", "ground|surface|existing"), "target": ("design|formation|invert|bed",)}
_QUALIFIER = rf"(?:horizontal|horiz|cumulative|reduced|{'|'.join(_ROLES['survey'] + _ROLES['target'])})[ _.-]*"
_FOOT = "(?:ft|feet|foot)"
_METRES = {
    "m|met(?:re|er)s?": 1.0,
    "cm|centimet(?:re|er)s?": 0.01,
    "mm|millimet(?:re|er)s?": 0.001,
    rf"(?:u\.?s\.?[ _-]?(?:survey[ _-]?)?|survey[ _-]?|s){_FOOT}|{_FOOT}[ _-]?(?:us|\(us\))": 1200 / 3937,
    f"(?:international |decimal |i)?{_FOOT}": 0.3048,
    "in|inch(?:es)?": 0.0254,
}
_DATUM = "a?m?sl|a?od|ahd|nap|nh?n|ngf|bgl|navd ?88|ngvd ?29|above .*"
_UNIT = re.compile(rf"[#(\[ ]*(?:in )?(?:(?:{_DATUM}),? )?({'|'.join(_METRES)})\.?(?:[ ,_]*(?:{_DATUM}))?[)\] ]*")
_HEADING = re.compile(rf"[#\s]*((?:{_QUALIFIER})?({'|'.join(AXES.values())})(?:[ _]\(?[xyz]\)?)?)\.?{UNIT_IN_HEADING}")
# In prose, "in" and "foot" are units only at the end of a phrase.
_MENTION = re.compile(
    r"(\b\d[\d.,]* ?)?(?<![a-z])(?!(?:in|foot)[ _]+[\w(\[])"
    rf"({'|'.join(_METRES)}|[kd]m|(?:kilo|deci)met(?:re|er)s?|yds?|yards?|imperial)(?![^\W_])"
)
_BOTH_AXES = "unit|uom|dim|dimension|measurement|value|length|coordinate|all|profile|section|survey|trench"
_FILLER = r"and|are|is|in|of|given|measured|shown|expressed|\d+|[a-d]"


class Heading(NamedTuple):
    axis: str
    name: str
    unit: str  # as it is written, or empty


@functools.lru_cache
def metres_in(unit: str) -> float | None:
    match = _UNIT.fullmatch(unit)
    return next(size for spelling, size in _METRES.items() if re.fullmatch(spelling, match[1])) if match else None


def heading(cell: str) -> Heading | None:
    match = _HEADING.fullmatch(re.sub(r"\br\.l\b", "rl", cell))
    # `height_error` is some other column, but `height (yd)` is this one in a unit that will be refused.
    if not match or (match[4] and not metres_in(match[4])):
        return None
    axis = "distance" if re.fullmatch(AXES["distance"], match[2]) else "height"
    return Heading(axis, match[1], match[3] or match[4] or "")


def for_role(places: list[int], cells: list[str], role: Role | None) -> list[int]:
    """Those of these columns of heights that are the survey's, or the target's. All, if their names do not tell."""
    named = ([place for place in places if re.search(words, cells[place])] for words in (_ROLES[role] if role else ()))
    return next(filter(None, named), places)


def unit_column_axes(cell: str) -> set[str]:
    """The axes whose unit stands under a heading such as `unit` or `z_units`. Empty for any other heading."""
    rest, found = re.subn(r"units?( of measure(ment)?)?|uom", " ", cell)
    meanings = [_axes_meant(word) for word in re.findall("[a-z]+", rest)]
    return (_narrowest(meanings) or set(AXES)) if found and None not in meanings else set()


def units_in(text: str) -> Iterator[tuple[str, set[str]]]:
    """Each unit in prose, with the axes that it is stated for. `accuracy in mm` states it for none."""
    if metres_in(text):
        yield text.strip("#()[] "), set(AXES)
        return
    mentions = list(_MENTION.finditer(text))
    for match in (match for match in mentions if not match[1]):  # not `a 300 mm pipe`
        before = re.findall(r"[^\W_]+", text[: match.start()][-200:])
        axes = _narrowest(list(takewhile(lambda axes: axes is not None, map(_axes_meant, reversed(before)))))
        if re.match(r"[)\]]? ?[:=,;]? ?-?\d", text[match.end() :]):  # `rod height (ft): 6`
            axes = set()
        if axes or match[2] not in ("m", "in", "foot"):
            yield match[2], axes
    if not mentions and (unknown := re.search(r"\bunits? ?[:=] ?(?!metric|si\b)(\S+)", text)):
        yield unknown[1], set()


def _axes_meant(word: str) -> set[str] | None:
    """None for a word that is no part of a statement of units."""
    for axis, direction in (("distance", "horizontal"), ("height", "vertical")):
        if re.fullmatch(f"({AXES[axis]}|{direction})s?", word):
            return {axis}
    return set(AXES) if re.fullmatch(f"({_BOTH_AXES})s?", word) else set() if re.fullmatch(_FILLER, word) else None


def _narrowest(meanings: list[set[str] | None]) -> set[str]:
    """`all heights` are the heights alone."""
    known = [axes for axes in meanings if axes]
    return set().union(*([axes for axes in known if len(axes) == 1] or known))
