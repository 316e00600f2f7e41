"""`mode=leaderboard`: the global page, from result files alone."""

from typing import Any

from app.command import Command
from hardpan.config.modes.leaderboard import Options
from hardpan.formats.result import ARCHIVE_FOLDER
from hardpan.report.leaderboard import write_batch_page, write_global_page
from hardpan.report.leaderboard.archive import require_batch
from hardpan.report.tables import say


def run(command: Command, options: Options) -> dict[str, Any]:
    if options.batch:
        require_batch(options.batch)
        say(command.console, f"Batch page: {write_batch_page(options.batch.absolute()).path}")
    page = write_global_page(command.cfg.output_root.absolute() / ARCHIVE_FOLDER)
    for reason in page.damaged.values():
        say(command.console, f"Skipped: {reason}", "yellow")
    say(command.console, f"Leaderboard of {page.results} results: {page.path}")
    return {"page": page.path, "results": page.results, "skipped": list(page.damaged)}
