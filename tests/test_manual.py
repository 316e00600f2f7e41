"""The manual's commands run as written. Pages that are not named here are run by the tests of their own modes."""

import re
from pathlib import Path

import pytest

from hardpan.runs.folder import list_runs
from tests.builders.page_examples import DOCS, run_examples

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
    assert (ledger / "done.md").read_text().count("thin cuts run a little deep") == 2


def test_the_training_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_examples("training.md", as_a_reader_would)
    assert len(list_runs(Path("outputs"))) == 2


def test_the_example_project_trains(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.syspath_prepend(ROOT / "examples" / "my_project")
    run_examples("extending.md")
    logged = "".join(run.metrics_path.read_text() for run in list_runs(Path("outputs")))
    assert "Reward/hard_push" in logged and "Reward/stage_bonus" in logged


@pytest.mark.parametrize("page", ["architecture.md", "clusters.md", "configuration.md", "physics.md"])
def test_a_reference_page_runs(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    run_examples(page)
    assert capsys.readouterr().out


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
