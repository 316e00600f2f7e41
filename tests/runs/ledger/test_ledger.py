import multiprocessing
import re
import shutil
import tempfile
from datetime import timedelta
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hardpan.runs.folder import Run
from hardpan.runs.ledger import page_files
from hardpan.runs.ledger.records import Note
from hardpan.runs.ledger.store import Ledger
from hardpan.storage.redaction import shareable
from tests.builders.git import commit_all, git, repository
from tests.builders.runs import PAGES, contents, new_run, pages, queued_run

pytestmark = pytest.mark.slow

SAMPLES = Path(__file__).parents[2] / "samples"
TEMPLATE = Run(SAMPLES / "run").info()


def publish(folder, run_id, state="RUNNING", note=None):
    """Record a run's state, as its trainer would."""
    known = Ledger(folder).histories().get(run_id)
    since = (known.latest.since if known else TEMPLATE.created) + timedelta(minutes=1)
    info = TEMPLATE.model_copy(update={"run_id": run_id, "state": state, "state_since": since})
    Ledger(folder).publish([info], [Note(run_id=run_id, text=note)] if note else [])


def rewrite(folder):
    Ledger(folder).publish([])
    return pages(folder)


def type_below(folder, owner, text):
    mark = f"<!-- hardpan:end {owner} -->\n"
    for name, page in pages(folder).items():
        if mark in page and (owner != "(page)" or name == "running.md"):
            (folder / name).write_text(page.replace(mark, f"{mark}\n{text}\n"))


def below(page, owner):
    return page.partition(f"<!-- hardpan:end {owner} -->")[2].partition("<!-- hardpan:begin")[0].strip()


def test_a_live_run_is_listed_with_all_that_a_teammate_needs(tmp_path):
    checkout = repository(tmp_path / "code")
    run = queued_run(tmp_path, "12_3", "+experiment=hard_soil", "num_envs=64", "purpose=Try it", checkout=checkout)
    page = pages(tmp_path / "ledger")["running.md"]
    for fact in (
        f"## {run.id}",
        "**Purpose:** Try it",
        "`python -m app +experiment=hard_soil num_envs=64 purpose=Try it`",
        f"**Commit:** `{git(checkout, 'rev-parse', 'HEAD')[:12]}`\n",
        "**Job:** `12_3`",
        "`soil=default_hard_soil_mix`",
        "`num_envs=64`",
        "base 90%, fixed_soil_random_hard_cap 10%",
    ):
        assert fact in page


def test_the_newest_note_is_a_runs_finding_and_all_else_is_folded_beneath(tmp_path):
    publish(tmp_path, "a")
    records = contents(tmp_path / "records")
    publish(tmp_path, "a", note="It stalls.")
    publish(tmp_path, "a", "TIMEOUT", note="It only paused.")
    shown, _, folded = pages(tmp_path)["done.md"].partition("<details>")
    assert "> It only paused." in shown and "stalls" not in shown and "paused" not in folded
    assert "> It stalls." in folded and ": TIMEOUT" in folded
    assert records.items() < contents(tmp_path / "records").items()


def test_publishing_again_or_from_a_stale_copy_adds_nothing(tmp_path):
    run = new_run(tmp_path)
    stale, ended = run.info(), run.set_state("FAILED", f"cannot open {Path.home()}/bank.npz")
    Ledger(tmp_path / "ledger").publish([ended])
    before = contents(tmp_path / "ledger")
    Ledger(tmp_path / "ledger").publish([ended, stale])
    assert contents(tmp_path / "ledger") == before
    assert "cannot open \\~/bank.npz" in pages(tmp_path / "ledger")["done.md"]


@pytest.mark.parametrize(
    ("text", "shared"),
    [
        ("bank=/cluster/home/ada/b.npz x", "bank=~/b.npz x"),
        ("'/Users/ada/my runs'", "'~/my runs'"),
        ("/srv/me/out and /srv/meadow", "~/out and /srv/meadow"),
        ("https://example.org/users/ada docs/home/page", "https://example.org/users/ada docs/home/page"),
        ("WANDB_API_KEY=0123456789 seed=1", "WANDB_API_KEY=[redacted] seed=1"),
    ],
)
def test_shared_text_has_no_home_folder_or_secret(monkeypatch, text, shared):
    monkeypatch.setenv("HOME", "/srv/me")
    assert shareable(text) == shared


