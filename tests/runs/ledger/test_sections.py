"""A sweep's section, the index of findings, and a ledger that outgrows its pages."""

import re
import shutil
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path

import pytest

from hardpan.runs.ledger import page_blocks
from hardpan.runs.ledger.page_blocks import generate_pages
from hardpan.runs.ledger.records import Benchmark, CaseScore, Launch, Note, Sighting
from hardpan.runs.ledger.store import Ledger
from tests.builders.git import commit_all, git, repository
from tests.builders.runs import contents

SAMPLE = Path(__file__).parents[2] / "samples" / "ledger_sweep_v1"
_minutes = count()


def later():
    return datetime(2026, 1, 1, tzinfo=UTC) + timedelta(minutes=2 * next(_minutes))


def state(run_id, name):
    at = later()
    return Sighting(run_id=run_id, at=at, since=at, state=name, cause=None, iteration=10, job=None, wandb=None)


def played(run_id, success, iteration=10, contract="c0ffee", case="default", **more):
    rates = {"success_rate": success, "success_interval": (0, 1), "negative_rate": 0, "dwell": None, "over_limit": None}
    score = CaseScore(name=case, hash=case, out_of_distribution=False, episodes=100, **rates, **more)
    about = {"iteration": iteration, "sha256": "0", "batch": "b", "suite": "default", "physics_version": 1}
    return Benchmark(run_id=run_id, at=later(), contract="fast", contract_hash=contract, scores=(score,), **about)


def run(run_id, sweep, success=None, *, ends="COMPLETED", purpose="Does it help?", parent=None, **departures):
    command = " ".join(["python -m app num_envs=64", *(f"{key}={value}" for key, value in departures.items())])
    code = {"commit": "ab" * 20, "uncommitted_changes": False, "task": "fee_excavation", "out_of_distribution": False}
    named = {"run_id": run_id, "label": None, "purpose": purpose, "sweep": sweep, "parent": parent}
    launch = Launch(at=later(), command=command, departures=departures, soil_mixture={"base": 1}, **named, **code)
    return [launch, state(run_id, ends), *([] if success is None else [played(run_id, success)])]


def note(text, *run_ids, sweep=None):
    at = later()
    return [Note(run_id=run_id, at=at, text=text, sweep=sweep) for run_id in run_ids]


def generated(*groups):
    layout = generate_pages(sorted((record for group in groups for record in group), key=lambda one: one.at), {})
    return {
        name: "\n".join(line for lines in blocks.values() for line in lines) for name, blocks in layout.pages.items()
    }


def rows(page):
    return [line.strip("| ").split(" | ") for line in page.splitlines() if line.startswith("|")][2:]


def record(folder, *groups):
    Ledger(folder).publish([], [one for group in groups for one in group])
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*.md")}


def type_below(page, owner, text):
    mark = f"<!-- hardpan:end {owner} -->\n"
    assert mark in page.read_text()
    page.write_text(page.read_text().replace(mark, f"{mark}\n{text}\n"))


def test_a_sweep_is_one_section_with_its_question_finding_pooled_table_and_one_launch():
    successes = {"a0": 0.7, "a1": 0.8, "a2": 0.9, "b0": 0.5, "b1": 0.6, "b2": None}
    runs = [run(name, "rates", success, lr=name[0], seed=int(name[1])) for name, success in successes.items()]
    page = generated(*runs, note("Keep a.", *successes))["done.md"]
    shown, _, folded = page.partition("<details>")
    assert re.findall("(?m)^##+ .*", page) == ["## rates"]
    for once in ("Does it help?", "Keep a.", "`python -m app num_envs=64`", "abababababab", "base 100%"):
        assert page.count(once) == shown.count(once) == 1
    assert [row[:4] for row in rows(page)] == [
        ["`lr=a`", "3", "10", "80.0% ± 10.0"],
        ["`lr=b`", "2 of 3", "10", "55.0% ± 7.1"],
    ]
    assert folded.count(": benchmark of") == 5 and "`b2` **With:** `lr=b seed=2`" in folded


def test_only_like_is_pooled_and_a_repeated_seed_counts_once():
    runs = [run("a", "s", 0.1, seed=0), run("again", "s", 0.2, seed=0, threads=1), run("b", "s", 0.4, seed=1)]
    strays = [played("b", 1.0, contract="other"), played("b", 1.0, iteration=20), played("a", 1.0, iteration=5)]
    assert rows(generated(*runs, strays)["done.md"]) == [["as launched", "2", "10", "30.0% ± 14.1", "0.0% ± 0.0"]]


