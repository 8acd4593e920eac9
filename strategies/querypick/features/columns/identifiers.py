"""Signs that a column names its rows instead of describing them."""

import re
from collections.abc import Sequence

import numpy as np

from querypick.strategies.numerics.arrays import Floats

# Matched against a column's name as lower-case words with single spaces.
_CODE_NAME = re.compile(
    r"(.* )?(id|uuid|guid|pk|sku|ssn|isbn|zip|zipcode|postcode|(zip|post|postal) code|phone)|id .*"
    r"|(.* )?(hash|checksum|crc|crc 32)"
    r"|(user|customer|client|row|order|item|product|record|patient|session)id"
)
_SERIAL_NAME = re.compile(
    r"|index|idx|row|rowname|line|unnamed \d+|level 0|index level \d+"
    r"|(?!.* of )(.* )?(no|nr|num|number|key|ref|code|serial)"
)
_PERSON_NAME = re.compile(
    r"(.* )?((first|last|full|given|family|customer|client|patient|employee|student|user) ?|sur)name"
)
_DATE_NAME = re.compile(
    r"(.* )?(date|datetime|timestamp|dob|birthday|birthdate|deadline|expiry|datum|fecha)( .*)?"
    r"|.* (at|on|since|until)|day|when"
    r"|(last )?(created|updated|modified|opened|closed|joined|hired|born|started|ended|submitted|published)"
)
_AMOUNT_NAME = re.compile(
    r"(.* )?(amount|balance|cost|count|income|pay|price|revenue|salary|sales|total|value|wage"
    r"|usd|eur)s?( .*)?"
)
_NAME_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]+")

_EXTENSIONS = (
    "avi|bmp|csv|dcm|docx?|eml|flac|gif|gz|heic|html?|jpe?g|json|m4a|md|mkv|mov|mp[34]|np[yz]|ogg|parquet|pdf"
    "|png|pptx?|svg|tiff?|txt|wav|web[mp]|xlsx?|xml|zip"
)
_ADDRESSES = {
    "UUIDs": r"\{?[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\}?",
    "URLs": r"([a-z][a-z0-9+]*://|www\.|data:)\S+",
    "e-mail addresses": r"[^\s@]+@[^\s@.]+\.[^\s@]+",
    "file names": rf"(\S+ ){{0,5}}\S+\.({_EXTENSIONS})|(/|[a-z]:\\)\S+",
}
_PHONE = re.compile(r"\+\d{8,15}")
_DIGITS = re.compile(r"\d+")
_UNIX_TIMES = ((1e9, 2.2e9), (1e12, 2.2e12))  # from 2001 to 2039, in seconds and in milliseconds
_SHORTEST_ACCOUNT = 9
_LONGEST_ADDRESS = 500
_LONGEST_QUANTITY = 15  # digits; a float holds no more
_SHORTEST_RUN = 10
_SHORTEST_RUN_WITH_GAPS = 30
_FEWEST_HASHES = 20
_HASH_RANGES = ((-(2**31), 2**31), (0, 2**32), (-(2**63), 2**63), (0, 2**64))


def named_as_code(name: str) -> bool:
    """Names such as customer_id or zip: whatever such a column holds, it is no quantity."""
    return bool(_CODE_NAME.fullmatch(_words(name)))


def named_as_serial(name: str) -> bool:
    """Names such as index or invoice_no, which mark an identifier only where the values do not repeat."""
    return bool(_SERIAL_NAME.fullmatch(_words(name)))


def named_as_person(name: str) -> bool:
    """Names such as last_name. A bare "name" may be a product's, which does describe it."""
    return bool(_PERSON_NAME.fullmatch(_words(name)))


def named_as_date(name: str) -> bool:
    """Names such as order_date or created_at."""
    return bool(_DATE_NAME.fullmatch(_words(name))) and not (named_as_amount(name) or named_as_code(name))


def named_as_amount(name: str) -> bool:
    """Names such as salary or sales_to_date, which hold a quantity."""
    return bool(_AMOUNT_NAME.fullmatch(_words(name)))


def is_counter(distinct: Floats, filled: int, share: float = 1.0) -> bool:
    """Whether sorted whole numbers fill their range, without repeats, more tightly than measurements would.

    Thirty measurements within a range of sixty values all differ less than once in a thousand tables.
    The numbers may be a sample, of this `share` of the rows.
    """
    if len(distinct) < 0.99 * filled:
        return False
    span = float(distinct[-1]) - float(distinct[0]) + 1
    if len(distinct) >= _SHORTEST_RUN_WITH_GAPS:
        return 0.5 <= span * share / len(distinct) <= 2
    return len(distinct) >= _SHORTEST_RUN and span == len(distinct)


def are_account_numbers(distinct: Floats, filled: int) -> bool:
    """Whether sorted whole numbers are unique and equally long, from nine digits up, and are not times."""
    low, high = int(distinct[0]), int(distinct[-1])
    if len(distinct) < max(0.99 * filled, _SHORTEST_RUN) or low < 0:
        return False
    is_time = any(start <= low and high <= end for start, end in _UNIX_TIMES)
    return len(str(low)) == len(str(high)) >= _SHORTEST_ACCOUNT and not is_time


def are_hashes(distinct: Floats, filled: int) -> bool:
    """Whether sorted whole numbers are unique and spread evenly over all that 32 or 64 bits can hold."""
    count = len(distinct)
    if count < max(0.99 * filled, _FEWEST_HASHES):
        return False
    for low, high in _HASH_RANGES:
        shares = (distinct - float(low)) / float(high - low)
        if 0 <= shares[0] < 0.25 and 0.75 < shares[-1] <= 1:
            # The Kolmogorov-Smirnov test against the uniform distribution, at a level of 0.001.
            return bool(np.abs(shares - (np.arange(count) + 0.5) / count).max() < 1.95 / count**0.5)
    return False


def differ_only_in_digits(sample: Sequence[str]) -> bool:
    """As "Ticket no 17" and "Ticket no 18" do."""
    return len({_DIGITS.sub("0", value) for value in sample}) == 1


def are_digit_codes(values: Sequence[str]) -> bool:
    """Digits that are no quantity: some have leading zeros, or all are phone numbers or very long."""
    if all(map(_PHONE.fullmatch, values)):
        return True
    if not all(value.isdigit() for value in values):
        return False
    padded = any(len(value) > 2 and value[0] == "0" for value in values)
    return padded or all(len(value) > _LONGEST_QUANTITY for value in values)


def kind_of_address(sample: Sequence[str]) -> str | None:
    """What nearly all the values are, such as "URLs", if they point to something."""
    for kind, pattern in _ADDRESSES.items():
        matches = sum(
            bool(re.fullmatch(pattern, value[:_LONGEST_ADDRESS], re.IGNORECASE)) for value in sample
        )
        if matches >= 0.9 * len(sample):
            return kind
    return None


def _words(name: str) -> str:
    return " ".join(_NAME_WORD.findall(name[-100:].replace("#", " no "))).lower()
