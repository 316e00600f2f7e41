"""The manual's commands run as written. Pages that are not named here are run by the tests of their own modes.

A command that takes minutes, serves a page or needs the reader's own files is not run, but must still be valid.
"""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from hardpan.cli.command import checked_command, parse_arguments
from hardpan.config.composing import Composer
from hardpan.runs.folder import list_runs
from tests.builders.configs import write_config
from tests.builders.page_examples import DOCS, run_examples

pytestmark = pytest.mark.slow

ROOT = DOCS.parent
PAGES = [ROOT / "README.md", *DOCS.glob("*.md")]
# With episodes of one step, one iteration holds enough episodes at level 100 to be promoted.
SHORT_TRAINING = ["curriculum=fixed", "task.episode_seconds=0.15", "max_iterations=1", "suite=default"]


def as_a_reader_would(arguments):
    if not any(argument.startswith("mode=") or argument == "smoke=true" for argument in arguments):
        return [*arguments, *SHORT_TRAINING]
    runs = [run.id for run in list_runs(Path("outputs")) if not run.info().smoke]
    batches = sorted(Path("outputs").glob("fee_benchmarks/*/report.md"), key=lambda path: path.stat().st_mtime)
    return [
        argument.replace("RUN", runs[0]).replace("BATCH", str(batches[-1].parent)) if runs else argument
        for argument in arguments
    ]


def test_the_workflow_runs_from_smoke_to_promotion(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for page in ("workflow.md", "tracking.md", "ledger.md"):
        run_examples(page, as_a_reader_would)
    ledger = tmp_path / "docs" / "experiments"
    assert {folder.name for folder in (ledger / "promoted").iterdir()} == {"default", "hard_soil"}
    assert (ledger / "done.md").read_text().count("thin cuts run a little deep") == 1


def test_the_training_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_examples("training.md", as_a_reader_would)
    assert len(list_runs(Path("outputs"))) == 2


@pytest.mark.parametrize(
    "page", ["architecture.md", "clusters.md", "machines.md", "configuration.md", "physics.md", "search.md"]
)
def test_a_reference_page_runs(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    run_examples(page)
    assert capsys.readouterr().out


def test_the_readme_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shorter = {"mode=play": ["width=320"], "mode=benchmark": ["smoke=true"], "mode=workspace": ["smoke=true"]}
    run_examples("../README.md", lambda arguments: [*arguments, *shorter.get(arguments[0], [])])
    for made in ("*.mp4", "benchmark_results_asphalt_like.json", "workspace.json"):
        assert list(Path("outputs").rglob(made)), made


def test_the_readmes_make_targets_exist():
    targets = set(re.findall(r"(?:^|`)make (\w+)", (ROOT / "README.md").read_text(), re.MULTILINE))
    assert targets and targets <= set(re.findall(r"^(\w+):", (ROOT / "Makefile").read_text(), re.MULTILINE))


def test_the_formats_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROOT / "tests" / "samples" / "trajectory_v1.npz", "episode.npz")
    names = run_examples("formats.md")
    assert names["header"]["kind"] == "trajectory"
    assert names["SURVEY"].accept({"kind": "survey", "format": 1, "depth_cm": 50}, "old")["depth_m"] == 0.5


def commands_that_are_not_run(page):
    """Those in running text, and in blocks of other languages than bash."""
    text = re.sub(r"^```bash\n.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE).replace("\\\n", "")
    return re.findall(r"(?:^|`)(?:python -m app|hardpan) ([^`\n]+)", text, re.MULTILINE)


@pytest.mark.parametrize("page", [*filter(commands_that_are_not_run, PAGES)], ids=lambda page: page.name)
def test_commands_that_are_not_run_are_valid(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, content in re.findall(r"^```yaml\n# (\S+\.yaml)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE):
        write_config(tmp_path, name, content)
    for command in commands_that_are_not_run(page):
        arguments = parse_arguments(shlex.split(re.sub(r"=N\b", "=1", command), comments=True))
        checked = checked_command(Composer(arguments.config_dirs), arguments.overrides)
        if checked.cfg.mode == "machine" and "mass=" in command:  # Later commands name the file that it writes.
            checked.run()


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text()):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors_of(target), link


def test_the_index_lists_every_page():
    index = (DOCS / "README.md").read_text()
    assert [page.name for page in DOCS.glob("*.md") if f"({page.name})" not in index] == ["README.md"]
