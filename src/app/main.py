"""The entry of `python -m app` and `hardpan`."""

import contextlib
import sys
from collections.abc import Sequence

from hydra._internal.utils import get_args_parser

from app.command import ModeFailed, checked_command
from app.output import as_json, stdout_to_stderr
from hardpan.config.composing import Composer
from hardpan.config.overrides import Override
from hardpan.errors import HardpanError


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line and return its exit status."""
    try:
        flags = get_args_parser().parse_intermixed_args(arguments)
        composer = Composer([flags.config_dir] if flags.config_dir else [])
        command = checked_command(composer, [Override.parse(argument) for argument in flags.overrides])
        try:
            with stdout_to_stderr() if command.cfg.json_output else contextlib.nullcontext():
                document = command.run()
        except ModeFailed as failure:
            if command.cfg.json_output:
                print(as_json(failure.document))
            raise
        if command.cfg.json_output:
            print(as_json(document))
    except HardpanError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0
