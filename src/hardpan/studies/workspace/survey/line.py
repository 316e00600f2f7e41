"""Where a job's line lies: on the map, and among the stations of its files."""

import math

from hardpan.errors import HardpanError
from hardpan.studies.workspace.options import MAX_LENGTH, WorkspaceConfig
from hardpan.studies.workspace.site import Frame
from hardpan.studies.workspace.survey.profile_csv import Profile
from hardpan.studies.workspace.survey.surfaces import Surface, shared_system

_MIN_LENGTH = 0.5  # [m]


def place_line(workspace: WorkspaceConfig, survey: Surface | Profile | None, target: Surface | Profile | None) -> Frame:
    """All but its datum, which takes the ground."""
    start = workspace.design.far
    profiles = [file for file in (target, survey) if isinstance(file, Profile)]
    if workspace.design.length:
        first, last = profiles[0].distance[[0, -1]] if profiles else (0, 0)
        fits_from_zero = first <= 0 and last >= workspace.design.length
        _require_length(workspace.design.length, "workspace.design.length", "")
        return Frame(start=start, length=workspace.design.length, first_station=0 if fits_from_zero else first)
    if not workspace.line:
        first, last = profiles[0].distance[[0, -1]]
        hint = "If it is not in metres, name the unit in its heading, as in 'station (mm)'."
        _require_length(last - first, f"workspace.target: {workspace.target}", hint)
        return Frame(start=start, length=last - first, first_station=first)

    if isinstance(target, Surface) and not survey:
        raise HardpanError(f"{target.source} does not tell where the ground is. Give that as workspace.survey.")
    crs, unit = shared_system([file for file in (survey, target) if isinstance(file, Surface)])
    (east, north), (to_east, to_north) = workspace.line
    length = math.hypot(to_east - east, to_north - north) * unit
    _require_length(
        length, "workspace.line", "Give its ends as [[E,N],[E,N]] in the survey's coordinates, not degrees."
    )
    return Frame(
        start=start,
        length=length,
        first_station=_first_station(profiles, length),
        origin=(east, north),
        heading=math.atan2(to_north - north, to_east - east),
        crs=crs,
        unit=unit,
    )


def _first_station(profiles: list[Profile], length: float) -> float:
    """A profile that is as long as the line begins with it. Otherwise the line begins at station 0."""
    spans = [profile.distance[[0, -1]] for profile in profiles]
    for first, last in spans:
        if math.isclose(last - first, length, rel_tol=0.01):
            return float(first)
    for first, last in spans:
        if first >= length or last <= 0:
            raise HardpanError(
                f"workspace.line is {length:.1f} m long, and a profile has the stations {first:g} to {last:g} m, so it "
                "is unclear where they meet. Count the stations from the line's start, or give both one length."
            )
    return 0.0


def _require_length(length: float, source: str, hint: str) -> None:
    if not _MIN_LENGTH <= length <= MAX_LENGTH:
        raise HardpanError(f"{source} is {length:.6g} m long, and a job is {_MIN_LENGTH} to {MAX_LENGTH} m. {hint}")
