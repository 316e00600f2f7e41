"""The entry of `python -m app` and `hardpan`."""

import contextlib
import gc
import io
import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from hydra.errors import HydraException

from hardpan.cli.command import Arguments, checked_command, parse_arguments
from hardpan.cli.console import as_json, printing, stdout_to_stderr
from hardpan.cli.help import answer_flags
from hardpan.config.composing import Composer
from hardpan.config.files import checkout_root
from hardpan.errors import HardpanError, ModeFailed, Stopped
from hardpan.output import warn
from hardpan.runs.provenance import is_out_of_memory

_INTERRUPTED = 130


def main(words: Sequence[str] | None = None) -> int:
    """Run a command line and return its exit status."""
    try:
        if words is None:
            switch_to_enclosing_checkout()
            gc.set_threshold(20_000)  # By default, importing torch and Warp spends over a second in the collector.
            if isinstance(sys.stdout, io.TextIOWrapper):
                sys.stdout.reconfigure(errors="backslashreplace")  # a label with accents, in an ASCII locale
        with printing():
            _run(parse_arguments(sys.argv[1:] if words is None else words))
        sys.stdout.flush()
    except Stopped as stop:
        print(stop, file=sys.stderr)
        return _INTERRUPTED
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return _INTERRUPTED
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough. Python would complain again while it shuts down.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        return 1
    except (HardpanError, HydraException, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        print(f"error: out of memory. Lower num_envs, or contract.num_envs for a benchmark.\n{error}", file=sys.stderr)
        return 1
    return 0


def _run(arguments: Arguments) -> None:
    composer = Composer(arguments.config_dirs, arguments.flags.config_name or "config")
    if answer_flags(arguments, composer):
        return
    wants_json = composer.switch("json", arguments.overrides)
    try:
        with stdout_to_stderr() if wants_json else contextlib.nullcontext():
            document = _document(arguments, composer)
    except ModeFailed as failure:
        if wants_json:
            print(as_json(failure.document))
        raise
    if wants_json:
        print(as_json(document))


def _document(arguments: Arguments, composer: Composer) -> dict[str, Any]:
    hydra = arguments.hydra_keys(composer)
    is_sweep = arguments.flags.multirun or hydra.get("hydra.mode") == "MULTIRUN"
    _check_hydra_keys(hydra, [override.key for override in arguments.hydra_overrides], is_sweep)
    if not is_sweep and not (command := checked_command(composer, arguments.overrides)).is_submitted:
        return command.run()

    from hardpan.cli.sweeper import Points, run_sweep  # a single local run need not wait for submitit

    if is_sweep:
        return run_sweep(composer, arguments)
    points = Points(composer, arguments.overrides)
    points.launch([[]])
    return points.sweep.finish()


def _check_hydra_keys(keys: Iterable[str], typed: list[str], is_sweep: bool) -> None:
    idle = []
    for key in keys:
        if key == "hydra.searchpath":
            raise HardpanError("hydra.searchpath: add folders of configs with --config-dir DIR.")
        if key.startswith(("hydra.sweeper", "hydra/sweeper")):
            idle += [] if is_sweep else [key]
        elif key not in ("hydra.mode", "hydra/launcher") and not (is_sweep and key == "hydra.sweep.dir"):
            warn(f"{key} has no effect: Hardpan writes under output_root, and cluster= places jobs.")
    for key in filter(typed.__contains__, idle):
        raise HardpanError(f"{key} needs -m.")
    if idle:  # No refusal, since the command that repeats one point of such a sweep names the same file.
        warn(f"{idle[0]} needs -m. Without it, this is a single run.")


def switch_to_enclosing_checkout() -> None:
    """Replace this process if the working directory lies in a checkout other than the one that was imported."""
    imported, here = checkout_root(), Path.cwd().resolve()
    enclosing = next(filter(_is_checkout, [here, *here.parents]), None)
    if imported is None or enclosing in (None, imported):
        return
    source, path = str(Path(str(enclosing), "src")), os.environ.get("PYTHONPATH", "").split(os.pathsep)
    if path[0] != source:
        print(f"Using the code in {enclosing}", file=sys.stderr, flush=True)
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, [source, *path]))}
        os.execve(sys.executable, [sys.executable, "-m", "app", *sys.argv[1:]], environment)


def _is_checkout(folder: Path) -> bool:
    marks = (".git", "conf/config.yaml", "src/hardpan/__init__.py")
    return all(os.path.exists(folder / mark) for mark in marks) and folder.stat().st_uid == os.getuid()  # noqa: PTH110
