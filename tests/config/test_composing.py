import pkgutil
import shutil
import subprocess
import sys

import pytest
from hydra import compose, initialize_config_dir
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from hardpan.config import config_from_dict, load_config
from hardpan.config.composing import Composer
from hardpan.config.files import checkout_root, conf_dir, dump_yaml, read_yaml
from hardpan.config.hydra import shipped_groups
from hardpan.config.keys import all_values
from hardpan.config.modes import MODES, mode_names
from hardpan.config.overrides import Override
from hardpan.errors import HardpanError
from tests.builders.configs import refusal, write_config

COMPOSER = Composer()


def load(*arguments, composer=COMPOSER):
    return composer.load([Override.parse(argument) for argument in arguments])


@pytest.mark.parametrize("group", shipped_groups())
def test_every_shipped_option_is_valid_and_survives_storage(group, tmp_path):
    for option in COMPOSER.files.options(group):
        needs = [f"terrain.bank={tmp_path}"] if group == "terrain" and "bank" in option else []
        cfg = load(f"{group}={option}", *needs)
        (tmp_path / "config.yaml").write_text(dump_yaml(cfg.to_dict()))
        assert config_from_dict(read_yaml(tmp_path / "config.yaml")) == cfg
        assert cfg.choices[group] == option


def test_every_mode_has_its_defaults_and_its_function():
    assert COMPOSER.files.options("mode") == mode_names()
    assert all(callable(pkgutil.resolve_name(f"hardpan.{mode.run}")) for mode in MODES.values())


def test_a_checkout_uses_its_own_conf_from_any_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert conf_dir() == checkout_root() / "conf"
    assert load_config(["soil=asphalt_like", "num_envs=64"]).soil.cohesion == (500e3, 500e3)


def test_it_works_inside_a_users_hydra_app_and_leaves_that_app_alone(tmp_path):
    with initialize_config_dir(str(write_config(tmp_path, "mine.yaml", "lr: 3")), version_base="1.3"):
        assert load_config(["seed=4"]).seed == 4
        assert compose("mine").lr == 3


def test_a_config_is_immutable_and_updated_validates():
    cfg = load()
    with pytest.raises(ValidationError):
        cfg.seed = 1
    assert cfg.updated({"sim.decimation": 3, "soil": load("soil=soft").soil}).soil.name == "soft"
    with pytest.raises(HardpanError, match=r"sim\.decimation=0"):
        cfg.updated({"sim.decimation": 0})


@pytest.mark.parametrize(
    ("argument", "expected"),
    [
        ("soil.cohesoin=2", "Unknown key 'soil.cohesoin'. Did you mean 'soil.cohesion'?"),
        ("+soil.cohesoin=2", "Did you mean 'soil.cohesion'?"),
        ("++num_env=2", "Did you mean 'num_envs'?"),
        ("soil=sofft", "Did you mean 'soft'?"),
        ("+experiment=hard_sol", "Did you mean 'hard_soil'?"),
        ("mode=trian", "Did you mean 'train'?"),
        ("sim.soil_backend=wrap", "Did you mean 'warp'?"),
        ("num_envs=0", "num_envs=0: must be greater than or equal to 1"),
        ("num_envs=1e9", "must be less than or equal to 262144"),
        ("seed=true", "seed=true: must be a number"),
        ("seed=1,2", "Add -m"),
        ("soil=soft,random", "Add -m"),
        ("soil=[soft,random]", "one option"),
        ("seed.x=1", "'seed' holds a value"),
        ("max_minutes=nan", "max_minutes"),
        ("device=gpu", "auto, cpu, cuda"),
        ("soil.friction_angle=35", "not degrees"),
        ("machine.bucket.plate_angle=30", "not degrees"),
        ("machine.bucket.spill_rake=30", "not degrees"),
        ("machine.joints.J_BOOM.range=[-30,60]", "not degrees"),
        ("task.rules.curl=30deg", "a bare number. The unit is rad."),
        ("soil.cohesion=30kPa", "soil.cohesion=30kPa: must be a bare number. The unit is Pa."),
        ("+experiment=clay", "DIR/experiment/clay.yaml, add --config-dir DIR"),
        ("policy=scripted:dig", "mode=train does not use 'policy'"),
        ("typed_keys=[a]", "Unknown key"),
        ("seed=${nowhere}", "seed: Interpolation key 'nowhere' not found"),
        ("~soil", "choose one of"),
        ("output_root=", "the path is empty"),
        ("hard_soil", "key=value"),
    ],
)
def test_bad_input_is_refused_in_one_line_that_names_the_cause(argument, expected):
    with pytest.raises(HardpanError) as caught:
        load(argument)
    assert expected in str(caught.value)
    assert "\n" not in str(caught.value)


