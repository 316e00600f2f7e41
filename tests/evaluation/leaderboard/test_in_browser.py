import shutil

import pytest
from playwright.sync_api import expect

from hardpan.evaluation.batch import clip_stem
from hardpan.evaluation.leaderboard.pages import write_global_page
from hardpan.viewing.frames import Film
from hardpan.viewing.video import H264, VP9, write_videos
from tests.builders.batches import add_result
from tests.builders.browser import chromium, opened
from tests.builders.posed_dig import posed_dig

pytestmark = pytest.mark.browser

LABELS = ["<script>alert(1)</script>", '"><img src=x onerror=alert(1)>', "a|b", "../x"]
TABS = ["Ranking", "Outcomes", "Terrain categories", "Precision", "Load", "Smoothness", "Hard soil", "Provenance"]


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    """The page of an archive that has been moved since, like one sent to a colleague."""
    archive = tmp_path_factory.mktemp("made") / "archive"
    batch, cohesions = archive / "batch é #1", (10e3, 50e3, 90e3)
    filmed = add_result(batch, "best", 10, error=0.2, cohesions=cohesions)
    add_result(batch, "middling", 6, error=0.09, cohesions=cohesions)
    add_result(batch, "never dug", 0, error=None, cohesions=cohesions)
    write_videos(Film(posed_dig(), width=320), clip_stem(filmed, 4, "desired_full"), (H264, VP9), fps=3)
    page = write_global_page(archive).path
    moved = shutil.move(archive, tmp_path_factory.mktemp("sent") / "elsewhere")
    return (moved / page.name).as_uri()


@pytest.fixture
def page(browser, address):
    with opened(browser, address, offline=True) as shown:
        yield shown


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
    assert set(page.locator("svg g:visible title").all_text_contents()) == {"middling"}

    page.get_by_role("button", name="Show all").click()
    assert len(policies(page)) == 3


def test_the_keyboard_alone_switches_tabs_sorts_and_filters(page):
    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    press("Tab", "Tab", "ArrowLeft")
    expect(page.get_by_role("tabpanel")).to_have_accessible_name("Provenance")
    press("ArrowRight", "Tab", "Enter", "Enter")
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
        expect(page.get_by_role("status")).to_contain_text(LABELS[0])
        page.locator(".clip:visible").click()
        expect(page.get_by_role("dialog")).to_contain_text(LABELS[0])
        assert page.locator("script").count() == 1
        assert page.locator("img, b").count() == 0
