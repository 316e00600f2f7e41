"""Runs the measurements in rounds. Each round visits every contestant once, so that ratios hold on a noisy machine."""

import itertools
import platform
import secrets
import tempfile
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

import torch

from hardpan.config import Config
from hardpan.config.names import TURN_TASK
from hardpan.errors import import_extra
from hardpan.output import say
from hardpan.runs.provenance import installed_versions
from hardpan.sim.runtime import resolve_device, resolve_threads
from hardpan.storage.atomic import write_text
from hardpan.storage.documents import write_json
from hardpan.studies.speed.fresh_process import measure_env_memory, measure_start_up
from hardpan.studies.speed.good_policy import EXPERIMENTS, experiment_config, time_to_good_policy
from hardpan.studies.speed.measures import Digging, Figure, Learners, figure, ratio
from hardpan.studies.speed.mujoco_arm import MujocoRollouts
from hardpan.studies.speed.options import SpeedOptions
from hardpan.studies.speed.report import SPEED, describe_setting, speed_tables
from hardpan.task.start_table import load_starts

_BACKENDS = ("warp", "torch")
_TRAINING_STRETCH = 5  # an iteration takes far longer than a step

Section = dict[str, Any]


class SpeedStudy:
    """`planar` and `turning` are configs of the two tasks. The first is also the one that is trained."""

    def __init__(
        self, planar: Config, turning: Config, options: SpeedOptions, on_progress: Callable[[str], None]
    ) -> None:
        self._planar, self._turning, self._options, self._say = planar, turning, options, on_progress
        self._device, self._threads = resolve_device(planar), resolve_threads(planar.threads)
        self._env_counts = sorted({planar.num_envs, *options.env_counts})
        self._ratios: dict[str, Figure] = {}

    def run(self) -> Section:
        """A part that was not asked for is None."""
        parts = {
            "steps": self._steps,
            "training": self._training,
            "good_policy": self._good_policy,
            "start_up": self._start_up,
            "memory": self._memory,
        }
        found = {name: measure() if name in self._options.parts else None for name, measure in parts.items()}
        return {"setting": self._setting(), "ratios": self._ratios, **found}

    def _rounds(self, title: str) -> Iterator[int]:
        for index in range(self._options.repeats):
            self._say(f"{title}: round {index + 1} of {self._options.repeats}")
            yield index

    def _sized(self) -> dict[tuple[str, int], Config]:
        return {
            (cfg.task.name, envs): cfg.updated({"num_envs": envs})
            for cfg, envs in itertools.product((self._planar, self._turning), self._env_counts)
        }

    def _steps(self) -> Section:
        peer, seconds = MujocoRollouts(self._planar), self._options.seconds
        fewer = self._options.thread_counts if self._device == "cpu" else ()
        thread_counts = sorted({self._threads, *fewer})
        starts = {cfg.task.name: load_starts(cfg, held_out=False) for cfg in (self._planar, self._turning)}
        digs = {key: Digging(cfg, starts[key[0]]) for key, cfg in self._sized().items()}
        field, field_rates = self._field_digging(), []

        own: dict[tuple[str, str, int, int], list[float]] = {}
        mujoco: dict[int, list[float]] = {threads: [] for threads in thread_counts}
        for _ in self._rounds("Env steps"):
            for threads in thread_counts:
                mujoco[threads].append(peer.steps_per_second(threads, seconds))
                if threads == self._threads:
                    field_rates.append(field.steps_per_second("warp", threads, seconds))
                for backend, (task, envs) in itertools.product(_BACKENDS, digs):
                    rate = digs[task, envs].steps_per_second(backend, threads, seconds)
                    own.setdefault((task, backend, envs, threads), []).append(rate)

        def rate_of(cfg: Config, envs: int) -> Figure:
            return figure(own[cfg.task.name, "warp", envs, self._threads])

        usual = rate_of(self._planar, self._planar.num_envs)
        self._ratios["planar_over_mujoco"] = ratio(usual, figure(mujoco[self._threads]))
        self._ratios["field_over_mujoco"] = ratio(figure(field_rates), figure(mujoco[self._threads]))
        self._ratios["shared_turn_over_planar"] = ratio(rate_of(self._turning, self._planar.num_envs), usual)
        self._ratios["field_over_planar"] = ratio(figure(field_rates), usual)
        for name, cfg, (small, large) in self._scalings():
            self._ratios[f"{name}_time_scaling"] = ratio(rate_of(cfg, small), rate_of(cfg, large))
        columns = ("task", "backend", "envs", "threads")
        return {
            "hardpan": [dict(zip(columns, key, strict=True), per_second=figure(own[key])) for key in sorted(own)],
            "mujoco": [{"threads": threads, "per_second": figure(rates)} for threads, rates in mujoco.items()],
            "field": {"envs": self._planar.num_envs, "threads": self._threads, "per_second": figure(field_rates)},
        }

    def _field_digging(self) -> Digging:
        """The whole field world: its machine, sensors and soil."""
        cfg = self._planar.compose(["+experiment=field", f"smoke={self._planar.smoke}"])
        cfg = cfg.updated({key: getattr(self._planar, key) for key in ("num_envs", "device", "threads", "output_root")})
        return Digging(cfg, load_starts(cfg, held_out=False), "bundled:field")

    def _scalings(self) -> Sequence[tuple[str, Config, tuple[int, int]]]:
        counts = self._options.env_counts
        tasks = {"planar": self._planar, "shared_turn": self._turning} if len(set(counts)) > 1 else {}
        return [(name, cfg, (min(counts), max(counts))) for name, cfg in tasks.items()]

    def _training(self) -> Section:
        learners, seconds = Learners(self._planar), _TRAINING_STRETCH * self._options.seconds
        rounds = [(*learners.hardpan(seconds), *learners.stock(seconds)) for _ in self._rounds("Training")]
        rates, shares, stock, on_task = zip(*rounds, strict=True)
        self._ratios["training_over_stock"] = ratio(figure(rates), figure(stock))
        self._ratios["training_over_rsl_rl"] = ratio(figure(rates), figure(on_task))
        return {
            "samples_per_second": figure(rates),
            "shares": {part: figure(share[part] for share in shares) for part in shares[0]},
            "stock_samples_per_second": figure(stock),
            "rsl_rl_samples_per_second": figure(on_task),
        }

    def _good_policy(self) -> Section:
        found = {}
        for name in EXPERIMENTS:
            self._say(f"Time to a good policy: +experiment={name}")
            found[name] = time_to_good_policy(experiment_config(self._planar, name), self._options.seeds)
        return found

    def _start_up(self) -> Section:
        load_starts(self._planar, held_out=False)
        cold = []
        with tempfile.TemporaryDirectory(prefix="hardpan-cold-") as folder:
            if self._options.cold_start:
                self._say("Start-up with no compiled kernels")
                cold.append(measure_start_up(self._planar, Path(folder)))
            # The kernels that it compiled warm the later starts, whatever the user's own cache holds.
            warm = [measure_start_up(self._planar, Path(folder) if cold else None) for _ in self._rounds("Start-up")]
        return {
            cache: {key: figure(start[key] for start in starts) for key in starts[0]} if starts else None
            for cache, starts in (("warm", warm), ("cold", cold))
        }

    def _memory(self) -> list[Section]:
        self._say("Memory for each env")
        sized = self._sized()
        kilobytes = dict(zip(sized, measure_env_memory(list(sized.values())), strict=True))
        for name, cfg, (small, large) in self._scalings():
            growth = kilobytes[cfg.task.name, large] / kilobytes[cfg.task.name, small]
            self._ratios[f"{name}_memory_scaling"] = figure([growth])
        return [{"task": task, "envs": envs, "kb_per_env": size} for (task, envs), size in kilobytes.items()]

    def _setting(self) -> Section:
        cfg, info = self._planar, Path("/proc/cpuinfo")
        model = info.read_text().partition("model name")[2].partition("\n")[0].strip("\t :") if info.exists() else ""
        peers = {"mujoco": metadata.version("mujoco")} if "steps" in self._options.parts else {}
        return {
            "cpu": f"{model or platform.machine()} ({torch.backends.cpu.get_cpu_capability()})",
            "gpu": None if self._device == "cpu" else torch.cuda.get_device_name(self._device),
            "threads": self._threads,
            "num_envs": cfg.num_envs,
            "env_counts": sorted(self._options.env_counts),
            "repeats": self._options.repeats,
            "soil": cfg.soil.name,
            "sensors": cfg.sensors.name,
            "soil_model": cfg.soil_model.name,
            "terrain": cfg.terrain.name,
            "agent": cfg.agent.name,
            "smoke": cfg.smoke,
            "versions": installed_versions() | peers,
        }