def test_variants_of_different_contracts_say_so_until_all_have_played_one():
    records = [*run("a", "s", 0.5, machine="x"), *run("b", "s", machine="y"), played("b", 0.9, contract="beef")]
    page = generated(records)["done.md"]
    assert [row[3] for row in rows(page)] == ["`fast` (`c0ffee`)", "`fast` (`beef`)"] and "different contracts" in page
    page = generated(records, [played("a", 0.2, contract="beef")])["done.md"]
    assert [row[3] for row in rows(page)] == ["20.0%", "90.0%"] and "different contracts" not in page


@pytest.mark.parametrize("sweep", ["s", None])
def test_a_table_and_its_audit_name_the_machine_that_was_driven(sweep):
    elsewhere = played("a", 0.4).model_copy(update={"machine": "tracked_22t"})
    shown, _, folded = generated(run("a", sweep, machine="mini_2t"), [elsewhere])["done.md"].partition("<details>")
    assert "(`c0ffee`) on `tracked_22t`" in shown and "(`c0ffee`) on `tracked_22t`" in folded


def test_fine_tunes_of_parents_that_differ_only_in_seed_are_one_variant():
    parents = [run("p0", None, seed=0), run("p1", None, seed=1), run("q", None, lr=3)]
    tuned = [run(f"of_{name}", "s", 0.5, parent=f"{name}@10", init_from=name) for name in ("p0", "p1", "q")]
    found = rows(generated(*parents, *tuned)["done.md"])
    assert [row[:2] for row in found] == [["`init_from=p0@10`", "2"], ["`init_from=q@10`", "1"]]


def test_a_further_case_shows_its_headline():
    error = {"headline": "finished_rmse_m", "more": {"finished_rmse_m": 0.0172}}
    page = generated(run("a", "s", 0.5), [played("a", 0.9, case="ramps", **error)])["done.md"]
    assert "| ramps:<br>Success<br>Finished error |" in page and rows(page)[0][-1] == "90.0%<br>1.72 cm"


def test_the_newest_note_on_a_whole_sweep_is_its_finding_and_the_index_lists_all_newest_first():
    first = [*run("a", "s"), *run("b", "s"), *note("Too early.", "a", "b"), *run("x", None), *run("y", None)]
    unseen = run("c", "s")  # a teammate's, merged after the note was made
    notes = [*note("Settled.", "a", "b", sweep="s"), *note("Slow node.", "b"), *note("Both stall.", "x", "y")]
    pages = generated(first, unseen, notes)
    shown = pages["done.md"].partition("<details>")[0]
    assert "> Settled." in shown and "Too early." not in shown and "Slow node." not in shown
    assert re.findall(r"(?m)^- 2026\S+ (.*)", pages["README.md"]) == [
        "[x](done.md#x) and 1 more run: **Does it help?**<br>Both stall.",
        "[s](done.md#s), on `b`<br>Slow node.",
        "[s](done.md#s): **Does it help?**<br>Settled.",
        "[s](done.md#s), an earlier note<br>Too early.",
    ]


def test_users_text_stays_text_in_sections_tables_and_the_index(tmp_path):
    text = "</details> a|b [x](y) <!-- hardpan:end (page) -->"
    runs = [run("a", text, 0.5, purpose=text, key="p|q"), run("b", text, 0.5, purpose=text, key="`")]
    pages = record(tmp_path, *runs, note(text, "a", "b"), note(text + "!", "a"))
    assert pages["done.md"].count("</details>") == 1 and "</details>" not in pages["README.md"]
    assert "[x](y)" not in pages["done.md"] + pages["README.md"]
    assert [row[0] for row in rows(pages["done.md"])] == ["key=p\\|q", "`` key=` ``"]
    assert record(tmp_path) == pages


@pytest.mark.parametrize("inside", [False, True])
def test_text_typed_on_a_page_with_a_block_for_each_run_follows_the_sweeps_section(tmp_path, inside):
    for name in ("typed", "clean"):
        shutil.copytree(SAMPLE, tmp_path / name)
    page, run_id = tmp_path / "typed" / "done.md", "hard_soil-s0-261225-0745-ccfc"
    type_below(page, run_id, "Ran on the slow node.")
    if inside:
        page.write_text(page.read_text().replace(f"## {run_id}\n", f"## {run_id}\nInside.\n"))
    clean, typed = record(tmp_path / "clean")["done.md"], record(tmp_path / "typed")["done.md"]
    assert clean.count("> One seed each, 256 paired episodes") == 1 and "**Finding** (root" in clean
    added = [line for line in typed.removeprefix(clean).splitlines() if line and not line.startswith("<!--")]
    assert added == [f"About `{run_id}`:", *["Inside."] * inside, "Ran on the slow node."]
    assert contents(tmp_path / "typed" / "records") == contents(SAMPLE / "records")


