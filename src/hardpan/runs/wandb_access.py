"""Whether W&B can be used, found out without prompting, and reading a run's scalars back from it."""

import math
import os
import re
import shlex
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Literal, TypeVar

from hardpan.config.schema.training import LoggerConfig
from hardpan.errors import HardpanError, import_extra
from hardpan.output import warn
from hardpan.runs.scalars import ITERATION, Row, measured, one_per_iteration
from hardpan.storage.redaction import without_secrets

WandbMode = Literal["online", "offline"]
Answer = TypeVar("Answer")

_LOGIN_VARIABLES = ("WANDB_API_KEY", "WANDB_IDENTITY_TOKEN_FILE", "WANDB_BASE_URL")
_NETRC_ENTRY = re.compile(rb"wandb|coreweave|default")  # that could hold a key for the public service


def chosen_mode() -> str:
    """What `wandb offline`, `wandb disabled` or $WANDB_MODE have chosen for this working directory."""
    if "WANDB_MODE" not in os.environ and not _has_settings():
        return "online"
    return _resolve()[0] or "online"


def wandb_mode(logger: LoggerConfig) -> WandbMode | None:
    """How a run with this logger starts W&B, or None if it goes without."""
    if not may_use_wandb(logger):
        return None
    mode, logged_in = _resolve()
    if mode is None or mode == "disabled" or (logger.name == "auto" and not logged_in):
        return None
    return mode if logged_in else "offline"


def may_use_wandb(logger: LoggerConfig) -> bool:
    """False where the client need not be asked, which takes over a second to import."""
    if logger.name not in ("auto", "wandb") or os.environ.get("WANDB_MODE") == "disabled":
        return False
    if logger.name == "wandb" or _has_settings() or any(name in os.environ for name in _LOGIN_VARIABLES):
        return True
    for netrc in (os.environ.get("NETRC", "~/.netrc"), "~/_netrc"):
        with suppress(OSError):
            if _NETRC_ENTRY.search(Path(netrc).expanduser().read_bytes()):
                return True
    return False


def _has_settings() -> bool:
    return any(map(os.path.exists, (_shared_settings(), "wandb/settings", ".wandb/settings")))


def _shared_settings() -> str:
    return str(Path(os.environ.get("WANDB_CONFIG_DIR", "~/.config/wandb"), "settings").expanduser())


def _resolve() -> tuple[WandbMode | Literal["disabled"] | None, bool]:
    """The mode, and whether there is a key, as `wandb.init` finds them. `wandb.setup` would start its service."""
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    try:
        from wandb import Settings
        from wandb.sdk.lib.wbauth import read_netrc_auth

        settings = Settings(settings_system=_shared_settings(), quiet=True)
        settings.update_from_system_settings()
        settings.update_from_env_vars(dict(os.environ))
        key = settings.api_key or settings.identity_token_file or read_netrc_auth(host=settings.base_url)
    except Exception as error:  # the client raises many kinds, and has no common base for them
        if isinstance(error, ImportError) and error.name == "wandb":  # the extra is not installed
            return None, False
        warn(f"W&B is left out, since its settings cannot be read: {without_secrets(' '.join(str(error).split()))}")
        return "disabled", False
    return "disabled" if settings._noop else "offline" if settings._offline else "online", bool(key)


def upload_command(run_folder: Path) -> str | None:
    """For a run that W&B recorded offline. Each recording holds the whole history, so the newest is enough."""
    newest = max(run_folder.glob("wandb/offline-run-*"), default=None)
    return shlex.join(["wandb", "sync", str(newest)]) if newest else None


def within(seconds: float, call: Callable[[], Answer]) -> Answer:
    """The call's answer, or TimeoutError. The client's own timeouts do not cover its login, which retries for ever."""
    answer: Future[Answer] = Future()

    def work() -> None:
        try:
            answer.set_result(call())
        except Exception as error:
            answer.set_exception(error)

    worker = threading.Thread(target=work, daemon=True)
    worker.start()
    worker.join(seconds)
    if not answer.done():
        raise TimeoutError(f"no answer within {seconds:g} s")
    return answer.result()


def read_wandb_rows(path: str, timeout: float) -> list[Row]:
    """The rows of the run `entity/project/id`, as `metrics.jsonl` would hold them."""
    _, logged_in = _resolve()
    wandb = import_extra("wandb", "wandb")
    if not logged_in:  # the client would prompt
        raise HardpanError(f"Reading {path} from W&B needs a key: run `wandb login`, or set WANDB_API_KEY.")
    try:
        run = within(timeout, lambda: wandb.Api(timeout=math.ceil(timeout)).run(path))
        # Naming keys would skip every row that lacks one of them, such as those in which no episode ended.
        history = list(run.scan_history())
    except Exception as error:  # the client raises many kinds, and has no common base for them
        raise HardpanError(f"Cannot read {path} from W&B: {without_secrets(str(error)).strip()}") from error
    rows = (measured({name: value for name, value in row.items() if not name.startswith("_")}) for row in history)
    return one_per_iteration(row for row in rows if ITERATION in row)
