"""Hardpan's launcher. Every Hydra app imports this at its start, so it imports nothing of Hardpan until it is used."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from hydra.core.config_store import ConfigStore
from hydra.core.utils import JobReturn, JobStatus
from hydra.errors import HydraException
from hydra.plugins.launcher import Launcher
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig


@dataclass
class HardpanLauncherConf:
    _target_: str = "hydra_plugins.hardpan_launcher.HardpanLauncher"


ConfigStore.instance().store(group="hydra/launcher", name="hardpan", node=HardpanLauncherConf, provider="hardpan")


class _Job(JobReturn):
    """A submitted point is waited for only if the sweeper reads its value."""

    def __init__(self, overrides: Sequence[str], score: Callable[[], float | None]) -> None:
        super().__init__(overrides=overrides, status=JobStatus.COMPLETED)
        self._score = score

    @property
    def return_value(self) -> float | None:
        return self._score()

    @return_value.setter
    def return_value(self, value: float | None) -> None:
        self._score = lambda: value


class HardpanLauncher(Launcher):
    """Validates every point, then runs them here or submits them as one array."""

    def setup(self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig) -> None:
        from hardpan.config.hydra import SweepLoader

        if not isinstance(hydra_context.config_loader, SweepLoader):
            raise HydraException("hydra/launcher=hardpan launches Hardpan's own commands only.")
        self._loader = hydra_context.config_loader

    def launch(self, job_overrides: Sequence[Sequence[str]], initial_job_idx: int) -> Sequence[JobReturn]:
        return [_Job(*job) for job in zip(job_overrides, self._loader.launch(job_overrides), strict=True)]
