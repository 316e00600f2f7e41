import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image
from sklearn.metrics import average_precision_score, roc_auc_score

from hardpan.storage.documents import read_json
from hardpan.studies.readiness.files import BRANCH, EPISODE, SETUP, SUMMARY
from tests.builders.cli import Cli
from tests.builders.page_examples import run_examples

pytestmark = pytest.mark.slow

SAMPLE = Path(__file__).parents[2] / "samples" / "readiness_v1"
SMALL = ("mode=readiness", "task.starts.count=128", "threads=1")


@pytest.fixture(scope="module")
def document(tmp_path_factory):
    return Cli(tmp_path_factory.mktemp("audit")).json(*SMALL, "policy=scripted:dig", "episodes=3", "show=1")


@pytest.fixture
def copy(document, tmp_path):
    return shutil.copytree(document["audit_dir"], tmp_path / "copy")


def rows_of(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def test_the_summary_agrees_with_scikit_learn_on_the_dense_csv(document):
    rows, summary = rows_of(document["csv"]), document["summary"]
    assert len(rows) == summary["steps"]
    for label, by_signal in summary["scores"].items():
        truth = [int(row[label]) for row in rows]
        for signal in ("approach", "fill", "phase", "time"):
            scores = [float(row[signal]) for row in rows]
            assert by_signal[signal]["auroc"] == pytest.approx(roc_auc_score(truth, scores))
            assert by_signal[signal]["auprc"] == pytest.approx(average_precision_score(truth, scores))
        assert by_signal["value"]["auroc"] is None
    assert min(summary["scores"]["y_ready"][signal]["auroc"] for signal in ("fill", "phase")) > 0.9
    assert summary["scores"]["y_pre"]["approach"]["auroc"] > summary["scores"]["y_pre"]["time"]["auroc"]


def test_the_debug_log_explains_every_label(document):
    folder = Path(document["audit_dir"])
    attempts = [json.loads(line) for line in (folder / "debug.jsonl").read_text().splitlines()]
    rows = rows_of(document["csv"])
    for oracle, label in {"entry": "y_pre", "lift": "y_ext"}.items():
        own = [attempt["success"] for attempt in attempts if attempt["oracle"] == oracle]
        assert [first and second for first, second in zip(own[::2], own[1::2], strict=True)] == [
            row[label] == "1" for row in rows
        ]


def test_a_shown_episode_gets_a_gif_and_keyframes(document):
    gif, *keyframes = map(Path, document["pictures"])
    episode = json.loads(gif.with_suffix(".json").read_text())
    assert episode["episode"] == 1
    with Image.open(gif) as animation:
        assert animation.n_frames > episode["steps"] / 2
    assert [path.stem.rpartition("_")[2] for path in keyframes] == ["start", "entry", "ready", "exit", "end"]
    assert f"step{episode['ready_step']:03}" in keyframes[2].name
    assert keyframes[0].read_bytes() != keyframes[2].read_bytes()


def test_a_success_that_the_task_declares_counts_as_one(document, copy, tmp_path):
    usual = document["summary"]
    commonest = next(iter(usual["outcomes"]))
    assert commonest in ("desired_full", "desired_close")
    for table in (copy / "episodes.csv", copy / "interventions.csv"):
        table.write_text(table.read_text().replace(commonest, "poked"))
    setup = json.loads((copy / "setup.json").read_text())
    setup["task"]["terminations"].append({"name": "poked", "kind": "success"})
    (copy / "setup.json").write_text(json.dumps(setup))
    own = Cli(tmp_path).json("mode=readiness", f"audit={copy}")["summary"]
    assert (own["timing"], own["interventions"]) == (usual["timing"], usual["interventions"])


def test_summaries_are_rebuilt_from_the_csvs_without_torch_or_warp(copy, tmp_path):
    summaries = {path: path.read_bytes() for path in [copy / "summary.json", *copy.glob("episodes/*.json")]}
    assert len(summaries) == 4
    for path in summaries:
        path.unlink()
    script = (
        "import sys, hardpan.cli.main as m; sys.exit(m.main(sys.argv[1:]) or bool({'torch', 'warp'} & {*sys.modules}))"
    )
    subprocess.run([sys.executable, "-c", script, "mode=readiness", f"audit={copy}"], check=True, cwd=tmp_path)
    assert {path: path.read_bytes() for path in summaries} == summaries


def test_a_rebuild_takes_other_thresholds_and_tables_saved_on_windows(cli, copy, document):
    (copy / "setup.json").unlink()
    for path in copy.glob("*.csv"):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    rebuilt = cli.json("mode=readiness", f"audit={copy}", "thresholds.fill=0.01")["summary"]["scores"]["y_ready"]
    before = document["summary"]["scores"]["y_ready"]
    assert rebuilt["time"] == before["time"]
    assert rebuilt["fill"]["boundary_error_mean"] < before["fill"]["boundary_error_mean"]


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("steps", lambda lines: lines[:-1], "was written with"),
        ("steps", lambda lines: [*lines[:-1], lines[-1][:20]], "truncated"),
        ("steps", lambda lines: [lines[0], *lines[:0:-1]], "not the steps of episodes.csv"),
        ("steps", lambda lines: [line.replace(",", ";") for line in lines], "no comma-separated column"),
        ("episodes", lambda lines: lines[:1], "not the steps of episodes.csv"),
        ("episodes", lambda lines: [line.replace(",1,3", ",2,3") for line in lines], "Update Hardpan"),
        ("interventions", lambda lines: [lines[0], *("9" + line for line in lines[1:])], "another audit"),
        ("interventions", lambda lines: [], "no comma-separated column"),
    ],
)
def test_a_damaged_table_is_refused_and_the_summary_stays(cli, copy, name, damage, message):
    path, summary = copy / f"{name}.csv", (copy / "summary.json").read_bytes()
    path.write_text("\n".join(damage(path.read_text().splitlines())))
    assert message in cli.refusal("mode=readiness", f"audit={copy}")
    assert (copy / "summary.json").read_bytes() == summary


