"""Values in the wrong unit are refused or warned of, and those of real machines are not."""

import logging
import math
import re
from typing import get_args

import pytest
from pydantic import BaseModel

from hardpan.config import load_config, stored_config
from hardpan.config.composing import Composer
from hardpan.config.hydra import shipped_groups
from hardpan.config.modes import mode_names, options_class
from hardpan.config.overrides import Override
from hardpan.config.plausibility import implausible_values, quantities
from hardpan.config.root import Config
from hardpan.config.schema.task import PREDICATES
from hardpan.config.schema.units import ByName, Quantity
from hardpan.errors import HardpanError
from tests.builders.configs import refusal, write_config

pytestmark = pytest.mark.slow

COMPOSER = Composer()

WITHOUT_A_UNIT = {
    r"AgentConfig\..*": "PPO's hyperparameters",
    r"\w+Curriculum\.(level|step)": "levels",
    r"RewardTerm\.weight|RewardStage\.bonus|Thresholds\.value|ContractConfig\.action_rate_weights": "rewards and costs",
    r"ObservationTerm\.scale": "a free factor",
    r"Termination\.(easiest_)?threshold": "only the user's own function knows its unit",
    r"WorkspaceConfig\.line": "in the survey's coordinates",
    r"Parts\..*": "relative odds",
    r"\w*Soil\w*\.cavity_factor|SoilModelConfig\.tolerance": "pure numbers",
}


def load(*arguments):
    return COMPOSER.load([Override.parse(argument) for argument in arguments])


def parts_of(kind):
    return [kind, *(part for argument in get_args(kind) for part in parts_of(argument))]


def floats_without_a_unit(model):
    for name, field in model.model_fields.items():
        parts = parts_of(field.rebuild_annotation())
        if float in parts and not any(isinstance(part, Quantity | ByName) for part in parts):
            yield f"{model.__name__}.{name}"
        for part in parts:
            if isinstance(part, type) and issubclass(part, BaseModel):
                yield from floats_without_a_unit(part)


def test_every_float_key_has_a_unit_and_a_range_or_a_reason_for_having_none():
    bare = {key for model in (Config, *map(options_class, mode_names())) for key in floats_without_a_unit(model)}
    assert {key for key in bare if not re.fullmatch("|".join(WITHOUT_A_UNIT), key)} == set()
    assert all(any(re.fullmatch(pattern, key) for key in bare) for pattern in WITHOUT_A_UNIT)


@pytest.mark.parametrize("group", shipped_groups())
def test_no_shipped_option_gets_a_warning(group):
    for option in COMPOSER.files.options(group):
        assert implausible_values(load(f"{group}={option}"), {}) == {}


