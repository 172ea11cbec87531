from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

from handoff_tui.viewer.layout.columns import GUTTER, Column, share_width
from handoff_tui.viewer.layout.lines import bar, plain
from handoff_tui.viewer.layout.wrapping import paragraph
from handoff_tui.wording import visible
from tests.viewer.driving import text_of


@settings(deadline=None, max_examples=300)
@given(st.text(st.sampled_from("ab /\n\t錨👍\x1b\u0301") | st.characters(), max_size=300), st.integers(6, 40))
def test_wrapping_keeps_every_character_and_fits_the_width(text, width):
    layout = paragraph(text, width)
    lines = [plain(layout.line(y)) for y in range(layout.height)]
    assert max(map(cell_len, lines)) <= width
    assert "".join(lines).replace(" ", "") == visible(text).translate(dict.fromkeys(b" \n\t"))


def test_wrapping_breaks_at_words_and_never_inside_a_glyph():
    assert text_of(paragraph("high tide at noon", 10)) == "high tide\nat noon"
    assert set(text_of(paragraph("👩‍🚀" * 7, 5)).replace("👩‍🚀", "")) == {"\n"}


def test_optional_columns_go_before_the_others_shrink_past_their_least():
    columns = [Column("a", 30, least=10), Column("b", 10, optional=1), Column("c", 10, optional=2)]
    assert share_width(columns, 100) == [30, 10, 10]
    assert share_width(columns, 30) == [30 - 10 - GUTTER, 10, 0]
    assert share_width(columns, 8) == [8, 0, 0]


def test_a_small_loss_never_rounds_to_none_and_a_small_remnant_never_to_nothing():
    assert [plain(bar(share, 4)) for share in (0, 0.01, 0.99, 1)] == ["────", "━───", "━━━─", "━━━━"]
