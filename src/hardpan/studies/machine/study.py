"""`mode=machine`: a machine's data sheet, and a new machine file from a maker's sheet or a URDF."""

from typing import Any

from hardpan.config import Config, fingerprint
from hardpan.config.arm import level_stroke
from hardpan.config.plausibility import implausible_values
from hardpan.config.schema.machine import DIRECTIONS, BoundedDrive, MachineConfig
from hardpan.errors import HardpanError
from hardpan.output import say, warn
from hardpan.runs.folder import slug
from hardpan.studies.machine.draft import Draft, from_sheet, from_urdf
from hardpan.studies.machine.files import ESTIMATE, check_output, validated, write_machine
from hardpan.studies.machine.options import MachineOptions
from hardpan.studies.machine.working_range import WorkingRange
from hardpan.task.feasibility import refuse_impossible_task
from hardpan.viewing.tables import Table

# The document's key, with its row in the data sheet.
_FIGURES = {
    "mass_kg": ("Operating mass", "{:,.0f} kg"),
    "boom_length_m": ("Boom", "{:.2f} m"),
    "stick_length_m": ("Stick", "{:.2f} m"),
    "bucket_length_m": ("Bucket, from pivot to edge", "{:.2f} m"),
    "bucket_width_m": ("Bucket width", "{:.2f} m"),
    "bucket_capacity_m3": ("Bucket capacity", "{:.3g} m³"),
    "bucket_force_n": ("Bucket force", "{:,.0f} N"),
    "stick_force_n": ("Stick force", "{:,.0f} N"),
    "max_reach_m": ("Greatest reach", "{:.2f} m"),
    "max_depth_m": ("Greatest depth", "{:.2f} m"),
    "max_height_m": ("Greatest height", "{:.2f} m"),
}
_GATES = {
    "close": ("A scoop ends within this of the turn axis", "m"),
    "high": ("with the edge this high", "m"),
    "curl": ("and the bucket tipped up by", "rad"),
    "min_reach": ("The edge stays beyond", "m"),
    "max_reach": ("and within", "m"),
    "max_height": ("and below", "m"),
    "max_soil_speed": ("Its greatest speed in the soil", "m/s"),
    "max_overshoot": ("Its greatest depth below the target", "m"),
}


def run_machine(cfg: Config, options: MachineOptions) -> dict[str, Any]:
    if options.output is None:
        return _describe(cfg)
    check_output(options.output)
    draft = _from_urdf(options) if options.urdf else from_sheet(options.figures)
    machine = validated(draft.data, options.output.stem)
    if level_stroke(machine) is None:
        raise HardpanError(_why_it_cannot_dig(machine, options))
    cfg = cfg.for_machine(machine)
    for key, warning in implausible_values(cfg, {}).items():
        if key not in options.figures:  # Composing has judged those.
            warn(warning)
    document = _describe(cfg)

    sources = [f"urdf={options.urdf.name}"] if options.urdf else []
    sources += [f"{name}={value:g}" for name, value in options.figures.items()]
    header = f"Written by mode=machine {' '.join(sources)}\nSI units. Replace each estimate that you know better."
    write_machine(options.output, draft.data, draft.notes, header)
    say(f"Wrote {options.output}. Each value in it that is an {ESTIMATE} says so.")
    chosen = [f"{group}={cfg.choices[group]}" for group in ("experiment", "task", "soil") if group in cfg.pinned]
    command = cfg.next_command(*chosen, f"machine={options.output}") if document["feasible"] else None
    say(f"To train on it:\n  {command}" if command else "Change the file or the task before you train on it.")
    return document | {"file": options.output, "next_command": command}


def _from_urdf(options: MachineOptions) -> Draft:
    from hardpan.studies.machine import urdf, urdf_geometry, urdf_search  # SciPy is slow to import

    assert options.urdf
    robot = urdf.read_urdf(options.urdf)
    arm = urdf_search.find_arm(robot, options.urdf_joints.model_dump(exclude_none=True))
    edge = urdf_search.find_edge(robot, arm, options.urdf_edge)
    return from_urdf(urdf_geometry.measure(robot, arm, edge), options.figures)


