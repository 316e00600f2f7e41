"""`mode=play`: one episode as a video, as pictures or in 3-D."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from app.command import Command
from hardpan.config.modes.play import EPISODE_KEYS, Options
from hardpan.errors import HardpanError
from hardpan.formats.trajectory import Trajectory, read_trajectory, write_trajectory
from hardpan.report.tables import say
from hardpan.runs.folder import dated_name, slug
from hardpan.viewing.frames import Film, save_image
from hardpan.viewing.video import require_encoder, write_gif, write_videos
from hardpan.viewing.viewer import Viewer, require_viewer

if TYPE_CHECKING:
    from app.staging import Staged


def run(command: Command, options: Options) -> dict[str, Any]:
    _check(command, options)
    if options.trajectory:
        paths = [path.absolute() for path in options.trajectory]
        trajectories, chosen = [read_trajectory(path) for path in paths], {}
        folder = _folder(command, options, trajectories[0])
    else:
        from app.staging import stage

        staged = stage(command, options)
        trajectories, chosen = staged.trajectories, _announce(command, options, staged)
        folder = _folder(command, options, trajectories[0])
        paths = [folder / f"trajectory{f'_{number + 1}' if number else ''}.npz" for number in range(len(trajectories))]
        for path, trajectory in zip(paths, trajectories, strict=True):
            write_trajectory(path, trajectory)
    shown = [_ending(command, trajectory, path) for trajectory, path in zip(trajectories, paths, strict=True)]
    pictures = _draw(command, options, trajectories, folder)
    if options.viewer == "web":
        with Viewer(*trajectories, port=options.port, debug=options.debug_vis) as viewer:
            say(command.console, f"Open {viewer.url} in a browser. Ctrl-C ends the viewer.", "bold")
            viewer.serve()
    return shown[0] | pictures | chosen | {"shown": shown}


def _check(command: Command, options: Options) -> None:
    if options.trajectory:
        for key in ("policy", "policies", "results", "case", "episode", "level", *EPISODE_KEYS):
            if command.cfg.typed(key):
                raise HardpanError(f"{key}: trajectory= draws a saved episode as it is. Give one of the two.")
    elif not options.references and not options.results:
        raise HardpanError(f"mode=play needs policy=, results= or trajectory=, as in: mode=play {options.example}")
    if options.viewer == "video":
        require_encoder()
    elif options.viewer == "web":
        require_viewer()


def _announce(command: Command, options: Options, staged: "Staged") -> dict[str, Any]:
    """Say what was chosen, and whether it is a benchmark's episode."""
    first, console = staged.trajectories[0], command.console
    label, source = first.label, f" ({staged.level_source})" if staged.level_source else ""
    say(console, f"Policy:  {', '.join(trajectory.label.policy for trajectory in staged.trajectories)}")
    say(console, f"Task:    {first.setting.task}, level {label.level}{source}")
    place = f"seed {label.seed}, env {label.env}, index {label.index}"
    place += ", out of distribution" if label.out_of_distribution else ""
    say(console, f"Episode: entry {staged.entry} of the case {label.case} ({place})")
    if staged.departures:
        say(console, f"This is not faithful to a benchmark. It differs in: {', '.join(staged.departures)}.", "yellow")
    elif not options.results:
        say(console, "This is faithful to the benchmark: it plays the very same episode.")
    elif not staged.divergences:
        say(console, "The replay matches its benchmark record exactly.")
    for divergence in staged.divergences:
        say(console, f"warning: {divergence}", "yellow")
    return {
        "task": first.setting.task,
        "case": label.case,
        "out_of_distribution": label.out_of_distribution,
        "episode": staged.entry,
        "level": label.level,
        "seed": label.seed,
        "faithful": not staged.departures,
        "divergences": staged.divergences,
    }


def _folder(command: Command, options: Options, first: Trajectory) -> Path:
    name = dated_name(slug(first.label.policy))
    return (options.output_dir or command.cfg.output_root / "play" / name).absolute()


def _ending(command: Command, trajectory: Trajectory, path: Path) -> dict[str, Any]:
    policy, outcome, steps = trajectory.label.policy, trajectory.outcome, trajectory.steps
    say(command.console, f"{policy}: {outcome} after {steps} steps, {trajectory['fill_ratio'][-1]:.0%} full", "bold")
    say(command.console, f"Trajectory: {path}")
    return {"policy": policy, "outcome": outcome, "steps": steps, "trajectory": path}


def _draw(command: Command, options: Options, trajectories: list[Trajectory], folder: Path) -> dict[str, Any]:
    film = Film(*trajectories, debug=options.debug_vis, width=options.width)
    snapshots, video, gif = [], None, None
    for wanted in options.snapshots:
        step = wanted if wanted >= 0 else film.steps + 1 + wanted
        if 0 <= step <= film.steps:
            snapshots.append(folder / f"step_{step:04d}.png")
            save_image(snapshots[-1], film.at_step(step))
            say(command.console, f"Snapshot: {snapshots[-1]}")
        else:
            say(command.console, f"warning: there is no step {wanted}; the last is {film.steps}.", "yellow")
    if options.gif:
        gif = folder / "episode.gif"
        write_gif(Film(*trajectories, debug=options.debug_vis, width=options.gif_width), gif, fps=options.gif_fps)
        say(command.console, f"GIF: {gif}")
    if options.viewer == "video":
        [video] = write_videos(film, folder / "episode", fps=options.fps)
        say(command.console, f"Video: {video}")
    return {"video": video, "gif": gif, "snapshots": snapshots}