# Sizes in the units of the config, written here apart from the schema's, so that a wrong factor there shows.
SLIPS = {
    "m": {"cm": 0.01, "mm": 0.001},
    "m²": {"cm²": 1e-4, "mm²": 1e-6},
    "m³": {"litres": 0.001},
    "rad": {"degrees": math.radians(1)},
    "s": {"ms": 0.001},
    "minutes": {"s": 1 / 60},
    "m/s": {"cm/s": 0.01, "mm/s": 0.001},
    "rad/s": {"deg/s": math.radians(1)},
    "kg": {"t": 1e3},
    "kg·m²": {"t·m²": 1e3},
    "N": {"kN": 1e3},
    "N·m": {"kN·m": 1e3},
    "Pa": {"kPa": 1e3},
    "W": {"kW": 1e3},
    "N/m³": {"kN/m³": 1e3, "kg/m³": 9.81, "g/cm³": 9810},
    "a ratio": {"percent": 0.01},
    "GB": {"MB": 1 / 1024},
}
GATE = dict(zip(PREDICATES, [0.02, 0.9, 0.5, 0.2, 0.3, 3.6, 0.05, 5], strict=True))
SAMPLED, ERRORS = ("angle", "velocity", "torque", "fill"), ("noise", "bias", "gain_error")
# Keys that are null or zero as shipped, where no slip would show.
FILLED_IN = {
    "train": {
        "max_minutes": 600,
        **{f"sensors.{name}.{error}": 0.015 for name in (*SAMPLED, "ground", "target") for error in ERRORS},
        **{f"sensors.{name}.latency": [0.02, 0.08] for name in SAMPLED},
        "sensors.scan_interval": 2,
        "soil_model": {"name": "particles", "voxel": 0.05},
        "soil.loose_cover": [0.3, 1],
        "soil.layers": {"hardpan": {"probability": 0.5, "depth": 0.3, "thickness": 0.2, "added_cohesion": 1e5}},
        "machine.hydraulics.dead_band": [0, 0.08],
        "machine.hydraulics.pump": {"flow": 1.5, "power": 5e4},
        "machine.base.tracks": {"length": 3, "width": 2.5},
        "machine.joints.J_BOOM.effort_curve": [0.7, 1, 0.7],
        "machine.joints.J_BOOM.positive": {"speed": 0.4, "dead_band": 0.1, "delay": 0.3, "lag": 0.2, "gain": 1},
        "cluster.memory_per_cpu_gb": 4,
        "terrain.bank_share": 0.5,
        "terrain.design": load("task=grading").terrain.design,
        **{f"task.rules.stretch_{key}": value for key, value in (("lead_in", 0.4), ("end", 3.1), ("setback", 2.5))},
        "task.starts.bearing_offset": [0.15, 0.5],
        "task.easiest_rules.max_side_force": 16000,
        "task.staged_reward": {"stages": [{"name": "only", "rewards": {}, "gate": GATE}]},
        "suite.cases.default.soil.loose_cover": [0.3, 1],
        "suite.cases.default.partial_share": 0.2,
        "suite.cases.default.delay": [0.35, 0.6],
    },
    "workspace": {"workspace.design.width": 2},
    **{mode: {"bearing": 0.5, "depth_margin": 0.1, "timeout": 0.2} for mode in ("ros", "parity")},
    "readiness": {"thresholds": {"approach": 0.5, "fill": 0.5, "phase": 0.5, "value": 0.5, "time": 0.5}},
}
# A rule between two keys refuses these first, and guesses at no unit.
REFUSED_OTHERWISE = {"task.map.near", "task.rules.max_reach", "workspace.design.near"}


def complaint(cfg, changes):
    try:
        return " ".join(implausible_values(cfg.updated(changes), {}).values())
    except HardpanError as error:
        return str(error)


def test_each_usual_slip_of_each_physical_key_is_caught_and_its_unit_is_named():
    unexplained, seen = set(), set()
    for mode in sorted(mode_names(), key=lambda mode: mode != "train"):
        cfg = load(f"mode={mode}").updated(FILLED_IN.get(mode, {}))
        for key, (quantity, values) in quantities(cfg).items():
            for unit, size in SLIPS[quantity.unit.name].items() if key not in seen else ():
                wrong = [value / size for value in values]
                said = complaint(cfg, {key: wrong if len(wrong) > 1 else wrong[0]})
                assert said, f"{key} in {unit} passes"
                if not (key in said and re.search(rf"(not|or|like) {re.escape(unit)}[ ).]", said)):
                    unexplained.add(key)
            seen.add(key)
    assert unexplained == REFUSED_OTHERWISE
    assert len(seen) > 150


def machine(tonnes, boom, stick, bucket, width, capacity, torques, inertia, pivot):
    """The masses of the links are usual shares of the whole."""
    lengths = {"boom": boom, "stick": stick, "telescope": 0.1, "bucket": bucket}
    shares = {"base": 0.8, "boom": 0.09, "stick": 0.04, "telescope": 0.02, "bucket": 0.025}
    efforts = dict(zip(["J_TURN", "J_BOOM", "J_STICK", "J_EE_PITCH"], torques, strict=True))
    keys = {f"{link}.length": length for link, length in lengths.items()}
    keys |= {f"{link}.mass": share * tonnes * 1000 for link, share in shares.items()}
    keys |= {f"joints.{joint}.effort": torque for joint, torque in efforts.items()}
    keys |= {"bucket.width": width, "bucket.capacity": capacity, "bucket.plate_length": 0.6 * bucket}
    keys |= {"base.turn_inertia": inertia, "boom_pivot": pivot}
    return {f"machine.{key}": value for key, value in keys.items()}


