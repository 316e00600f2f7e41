"""A machine or a bucket is a file, wherever it lies."""

import pytest

from hardpan.config import load_config, stored_config
from hardpan.config.files import conf_dir, dump_yaml, read_yaml
from hardpan.config.modes import mode_names, options_class
from hardpan.errors import HardpanError
from hardpan.evaluation.setting import settled
from hardpan.studies.machine.files import write_machine
from hardpan.studies.machine.sheet import estimate_machine

pytestmark = pytest.mark.slow

DITCHING = read_yaml(conf_dir() / "bucket" / "general_500l.yaml") | {"width": 1.8}
EIGHT_TONNES = estimate_machine(8000, 3.7, 1.7, 0.28, 55e3)


def write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(dump_yaml(data))
    return path


@pytest.mark.parametrize("machine", ["generic_14t", "tracked_22t"])
def test_a_bucket_replaces_the_machines_own_and_the_task_follows(machine, tmp_path):
    file = write(tmp_path / "bucket" / "ditching.yaml", DITCHING)
    for bucket in ("ditching", file):
        cfg = load_config([f"bucket={bucket}", f"machine={machine}"], [tmp_path])
        assert cfg.machine.bucket.model_dump() == DITCHING
        assert cfg.machine.boom == load_config([f"machine={machine}"]).machine.boom
        shipped = load_config([]).task.rules.strip_half_width
        assert cfg.task.rules.strip_half_width == pytest.approx(shipped * 1.8 / 1.4, rel=0.01)


def test_an_experiments_bucket_keeps_its_tweaks_and_goes_on_any_machine(tmp_path):
    write(tmp_path / "experiment" / "wide.yaml", {"bucket": "general_500l", "machine": {"bucket": {"width": 1.8}}})
    assert load_config(["+experiment=wide"], [tmp_path]).machine.bucket.model_dump() == DITCHING
    assert load_config(["+experiment=wide", "machine=tracked_22t"], [tmp_path]).machine.bucket.capacity == 0.5
    assert load_config(["+experiment=wide", "bucket=general_1300l"], [tmp_path]).machine.bucket.width == 1.25


def test_a_bucket_file_inherits_nothing_from_the_bucket_that_it_replaces(tmp_path):
    file = write(tmp_path / "half.yaml", {key: value for key, value in DITCHING.items() if key != "mass"})
    with pytest.raises(HardpanError, match=r"machine\.bucket\.mass' is missing"):
        load_config([f"bucket={file}"])


def test_a_chosen_bucket_goes_on_the_machine_of_a_policy():
    trained = load_config(["machine=tracked_22t"])
    cfg = settled(load_config(["mode=benchmark", "bucket=general_500l"]), trained)
    assert (cfg.machine.boom, cfg.machine.bucket.capacity) == (trained.machine.boom, 0.5)
    assert cfg.task.rules == load_config(["machine=tracked_22t", "bucket=general_500l"]).task.rules


def test_every_mode_that_takes_a_machine_takes_a_bucket():
    assert all(options_class(mode).accepts("bucket") == options_class(mode).accepts("machine") for mode in mode_names())


def test_a_run_on_a_machine_file_does_not_need_the_file_again(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    file = tmp_path / "lab 2" / "machine" / "ours.v2.yaml"
    written = write_machine(file, EIGHT_TONNES, {})
    cfg = load_config(["machine=lab 2/machine/ours.v2.yaml"])
    assert cfg.machine == written == load_config(["machine=ours.v2"], ["lab 2"]).machine
    assert written.name == "ours.v2"
    file.unlink()
    trained = stored_config(cfg.to_dict(), "the run")
    assert load_config([]).laid_over(trained).machine == written
    assert settled(load_config(["mode=benchmark"]), trained).machine == written
    with pytest.raises(HardpanError, match="no such YAML file"):
        load_config([f"machine={file}"])


def test_a_machine_file_anywhere_may_build_on_a_shipped_one(tmp_path):
    file = write(tmp_path / "slow.yaml", {"defaults": ["mini_2t", "_self_"], "hydraulics": {"delay": 0.5}})
    machine = load_config([f"machine={file}"]).machine
    assert (machine.name, machine.hydraulics.delay, machine.bucket.capacity) == ("slow", (0.5, 0.5), 0.05)


def test_each_written_value_carries_its_note_or_that_of_its_section(tmp_path):
    write_machine(tmp_path / "m.yaml", EIGHT_TONNES, {"boom": "estimate", "boom.length": "from the sheet"})
    assert "boom:\n  length: 3.7 # from the sheet\n  mass: 656 # estimate\n" in (tmp_path / "m.yaml").read_text()


def test_nothing_invalid_is_written_and_nothing_is_overwritten(tmp_path):
    with pytest.raises(HardpanError, match=r"machine\.boom\.length=3700.*mm"):
        write_machine(tmp_path / "m.yaml", EIGHT_TONNES | {"boom": EIGHT_TONNES["boom"] | {"length": 3700}}, {})
    assert not list(tmp_path.iterdir())
    (tmp_path / "m.yaml").write_text("mine")
    with pytest.raises(HardpanError, match="exists already"):
        write_machine(tmp_path / "m.yaml", EIGHT_TONNES, {})
    assert (tmp_path / "m.yaml").read_text() == "mine"
