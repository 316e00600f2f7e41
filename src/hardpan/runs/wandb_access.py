"""Whether W&B can be used, found out without importing it or prompting; and a limit on waiting for it."""

import configparser
import netrc
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from importlib.util import find_spec
from pathlib import Path
from typing import Literal, TypeVar
from urllib.parse import urlsplit

from hardpan.config.schema.logger import LoggerConfig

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
