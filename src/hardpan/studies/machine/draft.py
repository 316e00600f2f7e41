"""A whole machine from what is known of it: the sheet's figures, then what a URDF credibly says, then estimates."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from hardpan.config.arm import GRAVITY
from hardpan.config.keys import ABSENT, get_key, leaves, set_key
from hardpan.output import warn
from hardpan.studies.machine.files import ESTIMATE, FROM_SHEET, FROM_URDF
from hardpan.studies.machine.sheet import estimate_machine

if TYPE_CHECKING:
    from hardpan.studies.machine.urdf_geometry import Measured

_KEYS = {f"{link}_length": f"{link}.length" for link in ("boom", "stick", "bucket")} | {
    "bucket_capacity": "bucket.capacity"
}
_LINKS = ("boom", "stick", "telescope", "bucket")
_HINGES = ("J_BOOM", "J_STICK", "J_EE_PITCH")
# A URDF's value that is further than this factor from its estimate is a placeholder.
_CREDIBLE = {"mass": 5, "effort": 5, "speed": 3}
_FORCE_OVER_WEIGHT = (0.2, 2.5)  # wide around the presets' 0.65 to 0.95


class Draft:
    """A machine file's content, with a note on the source of each value."""

    def __init__(self, figures: Mapping[str, float]) -> None:
        self.data: dict[str, Any] = {}
        self.notes: dict[str, str] = {}
        for key, value in leaves(estimate_machine(**figures)):
            self.set(key, value, "" if isinstance(value, str | bool) else ESTIMATE)

    def __getitem__(self, key: str) -> Any:
        return get_key(self.data, key)

    def set(self, key: str, value: Any, note: str) -> None:
        for leaf, item in leaves({key: value}):
            set_key(self.data, leaf, _rounded(item, 3 if note == ESTIMATE else 7))
            self.notes[leaf] = note

    def take_sheet(self, given: Mapping[str, float]) -> None:
        for figure in given.keys() & _KEYS:
            self.set(_KEYS[figure], given[figure], FROM_SHEET)
        if "bucket_force" in given:
            effort = given["bucket_force"] * self["bucket.length"]
            self.set("joints.J_EE_PITCH.effort", effort, f"{FROM_SHEET}: bucket_force × bucket.length")
        if "mass" in given:
            arm = sum(self[f"{link}.mass"] for link in _LINKS if link in self.data)
            note = f"{FROM_SHEET if self.notes['boom.mass'] == FROM_URDF else ESTIMATE}: mass, less the arm's"
            self.set("base.mass", given["mass"] - arm, note)
        if given.keys() >= {"mass", "bucket_force"}:
            ratio = given["bucket_force"] / (GRAVITY * given["mass"])
            if not _FORCE_OVER_WEIGHT[0] <= ratio <= _FORCE_OVER_WEIGHT[1]:
                warn(f"bucket_force is {ratio:.2g} of the weight, and 0.5 to 1 is usual. The units are N and kg.")


def from_sheet(given: Mapping[str, float]) -> Draft:
    draft = Draft(given)
    draft.take_sheet(given)
    return draft


def from_urdf(found: "Measured", given: Mapping[str, float]) -> Draft:
    exact, claimed = found.exact, _without_patterns(found.claimed)
    measured = {figure: exact[key] for figure, key in _KEYS.items() if key in exact}
    for figure in sorted(measured.keys() & given):
        if abs(given[figure] - measured[figure]) > 0.01:
            warn(f"{figure}={given[figure]:g} overrules the URDF's {measured[figure]:.3f} m.")
    figures = measured | dict(given)
    travel = exact.get("joints.J_TELE.range", (0, 0))[1]
    figures["stick_length"] += travel  # The boom must hold it at full stretch.
    guessed = _fill_in(figures, claimed)
    draft = Draft(figures)
    if travel:
        _add_telescope(draft, figures, travel)
    _take_geometry(draft, found)
    _take_credible(draft, claimed)
    draft.take_sheet(given)

    unused = [key for key in found.claimed if key.rpartition(".")[2] in _CREDIBLE and draft.notes[key] == ESTIMATE]
    if placeholders := [f"{_named(found, key)} {found.claimed[key]:g}" for key in unused]:
        warn(f"These look like placeholders in the URDF, and estimates replace them: {', '.join(placeholders)}.")
    if guessed:
        values = " ".join(f"{figure}={figures[figure]:.6g}" for figure in guessed)
        warn(f"The URDF does not tell {', '.join(guessed)}. Give the sheet's figures in place of these: {values}")
    return draft


def _without_patterns(claimed: Mapping[str, float]) -> dict[str, float]:
    """No real arm has one mass, effort or speed for all its links, or one joint that is far stronger than the rest."""
    kept = dict(claimed)
    hinges = [f"joints.{name}" for name in _HINGES]
    for kind, owners in (("mass", ("boom", "stick", "bucket")), ("effort", hinges), ("speed", hinges)):
        if len(values := {claimed.get(f"{owner}.{kind}") for owner in owners}) == 1:
            kept = {key: value for key, value in kept.items() if not (key.endswith(kind) and value in values)}
    _, middle, strongest = sorted(claimed.get(f"{hinge}.effort", 0) for hinge in hinges)
    if strongest > 10 * middle:
        kept = {key: value for key, value in kept.items() if not key.endswith("effort")}
    return kept