SIZES = {
    "1 t": machine(1, 1.35, 0.8, 0.4, 0.3, 0.02, [1200, 5000, 4500, 3200], 120, [0.4, 0.5]),
    "50 t": machine(50, 7.0, 3.4, 1.9, 1.9, 3.0, [170e3, 1.4e6, 900e3, 550e3], 160e3, [0.2, 2.3]),
}


@pytest.mark.parametrize("size", SIZES)
def test_a_machine_of_any_usual_size_passes_and_its_values_in_thousands_do_not(size):
    cfg = load().updated(SIZES[size])
    assert implausible_values(cfg, {}) == {}
    for key, value in SIZES[size].items():
        if key.endswith(("effort", "mass", "inertia")):
            assert re.search(rf"{key}=.*\(not (kN·m|t)", complaint(cfg, {key: value / 1000}))


@pytest.mark.parametrize(
    ("argument", "advice"),
    [
        ("machine.joints.J_TURN.effort=120", "If you meant kN·m, write 120000."),
        ("machine.base.mass=9.86", "If you meant t, write 9860."),
        ("task.rules.max_overshoot=10", "If you meant cm, write 0.1."),
        ("task.lookout=[0,15,30,60,100]", "If you meant cm, write [0,0.15,0.3,0.6,1]."),
    ],
)
def test_an_implausible_value_gets_one_warning_in_python_and_in_a_dry_sweep(cli, caplog, argument, advice):
    load_config([argument])
    ((_, level, text),) = caplog.record_tuples
    assert (level, text.startswith(argument), text.endswith(advice)) == (logging.WARNING, True, True)
    outcome = cli("-m", "seed=0,1", argument, "dry_run=true")
    assert (outcome.code, outcome.err.count("warning:"), outcome.err.count(argument)) == (0, 1, 1)


def test_a_boom_effort_in_kilonewton_metres_is_named_as_such_and_is_not_trained_on(cli):
    said = cli.refusal("machine.joints.J_BOOM.effort=300", "dry_run=true")
    assert "If you meant kN·m, write 300000." in said and "cannot finish a scoop" in said


def test_an_impossible_eased_rule_is_refused():
    assert refusal(["task.easiest_rules.curl=-6"]).endswith("If you meant degrees, write -0.1047.")


def test_a_warning_names_the_file_and_is_not_repeated_for_the_single_case(tmp_path, caplog):
    write_config(tmp_path, "terrain/mine.yaml", "defaults: [mixed]\nground: {bump_width: [5, 10]}\n")
    load_config(["terrain=mine", "suite=single"], [tmp_path])
    assert [text.endswith("terrain/mine.yaml)") for text in caplog.messages] == [True]


def test_a_threshold_is_judged_by_the_function_that_takes_it():
    term = {"kind": "dense", "weight": 1, "threshold": 3}
    assert "meant cm" in complaint(load(), {"task.rewards.mine": term | {"func": "too_deep"}})
    assert complaint(load(), {"task.rewards.too_deep": term | {"func": "my_terms:too_deep"}}) == ""


def test_a_stored_config_with_slips_opens_silently(caplog):
    data = load().to_dict()
    data["machine"]["base"]["mass"], data["task"]["easiest_rules"]["curl"] = 9.86, -6
    cfg = load("max_iterations=9").laid_over(stored_config(data, "a run"))
    assert (cfg.machine.base.mass, cfg.task.easiest_rules["curl"], caplog.messages) == (9.86, -6, [])


@pytest.mark.parametrize(
    ("subject", "row"),
    [("machine=generic_14t", "machine.base.mass=9860 kg, 400 to 80000"), ("mode=workspace", "tolerance=0.05 m, 0.002")],
)
def test_help_shows_units_and_ranges(cli, subject, row):
    assert row in " ".join(cli(subject, "--help").out.split())