def _why_it_cannot_dig(machine: MachineConfig, options: MachineOptions) -> str:
    if not options.urdf:
        return (
            "An arm of these proportions cannot cut along the ground. Check boom_length, stick_length and the bucket."
        )
    ranges = [f"'{drive.urdf.name}' {_span(drive.range)}" for drive in machine.joints.arm if drive.urdf]
    return (
        f"{options.urdf}: within its joints' limits, the arm cannot cut along the ground. With angles that grow "
        f"downward from a straight, level arm, they are: {', '.join(ranges)}. The boom's pivot is "
        f"{machine.boom_pivot[1]:.2f} m high."
    )


def _describe(cfg: Config) -> dict[str, Any]:
    machine, bucket, working_range = cfg.machine, cfg.machine.bucket, WorkingRange(cfg.machine)
    parts = (machine.base, machine.boom, machine.stick, machine.telescope, bucket)
    figures = {
        "mass_kg": sum(part.mass for part in parts if part),
        "boom_length_m": machine.boom.length,
        "stick_length_m": machine.stick.length,
        "bucket_length_m": bucket.length,
        "bucket_width_m": bucket.width,
        "bucket_capacity_m3": bucket.capacity,
        "bucket_force_n": machine.joints.J_EE_PITCH.effort / bucket.length,
        "stick_force_n": machine.joints.J_STICK.effort / (machine.stick.length + bucket.length),
        "max_reach_m": working_range.furthest(1).real,
        "max_depth_m": -working_range.furthest(-1j).imag,
        "max_height_m": working_range.furthest(1j).imag,
    }
    sheet = [(name, form.format(figures[key])) for key, (name, form) in _FIGURES.items()]
    say(Table("Data sheet", ("", machine.name), sheet))
    say(_joints(machine))
    has_gates = cfg.task.is_scoop and level_stroke(machine) is not None
    gates = {key: getattr(cfg.task.rules, key) for key in _GATES} if has_gates else {}
    rows = [(_GATES[key][0], key, f"{value:g} {_GATES[key][1]}") for key, value in gates.items()]
    say(Table(f"The task {cfg.task.name} on it", ("", "task.rules", ""), rows, labels=2))
    if problem := _obstacle(cfg):
        warn(problem)
    elif gates:
        say("\nIt can reach the task's gates, and hold a full bucket there.", "green")
    plot = cfg.output_root / "machines" / f"{slug(machine.name)}-{fingerprint(machine)[:6]}.png"
    working_range.plot(plot, cfg.task.rules if gates else None)
    say(f"Working range: {plot}")
    verdict = {"gates": gates, "feasible": not problem, "problem": problem, "plot": plot}
    return {"machine": machine.name, "joints": list(machine.joints.by_name), **figures, **verdict}


def _obstacle(cfg: Config) -> str | None:
    try:
        # Sizing fails for an arm that cannot dig. Composing lets this mode go on, so that it can show why.
        refuse_impossible_task(cfg.for_machine(cfg.machine))
    except HardpanError as error:
        return str(error).removesuffix(" mode=machine shows its range.")
    return None


def _joints(machine: MachineConfig) -> Table:
    rows = []
    for name, drive in machine.joints.by_name.items():
        valves = [machine.valve(name, direction) for direction in DIRECTIONS]
        either_way = [
            _span((min(valve[key][0] for valve in valves), max(valve[key][1] for valve in valves)))
            for key in ("delay", "lag")
        ]
        speeds = " / ".join(dict.fromkeys(f"{machine.top_speed(name, direction):.3g}" for direction in DIRECTIONS))
        travel = _span(drive.range) if isinstance(drive, BoundedDrive) else "endless"
        rows.append((name, travel, speeds, f"{drive.effort:,.0f}", *either_way))
    header = ("", "range [rad]", "speed +/− [rad/s]", "effort [N·m]", "delay [s]", "lag [s]")
    note = "Angles grow downward." + (" J_TELE is in m, m/s and N, and adds to the stick." if machine.telescope else "")
    return Table("Joints", header, rows, note)


def _span(ends: tuple[float, float]) -> str:
    return " to ".join(dict.fromkeys(f"{end:.3g}" for end in ends))
