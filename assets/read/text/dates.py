"""Dates as people write them. Whether the day or the month comes first is never guessed."""

import re
from contextlib import suppress
from datetime import date, datetime, timedelta

import polars as pl

from perflake.warehouse.errors import BadFile

_NUMERIC = re.compile(r"(\d{1,2})[/-](\d{1,2})[/-](\d{4}|\d{2})")
_TIME_OF_DAY = re.compile(r"[T ]+\d{1,2}:\d\d.*")
_IN_DIGITS = ("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%d.%m.%Y", "%d.%m.%y")
_WITH_A_NAME = ("%d %b %Y", "%b %d %Y", "%d-%b-%Y", "%d-%b-%y")
# The formats are listed because dateutil's parser fills in a missing part and guesses the order.
_CLEAR_FORMATS = (*_IN_DIGITS, *_WITH_A_NAME, *(form.replace("%b", "%B") for form in _WITH_A_NAME))


def _first_fit(text: str, formats: tuple[str, ...]) -> date | None:
    if re.fullmatch(r"[45]\d{4}", text):  # A spreadsheet counts 2009 to 2064 in such days.
        return date(1899, 12, 30) + timedelta(int(text))
    for form in formats:
        with suppress(ValueError):
            return datetime.strptime(text, form).date()
    return None


def parse_dates(column: pl.Series, lines: pl.Series) -> pl.Series:
    """The column as dates, NULL where a cell is no date."""
    bare = {v: _TIME_OF_DAY.sub("", v).replace(",", "") for v in column.drop_nulls().unique()}
    numeric = {v: found for v, text in bare.items() if (found := _NUMERIC.fullmatch(text))}
    day_first = any(int(found[1]) > 12 for found in numeric.values())
    month_first = any(int(found[2]) > 12 for found in numeric.values())

    dates = {value: _first_fit(text, _CLEAR_FORMATS) for value, text in bare.items()}
    for value in sorted(numeric):
        first, second, year = numeric[value].groups()
        if day_first == month_first and int(first) != int(second):
            raise BadFile(
                f"the date {value!r} is ambiguous: day or month may come first. Use YYYY-MM-DD.",
                lines.filter(column == value)[0],
            )
        day, month = (first, second) if day_first else (second, first)
        dates[value] = _first_fit(f"{day}/{month}/{year}", ("%d/%m/%Y", "%d/%m/%y"))
    return pl.Series(column.name, [dates.get(value) for value in column], dtype=pl.Date)
