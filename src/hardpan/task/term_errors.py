"""Warp reports a slip in a term through every function that calls it. Its author needs only the last."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from hardpan.errors import HardpanError, nearest_choice
from hardpan.task.rules import Rules
from hardpan.task.signals import Signals

_PLACE = re.compile(r'Error while parsing function "(\w+)" at ([^\n]+):\n([^\n]*)\n;')
_NO_FIELD = re.compile(r"`(\w+)` is not an attribute of '\w+' \([\w.]*\.(Signals|Rules)\)")


@contextmanager
def explaining_term_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        *outer, cause = _PLACE.split(str(error.args[0]) if error.args else "")
        if not outer:
            raise
        function, place, line = outer[-3:]
        if missing := _NO_FIELD.search(cause):
            fields = (Signals if missing[2] == "Signals" else Rules).vars  # type: ignore[union-attr]
            cause = f"{missing[2]} has no field '{missing[1]}'. {nearest_choice(missing[1], fields)}"
        raise HardpanError(
            f"A term does not compile. In '{function}' at {place}:\n  {line.strip()}\n{cause}"
        ) from error
