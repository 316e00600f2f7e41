import shutil

import pytest
from playwright.sync_api import expect

from hardpan.evaluation.batch import Batch, clip_stem
from hardpan.evaluation.leaderboard.pages import write_global_page
from hardpan.evaluation.results import read_result
from hardpan.viewing.frames import Film
from hardpan.viewing.video import H264, VP9, write_videos
from tests.builders.batches import add_poke, add_result
from tests.builders.browser import chromium, opened
from tests.builders.posed_dig import posed_dig

pytestmark = [pytest.mark.slow, pytest.mark.browser]

LABELS = ["<script>alert(1)</script>", '"><img src=x onerror=alert(1)>', "a|b", "../x"]
TABS = ["Ranking", "Outcomes", "Terrain categories", "Precision", "Load", "Smoothness", "Hard soil", "Provenance"]
PHONE = {"viewport": {"width": 390, "height": 700}, "has_touch": True, "is_mobile": True}
LATER = "2026-02-01T00:00:00+00:00"


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    """The page of an archive that has been moved since, like one sent to a colleague."""
    archive = tmp_path_factory.mktemp("made") / "archive"
    batch, cohesions = archive / "batch é #1", (10e3, 50e3, 90e3)
    recorded = add_result(batch, "best", 10, error=0.2, cohesions=cohesions)
    add_result(batch, "middling", 6, error=0.09, cohesions=cohesions)
    add_result(batch, "never dug", 0, error=None, cohesions=cohesions)
    write_videos(Film(posed_dig(), width=320), clip_stem(recorded, 4, "desired_full"), (H264, VP9), fps=3)
    page = write_global_page(archive).path
    moved = shutil.move(archive, tmp_path_factory.mktemp("sent") / "elsewhere")
    return (moved / page.name).as_uri()


@pytest.fixture
def page(browser, address):
    with opened(browser, address, offline=True) as shown:
        yield shown


@pytest.fixture(scope="module")
def mixed(browser, tmp_path_factory):
    """A page on which a suite, a variant, single cases, another contract and a user's own task meet."""
    archive, suite, thin = tmp_path_factory.mktemp("mixed"), "suite=leaderboard", "precision_profile_10cm"
    for name, successes, dwell in (("good", 9, 0.9), ("fair", 6, 0.6)):
        add_result(archive / "suite", name, successes, suite)
        add_result(archive / "suite", name, successes, suite, case=thin, dwell=dwell)
    variant = f"suite.cases.{thin}.terrain.target_depth=0.08"
    add_result(archive / "side", "fair", 9, suite, variant, case=thin, created=LATER)
    for overrides in ((), ("soil=soft",), ("soil=soft", "soil.cavity_factor=5"), ("terrain=flat",)):
        add_result(archive / "single", "good", 9, "suite=single", *overrides, case="single", created=LATER)
    for name, successes in (("poor", 3), ("worse", 1)):
        add_result(archive / "seeded", name, successes, "contract.seed=3")
    for name, successes in (("prod", 8), ("tap", 6)):
        add_poke(archive / "poke", name, successes, "machine.name=mine", "machine.base.mass=12000")
    with opened(browser, write_global_page(archive).path.as_uri()) as shown:
        yield shown


def on_tab(page, name):
    page.get_by_role("tab", name=name).click()
    return page.get_by_role("tabpanel")


def under(panel, title):
    """The part of a panel that a contract's, a suite's or a case's title heads."""
    return panel.get_by_role("heading", name=title).locator("..")


def ranks(part):
    rows = part.locator("tbody tr").all()
    return [(row.locator(".rank").inner_text(), row.locator(".policy").inner_text()) for row in rows]


def policies(page):
    return page.locator("tbody .policy:visible").all_inner_texts()


def test_each_tab_shows_its_own_panel(page):
    assert page.get_by_role("tab").all_inner_texts() == TABS
    for name in reversed(TABS):
        page.get_by_role("tab", name=name).click()
        expect(page.get_by_role("tabpanel")).to_have_accessible_name(name)
        assert sorted(policies(page)) == ["best", "middling", "never dug"]


