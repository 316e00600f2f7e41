import shutil

from hardpan.runs.ledger.store import Ledger
from tests.builders.runs import finished_run, new_run, pages


def notes(cli):
    return [(record.run_id, record.text) for record in Ledger(cli.ledger_dir).records() if record.event == "note"]


def test_a_note_is_kept_as_typed_on_every_run_of_a_sweep(cli, tmp_path):
    runs = [new_run(tmp_path, sweep="depths"), finished_run(tmp_path, sweep="depths")]
    finished_run(tmp_path)
    text = "lr=1e-3, très bien ${x} [a,b] 24:00:00"
    cli.json("mode=note", "sweep=depths", f"text={text}")
    assert sorted(notes(cli)) == sorted((run.id, text) for run in runs)
    assert all("très bien" in pages(cli.ledger_dir)[name] for name in ("running.md", "done.md"))


def test_a_teammates_run_takes_a_note_without_its_folder(cli, tmp_path):
    run = finished_run(tmp_path)
    shutil.rmtree(cli.output_root)
    cli.json("mode=note", f"runs={run.id}", "text=Seen")
    assert notes(cli) == [(run.id, "Seen")]


def test_a_note_that_has_no_place_is_refused_whole(cli, tmp_path):
    real, smoke = finished_run(tmp_path), finished_run(tmp_path, "smoke=true")
    assert "needs runs=[...] or sweep=NAME" in cli.refusal("mode=note", "text=x")
    assert "smoke run" in cli.refusal("mode=note", f"runs=[{real.id},{smoke.id}]", "text=x")
    assert "no run 'nobody'" in cli.refusal("mode=note", f"runs=[{real.id},nobody]", "text=x")
    assert notes(cli) == []
