import html

from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from hardpan.viewing.markdown import code, plain

TEXT = st.text("ab1 _*`[]()<>!#&;|\\-+=~.:é", min_size=1).map(str.strip).filter(bool)
RENDER = MarkdownIt().enable(["table", "strikethrough"]).render


def escaped(text):
    return html.escape(text, quote=False)


@settings(derandomize=True, max_examples=300, database=None, deadline=None)
@given(TEXT)
@example("1. first")
@example("<script>alert(1)</script> ![a](b) __init__")
def test_text_is_shown_as_it_was_typed(text):
    assert RENDER(plain(text)) == f"<p>{escaped(text)}</p>\n"
    assert RENDER(f"x {code(text)}") == f"<p>x <code>{escaped(text)}</code></p>\n"


def test_names_stay_readable_in_the_source():
    assert plain("default_hard_soil_mix 0.5") == "default_hard_soil_mix 0.5"