def test_a_column_sorts_by_number_and_keeps_the_unmeasured_last(page):
    page.get_by_role("tab", name="Precision").click()
    heading = page.get_by_role("button", name="Depth error")

    heading.click()
    assert policies(page) == ["middling", "best", "never dug"]
    heading.click()
    assert policies(page) == ["best", "middling", "never dug"]


def test_a_switch_changes_the_columns(page):
    page.get_by_role("tab", name="Load").click()
    by_joint = page.get_by_role("button", name="Applied torque, stick")
    expect(by_joint).to_be_hidden()

    page.get_by_label("Applied, by joint").check()

    expect(by_joint).to_be_visible()
    expect(page.get_by_role("button", name="Peak force")).to_be_hidden()


def test_a_click_on_a_policy_filters_every_table_and_plot(page):
    page.get_by_role("button", name="middling").click()
    assert policies(page) == ["middling"]

    page.get_by_role("tab", name="Hard soil").click()
    assert policies(page) == ["middling"]
    assert set(page.locator("#hard-soil svg g:visible title").all_text_contents()) == {"middling"}

    page.get_by_role("button", name="Show all").click()
    assert len(policies(page)) == 3


def test_a_long_list_of_policies_is_folded_and_says_so(browser, tmp_path):
    stored = read_result(add_result(tmp_path, "policy", 5))
    for number in range(13):
        Batch(tmp_path).add(stored | {"policy": {"name": f"seed {number}"}})

    with opened(browser, write_global_page(tmp_path).path.as_uri()) as page:
        expect(page.get_by_role("checkbox")).to_have_count(12)
        page.get_by_role("button", name="2 more").click()
        expect(page.get_by_role("checkbox")).to_have_count(14)


def test_the_keyboard_alone_switches_tabs_sorts_and_filters(page):
    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    press("Tab", "Tab", "ArrowLeft")
    expect(page.get_by_role("tabpanel")).to_have_accessible_name("Provenance")
    press("ArrowRight", *["Tab"] * 6, "Enter", "Enter")  # past the three policies' boxes and two explanations
    assert policies(page) == ["never dug", "middling", "best"]
    press("Tab", "Tab", "Tab", "Tab", "Space")
    assert policies(page) == ["never dug"]
    press("Escape")
    assert len(policies(page)) == 3


def test_a_video_plays_in_both_encodings(page):
    page.get_by_role("tab", name="Outcomes").click()
    page.get_by_role("link", name="4").click()
    advanced = "suffix => (v => v.currentSrc.endsWith(suffix) && v.currentTime > 0.2)(document.querySelector('video'))"

    page.wait_for_function(advanced, arg="_h264.mp4")
    page.eval_on_selector("video", "video => { video.firstChild.remove(); video.load(); }")
    page.wait_for_function(advanced, arg="_vp9.webm")

    assert page.eval_on_selector("video", "video => video.videoWidth") == 320


def test_a_variant_stands_apart_under_a_name_that_says_what_differs(mixed):
    panel = on_tab(mixed, "Ranking")

    assert ranks(under(panel, "Suite leaderboard")) == [("1", "good"), ("2", "fair")]
    assert ranks(under(panel, "precision_profile_10cm with terrain.target_depth=0.08")) == [("1", "fair")]
    assert "incomplete" not in panel.inner_text()


def test_single_cases_are_named_by_what_they_are_and_rename_or_hide_nothing(mixed):
    singles = [
        "soil=random terrain=flat",
        "soil=soft terrain=mixed",
        "soil=soft terrain=mixed with soil.cavity_factor=5",
    ]

    for tab, standard in (("Ranking", "Suite leaderboard"), ("Outcomes", "default")):
        titles = on_tab(mixed, tab).locator("article").first.locator("h3").all_inner_texts()
        assert titles[0] == standard
        assert titles[-3:] == [f"{name} side case" for name in singles]


