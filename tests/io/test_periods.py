from dataclasses import astuple
from datetime import date

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rocpaper.io._grid import Column
from rocpaper.io.options import ReadOptions
from rocpaper.io.periods import parse_period, parse_period_cells

VALUES_BY_PERIOD = {
    "2007": [2007, 2007.0, "2007", " 2007 г.", "2007 [YR2007]"],
    "2007Q4": ["2007Q4", "2007-Q4", "q4 2007", "2007 Q4", "IV кв. 2007", "4Q2007"],
    "2007-12": [
        *("2007-12", "2007M12", "2007m12", 200712, "12/2007", "Dec 2007", "декабрь 2007", "дек.07"),
        *("2007-12-31", "2007-12-01T00:00:00", "01.12.2007", "31.12.07", date(2007, 12, 5)),
    ],
}


@pytest.mark.parametrize(
    ("name", "value"),
    [(name, value) for name, values in VALUES_BY_PERIOD.items() for value in values],
)
def test_parse_period_accepts_format(name, value):
    assert str(parse_period(value)) == name


@pytest.mark.parametrize(
    "value", ["2007Q5", "2007-13", "31.02.2007", 2007.25, "soon", "07", 39417, float("inf")]
)
def test_parse_period_rejects_invalid_value(value):
    with pytest.raises(ValueError, match="not a period"):
        parse_period(value)


def parse_months(values, date_format=None):
    column = Column(
        pa.array(values),
        np.zeros(len(values), bool),
        locate="row {}".format,
        options=ReadOptions(date_format=date_format),
    )
    return [period.first % 12 + 1 for period in parse_period_cells(column)]


def test_day_month_order_is_inferred_from_whole_column():
    assert parse_months(["03/04/2007", "13/05/2007"]) == [4, 5]
    assert parse_months(["03/04/2007", "05/13/2007"]) == [3, 5]
    assert parse_months(["03/04/2007"], "%d/%m/%Y") == [4]
    with pytest.raises(ValueError, match="row 0: '03/04/2007' could be day first or month first"):
        parse_months(["03/04/2007", "03/05/2007"])


@given(
    st.dates(date(1800, 1, 1), date(2200, 1, 1)),
    st.sampled_from(
        ["%Y-%m-%d", "%d.%m.%Y", "%Y/%m/%d", "%Y%m%d", "%d %b %Y", "%B %d, %Y", "%YM%m"]
    ),
)
def test_parse_period_returns_month_of_any_date(day, date_format):
    assert astuple(parse_period(day.strftime(date_format))) == (12 * day.year + day.month - 1, 1)


@settings(max_examples=1000)
@given(
    st.lists(
        st.sampled_from([*"0123٣-/. qQmT:", "2007", "13", "31", "янв", "iv", "кв", "г."]),
        max_size=7,
    ).map("".join)
    | st.floats()
    | st.integers()
)
def test_arbitrary_value_gives_period_or_value_error(value):
    try:
        first_month, month_count = astuple(parse_period(value))
    except ValueError as error:
        assert "period" in str(error) or "date" in str(error)
    else:
        assert first_month % month_count == 0 and 1000 <= first_month // 12 < 3000
