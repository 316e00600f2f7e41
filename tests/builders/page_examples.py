"""Runs the examples on a page of the manual as they are written."""

import re
import shlex
from pathlib import Path

from hardpan.cli.main import main

DOCS = Path(__file__).parents[2] / "docs"


def run_examples(page: str, adapt=lambda arguments: arguments) -> dict:
    """Every bash and Python block in order, in this process and the current folder. Returns the Python names.

    `adapt` may fill in a command's placeholders, or cut its training short.
    """
    names = {}
    blocks = re.findall(r"^```(bash|python)\n(.*?)^```", (DOCS / page).read_text(), re.DOTALL | re.MULTILINE)
    for language, code in blocks:
        if language == "python":
            exec(compile(code, page, "exec"), names)
            continue
        for words in (shlex.split(line, comments=True) for line in code.splitlines()):
            if words[0] == "make":  # CI runs the Makefile
                continue
            if words[0].startswith("PYTHONPATH="):  # the caller has put it on sys.path
                del words[0]
            assert words[:3] == ["python", "-m", "app"], words
            assert main(adapt(words[3:])) == 0, words
    return names
