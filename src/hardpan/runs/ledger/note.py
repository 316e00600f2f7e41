"""`mode=note`: the finding of a sweep, or a dated note on some runs."""

from collections import Counter
from typing import Any

from hardpan.config import Config
from hardpan.errors import HardpanError
from hardpan.output import say, warn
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
    if damaged := sorted(ledger.damaged_runs().intersection(ids)):
        warn(f"The note is kept, and appears once the records of {damaged[0]} are mended.")
    ledger.publish(infos, [Note(run_id=run_id, text=text, sweep=options.sweep) for run_id in ids])
    pages = {run_id: ledger.page_of(run_id) for run_id in ids}
    for page, count in Counter(pages.values()).items():
        what = f"the sweep {options.sweep}" if options.sweep else ids[0] if len(ids) == 1 else f"{count} of the runs"
        say(f"Noted on {what} in {page}")
    return {"runs": [{"run_id": run_id, "page": page} for run_id, page in pages.items()]}