def test_a_note_that_looks_like_marks_or_markup_stays_a_note(tmp_path):
    publish(tmp_path, "a", note="<!-- hardpan:end a -->\n<<<<<<< HEAD\n# Title\n<script>")
    before = pages(tmp_path)
    assert "> \\# Title\n> &lt;script&gt;" in before["running.md"]
    assert rewrite(tmp_path) == before


def test_typed_text_stays_in_place_and_moves_with_its_run(tmp_path):
    for run_id in "ab":
        publish(tmp_path, run_id)
    text = "Title\n=======\n\n| my | table |\n\n\n    indented  "
    type_below(tmp_path, "a", text)
    type_below(tmp_path, "(page)", "About the page.")
    (tmp_path / "latest.md").write_text("On top.\n" + pages(tmp_path)["latest.md"])
    for state, here, gone in (("COMPLETED", "done.md", "running.md"), ("RUNNING", "running.md", "done.md")):
        publish(tmp_path, "a", state)
        now = pages(tmp_path)
        assert f"<!-- hardpan:end a -->\n\n{text}\n" in now[here]
        assert "Title" not in now[gone]
        assert below(now["running.md"], "(page)") == "About the page."
        assert now["latest.md"].startswith("On top.\n")


@pytest.mark.parametrize(
    "edit",
    [
        lambda page: page.replace("- **Launched", "Mine.\n\n- **Launched"),
        lambda page: page.replace("<!-- hardpan:end a -->", "Mine."),
        lambda page: "\n".join(line for line in page.split("\n") if "begin a" not in line) + "\nMine.\n",
    ],
    ids=["inside a block", "end mark deleted", "begin mark deleted"],
)
def test_text_survives_damage_to_a_block_and_nothing_generated_is_doubled(tmp_path, edit):
    publish(tmp_path, "a", note="A note.")
    (tmp_path / "running.md").write_text(edit(pages(tmp_path)["running.md"]))
    publish(tmp_path, "a", "COMPLETED")
    assert below(pages(tmp_path)["done.md"], "a") == "Mine."
    assert below(pages(tmp_path)["running.md"], "(page)") == ""


