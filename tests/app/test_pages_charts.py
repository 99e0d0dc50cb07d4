from datetime import date

from hypothesis import given, settings
from hypothesis import strategies as st

from app.web.pages.charts import Mark, Series, draw, round_ticks

FIRST, SECOND = date(2025, 4, 1), date(2025, 4, 2)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.floats(-1e6, 1e6), min_size=2, max_size=2).map(sorted))
def test_an_axis_spans_its_values_with_a_few_ticks(ends):
    ticks = round_ticks(*ends)
    assert 2 <= len(ticks) <= 7
    assert ticks[0] - 1e-6 <= ends[0]
    assert ends[1] <= ticks[-1] + 1e-6


def test_marks_stand_where_their_values_say_and_hovering_gives_the_values():
    sun = Series("Sun", "bars", "sun", [(FIRST, 10), (SECOND, 5)])
    lamps = Series("Lamps", "bars", "violet", [(FIRST, 10, 20), (SECOND, 5, None)])
    chart = draw([sun, lamps], unit="mol", decimals=0)
    assert [layer.marks for layer in chart.layers] == [
        [Mark(25, 50, 100), Mark(75, 75, 100)],
        [Mark(25, 0, 50)],
    ]
    assert chart.tips == [(25, "Tue 1 Apr\nSun: 10 mol\nLamps: 10 mol"), (75, "Wed 2 Apr\nSun: 5 mol")]


def test_unknown_values_are_not_drawn_as_zero():
    assert (
        draw([Series("Scanned", "dots", "ink", [(FIRST, None), (SECOND, float("nan"))])], unit="cm") is None
    )