def test_a_mixture_beyond_one_is_refused_by_its_key():
    message = refusal(["+experiment=hard_soil", "soil.mixture.asphalt_like.probability=0.95"])
    assert message.startswith("soil.mixture: probabilities add up to 1.05")


def test_a_new_entry_of_an_open_mapping_needs_a_plus():
    term = "task.observations.policy.mine={scale:2,func:'my.terms:mine'}"
    assert f"write +{term}" in refusal([term])
    assert load(f"+{term}").task.observations.policy["mine"].scale == 2


def test_numbers_ranges_and_exponents_are_read_as_meant():
    cfg = load("soil.cohesion=2e4", "soil.friction_angle=[0.4,0.5]", "max_iterations=1e6", "num_envs=4_096")
    assert (cfg.soil.cohesion, cfg.soil.friction_angle) == ((2e4, 2e4), (0.4, 0.5))
    assert (cfg.max_iterations, cfg.num_envs) == (1_000_000, 4096)


@pytest.mark.parametrize(
    "text",
    ["a=b", "~x", "<1>", "a,b", "été 日本", "007", "1e6", "123_4", "true", "null", "${seed}", r"\${a", "[a]", "???"],
)
def test_text_is_taken_as_typed(text):
    # suite=single makes the config hold real interpolations as well.
    cfg = load(f"label={text}", f"ledger_dir=/{text}", "suite=single")
    assert (cfg.label, str(cfg.ledger_dir)) == (text, f"/{text}")


@pytest.mark.parametrize(
    ("typed", "runs"),
    [("[a,123_4]", ("a", "123_4")), ("a", ("a",)), ("[my run=1, 'x,y']", ("my run=1", "x,y")), ("a,b", ("a", "b"))],
)
def test_lists_of_text_are_taken_as_typed(typed, runs):
    assert load("mode=status", f"runs={typed}").options.runs == runs


def test_a_group_on_the_command_line_replaces_the_experiments_whole_subtree(tmp_path):
    write_config(tmp_path, "experiment/mine.yaml", "num_envs: 96\nsoil: {cohesion: 77000, adhesion: 5000}\n")
    composer = Composer([tmp_path])
    assert load("+experiment=mine", composer=composer).soil.cohesion == (77e3, 77e3)
    cfg = load("soil=soft", "+experiment=mine", composer=composer)
    assert (cfg.soil, cfg.num_envs) == (load("soil=soft").soil, 96)
    assert load("+experiment=mine", "agent=gpu_day", composer=composer).num_envs == load("agent=gpu_day").num_envs


def test_what_an_override_or_an_experiment_chose_is_pinned():
    cfg = load("+experiment=hard_soil", "task.starts.count=9000")
    assert [key for key in ("task", "task.starts", "soil", "experiment", "task.start", "seed") if cfg.pins(key)] == [
        "task",
        "task.starts",
        "soil",
        "experiment",
    ]


def test_smoke_caps_any_config_and_keeps_what_is_smaller():
    caps = read_yaml(conf_dir() / "smoke.yaml")
    cfg = load("agent=gpu_day", "max_iterations=9999", "smoke=true")
    assert (cfg.num_envs, cfg.max_iterations) == (caps["num_envs"], caps["max_iterations"])
    assert load("smoke=true", "max_iterations=1").max_iterations == 1


