"""The global archive of batches: rebuilding its page, and bringing in a batch from a worktree or another machine."""

import filecmp
import os
import re
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import unquote_to_bytes

from hardpan.config import Config
from hardpan.errors import HardpanError, ModeFailed
from hardpan.evaluation.batch import find_clips
from hardpan.evaluation.leaderboard.pages import BATCH_PAGE, GLOBAL_PAGE, write_batch_page, write_global_page
from hardpan.evaluation.options import ArchiveOptions, LeaderboardOptions
from hardpan.evaluation.report import REPORT_PAGE
from hardpan.evaluation.results import ARCHIVE_FOLDER, RESULT_PREFIX, find_results
from hardpan.output import say, warn
from hardpan.storage.atomic import copy_file

_PAGES = (BATCH_PAGE, REPORT_PAGE)
# These change whenever a result is added to a batch.
_REWRITTEN = (*_PAGES, "report.md", "comparison.md", "engine.log")


def require_batch(folder: Path) -> list[Path]:
    """The result files of the batch in `folder`."""
    if results := sorted(folder.glob(f"{RESULT_PREFIX}*.json")):
        return results
    if not folder.is_dir():
        raise HardpanError(f"batch: {folder} is not a folder.")
    below = find_results(folder)
    hint = f" Did you mean {below[0].parent}?" if below else ""
    raise HardpanError(f"batch: {folder} holds no {RESULT_PREFIX}*.json.{hint}")


def in_main_checkout(folder: Path) -> Path:
    """The main checkout's counterpart of a folder in a git worktree. Any other folder is its own."""
    folder = folder.absolute()
    top = next((parent for parent in folder.parents if (parent / ".git").exists()), None)
    if top is None or (top / ".git").is_dir():
        return folder
    # A worktree's .git file names its own folder in the repository, where `commondir` leads to the main one.
    own = top / os.fsdecode((top / ".git").read_bytes()).removeprefix("gitdir:").strip()
    if not (own / "commondir").is_file():
        return folder
    shared = (own / os.fsdecode((own / "commondir").read_bytes()).strip()).resolve()
    return shared.parent / folder.relative_to(top) if shared.name == ".git" else folder


def archive_batch(source: Path, archive: Path) -> dict[str, Any]:
    """Copy the batch, rebuild both pages, and check the global one. The source is left as it is."""
    require_batch(source)
    source, archive = source.resolve(), archive.resolve()
    if archive.is_relative_to(source) or (source / ".git").exists():
        raise HardpanError(f"batch: {source} is more than a batch. Give the folder that one benchmark wrote.")
    batch = source if source.is_relative_to(archive) else _copy(source, archive)
    write_batch_page(batch)
    page = write_global_page(archive)
    rows, clips = _linked(page.path, "result"), _linked(page.path, "clip")
    results = [batch / result.relative_to(source) for result in find_results(source)]
    videos = [file for result in results for clip in find_clips(result) for file in clip.files]
    problems = [page.damaged.get(path, f"{path} has no row on the page.") for path in results if path not in rows]
    problems += [f"{path} has no link on the page." for path in videos if path not in clips]
    problems += [
        f"The link to {path} does not lead to a video inside the archive."
        for path in sorted(clips)
        if path.is_relative_to(batch) and not (path.resolve().is_relative_to(archive) and path.stat().st_size)
    ]
    checked = {"rows": len(rows.intersection(results)), "videos": len(videos)}
    return {"batch_dir": batch, "page": page.path, **checked, "problems": problems}


def remove_original(source: Path, batch: Path) -> None:
    """Delete each file of `source` that `batch` holds too, then the folders that this empties."""
    copied = [name for name in _files(source) if name.name in _PAGES or _same(source / name, batch / name)]
    for name in copied:
        (source / name).unlink()
    for folder, _, _ in os.walk(source, topdown=False):
        if not any(Path(folder).iterdir()):
            Path(folder).rmdir()


def _copy(source: Path, archive: Path) -> Path:
    # Results go last, so that a copy which is cut short shows no row without its videos.
    names = sorted(_files(source), key=lambda name: name.name.startswith(RESULT_PREFIX))
    folders = (archive / (source.name if number == 1 else f"{source.name}_{number}") for number in count(1))
    batch = next(folder for folder in folders if _continues(folder, source, names))
    for name in names:
        if not _same(source / name, batch / name):
            copy_file(source / name, batch / name)
    return batch


def _files(source: Path) -> list[Path]:
    for path in source.rglob("*"):
        if path.is_symlink() and not (path.is_file() and path.resolve().is_relative_to(source)):
            raise HardpanError(f"batch: {path} is a link out of the batch. Put the file itself there, or remove it.")
    return [path.relative_to(source) for path in source.rglob("*") if path.is_file()]


def _continues(folder: Path, source: Path, names: list[Path]) -> bool:
    """Whether `folder` is free, or an earlier copy of this batch that lacks only what was added since."""
    if not folder.is_dir():
        return not folder.exists()
    held = [name for name in names if name.name not in _REWRITTEN and (folder / name).exists()]
    results = {path.relative_to(folder) for path in find_results(folder)}
    return results <= set(names) and all(_same(source / name, folder / name) for name in held)


def _same(first: Path, second: Path) -> bool:
    return second.is_file() and filecmp.cmp(first, second, shallow=False)


def _linked(page: Path, kind: str) -> set[Path]:
    """The files behind a written page's links of one class. Users' text is escaped, so it cannot pass for a link."""
    links = re.findall(rf'<a class="{kind}" href="([^"]*)"(?: data-sources="([^"]*)")?', page.read_text("utf-8"))
    return {page.parent / os.fsdecode(unquote_to_bytes(link)) for found in links for link in " ".join(found).split()}


def run_leaderboard(cfg: Config, options: LeaderboardOptions) -> dict[str, Any]:
    if options.batch:
        require_batch(options.batch)
        say(f"Batch page: {write_batch_page(options.batch.absolute()).path}")
    page = write_global_page(cfg.output_root.absolute() / ARCHIVE_FOLDER)
    for reason in page.damaged.values():
        warn(f"Skipped: {reason}")
    say(f"Leaderboard of {page.results} results: {page.path}")
    return {"page": page.path, "results": page.results, "skipped": list(page.damaged)}


def run_archive(cfg: Config, options: ArchiveOptions) -> dict[str, Any]:
    assert options.batch is not None
    source = options.batch.resolve()
    root = cfg.output_root if cfg.pins("output_root") else in_main_checkout(cfg.output_root)
    document = archive_batch(source, root / ARCHIVE_FOLDER)
    batch, page = document["batch_dir"], document["page"]
    if document["problems"]:
        listed = "\n".join(document["problems"])
        raise ModeFailed(f"{batch} failed its check, so the original stays.\n{listed}", document)
    say(f"Archived as {batch}")
    say(f"Checked {document['rows']} rows and {document['videos']} video links on {page}")
    if not options.keep and source != batch:
        _leave(source, batch)
    return document


def _leave(source: Path, batch: Path) -> None:
    try:
        remove_original(source, batch)
        if (source.parent / GLOBAL_PAGE).is_file():
            write_global_page(source.parent)
    except (OSError, HardpanError) as error:
        warn(f"The original could not be cleared away: {error}")
    else:
        say(f"Removed the original, {source}. keep=true would have left it.")
