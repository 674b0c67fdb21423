"""Numbers and dates as people write them. An exported model that needs this file gets a copy of it."""

import re
import unicodedata

_CURRENCY = r"(?:US|[ACR])?\$|[€£¥₹₩₽₺₪]|USD|EUR|GBP|CHF|JPY|CAD|AUD"
_UNIT = re.compile(rf"([(+-]?) ?({_CURRENCY})? ?(.*?) ?({_CURRENCY}|%)?(\)?)", re.DOTALL)

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:cut]: k for k, name in enumerate(_MONTHS.split(), 1) for cut in (3, 4, 9)}
_NAME = rf"(?P<m>{'|'.join(_MONTH_NUMBERS)})\.?"
_DAY, _YEAR = r"(?P<d>\d\d?)(?:st|nd|rd|th)?", r"(?P<y>\d{4}|\d\d)"
_TIME = r"(?:[T ,]+(?P<h>\d\d?)(?P<rest>:\d\d(?::\d\d(?:\.\d+)?)?) ?(?:(?P<half>[ap])\.?m\.?)?"
_TIME += r" ?(?P<utc>Z|UTC|GMT)?(?P<zone>[+-]\d\d(?::?\d\d)?)?)?"
_DATES = [
    re.compile(rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?{form}{_TIME}", re.IGNORECASE | re.ASCII)
    for form in (
        r"(?P<y>\d{4})[-/.](?P<m>\d\d?)[-/.](?P<d>\d\d?)",
        # With dots and a short year, both numbers have two digits: 1.2.10 is a version.
        rf"(?!\d\.\d+\.\d\d$|\d+\.\d\.\d\d$)(?P<a>\d\d?)[-/.](?P<b>\d\d?)[-/.]{_YEAR}",
        rf"{_DAY}[ .-]*{_NAME}[ ,-]*{_YEAR}",
        rf"{_NAME} {_DAY},? (?P<y>\d{{4}})",
        r"(?P<y>[12]\d{3})[-/](?P<m>0[1-9]|1[0-2])",
        r"(?P<m>0?[1-9]|1[0-2])/(?P<y>(?:19|20)\d\d)",
        rf"{_NAME}[ -](?P<y>\d{{4}})",
    )
]


def _number_form(decimal: str) -> re.Pattern[str]:
    """Until the decimal mark is known, a point is one and no comma is accepted."""
    marks = {"": " '", ".": " ',", ",": " '."}[decimal]
    point = re.escape(decimal or ".")
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?P<mark>[{marks}])(?:\d{{3}}(?P=mark))*\d{{3}}"
    whole += r"|[1-9]\d?(?:,\d\d)+,\d{3})" if decimal == "." else ")"  # India's groups have two digits
    finite = rf"(?:{whole}(?:{point}\d*)?|{point}\d+)(?:e[+-]?\d+)?"
    return re.compile(rf"[+-]?(?:{finite}|inf|infinity)", re.IGNORECASE | re.ASCII)


_NUMBERS = {decimal: _number_form(decimal) for decimal in ("", ".", ",")}


def split_unit(text: str) -> tuple[str, str]:
    """The text without its currency or per cent sign, and that sign. Brackets are a minus."""
    if not (text.isascii() or "²" in text or "³" in text):  # full-width digits, no-break spaces and so on
        text = unicodedata.normalize("NFKC", text).replace("\u2212", "-").replace("\u2019", "'")
    match = _UNIT.fullmatch(text.strip())
    assert match
    opening, before, body, after, closing = match.groups("")
    bare = opening + body + closing
    return ("-" + bare[1:-1] if bare[:1] + bare[-1:] == "()" else bare), before + after


def read_number(text: str, decimal: str, unit: str = "") -> float | None:
    """None if the text is no number, or has another unit. 12% is 0.12."""
    bare, found = split_unit(text)
    if found not in ("", unit) or not (match := _NUMBERS[decimal].fullmatch(bare)):
        return {"true": 1.0, "false": 0.0}.get(text.strip().lower())
    if match["mark"]:
        bare = bare.replace(match["mark"], "")
    number = float(bare.replace(",", "." if decimal == "," else ""))
    if found == "%":
        return number / 100
    return None if unit == "%" and abs(number) > 1 else number  # its sign may have been forgotten


def date_parts(text: str) -> dict[str, str]:
    """Empty if the text does not look like a date. `a` and `b` are a day and a month, in either order."""
    match = next(filter(None, (form.fullmatch(text.strip()) for form in _DATES)), None)
    return match.groupdict("") if match else {}


def iso_date(text: str, order: str, first_year: int) -> str:
    """The date in ISO 8601, if it can be read. A year of two digits lies in the century from `first_year`."""
    parts = date_parts(text)
    if "a" in parts and (order != "ymd" or int(parts["a"]) == int(parts["b"])):
        parts["d"], parts["m"] = (parts["a"], parts["b"]) if order == "dmy" else (parts["b"], parts["a"])
    if "m" not in parts:
        return text
    year = int(parts["y"]) if len(parts["y"]) == 4 else first_year + (int(parts["y"]) - first_year) % 100
    date = f"{year:04}-{_MONTH_NUMBERS.get(parts['m'].lower(), parts['m']):0>2}-{parts.get('d', '1'):0>2}"
    if not parts["h"]:
        return date
    hour = int(parts["h"]) % 12 + 12 * (parts["half"] in "pP") if parts["half"] else int(parts["h"])
    return f"{date}T{hour:02}{parts['rest']}{parts['zone'] or ('Z' if parts['utc'] else '')}"
