"""What happens between two scoops: swinging, dumping and driving. These are timed, and not simulated."""

import math

from hardpan.config import Config
from hardpan.studies.workspace.records import Attempt
from hardpan.studies.workspace.site import Site
from hardpan.studies.workspace.spoil import SLOPE
from hardpan.studies.workspace.window import Window

_SETBACK = 0.6  # [m] from a trench's rim to its spoil: the two feet of OSHA 1926.651(j)(2)
_ROOM = 2.0  # times the trench's section that is kept free for a heap's, which swells and lies unevenly
_SOIL_DENSITY = 2000.0  # [kg/m³]
_SETTING_OFF = 3.0  # [s] that each move loses in starting and stopping


class Cycle:
    def __init__(self, cfg: Config, site: Site, travel_speed: float) -> None:
        self._machine, self._speed = cfg.machine, travel_speed
        self._reach = cfg.task.starts.reach[0]
        # The links are rods out to the bucket, which is full one way and empty the other.
        machine, load = cfg.machine, _SOIL_DENSITY * cfg.machine.bucket.capacity / 2
        at_the_end = (machine.boom.mass + machine.stick.mass) / 3 + machine.bucket.mass + load
        self._acceleration = machine.joints.J_TURN.effort / (machine.base.turn_inertia + at_the_end * self._reach**2)
        lane_width = site.cell_area / (site.x[1] - site.x[0])
        section = lane_width * float((site.ground - site.target).sum(axis=0).max())
        self._heap_y = float(site.y[-1] + lane_width / 2 + _SETBACK + math.sqrt(_ROOM * section / SLOPE))

    def dump_place(self, window: Window) -> tuple[float, float]:
        """[m] x and y: on the heap's line to the left of the job, as far out as the arm holds a full bucket."""
        return window.x + math.sqrt(max(self._reach**2 - (self._heap_y - window.y) ** 2, 0)), self._heap_y

    def swing_seconds(self, window: Window) -> float:
        """There and back, speeding up and braking with the cabin's whole torque."""
        x, y = self.dump_place(window)
        angle, top = math.atan2(y - window.y, x - window.x), self._machine.joints.J_TURN.speed
        peak = min(math.sqrt(angle * self._acceleration), top)
        return 2 * (angle / peak + peak / self._acceleration)

    def drive_seconds(self, window: Window, previous: Attempt | None) -> float:
        """To this stand and, where the heap is out of reach, to the heap and back."""
        ways = [2 * max(self._heap_y - window.y - self._reach, 0)]
        if previous:
            back, aside = abs(window.x - previous.stand_x_m), abs(window.y - previous.stand_y_m)
            # Tracks do not go sideways: the machine backs off by its own length, and comes in again.
            ways.append(back + (aside + 4 * self._machine.footing if aside else 0))
        return sum(way / self._speed + _SETTING_OFF for way in ways if way)
