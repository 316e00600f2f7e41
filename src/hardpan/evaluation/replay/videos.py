"""`mode=videos`: first simulate every chosen episode of a batch, then encode them all."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hardpan.config import Config
from hardpan.errors import HardpanError, ModeFailed, nearest_choice
from hardpan.evaluation.batch import clip_stem, find_clips
from hardpan.evaluation.leaderboard.archive import require_batch
from hardpan.evaluation.leaderboard.pages import write_batch_page, write_global_page
from hardpan.evaluation.options import VideosOptions
from hardpan.evaluation.results import ARCHIVE_FOLDER, Result, read_header, read_result
from hardpan.output import say, warn
from hardpan.storage.documents import FormatError
from hardpan.viewing.trajectory import write_trajectory
from hardpan.viewing.video import H264, QUICK, VP9, Encoding, Job, encode_all, require_encoder


@dataclass
class Work:
    stems: list[Path] = field(default_factory=list)
    """Of the episodes whose trajectories now wait for an encoder."""
    kept: list[Path] = field(default_factory=list)
    """Videos that were already there."""
    divergences: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


def _trajectory_path(stem: Path) -> Path:
    return stem.with_name(f"{stem.name}.npz")


def is_named(result: Result, name: str) -> bool:
    """Whether `name` is this result's policy as listed, or as it was or could be given."""
    return name in (result["policy"].get(key) for key in ("name", "reference", "run_id"))


def _chosen_files(options: VideosOptions, paths: list[Path]) -> list[Path]:
    headers = {}
    for path in paths:
        try:
            headers[path] = read_header(path)
        except FormatError as error:
            warn(f"{error} It is skipped.")
    names, cases = options.references, options.cases or ()
    for name in names:
        if not any(is_named(header, name) for header in headers.values()):
            held = {header["policy"]["name"] for header in headers.values()}
            raise HardpanError(f"policy: the batch has no policy '{name}'. {nearest_choice(name, held)}")
    for case in cases:
        if case not in (held := {header["case"]["name"] for header in headers.values()}):
            raise HardpanError(f"cases: the batch has no case '{case}'. {nearest_choice(case, held)}")
    of_policies = [path for path in headers if not names or any(is_named(headers[path], name) for name in names)]
    chosen = [path for path in of_policies if not cases or headers[path]["case"]["name"] in cases]
    if not chosen:
        raise HardpanError("The batch has no readable result of those policies on those cases.")
    return chosen


def _simulate(cfg: Config, options: VideosOptions, path: Path, encodings: tuple[Encoding, ...], work: Work) -> None:
    from hardpan.evaluation.replay.recorded import replay, worst_entry

    result = read_result(path)
    wanted = list(dict.fromkeys([0, worst_entry(result), *range(len(result["episodes"]))]))[: options.episodes]
    for clip in [] if options.overwrite else find_clips(path):
        files = [encoding.path(clip_stem(path, clip.entry, clip.outcome)) for encoding in encodings]
        if clip.entry in wanted and all(file in clip.files for file in files):
            wanted.remove(clip.entry)
            work.kept += files
    if not wanted:
        return
    changes = {"device": cfg.device, "threads": cfg.threads}
    replays = replay(result, wanted, output_root=cfg.output_root, ledger_dir=cfg.ledger_dir, changes=changes)
    for entry, played in zip(wanted, replays, strict=True):
        stem = clip_stem(path, entry, played.record["outcome"])
        write_trajectory(_trajectory_path(stem), played.trajectory)
        work.stems.append(stem)
        if played.divergence:
            work.divergences.append(f"{path.name}, entry {entry}: {played.divergence}")


def run_videos(cfg: Config, options: VideosOptions) -> dict[str, Any]:
    assert options.batch is not None
    batch = options.batch.absolute()
    paths = _chosen_files(options, require_batch(batch))
    require_encoder()
    encodings = (H264, VP9) if options.variants else (QUICK,)
    work = Work()
    for number, path in enumerate(paths, start=1):
        say(f"[{number}/{len(paths)}] replaying {path.name}", "dim")
        try:
            _simulate(cfg, options, path, encodings, work)
        except HardpanError as error:  # the other results go on
            work.failures.append(f"{path.name}: {str(error).removesuffix(' Give policy=P.')}")
    for divergence in work.divergences:
        warn(divergence)

    workers, threads = _pool_size(options.workers, cfg.threads, len(work.stems))
    jobs = [
        Job(_trajectory_path(stem), stem, encodings, options.debug_vis, options.width, options.fps, threads)
        for stem in work.stems
    ]
    videos = list(work.kept)
    for number, made in enumerate(encode_all(jobs, workers), start=1):
        if isinstance(made, HardpanError):
            work.failures.append(str(made))
        else:
            videos += made
            say(f"[{number}/{len(jobs)}] encoded {made[0].relative_to(batch)}", "dim")

    page, archive = write_batch_page(batch), cfg.output_root.absolute() / ARCHIVE_FOLDER
    if options.leaderboard and batch.resolve().is_relative_to(archive.resolve()):
        write_global_page(archive)
    kept = f" ({len(work.kept)} were there already; overwrite=true renders them again)" if work.kept else ""
    say(f"{len(videos)} videos{kept}, linked from {page.path}")
    document = {"videos": videos, "page": page.path, "divergences": work.divergences, "failures": work.failures}
    if work.failures:
        raise ModeFailed("\n".join(["Not everything could be rendered.", *work.failures]), document)
    return document


def _pool_size(workers: int | str, threads: int | str, jobs: int) -> tuple[int, int]:
    """Workers, and encoder threads for each. Left to `auto`, they share the CPUs that `threads` allows."""
    from hardpan.sim.runtime import resolve_threads

    cpus = resolve_threads(threads)
    count = max(min(workers if isinstance(workers, int) else cpus, jobs), 1)
    return count, max(cpus // count, 1)
