"""`mode=identify`: the machine file and the report of a fit, or the commands to log."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from hardpan.config import Config
from hardpan.config.keys import set_key
from hardpan.config.schema.base import Range
from hardpan.config.schema.machine import DIRECTIONS, MachineConfig
from hardpan.deploy.ros.bags import is_bag
from hardpan.errors import HardpanError
from hardpan.output import say, warn
from hardpan.runs.folder import dated_name, slug
from hardpan.storage.atomic import write_text
from hardpan.studies.identify.bag_log import read_bag_log
from hardpan.studies.identify.findings import Findings, identify
from hardpan.studies.identify.logs import NAMES, read_log
from hardpan.studies.identify.options import IdentifyOptions
from hardpan.studies.identify.report import fit_table, remarks, write_report
from hardpan.studies.identify.sequence import STEP, command_sequence
from hardpan.studies.machine.files import FITTED, check_output, write_machine

_AMPLE_POWER = 1e6  # [W]


def run_identify(cfg: Config, options: IdentifyOptions) -> dict[str, Any]:
    """A joint's `delay`, `lag` and `dead_band` are the means of both directions, and None where the logs cannot tell.

    A range covers the fits to each run, or to stretches of a long one, with the fit's uncertainty and a margin. Where
    the speed jumps at the dead band's edge, the range reaches down to the dead band that suits the larger commands.
    """
    assert options.output
    output, machine = options.output, cfg.machine
    if not options.logs:
        return _write_commands(machine, output)
    check_output(output)
    logs = [
        read_bag_log(path, machine, options.ros) if is_bag(path) else read_log(path, machine)
        for path in dict.fromkeys(options.logs)
    ]
    # The matrices are narrow, and on a busy machine BLAS's threads only wait for each other.
    with threadpool_limits(1):
        found = identify(logs, machine)
    data, changes = machine.model_dump(mode="json"), _valve_changes(machine, found) | _pump_changes(machine, found)
    for key, (value, _) in changes.items():
        set_key(data, key, value)

    used = ", ".join(path.name for path in options.logs if path not in found.left_out)
    title = f"{machine.name}, with its hydraulics fitted to {used}"
    folder = cfg.output_root.absolute() / "identify" / dated_name(slug(output.stem))
    report, plot = write_report(found, title, folder)
    lines = [f"{heading}: {text}" for heading, texts in remarks(found).items() for text in texts]
    header = "\n".join([f"{title}.", f"Values without a comment are {machine.name}'s.", *lines])
    write_machine(output, data, {key: note for key, (_, note) in changes.items()}, header)
    say(fit_table(found))
    for line in lines:
        warn(line)
    say(f"Report: {report}\nMachine: {output}")
    return {
        "file": output.absolute(),
        "joints": {joint: _figures(found, joint) for joint in found.valves},
        "pump_flow": found.flow and found.flow.value,
        "untold": found.untold,
        "left_out": {str(path): reason for path, reason in found.left_out.items()},
        "notes": found.notes,
        "report": report,
        "plot": plot,
    }


def _figures(found: Findings, joint: str) -> dict[str, Any]:
    means = {key: found.mean(joint, key) for key in ("delay", "lag", "dead_band")}
    speeds = {f"speed_{way}": found.mean(joint, "speed", [way]) for way in DIRECTIONS}
    ways = {way: {key: told._asdict() for key, told in valve.items()} for way, valve in found.valves[joint].items()}
    return {**means, **speeds, "error": found.error(joint), **{str(way): valve for way, valve in ways.items()}}


def _valve_changes(machine: MachineConfig, found: Findings) -> dict[str, tuple[Any, str]]:
    """New values by dotted key, each with its comment."""
    changes: dict[str, tuple[Any, str]] = {"hydraulics.independent": (True, "each joint was fitted by itself")}
    for joint, valves in found.valves.items():
        drive = machine.joints.by_name[joint]
        if all("speed" in valve for valve in valves.values()):
            drive = drive.model_copy(update={"speed": round(found.mean(joint, "speed") or 0, 3)})
            changes[f"joints.{joint}.speed"] = drive.speed, f"{FITTED}: the mean of both directions"
        for way, valve in valves.items():
            prefix = f"joints.{joint}.{way}"
            changes |= {f"{prefix}.{key}": (told.range, f"{FITTED}: {told.value:g}") for key, told in valve.items()}
            if "gain" in valve:
                changes[f"{prefix}.gain"] = valve["gain"].value, f"{FITTED}; its scatter is in the speed's"
            if joint == "J_TURN" and "lag" in valve:
                # The simulator adds the time that the cabin takes to follow its valve, and the logs hold that already.
                inertias = np.array(_swing_inertias(machine))
                own = inertias[::-1] * machine.hydraulics.servo_droop * drive.speed / drive.effort
                lag = np.maximum(valve["lag"].range - own, 0.001).round(3).tolist()
                changes[f"{prefix}.lag"] = lag, f"{FITTED}: {valve['lag'].value:g}, less the simulated cabin's own"
                if "speed" in valve and inertias[0] * valve["speed"].value / drive.effort > 2 * valve["lag"].value:
                    found.notes.append(
                        f"{joint}, {way} direction: the simulated cabin will gather speed more slowly than the logged "
                        "one. Check joints.J_TURN.effort and base.turn_inertia."
                    )
    return changes


def _swing_inertias(machine: MachineConfig) -> Range:
    """[kg·m²] with the arm at half of its reach, and stretched out."""
    out, arm = machine.boom_pivot[0], 0.0
    for link in (machine.boom, machine.stick, machine.bucket):
        arm += link.mass * ((out + link.centre * link.length) ** 2 + link.length**2 / 12)
        out += link.length
    return machine.base.turn_inertia + arm / 4, machine.base.turn_inertia + arm


def _pump_changes(machine: MachineConfig, found: Findings) -> dict[str, tuple[Any, str]]:
    pump = machine.hydraulics.pump
    if found.flow:
        power = {} if pump else {"hydraulics.pump.power": (_AMPLE_POWER, "no limit: the logs hold no forces")}
        return {"hydraulics.pump.flow": (found.flow.range, f"{FITTED}: {found.flow.value:g}"), **power}
    if pump and pump.flow[0] < found.least_flow:
        flow = [max(end, found.least_flow) for end in pump.flow]
        return {"hydraulics.pump.flow": (flow, "raised to what the pump gave in the logs")}
    return {}


def _write_commands(machine: MachineConfig, output: Path) -> dict[str, Any]:
    if os.path.lexists(output):
        raise HardpanError(f"output={output} exists already, and is left as it is. Choose another name, or delete it.")
    start, commands = command_sequence(machine)
    rows = [",".join([f"{index * STEP:.2f}", *(f"{one + 0:g}" for one in row)]) for index, row in enumerate(commands)]
    write_text(output, "\n".join([",".join(["time", *(f"{NAMES[joint]}_command" for joint in start)]), *rows, ""]))
    posture, seconds = ", ".join(f"{NAMES[joint]} {q:g}" for joint, q in start.items()), round(len(rows) * STEP, 2)
    say(f"Commands for {seconds:.0f} s: {output}\nStart with an empty bucket, at [rad or m]: {posture}.")
    say("They are open loop, so the joints drift. Keep the whole working range clear, and be ready to stop.")
    return {"file": output.absolute(), "seconds": seconds, "start": start}
