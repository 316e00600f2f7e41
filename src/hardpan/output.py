"""What Hardpan has to tell. It is logged, so the library prints nothing, and the command line shows it."""

import json
import logging
from typing import Any

from pydantic_core import to_jsonable_python

LOG = logging.getLogger("hardpan")


def say(what: object, style: str = "") -> None:
    """Tell of progress or of a result: a line of plain text, a `Table`, or anything that rich can render."""
    LOG.info(what, extra={"style": style})


def warn(text: str) -> None:
    LOG.warning(text)


def as_plain_data(document: Any) -> Any:
    """As strict JSON holds it: paths become text, NumPy's values plain ones, and what is not finite becomes None."""
    plain = to_jsonable_python(document, fallback=lambda value: value.tolist())
    return json.loads(json.dumps(plain), parse_constant=lambda _: None)
