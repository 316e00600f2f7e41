"""Whether W&B can be used, found out without prompting, and reading a run's scalars back from it."""

import configparser
import math
import netrc
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from importlib.util import find_spec
from pathlib import Path
from typing import Literal, TypeVar
from urllib.parse import urlsplit

from hardpan.config.schema.training import LoggerConfig
from hardpan.errors import HardpanError, import_extra
from hardpan.runs.scalars import ITERATION, Row, measured, one_per_iteration
from hardpan.storage.redaction import without_secrets

WandbMode = Literal["online", "offline"]
Answer = TypeVar("Answer")

_PUBLIC_HOSTS = ("api.wandb.ai", "api.forge.coreweave.com")


def wandb_mode(logger: LoggerConfig) -> WandbMode | None:
    """How a run with this logger starts W&B, or None if it goes without."""
    requested = os.environ.get("WANDB_MODE") or _setting("mode")
    if logger.name not in ("auto", "wandb") or requested == "disabled" or find_spec("wandb") is None:
        return None
    if not logged_in():
        return "offline" if logger.name == "wandb" else None
    return "offline" if requested in ("offline", "dryrun") else "online"


def logged_in() -> bool:
    if os.environ.get("WANDB_API_KEY") or os.environ.get("WANDB_IDENTITY_TOKEN_FILE"):
        return True
    own_server = os.environ.get("WANDB_BASE_URL") or _setting("base_url")
    try:
        hosts = netrc.netrc(Path(os.environ.get("NETRC", "~/.netrc")).expanduser()).hosts
    except (OSError, ValueError, netrc.NetrcParseError):
        return False
    return any(host in hosts for host in ([urlsplit(own_server).netloc] if own_server else _PUBLIC_HOSTS))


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


def _setting(name: str) -> str | None:
    """A value from the settings file that `wandb login --host` writes."""
    settings = configparser.ConfigParser(interpolation=None)
    try:
        settings.read(Path(os.environ.get("WANDB_CONFIG_DIR", "~/.config/wandb")).expanduser() / "settings")
    except (ValueError, configparser.Error):
        return None
    return settings.get("default", name, fallback=None)


def read_wandb_rows(path: str, timeout: float) -> list[Row]:
    """The rows of the run `entity/project/id`, as `metrics.jsonl` would hold them."""
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    wandb = import_extra("wandb", "wandb")
    if not logged_in():  # the client would prompt
        raise HardpanError(f"Reading {path} from W&B needs a key: run `wandb login`, or set WANDB_API_KEY.")
    try:
        run = within(timeout, lambda: wandb.Api(timeout=math.ceil(timeout)).run(path))
        # Naming keys would skip every row that lacks one of them, such as those in which no episode ended.
        history = list(run.scan_history())
    except Exception as error:  # the client raises many kinds, and has no common base for them
        raise HardpanError(f"Cannot read {path} from W&B: {without_secrets(str(error)).strip()}") from error
    rows = (measured({name: value for name, value in row.items() if not name.startswith("_")}) for row in history)
    return one_per_iteration(row for row in rows if ITERATION in row)
