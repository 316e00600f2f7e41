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
        from hardpan.cli.sweeper import PointLoader

        if not isinstance(hydra_context.config_loader, PointLoader):
            raise HydraException("hydra/launcher=hardpan launches Hardpan's own commands only.")
        self._loader = hydra_context.config_loader

    def launch(self, job_overrides: Sequence[Sequence[str]], initial_job_idx: int) -> Sequence[JobReturn]:
        """A point's return value, which an optimising sweeper sees, is its held-out success rate."""
        from hardpan.cli.sweep import success_rate

        commands = [self._loader.command(point) for point in job_overrides]
        documents = self._loader.sweep.start(commands)
        return [
            JobReturn(overrides=point, status=JobStatus.COMPLETED, _return_value=success_rate(document))
            for point, document in zip(job_overrides, documents, strict=True)
        ]