def run_speed(cfg: Config, options: SpeedOptions) -> dict[str, Any]:
    if "steps" in options.parts:
        import_extra("mujoco", "speed")
    if cfg.smoke:
        sizes = {"env_counts": (cfg.num_envs, 8 * cfg.num_envs), "repeats": 1, "seconds": 0.01, "cold_start": False}
        sizes["seeds"] = options.seeds[:1]
        options = options.model_copy(update={key: size for key, size in sizes.items() if not cfg.pins(key)})
    turning = cfg.updated({"task": cfg.compose([f"task={TURN_TASK}", f"smoke={cfg.smoke}"]).task})

    record = SpeedStudy(cfg, turning, options, on_progress=lambda line: say(line, "dim")).run()
    folder = cfg.output_root.absolute() / "speed" / f"{datetime.now(UTC):%y%m%d-%H%M%S}-{secrets.token_hex(2)}"
    setting, lines = describe_setting(record["setting"]), []
    for table in speed_tables(record):
        say(table)
        lines += table.as_markdown(level=2)
    write_json(folder / "speed.json", SPEED, record)
    write_text(folder / "report.md", "\n".join(["# Speed", "", setting, "", *lines]))
    say(f"\n{setting}\nReport: {folder / 'report.md'}")
    return {"record": folder / "speed.json", "report": folder / "report.md", **record}