def test_the_page_says_why_a_contract_is_ranked_apart_and_what_differs(mixed):
    panel = on_tab(mixed, "Ranking")

    seeded = panel.locator("article", has_text="seed 3").locator(".apart")
    expect(seeded).to_contain_text("the episodes or their rules are not the same: seed is 3, not 0.")
    expect(under(panel, "poke on mine").locator(".apart")).to_contain_text("machine.base.mass is 12000, not ")
    under(panel, "poke on mine").locator(".apart").get_by_label("Explain").click()
    expect(mixed.get_by_role("tooltip")).to_contain_text("it can also end in poked")
    mixed.keyboard.press("Escape")


def test_only_a_policy_that_beats_another_and_does_well_is_green(mixed):
    for tab in ("Ranking", "Outcomes"):
        panel = on_tab(mixed, tab)
        assert set(panel.locator("tr:has(.best) .policy").all_inner_texts()) == {"good", "prod"}
        lone = under(panel, "target_depth=0.08")
        assert lone.locator(".best").count() == 0
        expect(lone).to_contain_text("no rival")


def test_a_task_of_ones_own_is_ranked_as_itself_with_its_outcomes_and_no_buckets(mixed):
    poke = under(on_tab(mixed, "Outcomes"), "poke on mine")

    headings = poke.locator("[data-first]:visible").all_inner_texts()
    assert ranks(poke) == [("1", "prod"), ("2", "tap")]
    assert headings[2:4] == ["Success", "poked"] and not {"Full", "Close", "Partial"} & {*headings}
    assert poke.locator("tbody td:visible").nth(2).inner_text().strip() == "80.0"
    assert poke.locator('[data-column="m3_per_hour"]').count() == 0
    plots = under(on_tab(mixed, "Hard soil"), "poke on mine").locator("figcaption").all_inner_texts()
    assert "Success [%]" in plots and "Depth error [cm]" not in plots


def test_a_shared_link_keeps_the_tab_sort_filter_columns_and_theme(browser, page):
    on_tab(page, "Outcomes")
    page.get_by_label("Each outcome").check()
    page.get_by_role("button", name="bucket_velocity").click()
    page.get_by_role("button", name="bucket_velocity").click()
    page.get_by_role("button", name="middling").click()
    page.get_by_role("checkbox", name="best").check()
    page.get_by_role("button", name="Light / dark").click()

    with opened(browser, page.url) as shared:
        assert policies(shared) == ["middling", "best"]
        expect(shared.get_by_role("button", name="desired_full")).to_be_visible()
        assert luminance(shared.eval_on_selector("body", "body => getComputedStyle(body).backgroundColor")) < 0.1


def test_an_address_that_names_nothing_on_the_page_shows_all_of_it(page):
    page.goto(f"{page.url}#tab=gone&policies=gone&sort.ranking=-gone&columns.ranking=9&theme=%22")

    assert policies(page) == ["best", "middling", "never dug"]


def test_a_row_links_its_own_part_of_the_report_which_keeps_the_theme(page):
    page.get_by_role("button", name="Light / dark").click()

    page.get_by_role("row", name="middling").get_by_role("link", name="report").click()

    expect(page.locator(":target h2")).to_contain_text("middling under the contract")
    expect(page.locator(":target")).to_contain_text("60.0%")
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")


def test_a_tap_explains_a_column_and_a_case(browser, address):
    with opened(browser, address, **PHONE) as page:
        page.get_by_role("columnheader", name="default").get_by_label("Explain").tap()
        expect(page.get_by_role("tooltip")).to_contain_text("Cohesion 0–105 kPa. Target 5–80 cm deep in uneven ground")
        page.get_by_role("tab", name="Precision").tap()
        expect(page.get_by_role("tooltip")).to_be_hidden()
        page.get_by_role("columnheader", name="5 cm dwell").get_by_label("Explain").tap()
        expect(page.get_by_role("tooltip")).to_contain_text("within 5 cm of the target")