def test_text_below_a_running_sweep_follows_it_when_its_last_run_ends(tmp_path):
    record(tmp_path, run("a", "s", ends="RUNNING"), run("b", "s", ends="RUNNING"))
    type_below(tmp_path / "running.md", "running:s", "Watch b.")
    assert "Watch b." in record(tmp_path, [state("a", "COMPLETED")])["running.md"]
    pages = record(tmp_path, [state("b", "FAILED")])
    assert "Watch b." in pages["done.md"] and "Watch b." not in pages["running.md"]
    assert "1 COMPLETED, 1 FAILED" in pages["done.md"]


@pytest.mark.parametrize("event", ["launch", "state", "benchmark", "note"])
def test_a_damaged_record_leaves_its_sweeps_section_and_the_index_as_they_were(tmp_path, event):
    before = record(tmp_path, run("a", "s", 0.5), run("b", "s", 0.7, seed=1), run("c", None), note("Fine.", "a", "b"))
    next(tmp_path.glob(f"records/a/*-{event}.json")).write_text("{")
    assert record(tmp_path) == before


@pytest.mark.slow
@pytest.mark.parametrize("page_lines", [450, 30], ids=["on one page", "while sections move to the archive"])
def test_two_clones_that_extend_one_sweep_merge_to_the_pages_of_all_records(tmp_path, monkeypatch, page_lines):
    monkeypatch.setattr(page_blocks, "PAGE_LINES", page_lines)
    ours, theirs, fresh = tmp_path / "ours", tmp_path / "theirs", tmp_path / "fresh"
    record(ours, run("old", "o", 0.1), run("a", "s", 0.5))
    repository(ours)
    git(tmp_path, "clone", "ours", "theirs")
    for seed, folder in enumerate((ours, theirs), start=1):
        type_below(folder / "done.md", "sweep:o", f"Typed by {folder.name}.")
        own = [run(f"{folder.name}{number}", f"{folder.name}{number}", 0.3) for number in range(2)]
        record(folder, *own, run(folder.name, "s", seed / 10, seed=seed), note(f"So says {seed}.", "a", sweep="s"))
        commit_all(folder)
    git(ours, "pull", "--no-rebase", theirs)
    shutil.copytree(ours / "records", fresh / "records")
    merged, typed = record(ours), re.compile(r"(\n+Typed by \w+\.)+")
    assert sorted(re.findall(r"Typed by (\w+)", "".join(merged.values()))) == ["ours", "theirs"]
    assert {name: typed.sub("", page) for name, page in merged.items()} == record(fresh)


def test_a_page_that_is_no_longer_needed_goes_but_typed_text_and_own_files_stay(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(page_blocks, "PAGE_LINES", 1)
        record(tmp_path, *(run(name, None) for name in "abcd"))
    type_below(tmp_path / "archive" / "done-1.md", "a", "About a.")
    type_below(tmp_path / "archive" / "done-2.md", "(page)", "About the page.")
    (tmp_path / "archive" / "mine.md").write_text("Mine.")
    pages = record(tmp_path)
    assert "About a." in pages["done.md"] and "archive/done-1.md" not in pages
    assert "About the page." in pages["archive/done-2.md"] and pages["archive/mine.md"] == "Mine."


@pytest.mark.parametrize("size", [1, 9, 1000], ids=["lone runs", "sweeps of nine", "one sweep"])
def test_at_1000_runs_no_page_passes_1000_lines_and_every_run_and_link_is_found(size):
    records = []
    for number in range(1000):
        sweep = f"s{number // size}" if size > 1 else None
        records += run(f"r{number}", sweep, number / 1000, lr=number // 3, seed=number % 3)
        records += note(f"Finding {number}.", f"r{number}", sweep=sweep) if number % size == 0 else []
    pages = generated(records)
    assert max(page.count("\n") for page in pages.values()) < 1000
    assert len(set(re.findall(r"benchmark of `(r\d+)@", "".join(pages.values())))) == 1000
    for name, page in pages.items():
        for target, anchor in re.findall(r"\]\(([^)#]+)#?([^)]*)\)", page):
            linked = pages[str((Path("/", name).parent / target).resolve().relative_to("/"))]
            assert not anchor or f"## {anchor}\n" in linked