def test_typed_overrides_are_laid_over_a_stored_config():
    stored = load("+experiment=hard_soil", "seed=5", "label=${x}", "cluster=euler", "terrain.target_depth=0.3")
    typed = [Override.parse(argument) for argument in ("resume=R", "max_iterations=999", "terrain=rbf")]
    cfg = COMPOSER.load(typed).laid_over(stored)
    assert (cfg.seed, cfg.label, cfg.soil, cfg.max_iterations) == (5, "${x}", stored.soil, 999)
    assert (cfg.terrain, cfg.choices["terrain"]) == (load("terrain=rbf").terrain, "rbf")
    assert cfg.cluster.scheduler == "none"


def test_an_experiment_laid_over_a_stored_config_changes_only_its_own_keys(tmp_path):
    write_config(tmp_path, "experiment/mine.yaml", "soil: soft\nsim: {decimation: 3}\n")
    stored = load("sim.soil_backend=torch", "soil.adhesion=9000")
    cfg = Composer([tmp_path]).load([Override.parse("+experiment=mine")]).laid_over(stored)
    assert (cfg.sim.decimation, cfg.sim.soil_backend, cfg.soil) == (3, "torch", load("soil=soft").soil)


def test_a_resumed_smoke_run_keeps_its_larger_budget():
    assert load("max_iterations=50").laid_over(load("smoke=true")).max_iterations == 50


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(
    prefix=st.sampled_from(["", "", "+", "~"]),
    key=st.sampled_from([key for key, _ in all_values(load().to_dict())] + ["soil", "sim", "task.rules", "cluster"]),
    text=st.text(max_size=8)
    | st.floats().map(str)
    | st.sampled_from(["[1,2]", "[]", "{a:1}", "null", "${", "[[1],x]"]),
)
def test_any_override_gives_a_storable_config_or_a_refusal(prefix, key, text):
    try:
        cfg = load(f"{prefix}{key}={text}")
    except HardpanError as error:
        assert str(error)
    else:
        assert config_from_dict(cfg.to_dict()) == cfg


def test_a_refusal_imports_neither_torch_nor_warp_and_leaves_no_folder(tmp_path):
    program = (
        "import sys; from hardpan.cli.main import main;"
        "codes = main(['soil.cohesoin=2']), main(['-m', 'seed=0,-1', 'cluster=slurm']), main(['--help']);"
        "print(codes, {'torch', 'warp'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.splitlines()[-1] == "(1, 1, 0) set()"
    assert "Traceback" not in done.stderr
    assert list(tmp_path.iterdir()) == []


def test_an_edit_to_a_shipped_file_reaches_the_next_config_of_the_same_process(tmp_path, monkeypatch):
    shutil.copytree(conf_dir(), tmp_path / "conf")
    monkeypatch.setattr("hardpan.config.files.checkout_root", lambda: tmp_path)
    for seed in (1, 2):
        write_config(tmp_path, "conf/experiment/edited.yaml", f"seed: {seed}")
        assert load_config(["+experiment=edited"]).seed == seed


def test_an_edit_to_a_users_file_reaches_the_next_config_of_the_same_process(tmp_path):
    for number in (1, 2):
        write_config(tmp_path, "experiment/edited.yaml", f"seed: {number}")
        write_config(tmp_path, "ours.yaml", f"defaults: [mini_2t, _self_]\nname: ours_{number}")
        assert load_config(["+experiment=edited"], [tmp_path]).seed == number
        assert load_config([f"machine={tmp_path / 'ours.yaml'}"]).machine.name == f"ours_{number}"


@pytest.mark.parametrize(
    ("arguments", "schedule"),
    [
        ("+experiment=field agent.desired_kl=0.01", "linear"),
        ("agent.schedule=fixed agent.desired_kl=0.01", "fixed"),
        ("+experiment=field agent.desired_kl=0.01 agent.schedule=adaptive", None),
        ("+experiment=field", None),
    ],
)
def test_a_desired_kl_that_the_schedule_ignores_gets_a_warning(arguments, schedule, caplog):
    load_config(arguments.split())
    expected = f"agent.desired_kl has no effect under agent.schedule={schedule}."
    assert [message.startswith(expected) for message in caplog.messages] == [True] * bool(schedule)
