"""`mode=play`: one episode as a video, as pictures or in 3-D."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from hardpan.config import Config
from hardpan.evaluation.metrics.summary import unconverged_note
from hardpan.evaluation.options import PlayOptions
from hardpan.output import say, warn
from hardpan.runs.folder import dated_name, slug
from hardpan.viewing.frames import Film, save_image
from hardpan.viewing.trajectory import Trajectory, read_trajectory, write_trajectory
from hardpan.viewing.video import require_encoder, write_gif, write_videos
from hardpan.viewing.viewer import Viewer, require_viewer

if TYPE_CHECKING:
    from hardpan.evaluation.replay.choosing import Chosen


def run_play(cfg: Config, options: PlayOptions) -> dict[str, Any]:
    if options.viewer == "video":
        require_encoder()
    elif options.viewer == "web":
        require_viewer()
    if options.trajectory:
        paths = [path.absolute() for path in options.trajectory]
        trajectories, chosen = [read_trajectory(path) for path in paths], {}
        folder = _folder(cfg, options, trajectories[0])
    else:
        from hardpan.evaluation.replay.choosing import simulate_chosen

        played = simulate_chosen(cfg, options)
        trajectories, chosen = played.trajectories, _announce(options, played)
        folder = _folder(cfg, options, trajectories[0])
        paths = [folder / f"trajectory{f'_{number + 1}' if number else ''}.npz" for number in range(len(trajectories))]
        for path, trajectory in zip(paths, trajectories, strict=True):
            write_trajectory(path, trajectory)
    shown = [_ending(trajectory, path) for trajectory, path in zip(trajectories, paths, strict=True)]
    pictures = _draw(options, trajectories, folder)
    if options.viewer == "web":
        with Viewer(*trajectories, port=options.port, debug=options.debug_vis) as viewer:
            say(f"Open {viewer.url} in a browser. Ctrl-C ends the viewer.", "bold")
            viewer.serve()
    return shown[0] | pictures | chosen | {"shown": shown}


def _announce(options: PlayOptions, played: "Chosen") -> dict[str, Any]:
    """Say what was chosen, and whether it is a benchmark's episode."""
    first = played.trajectories[0]
    label, source = first.label, f" ({played.level_source})" if played.level_source else ""
    say(f"Policy:  {', '.join(trajectory.label.policy for trajectory in played.trajectories)}")
    say(f"Task:    {first.setting.task}, level {label.level}{source}")
    place = f"seed {label.seed}, env {label.env}, index {label.index}"
    place += ", out of distribution" if label.out_of_distribution else ""
    say(f"Episode: entry {played.entry} of the case {label.case} ({place})")
    if played.departures:
        say(f"This is not faithful to a benchmark. It differs in: {', '.join(played.departures)}.", "yellow")
    elif not options.results:
        say("This is faithful to the benchmark: it plays the very same episode.")
    elif not played.divergences:
        say("The replay matches its benchmark record exactly.")
    for divergence in played.divergences:
        warn(divergence)
    return {
        "task": first.setting.task,
        "case": label.case,
        "out_of_distribution": label.out_of_distribution,
        "episode": played.entry,
        "level": label.level,
        "seed": label.seed,
        "faithful": not played.departures,
        "divergences": played.divergences,
    }


def _folder(cfg: Config, options: PlayOptions, first: Trajectory) -> Path:
    name = dated_name(slug(first.label.policy))
    return (options.output_dir or cfg.output_root / "play" / name).absolute()


def _ending(trajectory: Trajectory, path: Path) -> dict[str, Any]:
    policy, outcome, steps = trajectory.label.policy, trajectory.outcome, trajectory.steps
    fill = f", {trajectory['fill_ratio'][-1]:.0%} full" if trajectory.setting.is_scoop else ""
    say(f"{policy}: {outcome} after {steps} steps{fill}", "bold")
    if trajectory.label.unconverged_solves:
        warn(unconverged_note([trajectory.label.model_dump()]))
    say(f"Trajectory: {path}")
    return {"policy": policy, "outcome": outcome, "steps": steps, "trajectory": path}


def _draw(options: PlayOptions, trajectories: list[Trajectory], folder: Path) -> dict[str, Any]:
    film = Film(*trajectories, debug=options.debug_vis, width=options.width)
    snapshots, video, gif = [], None, None
    for wanted in options.snapshots:
        step = wanted if wanted >= 0 else film.steps + 1 + wanted
        if 0 <= step <= film.steps:
            snapshots.append(folder / f"step_{step:04d}.png")
            save_image(snapshots[-1], film.at_step(step))
            say(f"Snapshot: {snapshots[-1]}")
        else:
            warn(f"there is no step {wanted}; the last is {film.steps}.")
    if options.gif:
        gif = folder / "episode.gif"
        write_gif(Film(*trajectories, debug=options.debug_vis, width=options.gif_width), gif, fps=options.gif_fps)
        say(f"GIF: {gif}")
    if options.viewer == "video":
        [video] = write_videos(film, folder / "episode", fps=options.fps)
        say(f"Video: {video}")
    return {"video": video, "gif": gif, "snapshots": snapshots}
