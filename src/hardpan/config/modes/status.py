"""The options of `mode=status`."""

from hardpan.config.modes._runs import RunSelection


class Options(RunSelection):
    """Show what has become of each run, asking Slurm first, and rewrite the ledger."""

    example = "sweep=NAME"
