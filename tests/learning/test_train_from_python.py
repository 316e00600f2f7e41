import json
import subprocess
import sys
from pathlib import Path

import pytest

import hardpan

pytestmark = pytest.mark.slow

TINY = ("num_envs=32", "task.starts.count=64", "threads=1", "suite=default", "contract.num_envs=2", "max_iterations=1")
PROGRAM = """
import json, sys, hardpan
kept, *folders = sys.argv[1:4]
first = hardpan.train(hardpan.load_config([*folders, *sys.argv[4:]]))
resumed = hardpan.train(hardpan.load_config([*folders, f"resume={first['run_id']}", "max_iterations=2"]))
assert json.loads(json.dumps(first)) == first
with open(kept, "w") as file:
    json.dump([first, resumed], file)
"""


def folders(cli):
    return [f"output_root={cli.output_root}", f"ledger_dir={cli.ledger_dir}"]


def test_train_is_silent_resumes_and_returns_what_the_command_line_prints(cli, tmp_path):
    kept = tmp_path / "kept.json"
    done = subprocess.run([sys.executable, "-c", PROGRAM, kept, *folders(cli), *TINY], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    first, resumed = json.loads(kept.read_text())
    assert (resumed["run_id"], resumed["samples"]) == (first["run_id"], 2 * 32 * 24)
    assert f"benchmark of `{first['run_id']}@2`" in (cli.ledger_dir / "done.md").read_text()

    # With its budget spent, the run only repeats its benchmark, into another batch.
    printed = cli.json(f"resume={first['run_id']}")
    names = [[Path(path).name for path in document.pop("results")] for document in (printed, resumed)]
    assert printed == resumed and names == [["benchmark_results_default.json"]] * 2


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["mode=status"], "this is one of mode=status"),
        (["cluster=slurm"], "To submit to slurm, use the command line"),
        (["num_envs=1"], "fewer than agent.minibatches"),
        (["resume=nothing"], "There is no run 'nothing'"),
    ],
)
def test_train_refuses_before_it_writes_anything(cli, overrides, message):
    with pytest.raises(hardpan.HardpanError, match=message):
        hardpan.train(hardpan.load_config([*folders(cli), *overrides]))
    assert not cli.output_root.exists()


def test_train_points_to_load_config_when_it_is_given_overrides():
    with pytest.raises(hardpan.HardpanError, match=r"hardpan\.load_config"):
        hardpan.train(["+experiment=hard_soil"])
