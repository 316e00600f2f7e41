"""`mode=note`: a dated finding under a run's launch note."""

from typing import Any

from hardpan.config import Config
from hardpan.errors import HardpanError
from hardpan.output import say
from hardpan.runs.ledger.records import Note
from hardpan.runs.ledger.store import Ledger
from hardpan.runs.options import NoteOptions
from hardpan.runs.references import select_with_ledger


def run_note(cfg: Config, options: NoteOptions) -> dict[str, Any]:
    if not (options.runs or options.sweep):
        raise HardpanError(f"mode=note needs runs=[...] or sweep=NAME, as in: mode=note {options.example}")
    if not (text := (options.text or "").strip()):
        raise HardpanError("text: the note is empty.")
    ledger = Ledger(cfg.ledger_dir)
    runs, only_in_ledger = select_with_ledger(cfg.output_root, ledger, options.runs, options.sweep)
    infos = [run.info() for run in runs]
    if smoke := [info.run_id for info in infos if info.smoke]:
        raise HardpanError(f"{smoke[0]} is a smoke run, and smoke runs have no entry in the ledger to add a note to.")
    ids = [*(info.run_id for info in infos), *only_in_ledger]
    ledger.publish(infos, [Note(run_id=run_id, text=text) for run_id in ids])
    live = {run_id for run_id, history in ledger.histories().items() if history.live}
    pages = {run_id: ledger.folder / ("running.md" if run_id in live else "done.md") for run_id in ids}
    for run_id, page in pages.items():
        say(f"Noted on {run_id} in {page}")
    return {"runs": [{"run_id": run_id, "page": page} for run_id, page in pages.items()]}
