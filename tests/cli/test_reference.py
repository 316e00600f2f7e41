"""The generated reference of config keys."""

import re

import pytest

from hardpan import load_config
from hardpan.cli.reference import COMMAND, reference, sections
from hardpan.config.keys import leaves
from hardpan.config.root import PROVENANCE
from tests.builders.page_examples import DOCS


@pytest.fixture(scope="module")
def found():
    return list(sections())


@pytest.fixture
def rows(found):
    return [row for _, _, rows in found for row in rows]


def test_the_page_is_current(found):
    is_current = (DOCS / "reference" / "keys.md").read_text() == reference(found)
    assert is_current, f"docs/reference/keys.md is stale. Run: {COMMAND}"


def test_every_key_has_a_meaning(rows):
    assert [row.key for row in rows if not row.meaning] == [], "Give each a Field(description=...)."


def test_every_key_of_a_config_is_listed(rows):
    whole = [row.key for row in rows if row.kind != "the keys below"]
    patterns = [re.sub(r"\bNAME\b", r"[^.]+", re.escape(key)) + r"(\.|$)" for key in whole]
    listed = re.compile("|".join([*patterns, *PROVENANCE, "mode$", "pinned$", r"task\.terminations$"]))
    data = load_config(["+experiment=field", "suite=field"]).to_dict()
    assert [key for key, value in leaves(data) if value not in (None, {}) and not listed.match(key)] == []


def test_a_row_has_the_unit_default_and_meaning_that_help_shows(rows, cli):
    (row,) = (row for row in rows if row.key == "machine.hydraulics.delay")
    assert str(row) == "| `machine.hydraulics.delay` | s, 0 to 1 | `[0.05,0.15]` | after which a command arrives |"
    assert f"{row.kind}: {row.meaning}" in " ".join(cli("machine=generic_14t", "--help").out.split())
