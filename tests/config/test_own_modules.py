"""A module of terms is imported for the user who named it, and for nobody who only holds their files."""

import shutil
import sys

import pytest

import hardpan
from hardpan.config import own_modules
from hardpan.runs.folder import list_runs
from tests.builders.cli import Cli
from tests.builders.configs import write_config

pytestmark = pytest.mark.slow

TERM = "task.observations.policy.rake.func=lab_terms:rake"
# It passes a built-in term off as its own, so that no kernel is compiled for it.
SOURCE = "from hardpan.task.observations import __name__, rake"


def start_anew(patch, state):
    """As a new process of the user whose state folder this is."""
    patch.delitem(sys.modules, "lab_terms", raising=False)
    patch.setattr(own_modules, "_named_in_this_process", set())
    patch.setenv("XDG_STATE_HOME", str(state))


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = write_config(tmp_path_factory.mktemp("lab"), "lab_terms.py", SOURCE)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        start_anew(patch, folder / "state")
        document = Cli(folder).json(TERM, "smoke=true", "suite=default")
        del sys.modules["lab_terms"]
        yield (
            folder,
            {"run": document["run_id"], "checkpoint": document["checkpoint"], "result": document["results"][0]},
        )


@pytest.fixture
def names(lab, cli, tmp_path, monkeypatch):
    """The lab's files, in the output folder of a stranger who could import the module."""
    shutil.copytree(lab[0] / "outputs", cli.output_root)
    start_anew(monkeypatch, tmp_path / "state")
    yield lab[1]
    sys.modules.pop("lab_terms", None)


@pytest.mark.parametrize(
    "command",
    [
        "mode=benchmark policy={checkpoint} smoke=true",
        "mode=play results={result} episode=0",
        "mode=export policy={run}",
        "resume={run} max_iterations=4",
        "resume={run} max_iterations=4 cluster=slurm dry_run=true",
    ],
)
def test_a_strangers_file_imports_nothing(cli, names, command):
    batches = sorted(cli.output_root.glob("fee_benchmarks/*"))
    outcome = cli(*command.format(**names).split())
    assert outcome.code == 1 and "HARDPAN_ALLOW_MODULES=lab_terms" in outcome.err
    assert "lab_terms" not in sys.modules
    assert sorted(cli.output_root.glob("fee_benchmarks/*")) == batches


def test_a_strangers_failed_run_is_not_resubmitted(cli, names):
    list_runs(cli.output_root)[0].set_state("FAILED")
    assert "HARDPAN_ALLOW_MODULES=lab_terms" in cli.refusal("mode=resubmit", f"runs=[{names['run']}]")


def test_the_author_goes_on_in_a_new_process_without_being_asked(cli, lab, names, monkeypatch):
    start_anew(monkeypatch, lab[0] / "state")
    assert cli.json(f"resume={names['run']}", "max_iterations=4")["results"]


def test_a_job_may_import_what_its_submitter_may(cli, lab, names, monkeypatch):
    start_anew(monkeypatch, lab[0] / "state")
    script = cli.json("mode=benchmark", f"policy={names['run']}", "cluster=slurm", "dry_run=true")["script"]
    assert "\nexport HARDPAN_ALLOW_MODULES=lab_terms\n" in script


def test_the_variable_allows_exactly_what_it_names(names, monkeypatch):
    cfg = hardpan.load_policy(names["checkpoint"]).config
    monkeypatch.setenv("HARDPAN_ALLOW_MODULES", "lab,lab_terms.other")
    with pytest.raises(hardpan.HardpanError, match="'lab_terms'"):
        hardpan.make_env(cfg)
    monkeypatch.setenv("HARDPAN_ALLOW_MODULES", "lab, lab_terms")
    assert hardpan.make_env(cfg).num_envs == cfg.num_envs


def test_own_terms_work_where_nothing_can_be_remembered(names, tmp_path, monkeypatch):
    (tmp_path / "a file").touch()
    start_anew(monkeypatch, tmp_path / "a file")
    assert hardpan.make_env(hardpan.load_config([TERM, "smoke=true", f"output_root={tmp_path}"])).num_envs == 64


def test_a_path_is_no_module(cli):
    assert "not the name of a module" in cli.refusal("+task.rewards.fill.func='../terms.py:fill'", "smoke=true")
