"""The options of `mode=cancel`."""

from hardpan.config.modes._runs import RunSelection


class Options(RunSelection):
    """Cancel the Slurm jobs of some runs or of a sweep. A run that is training saves first."""

    uses = ("dry_run",)
    example = "sweep=NAME"