def test_lines_that_a_merge_left_in_two_encodings_are_each_read_as_meant(tmp_path):
    publish(tmp_path, "a")
    lines = ["é", "Très bien – 5 °C", "1;–2", "掘る"]
    with (tmp_path / "running.md").open("ab") as page:
        page.write("\n".join(lines).encode() + b"\n" + "\n".join(lines[:3]).encode("cp1252"))
    assert rewrite(tmp_path)["running.md"].splitlines()[-7:] == [*lines, *lines[:3]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_page_saved_on_windows_gives_the_same_pages(tmp_path, encoding):
    for folder in (tmp_path / "clean", tmp_path / "windows"):
        publish(folder, "a")
        type_below(folder, "a", "Très bien – 5 °C")
    for name, page in pages(tmp_path / "windows").items():
        (tmp_path / "windows" / name).write_text(page, encoding=encoding, newline="\r\n")
    publish(tmp_path / "clean", "a", "COMPLETED")
    shutil.rmtree(tmp_path / "windows" / "records")
    shutil.copytree(tmp_path / "clean" / "records", tmp_path / "windows" / "records")
    rewrite(tmp_path / "windows")
    for name in PAGES:
        assert (tmp_path / "windows" / name).read_bytes() == (tmp_path / "clean" / name).read_bytes()


@pytest.mark.parametrize("marks", [None, "merge", "diff3"], ids=["as shipped", "conflict marks", "diff3 marks"])
def test_two_peoples_work_on_one_run_merges_and_loses_nothing(tmp_path, marks):
    ours, theirs = tmp_path / "ours", tmp_path / "theirs"
    publish(ours, "shared")
    type_below(ours, "shared", "From the start.")
    repository(ours)
    git(tmp_path, "clone", "ours", "theirs")
    for folder, name, state in ((ours, "x", "RUNNING"), (theirs, "y", "COMPLETED")):
        publish(folder, name)
        type_below(folder, name, f"About {name}.")
        type_below(folder, "shared", f"Typed by {name}.")
        publish(folder, "shared", state, note=f"Noted by {name}.")
        commit_all(folder)
    if marks:
        (ours / ".git" / "info" / "attributes").write_text("*.md merge=text\n")
    git(ours, "-c", f"merge.conflictStyle={marks or 'merge'}", "pull", "--no-rebase", theirs, check=not marks)
    assert git(ours, "diff", "--name-only", "--diff-filter=U").split() == ["README.md", "running.md"] * bool(marks)
    merged = rewrite(ours)
    assert sorted(filter(None, below(merged["done.md"], "shared").split("\n"))) == [
        "From the start.",
        "Typed by x.",
        "Typed by y.",
    ]
    assert [below(merged["running.md"], owner) for owner in ("x", "y", "(page)")] == ["About x.", "About y.", ""]
    assert [merged["done.md"].count(f"Noted by {name}.") for name in "xy"] == [1, 1]
    assert "shared" not in merged["running.md"]


@pytest.mark.parametrize("writes_before_the_kill", range(4))
def test_a_kill_while_runs_swap_pages_loses_no_text(tmp_path, monkeypatch, writes_before_the_kill):
    publish(tmp_path, "a")
    publish(tmp_path, "b", "FAILED")
    for run_id in "ab":
        type_below(tmp_path, run_id, f"About {run_id}.")
    allowed, write = iter(range(writes_before_the_kill)), page_files.write_bytes

    def write_until_killed(path, text):
        if next(allowed, None) is None:
            raise SystemExit
        write(path, text)

    later = {"state_since": TEMPLATE.created + timedelta(days=1)}
    swapped = [{"run_id": "a", "state": "FAILED"}, {"run_id": "b", "state": "RUNNING"}]
    with monkeypatch.context() as patched, pytest.raises(SystemExit):
        patched.setattr(page_files, "write_bytes", write_until_killed)
        Ledger(tmp_path).publish([TEMPLATE.model_copy(update=change | later) for change in swapped])
    after = rewrite(tmp_path)
    assert (below(after["done.md"], "a"), below(after["running.md"], "b")) == ("About a.", "About b.")
    assert "".join(after.values()).count("About") == 2


@pytest.mark.parametrize("event", ["launch", "state", "note", "benchmark", "promotion", "retraction"])
@pytest.mark.parametrize("typed_inside", [False, True])
def test_a_damaged_record_is_named_and_no_page_loses_what_it_said(tmp_path, caplog, event, typed_inside):
    shutil.copytree(SAMPLES / "ledger", tmp_path / "records")
    publish(tmp_path, "older", "FAILED")
    damaged = max(tmp_path.glob(f"records/{TEMPLATE.run_id}/*-{event}.json"))
    type_below(tmp_path, TEMPLATE.run_id, "Below.")
    if typed_inside:
        (tmp_path / "done.md").write_text(pages(tmp_path)["done.md"].replace("- **Launched", "Inside.\n- **Launched"))
    whole, before, records = damaged.read_bytes(), pages(tmp_path), set(tmp_path.glob("records/*/*"))
    damaged.write_bytes(whole[:50])
    Ledger(tmp_path).publish([TEMPLATE])
    assert (pages(tmp_path), set(tmp_path.glob("records/*/*"))) == (before, records)
    assert damaged.name in caplog.text
    damaged.write_bytes(whole)
    assert below(rewrite(tmp_path)["done.md"], TEMPLATE.run_id).split() == ["Inside."] * typed_inside + ["Below."]


@pytest.mark.parametrize("event", ["promotion", "retraction"])
def test_a_merge_conflict_in_a_decision_is_named_and_keeps_latest_while_other_runs_go_on(cli, tmp_path, event):
    shutil.copytree(SAMPLES / "ledger", cli.ledger_dir / "records")
    before, (record,) = rewrite(cli.ledger_dir), cli.ledger_dir.glob(f"records/*/*-{event}.json")
    record.write_text(f"<<<<<<< HEAD\n{record.read_text()}=======\n{record.read_text()}>>>>>>> theirs\n")
    run = new_run(tmp_path)
    for command in (["mode=status"], ["mode=note", f"runs=[{run.id}]", "text=Fine"]):
        assert f"{record} has an unresolved git merge conflict" in cli(*command).err
    assert record.name in cli.json("mode=status")["problems"][0]
    assert "merge conflict" in cli.refusal("mode=promote", "condition=default", "retract=Wrong")
    after = pages(cli.ledger_dir)
    assert (after["latest.md"], after["done.md"]) == (before["latest.md"], before["done.md"])
    assert "> Fine" in after["running.md"]


@pytest.mark.parametrize("typed", ["", "Mine.\n"], ids=["untouched", "typed inside each block"])
def test_pages_that_release_1_wrote_are_reworded_and_keep_only_typed_text(tmp_path, typed):
    old, fresh = tmp_path / "old", tmp_path / "fresh"
    for folder in (old, fresh):
        shutil.copytree(SAMPLES / "ledger", folder / "records")
    for name, page in pages(SAMPLES / "ledger_pages_v1").items():
        (old / name).write_text(page.replace("<!-- hardpan:end", f"{typed}<!-- hardpan:end"))
    assert "**Holder:**" in pages(old)["latest.md"]
    ends = {name: re.findall(r"<!-- hardpan:end .*\n", page) for name, page in pages(old).items()}
    expected = {
        name: re.sub("|".join(map(re.escape, ends[name])), rf"\g<0>\n{typed}", page) if typed else page
        for name, page in rewrite(fresh).items()
    }
    assert rewrite(old) == expected
    assert not re.search("holder|exam", expected["latest.md"] + expected["README.md"], re.IGNORECASE)


def write_three_notes(folder, writer, start):
    start.wait()
    for number in range(3):
        Ledger(folder).publish([TEMPLATE], [Note(run_id=TEMPLATE.run_id, text=f"writer {writer} note {number}.")])


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_twenty_concurrent_writers_lose_no_record(tmp_path):
    processes = multiprocessing.get_context("fork")
    start = processes.Barrier(20)
    writers = [processes.Process(target=write_three_notes, args=(tmp_path, writer, start)) for writer in range(20)]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join()
    assert [writer.exitcode for writer in writers] == [0] * 20
    page = pages(tmp_path)["done.md"]
    assert all(page.count(f"writer {writer} note {number}.") == 1 for writer in range(20) for number in range(3))
    assert len(Ledger(tmp_path).records()) == 60 + 2


TYPED = st.text("ab é#|-*=<>`\n", max_size=30).map(lambda text: f"x{text}x").filter(lambda text: "<" * 7 not in text)
STEP = st.tuples(st.sampled_from("abc"), st.sampled_from(["RUNNING", "REQUEUED", "FAILED"]), st.text(max_size=20))


@settings(derandomize=True, max_examples=25, database=None, deadline=None)
@given(st.lists(STEP, min_size=1, max_size=6), TYPED)
def test_pages_are_a_function_of_the_records_and_the_typed_text(steps, typed):
    with tempfile.TemporaryDirectory() as folder:
        ours, clone = Path(folder, "ours"), Path(folder, "clone")
        publish(ours, "a")
        type_below(ours, "a", typed)
        for step in steps:
            publish(ours, *step)
        written = pages(ours)
        assert rewrite(ours) == written
        shutil.copytree(ours / "records", clone / "records")
        rewrite(clone)
        type_below(clone, "a", typed)
        assert pages(clone) == written


def test_the_sample_records_and_run_still_open(tmp_path, caplog):
    shutil.copytree(SAMPLES / "ledger", tmp_path / "records")
    events = {record.event for record in Ledger(tmp_path).records()}
    assert events == {"launch", "state", "note", "benchmark", "promotion", "retraction"}
    assert set(rewrite(tmp_path)) == set(PAGES)
    assert Run(SAMPLES / "run").config().soil.name == "default_hard_soil_mix"
    assert not caplog.text
