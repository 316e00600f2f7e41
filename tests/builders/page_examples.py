"""Runs the examples on a page of the manual as they are written."""

import re
import shlex
from pathlib import Path

from hardpan.cli.main import main
from tests.builders.configs import write_config

DOCS = Path(__file__).parents[2] / "docs"


def blocks_on(page: str) -> list[tuple[str, str]]:
    """Each block's language and code."""
    return re.findall(r"^```(bash|python|yaml)\n(.*?)^```", (DOCS / page).read_text(), re.DOTALL | re.MULTILINE)


def commands_in(code: str) -> list[list[str]]:
    return [shlex.split(line, comments=True) for line in code.replace("\\\n", "").splitlines()]


def run_examples(page: str, adapt=lambda arguments: arguments, *, write_files=False) -> dict:
    """Every bash and Python block in order, in this process and the current folder. Returns the Python names.

    `adapt` may fill in a command's placeholders, or cut its training short. With `write_files`, a block whose first
    line is a comment with a file's path is saved there.
    """
    names = {}
    for language, code in blocks_on(page):
        if write_files and (file := re.match(r"# (\S+\.(yaml|py))\n", code)):
            write_config(Path(), file[1], code)
            continue
        if language == "yaml":
            continue
        if language == "python":
            exec(compile(code, page, "exec"), names)
            continue
        for words in commands_in(code):
            if words[0] == "make":  # CI runs the Makefile
                continue
            if words[0] == "export" and words[1].startswith("PYTHONPATH="):  # the caller has put it on sys.path
                continue
            if words[0].startswith("PYTHONPATH="):
                del words[0]
            assert words[:3] == ["python", "-m", "app"], words
            assert main(adapt(words[3:])) == 0, words
    return names
