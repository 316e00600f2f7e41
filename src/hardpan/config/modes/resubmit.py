"""The options of `mode=resubmit`."""

from hardpan.config.modes._runs import RunSelection


class Options(RunSelection):
    """Start a sweep's failed points again, with today's code. Each run continues from its last checkpoint."""

    uses = ("cluster", "dry_run")
    always_local = True
    example = "sweep=NAME cluster.time=48h"
