from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rlp_common import dates
from rlp_common.errors import FormatError

EVENING = datetime(2026, 3, 19, 18, 30)


@pytest.mark.parametrize(
    "text",
    [
        *("2026-03-19 18:30", "2026-03-19T18:30:00.000", "2026/3/19 18:30", "20260319T1830"),
        *("202603191830", "19.03.2026, 18:30 Uhr", "19.3.26 18.30", "19/03/2026 18h30"),
        *("3/19/2026 6:30 PM", "3/19/26 6:30:00\u202fp.m.", "19-Mar-26 18:30", "19MAR2026 18:30"),
        *("Thu, 19 March 2026 18:30", "March 19th, 2026 at 6:30pm", " 2026-03-19\xa0 18:30 "),
    ],
)
def test_a_moment_is_read_however_it_is_written(text):
    assert set(dates.readings(text)) - {None} == {EVENING}


@pytest.mark.parametrize(
    "text",
    ["", "noon", "1.5", "12:30", "2026-02-30", "2026-03-19 24:01", "2026-03-19 18:60", "19 Ma 26"],
)
def test_what_is_no_date_has_no_reading(text):
    assert dates.readings(text) == (None, None)


def test_only_a_day_with_slashes_or_dashes_has_two_readings():
    assert dates.readings("03/04/2026") == (datetime(2026, 4, 3), datetime(2026, 3, 4))
    assert dates.readings("03.04.2026") == (datetime(2026, 4, 3),) * 2
    assert dates.readings("2026-04-02 24:00") == (datetime(2026, 4, 3),) * 2


@pytest.mark.parametrize("time", ["18:30Z", "12:30 CST", "20:30+0200", "1:30 PM UTC-5"])
def test_a_zone_is_kept(time):
    assert dates.readings(f"2026-03-19 {time}")[0] == EVENING.replace(tzinfo=UTC)


def test_an_abbreviation_means_what_it_does_locally():
    assert dates.utc_offset("CST", ZoneInfo("Asia/Shanghai")) == timedelta(hours=8)
    assert dates.utc_offset("IST") is None


def test_a_series_of_days_settles_their_order():
    april = [datetime(2026, 4, day) for day in (3, 4, 5)]
    for style in ("%d/%m/%Y", "%m/%d/%y", "%y-%m-%d"):
        assert dates.read_days([f"{each:{style}}" for each in april]) == april
    with pytest.raises(FormatError, match="may be 2026-04-03 or 2026-03-04"):
        dates.read_days(["03/04/2026"])


@settings(max_examples=200, derandomize=True)
@given(st.datetimes(datetime(1900, 1, 1)), st.text("0123456789-/.:T +pmZ", max_size=24))
def test_iso_text_is_read_back_and_no_text_raises(moment, junk):
    assert dates.readings(moment.isoformat())[0] == moment
    dates.readings(junk)
    dates.readings(f"2026-03-19 {junk}")
