"""The simulating half of `mode=videos`: choosing episodes, replaying them and saving their trajectories."""

from dataclasses import dataclass, field
from pathlib import Path

from app.command import Command
from hardpan.config.modes.videos import Options
from hardpan.errors import HardpanError, nearest_choice
from hardpan.formats.clips import clip_stem, find_clips
from hardpan.formats.documents import FormatError
from hardpan.formats.result import Result, read_header, read_result
from hardpan.formats.trajectory import write_trajectory
from hardpan.report.tables import say
from hardpan.viewing.video import Encoding


@dataclass
class Footage:
    stems: list[Path] = field(default_factory=list)
    """Of the episodes whose trajectories now wait for an encoder."""
    kept: list[Path] = field(default_factory=list)
    """Videos that were already there."""
    divergences: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


def trajectory_path(stem: Path) -> Path:
    return stem.with_name(f"{stem.name}.npz")


def is_named(result: Result, name: str) -> bool:
    """Whether `name` is this result's policy as listed, or as it was or could be given."""
    return name in (result["policy"].get(key) for key in ("name", "reference", "run_id"))


def chosen_files(command: Command, options: Options, paths: list[Path]) -> list[Path]:
    headers = {}
    for path in paths:
        try:
            headers[path] = read_header(path)
        except FormatError as error:
            say(command.console, f"warning: {error} It is skipped.", "yellow")
    names, cases = [*filter(None, [options.policy]), *(options.policies or ())], options.cases or ()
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


def simulate(command: Command, options: Options, paths: list[Path], encodings: tuple[Encoding, ...]) -> Footage:
    """A result that cannot be replayed is noted, and the others go on."""
    footage = Footage()
    for number, path in enumerate(paths, start=1):
        say(command.console, f"[{number}/{len(paths)}] replaying {path.name}", "dim")
        try:
            _simulate_one(command, options, path, encodings, footage)
        except HardpanError as error:
            footage.failures.append(f"{path.name}: {str(error).removesuffix(' Give policy=P.')}")
    return footage


def _simulate_one(
    command: Command, options: Options, path: Path, encodings: tuple[Encoding, ...], footage: Footage
) -> None:
    from hardpan.evaluation.replay import replay, worst_entry

    cfg, result = command.cfg, read_result(path)
    wanted = list(dict.fromkeys([0, worst_entry(result), *range(len(result["episodes"]))]))[: options.episodes]
    for clip in [] if options.overwrite else find_clips(path):
        files = [encoding.path(clip_stem(path, clip.entry, clip.outcome)) for encoding in encodings]
        if clip.entry in wanted and all(file in clip.files for file in files):
            wanted.remove(clip.entry)
            footage.kept += files
    if not wanted:
        return
    changes = {"device": cfg.device, "threads": cfg.threads}
    replays = replay(result, wanted, output_root=cfg.output_root, ledger_dir=cfg.ledger_dir, changes=changes)
    for entry, played in zip(wanted, replays, strict=True):
        stem = clip_stem(path, entry, played.record["outcome"])
        write_trajectory(trajectory_path(stem), played.trajectory)
        footage.stems.append(stem)
        if played.divergence:
            footage.divergences.append(f"{path.name}, entry {entry}: {played.divergence}")