def test_a_policy_that_never_digs_gets_no_scores_and_no_interventions(cli):
    shown = cli(*SMALL, "policy=scripted:idle", "episodes=1", "show=[]", "task.episode_seconds=1.5")
    assert "Only one class occurs" in shown.out
    assert "None became ready" in shown.out
    summary = json.loads(next(cli.output_root.glob("readiness/*/summary.json")).read_text())
    assert summary["scores"]["y_ready"]["fill"]["auroc"] is None
    assert summary["interventions"] == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "needs policy=... or audit=DIR"),
        (["audit=nowhere"], "nowhere"),
        (["audit=somewhere", "policy=scripted:dig"], "takes only thresholds"),
        (["policy=scripted:dig", "episodes=0"], "episodes"),
        (["policy=scripted:dig", "episodes=3", "show=[3]"], "0 to 2"),
        (["policy=scripted:dig", "thresholds.fil=0.3"], "fill"),
    ],
)
def test_bad_input_is_refused(cli, arguments, message):
    assert message in cli.refusal("mode=readiness", *arguments)


def test_the_stored_sample_still_opens_and_gives_its_summary(cli, tmp_path):
    rebuilt = cli.json("mode=readiness", f"audit={shutil.copytree(SAMPLE, tmp_path / 'sample')}")
    assert SUMMARY.stamp(rebuilt["summary"]) == read_json(SAMPLE / "summary.json", SUMMARY)
    assert read_json(SAMPLE / "setup.json", SETUP)["policy"]["name"] == "scripted:dig"
    assert read_json(SAMPLE / "episodes/episode_0000.json", EPISODE)["success"]
    assert BRANCH.accept(json.loads((SAMPLE / "debug.jsonl").read_text().splitlines()[0]), SAMPLE)["step"] == 0


def test_the_manuals_examples_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    run_examples("audits.md")
    sound, _, rest = capsys.readouterr().out.partition("Digging pays more than each")
    assert "bundled" in sound
    assert "warning" not in sound
    assert "(early:abandon) pays" in rest
    summary = json.loads(next(tmp_path.glob("outputs/readiness/*/summary.json")).read_text())
    assert summary["scores"]["y_ready"]["value"]["auroc"] is not None
