from datetime import date, datetime, time, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl.styles.numbers import BUILTIN_FORMATS

from fieldmark.io.tables.workbook import shown

LANDING = datetime(1969, 7, 20, 20, 17, 4, 500_000)
ACCOUNTING = '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)'


@pytest.mark.parametrize(
    ("value", "number_format", "text"),
    [
        (0.1 + 0.2, "General", "0.3"),
        (-4.0, "General", "-4"),
        (9780141036144, "General", "9780141036144"),
        (12, "@", "12"),
        (2.5, 'General" kg"', "2.5 kg"),
        (0.1234, "0.0%", "12.3%"),
        (2.5, "0", "3"),
        (1.005, "0.00", "1.01"),
        (0.5, "#.##", ".5"),
        (12.5, ".00", "12.50"),
        (1234, "00", "1234"),
        (-1234567.891, "#,##0.00", "-1,234,567.89"),
        (1_250_000, '0.0,," M"', "1.3 M"),
        (19.9, "#,##0.00\\ [$€-407]", "19.90 €"),
        (-1234.5, ACCOUNTING, "$(1,234.50)"),
        (0, ACCOUNTING, "$-"),
        (-5, "0;[Red]-0", "-5"),
        (0, '"yes";;"no"', "no"),
        (2134, "00000", "02134"),
        (2025550142, "[<=9999999]###\\-####;\\(###\\)\\ ###\\-####", "(202) 555-0142"),
        (12345.678, "0.00E+00", "1.23E+04"),
        (1.5, "# ?/?", "1.5"),
        (7, ";;;", "7"),
        (LANDING, "mm-dd-yy", "1969-07-20"),
        (LANDING, "DD.MM.YYYY", "20.07.1969"),
        (LANDING, "[$-409]dddd\\,\\ mmmm\\ d\\,\\ yyyy;@", "Sunday, July 20, 1969"),
        (LANDING, "yyyy-mm-dd hh:mm:ss", "1969-07-20 20:17:04"),
        (LANDING, "h:mm AM/PM", "8:17 PM"),
        (LANDING, "mm:ss.0", "17:04.5"),
        (date(2001, 3, 4), "d-mmm-yy", "4-Mar-01"),
        (time(0, 5), "h:mm AM/PM", "12:05 AM"),
        (timedelta(hours=30, minutes=5), "[h]:mm", "30:05"),
    ],
)
def test_a_cell_reads_as_it_is_shown(value, number_format, text):
    assert shown(value, number_format) == text


formats = st.sampled_from(sorted(BUILTIN_FORMATS.values())) | st.text('0#?.,%;"\\[]$E+/@ymdhs<=1', max_size=10)


@given(st.floats(allow_nan=False, allow_infinity=False) | st.datetimes() | st.times(), formats)
def test_no_format_fails_or_loses_a_cell(value, number_format):
    assert shown(value, number_format)
