"""`mode=status`: what has become of each run."""

from typing import Any

from app.command import Command
from hardpan.config.modes.status import Options
from hardpan.report.status_table import status_table
from hardpan.runs.ledger import Ledger
from hardpan.runs.overview import overview
from hardpan.runs.references import select_with_ledger
from hardpan.runs.status import reconcile


def run(command: Command, options: Options) -> dict[str, Any]:
    cfg, ledger = command.cfg, Ledger(command.cfg.ledger_dir)
    runs, only_in_ledger = select_with_ledger(cfg.output_root, ledger, options.runs, options.sweep)
    found = reconcile(runs, cfg, ledger, only_in_ledger)
    known = ledger.histories() if only_in_ledger else {}
    entries = overview(runs, [known[run_id] for run_id in only_in_ledger], found)
    nothing = f"There are no runs in {cfg.output_root} or in {cfg.ledger_dir}."
    command.console.print(status_table(entries) if entries else nothing, soft_wrap=True, markup=False)
    for message in (*found.problems, *found.unreachable):
        command.console.print(message, style="yellow", soft_wrap=True, markup=False)
    return {"runs": [vars(entry) for entry in entries], "unreachable": found.unreachable, "problems": found.problems}