def _fill_in(figures: dict[str, float], claimed: Mapping[str, float]) -> list[str]:
    """Completes the five figures, and returns those that had to be guessed. The rules roughly fit the presets."""
    guessed = []

    def fill(figure: str, guess: float, urdfs: float = 0.0) -> float:
        if figure not in figures:
            figures[figure] = urdfs if _is_near(urdfs, guess, 5) else _rounded(guess, 2)
            guessed.extend([] if figures[figure] == urdfs else [figure])
        return figures[figure]

    total = sum(value for key, value in claimed.items() if key.endswith(".mass"))
    is_whole = claimed.get("base.mass", 0) > total / 2
    mass = fill("mass", 170 * (figures["boom_length"] + figures["stick_length"]) ** 2.25, total if is_whole else 0)
    capacity = fill("bucket_capacity", min(4.3e-5 * mass, (figures.get("bucket_length", 9) / 1.4) ** 3))
    lever = figures.get("bucket_length", 1.4 * capacity ** (1 / 3))
    fill("bucket_force", 17 * mass**0.9, claimed.get("joints.J_EE_PITCH.effort", 0) / lever)
    return guessed


def _add_telescope(draft: Draft, figures: Mapping[str, float], travel: float) -> None:
    length = figures["stick_length"] - travel
    draft.set("telescope", {"length": length, "mass": draft["stick.mass"] / 2, "centre": 0.5}, ESTIMATE)
    draft.set("joints.J_TELE", {"speed": travel / 4.5, "effort": figures["bucket_force"]}, ESTIMATE)  # generic_14t's
    draft.set("sizes_task", True, "")


def _take_geometry(draft: Draft, found: "Measured") -> None:
    exact = found.exact
    usual_pivot, usual_middle = draft["boom_pivot"], sum(draft["joints.J_EE_PITCH.range"]) / 2
    for key, value in exact.items():
        draft.set(key, value, FROM_URDF)
    for name in _HINGES:
        if f"joints.{name}.range" not in exact:
            warn(f"Joint {found.joints[name].label} has no limits, or placeholders. Its range is an estimate.")
    (out, up), boom = exact["boom_pivot"], found.joints["J_BOOM"].label
    if out < -0.01:
        warn(f"Joint {boom} lies {-out:.2f} m behind the turn axis. Hardpan's lies on it, and reaches that much more.")
    if is_low := up < usual_pivot[1] / 3:
        warn(f"Joint {boom} is {up:.2f} m above the root link, which cannot be on the ground. Check boom_pivot.")
    if is_low or out < 0:
        draft.set("boom_pivot", [max(out, 0.0), usual_pivot[1] if is_low else up], ESTIMATE if is_low else FROM_URDF)
    if "bucket.length" not in exact:
        bucket = "joints.J_EE_PITCH"
        shift = usual_middle - sum(draft[f"{bucket}.range"]) / 2
        draft.set(f"{bucket}.range", [end + shift for end in draft[f"{bucket}.range"]], ESTIMATE)
        draft.set(f"{bucket}.urdf.zero", draft[f"{bucket}.urdf.zero"] + shift, ESTIMATE)
        warn(
            f"No link marks the cutting edge, so the zero of joint {found.joints['J_EE_PITCH'].label} is an estimate. "
            "Before you drive the robot, add such a link to the URDF, or name it with urdf_edge=LINK."
        )


def _take_credible(draft: Draft, claimed: Mapping[str, float]) -> None:
    for key, value in claimed.items():
        owner, _, kind = key.rpartition(".")
        if kind in _CREDIBLE:
            is_credible = _is_near(value, draft[key], _CREDIBLE[kind])
        else:  # A centre of mass that was left out lies at the pivot.
            is_credible = draft.notes[f"{owner}.mass"] == FROM_URDF and 0.05 < value < (0.95 if kind == "centre" else 5)
        if is_credible:
            draft.set(key, value, FROM_URDF)
            for way in ("positive", "negative") if kind == "speed" else ():
                if draft[f"{owner}.{way}"] is not ABSENT:  # Its estimated speed would win.
                    set_key(draft.data, f"{owner}.{way}", ABSENT)


def _named(found: "Measured", key: str) -> str:
    *_, owner, kind = key.split(".")
    return f"{found.joints[owner].name if owner in found.joints else owner} {kind}"


def _is_near(value: float, estimate: float, factor: float) -> bool:
    return estimate / factor <= value <= estimate * factor


def _rounded(value: Any, digits: int) -> Any:
    if isinstance(value, list):
        return [_rounded(item, digits) for item in value]
    return float(f"{round(value, 6):.{digits}g}") + 0.0 if isinstance(value, float) else value
