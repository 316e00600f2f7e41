"""Refuses a scoop that the machine cannot finish, before any time is spent on learning it."""

import numpy as np

from hardpan.config import Config
from hardpan.config.arm import GRAVITY, arm_postures, holding_loads
from hardpan.errors import HardpanError

_EXTENSIONS = 18


def refuse_impossible_task(cfg: Config) -> None:
    """Some posture must open all three gates, and there the arm and the base must hold a full bucket."""
    if not cfg.task.is_scoop:
        return
    machine, rules = cfg.machine, cfg.task.rules

    def postures(furthest: float, lowest: float, least_curl: float) -> np.ndarray:
        reach = np.linspace(rules.min_reach, max(furthest, rules.min_reach), 40)[:, None, None]
        height = np.linspace(lowest, max(rules.max_height, lowest), 12)[:, None]
        q, possible = arm_postures(machine, reach, height, -least_curl - np.linspace(0, 0.6, 4), _EXTENSIONS)
        return q[possible]

    def refusal(key: str, cause: str) -> HardpanError:
        return HardpanError(
            f"{key}: {machine.name} cannot finish a scoop, since {cause}. mode=machine shows its range."
        )

    if rules.high >= rules.max_height:
        raise refusal(f"task.rules.high={rules.high:g}", f"the episode ends above max_height={rules.max_height:g} m")
    if not len(postures(rules.max_reach, 0.0, rules.curl)):
        raise refusal(f"task.rules.curl={rules.curl:g}", "its joints cannot tip the bucket up that far")
    if not len(postures(rules.max_reach, rules.high, rules.curl)):
        raise refusal(f"task.rules.high={rules.high:g}", "it cannot lift a curled bucket that high")
    if rules.close <= rules.min_reach or not len(q := postures(rules.close, rules.high, rules.curl)):
        raise refusal(f"task.rules.close={rules.close:g}", "it cannot bring a curled, lifted bucket that near")

    heaviest = max(soil.ranges.unit_weight[1] for soil in cfg.soil.components())
    payload = rules.full_fill * machine.bucket.capacity * heaviest / GRAVITY
    shares, pressure_centre = holding_loads(machine, q, payload)
    worst = np.max(list(shares.values()), axis=0)
    allowed = rules.max_torque_ratio if machine.compensation == "after_clip" else 1.0
    if worst.min() > allowed:
        joint = max(shares, key=lambda name: shares[name][worst.argmin()])
        effort = getattr(machine.joints, joint).effort
        needed = f"a full bucket of {payload:,.0f} kg takes {effort * worst.min():,.0f} N·m there"
        raise refusal(f"machine.joints.{joint}.effort={effort:g}", needed)
    if (nearest := np.abs(pressure_centre[worst <= allowed]).min()) > rules.max_pressure_centre:
        cause = f"with a full bucket its weight rests {nearest:.2f} m out, and it tips. See machine.base"
        raise refusal(f"task.rules.max_pressure_centre={rules.max_pressure_centre:g}", cause)
