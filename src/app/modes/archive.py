"""`mode=archive`: a batch's move into the main archive."""

from pathlib import Path
from typing import Any

from app.command import Command, ModeFailed
from hardpan.config.modes.archive import Options
from hardpan.errors import HardpanError
from hardpan.formats.result import ARCHIVE_FOLDER
from hardpan.report.leaderboard import write_global_page
from hardpan.report.leaderboard.archive import archive_batch, in_main_checkout, remove_original
from hardpan.report.leaderboard.pages import GLOBAL_PAGE
from hardpan.report.tables import say


def run(command: Command, options: Options) -> dict[str, Any]:
    assert options.batch is not None
    cfg, source = command.cfg, options.batch.resolve()
    root = cfg.output_root if cfg.typed("output_root") else in_main_checkout(cfg.output_root)
    archived = archive_batch(source, root / ARCHIVE_FOLDER)
    document = {
        "batch_dir": archived.batch_dir,
        "page": archived.page.path,
        "rows": archived.rows,
        "videos": archived.videos,
        "problems": archived.problems,
    }
    if archived.problems:
        listed = "\n".join(archived.problems)
        raise ModeFailed(f"{archived.batch_dir} failed its check, so the original stays.\n{listed}", document)
    say(command.console, f"Archived as {archived.batch_dir}")
    say(command.console, f"Checked {archived.rows} rows and {archived.videos} video links on {archived.page.path}")
    if not options.keep and source != archived.batch_dir:
        _leave(command, source, archived.batch_dir)
    return document


def _leave(command: Command, source: Path, batch: Path) -> None:
    try:
        remove_original(source, batch)
        if (source.parent / GLOBAL_PAGE).is_file():
            write_global_page(source.parent)
    except (OSError, HardpanError) as error:
        say(command.console, f"The original could not be cleared away: {error}", "yellow")
    else:
        say(command.console, f"Removed the original, {source}. keep=true would have left it.")