def test_a_repeat_keeps_the_videos_on_the_ranked_row_and_a_missing_one_says_so(browser, tmp_path):
    video = clip_stem(add_result(tmp_path / "first", "dig", 9), 3, "desired_full").with_suffix(".mp4")
    video.parent.mkdir(parents=True)
    video.touch()
    add_result(tmp_path / "second", "dig", 9, created=LATER)
    address = write_global_page(tmp_path).path.as_uri()
    video.unlink()

    with opened(browser, f"{address}#tab=outcomes") as page:
        page.locator('tr:has(.rank[data-v="1"]) .clip:visible').click()
        expect(page.get_by_role("alert")).to_contain_text("first/videos/default/0003_desired_full.mp4 is missing")
        expect(page.locator("video")).to_be_hidden()


def is_uncovered(part):
    return part.evaluate("""part => {
        const box = part.getBoundingClientRect();
        return part.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2));
    }""")


def test_on_a_phone_names_stay_in_view_nothing_is_covered_and_a_table_shows_that_it_scrolls(browser, mixed):
    with opened(browser, f"{mixed.url.partition('#')[0]}#tab=outcomes", **PHONE) as page:
        table = page.locator("#outcomes .table").first
        expect(table.get_by_text("Scroll sideways")).to_be_visible()

        table.locator(".scroll").evaluate("frame => { frame.scrollIntoView(); frame.scrollLeft = frame.scrollWidth; }")

        expect(table).not_to_contain_class("more")
        assert is_uncovered(table.locator(".policy").first) and is_uncovered(table.locator("thead th:visible").last)
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        assert page.evaluate("all('.scroll').every((frame) => frame.scrollHeight <= frame.clientHeight + 1)")


def test_a_table_that_fits_gives_no_hint_and_its_headings_stop_below_the_tab_bar(mixed):
    table = on_tab(mixed, "Outcomes").locator(".table").first
    expect(table.get_by_text("Scroll sideways")).to_be_hidden()

    table.evaluate("table => table.scrollIntoView()")

    assert is_uncovered(table.locator("[data-first]").first)


def luminance(css_colour):
    channels = [int(part) / 255 for part in css_colour.removeprefix("rgb(").removesuffix(")").split(",")]
    linear = [part / 12.92 if part <= 0.04045 else ((part + 0.055) / 1.055) ** 2.4 for part in channels]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_text_has_the_contrast_that_wcag_asks_in_both_schemes(page, scheme):
    page.emulate_media(color_scheme=scheme)
    colour = "(element, key) => getComputedStyle(element)[key]"
    paper = luminance(page.eval_on_selector("body", colour, "backgroundColor"))

    assert (paper > 0.5) == (scheme == "light")
    for selector in ("td", "td small", ".policy", "a"):
        darker, lighter = sorted([paper, luminance(page.eval_on_selector(selector, colour, "color"))])
        assert (lighter + 0.05) / (darker + 0.05) >= 4.5


def test_labels_stay_text(browser, tmp_path):
    for label in LABELS:
        result = add_result(tmp_path / "<b>batch", label, 5, cohesions=(10e3, 50e3), suite=label)
        video = clip_stem(result, 0, label).with_suffix(".mp4")
        video.parent.mkdir(parents=True)
        video.touch()
    (tmp_path / "benchmark_results_<img src=x>.json").write_text("{")

    with opened(browser, write_global_page(tmp_path).path.as_uri() + "#tab=outcomes") as page:
        assert sorted(policies(page)) == sorted(LABELS)
        page.get_by_role("button", name=LABELS[0]).click()
        expect(page.get_by_role("checkbox", name=LABELS[0])).to_be_checked()
        page.locator(".clip:visible").click()
        expect(page.get_by_role("dialog")).to_contain_text(LABELS[0])
        assert page.locator("script").count() == 1
        assert page.locator("img, b").count() == 0
        page.goto(page.locator(".report").first.evaluate("link => link.href"))
        assert all(label in page.locator("main").inner_text() for label in LABELS)
        assert (page.locator("script").count(), page.locator("img, b").count()) == (1, 0)
