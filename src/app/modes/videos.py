"""`mode=videos`: first simulate every chosen episode, then encode them all."""

from typing import Any

from app.command import Command, ModeFailed
from app.filming import chosen_files, simulate, trajectory_path
from hardpan.config.modes.videos import Options
from hardpan.errors import HardpanError
from hardpan.formats.result import ARCHIVE_FOLDER
from hardpan.report.leaderboard import write_batch_page, write_global_page
from hardpan.report.leaderboard.archive import require_batch
from hardpan.report.tables import say
from hardpan.viewing.encoding_pool import Job, encode_all
from hardpan.viewing.video import H264, QUICK, VP9, require_encoder


def run(command: Command, options: Options) -> dict[str, Any]:
    assert options.batch is not None
    cfg, batch = command.cfg, options.batch.absolute()
    paths = chosen_files(command, options, require_batch(batch))
    require_encoder()
    encodings = (H264, VP9) if options.variants else (QUICK,)
    footage = simulate(command, options, paths, encodings)
    for divergence in footage.divergences:
        say(command.console, f"warning: {divergence}", "yellow")

    workers, threads = _pool_size(options.workers, cfg.threads, len(footage.stems))
    jobs = [
        Job(trajectory_path(stem), stem, encodings, options.debug_vis, options.width, options.fps, threads)
        for stem in footage.stems
    ]
    videos = list(footage.kept)
    for number, made in enumerate(encode_all(jobs, workers), start=1):
        if isinstance(made, HardpanError):
            footage.failures.append(str(made))
        else:
            videos += made
            say(command.console, f"[{number}/{len(jobs)}] encoded {made[0].relative_to(batch)}", "dim")

    page, archive = write_batch_page(batch), cfg.output_root.absolute() / ARCHIVE_FOLDER
    if options.leaderboard and batch.resolve().is_relative_to(archive.resolve()):
        write_global_page(archive)
    kept = f" ({len(footage.kept)} were there already; overwrite=true films them again)" if footage.kept else ""
    say(command.console, f"{len(videos)} videos{kept}, linked from {page.path}")
    document = {"videos": videos, "page": page.path, "divergences": footage.divergences, "failures": footage.failures}
    if footage.failures:
        raise ModeFailed("\n".join(["Not everything could be filmed.", *footage.failures]), document)
    return document


def _pool_size(workers: int | str, threads: int | str, jobs: int) -> tuple[int, int]:
    """Workers, and encoder threads for each. Left to `auto`, they share the CPUs that `threads` allows."""
    from hardpan.runtime import resolve_threads

    cpus = resolve_threads(threads)
    count = max(min(workers if isinstance(workers, int) else cpus, jobs), 1)
    return count, max(cpus // count, 1)
