import io

from rich.console import Console

from hardpan.evaluation.tables import compact_tables
from hardpan.viewing.tables import Table
from tests.builders.episodes import config, episode, result


def printed(tables, width=80):
    console = Console(file=io.StringIO(), force_terminal=True, color_system=None, width=width)
    for table in tables:
        table.print(console)
    return console.file.getvalue()


def test_the_leaderboard_suite_fits_80_columns_with_each_headline_marked():
    cases = config("suite=leaderboard").suite.cases
    results = [result([episode()] * 128, "p", "suite=leaderboard", case=case) for case in cases]
    rows = [line.split() for line in printed(compact_tables(results)).splitlines() if line.startswith(tuple(cases))]
    assert [row[0] for row in rows] == [*cases, *cases]
    marked = {row[0]: place for row in rows for place, cell in enumerate(row) if cell.startswith("*")}
    assert marked == dict.fromkeys(cases, 1) | {"hard_scrape_50cm": 2}


def test_a_headline_of_the_users_choice_gets_a_column():
    chosen = result([episode(m3_per_hour=120)], "p", "suite.cases.default.headline=m3_per_hour")
    assert "*120.0 m³/h" in printed(compact_tables([chosen]))


def test_users_text_stays_text_in_the_terminal_and_in_markdown():
    table = Table("[red]t", ["Policy", "n"], [["[bold]a|b<i>\x1b[2J", "1"]])
    assert "[red]t" in printed([table])
    assert "[bold]a|b<i> [2J" in printed([table])
    assert table.as_markdown()[4] == r"| \[bold\]a\|b&lt;i&gt; \[2J | 1 |"
