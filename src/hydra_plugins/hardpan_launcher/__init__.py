"""Hardpan's launcher. Every Hydra app imports this at its start, so it imports nothing of Hardpan until it is used."""

from collections.abc import Sequence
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


class HardpanLauncher(Launcher):
    """Validates every point, then runs them here or submits them as one array and returns."""

    def setup(self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig) -> None:
        from hardpan.config.hydra import SweepLoader

        if not isinstance(hydra_context.config_loader, SweepLoader):
            raise HydraException("hydra/launcher=hardpan launches Hardpan's own commands only.")
        self._loader = hydra_context.config_loader

    def launch(self, job_overrides: Sequence[Sequence[str]], initial_job_idx: int) -> Sequence[JobReturn]:
        jobs = [JobReturn(overrides=point, status=JobStatus.COMPLETED) for point in job_overrides]
        for job, value in zip(jobs, self._loader.launch(job_overrides), strict=True):
            job.return_value = value
        return jobs
