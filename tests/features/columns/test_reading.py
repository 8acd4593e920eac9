import uuid

import numpy as np
import pandas as pd
import pytest

from querypick.client import QueryPickError
from querypick.common.errors import InvalidInput
from querypick.features import featurize
from querypick.features.columns.dates import parse_dates

ROWS = 120
RNG = np.random.default_rng(0)
OTHER = RNG.normal(size=ROWS)
DAYS = pd.Timestamp("2019-01-01") + pd.to_timedelta(RNG.integers(0, 2000, ROWS), "D")
MOMENTS = DAYS + pd.to_timedelta(RNG.integers(0, 1440, ROWS), "min")


def read(cells, name="x", **options):
    return featurize(pd.DataFrame({name: list(cells), "other": OTHER[: len(cells)]}), **options)


def each(pattern):
    return [pattern.format(row) for row in range(ROWS)]


def cycle(*values):
    return [values[row % len(values)] for row in range(ROWS)]


def distinct(low, high):
    return np.random.default_rng(1).choice(np.arange(low, high), ROWS, replace=False)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("x", range(ROWS)),
        ("x", distinct(5000, 5000 + ROWS)),
        ("x", distinct(0, 200)),
        ("x", each("{}")),
        ("x", each("{:06}")),
        ("x", each("4000123412340{:03}")),
        ("x", [2**60 + 977 * row for row in range(ROWS)]),
        ("x", each("INV-{}")),
        ("x", each("Order {}")),
        ("x", each("Ticket no. {}")),
        ("x", [f"+4791{n}" for n in distinct(100_000, 999_999)]),
        ("x", 3 * 10**9 + 977 * distinct(0, 10**6)),
        ("x", [str(uuid.UUID(int=row * 7**40)) for row in range(ROWS)]),
        ("x", each("https://example.com/cats/{}?size=large")),
        ("x", each("person{}@example.com")),
        ("x", each("my holiday photo {}.JPG")),
        ("customerID", distinct(0, 10**6)),
        ("Invoice No.", distinct(0, 10**6)),
        ("Ticket #", distinct(0, 10**6)),
        ("Customer Name", [f"{first}na {last}son" for first in "ABCDEFGHIJ" for last in "KLMNOPRSTUVW"]),
        ("Unnamed: 0", distinct(0, 10**6)),
        ("id", [*range(ROWS - 1), "7b"]),
        ("x", cycle(3.5)),
        ("x", cycle("same")),
        ("x", cycle(None, "", " ", "N/A")),
    ],
)
def test_identifiers_and_blank_columns_change_nothing(name, cells):
    result = read(cells, name)
    assert result.columns[0].type == "ignored"
    np.testing.assert_array_equal(result.unlabeled, featurize(pd.DataFrame({"other": OTHER})).unlabeled)


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("income", distinct(20_000, 90_000), "number"),
        ("income", np.sort(distinct(300, 900)), "number"),
        ("revenue", 977 * distinct(0, 10**6), "number"),
        ("created", 17 * 10**8 + distinct(0, 10**6), "number"),
        ("paid", distinct(0, 10**6), "number"),
        ("lines_of_code", distinct(0, 10**6), "number"),
        ("air_quality_index", distinct(0, 500), "number"),
        ("atomic_number", cycle(1, 6, 8, 26), "number"),
        ("age", [31, 32, 33, 34, 35], "number"),
        ("x", np.linspace(0, 1, ROWS), "number"),
        ("x", cycle("1", "2.5", "NA", "?", "n/a", "-", " 4 "), "number"),
        ("store_id", cycle(11, 12, 907), "category"),
        ("x", cycle("02134", "10001", "94110"), "category"),
        ("x", cycle("1", "2", "3", "4+"), "category"),
        ("x", cycle("0-2", "3-5", "10-14"), "category"),
        ("x", cycle("1.2.10", "1.3.11", "2.1.12"), "category"),
        ("x", cycle("yes", None), "category"),
        ("city", ["Oslo", "Lima", "Pune"], "category"),
        ("x", cycle(True, False), "category"),
        ("x", cycle("no checking account at all", "less than 200 in savings"), "category"),
        ("x", cycle("https://a.example", "https://b.example"), "category"),
        ("x", each("senior sales clerk {}")[:30] * 4, "category"),
        ("x", each("my card {} has not arrived")[:30] * 4, "text"),
        ("x", each("my card {} has not arrived"), "text"),
        ("x", each("see https://example.com/{} for the details"), "text"),
        ("x", each("我的银行卡还没有到{}"), "text"),
        ("x", each("บัตรของฉันยังไม่มา{}"), "text"),
        ("x", each("मेरा कार्ड नहीं आया {}"), "text"),
        ("x", DAYS, "date"),
    ],
)
def test_columns_are_read_as_a_person_would(name, cells, kind):
    result = read(cells, name)
    assert result.columns[0].type == kind
    assert result.unlabeled.shape[1] > 1
    assert np.isfinite(result.unlabeled).all()


@pytest.mark.parametrize(
    ("spelled", "numbers"),
    [
        (["1e3", "+2.", "-.5", "null"], [1000, 2, -0.5, None]),
        (["1,250.50", "$12", "-$3", "7 €"], [1250.5, 12, -3, 7]),
        (["(30)", "($1,000.50)", "4"], [-30, -1000.5, 4]),
        (["70.5 kg", "81 kg", "n/a"], [70.5, 81, None]),
        (["-3°C", "21.5°C"], [-3, 21.5]),
        (["4.1%", "50 %", "\N{MINUS SIGN}7%"], [0.041, 0.5, -0.07]),
        (["1:30", "00:00:05", "12:00"], [5400, 5, 43200]),
    ],
)
def test_spelled_numbers_equal_real_ones(spelled, numbers):
    np.testing.assert_array_equal(
        read(spelled, scaling="none").unlabeled, read(numbers, scaling="none").unlabeled
    )


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%d.%m.%Y",
        "%d.%m.%y",
        "%m-%d-%y",
        "%d %B %Y",
        "%b %d, %Y",
        "%d-%b-%y",
        "%A, %B %d, %Y",
        "%Y%m%d",
        "%Y年%m月%d日",
    ],
)
def test_dates_give_the_same_features_however_spelled(spelling):
    np.testing.assert_array_equal(read(DAYS.strftime(spelling)).unlabeled, read(DAYS).unlabeled)


@pytest.mark.parametrize(
    "spelled",
    [
        MOMENTS.strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
        MOMENTS.strftime("%m/%d/%Y %I:%M %p"),
        MOMENTS.strftime("%a, %d %b %Y %H:%M:%S GMT"),
        MOMENTS.tz_localize("UTC").tz_convert("America/St_Johns"),
        MOMENTS.tz_localize("UTC").tz_convert("Asia/Kolkata").strftime("%d/%m/%Y %H:%M %z"),
    ],
)
def test_times_give_the_same_features_in_any_zone(spelled):
    result = read(spelled)
    assert "time of day" in result.columns[0].note
    np.testing.assert_array_equal(result.unlabeled, read(MOMENTS).unlabeled)


def test_a_labeled_row_can_settle_the_order_of_day_and_month():
    spelled = featurize(
        pd.DataFrame({"d": ["03/04/2024", "05/04/2024"]}), pd.DataFrame({"d": ["13/04/2024"]})
    )
    iso = featurize(pd.DataFrame({"d": ["2024-04-03", "2024-04-05"]}), pd.DataFrame({"d": ["2024-04-13"]}))
    np.testing.assert_array_equal(spelled.unlabeled, iso.unlabeled)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "2", "three", "4"], "row 2, column 'x': 'three' is not a number; correct or empty the cell"),
        (
            [*OTHER[:90], *["unknown"] * 30],
            r"row 90, column 'x': 'unknown' is not a number \(nor are 29 more",
        ),
        ([*cycle(1, 2, 3)[:50], "two"], "row 50, column 'x': 'two' is not a number"),
        ([f"{n},5" for n in range(20)], "row 0, column 'x': '0,5' seems to have a decimal comma"),
        ([*DAYS[:30], "soon"], "row 30, column 'x': 'soon' is not a date"),
        ([*DAYS[:30], "2023-02-30"], "row 30, column 'x': '2023-02-30' is not a date"),
        (["01/01/2024", "03/04/2024"], "row 1, column 'x': '03/04/2024' could be day/month .* date_mdy"),
        (["13/01/2024", "01/14/2024", "15/01/2024"], "row 1, column 'x': '01/14/2024' and '13/01/2024' put"),
        (["1.5", "2.5", "x"], "row 2, column 'x': 'x' is not a number"),
        ([1.0, -np.inf], "row 1, column 'x': the value is infinite"),
        (["1", "2", "1e999"], "row 2, column 'x': the value is infinite"),
        (["a", {"b": 1}], "row 1, column 'x': .* not dict"),
    ],
)
def test_doubtful_cells_are_named(cells, message):
    with pytest.raises(InvalidInput, match=f"^unlabeled: {message}"):
        read(cells)


def test_a_labeled_row_is_counted_within_its_own_table():
    with pytest.raises(InvalidInput, match=r"^labeled: row 1, column 'x': 'oops'"):
        featurize(pd.DataFrame({"x": OTHER}), pd.DataFrame({"x": [1.5, "oops"]}))


@pytest.mark.parametrize(
    ("cells", "kind", "width"),
    [
        (range(ROWS), "number", 1),
        (each("{:06}"), "number", 1),
        (cycle(1, 2, 3), "category", 3),
        (["1", "2", "three", "4"], "category", 4),
        (cycle("red", "green"), "text", 2),
        (cycle(12, 345), "text", 2),
        (cycle(20240101, 20240103), "date", 1),
        ([[1], [2]], "ignored", 0),
    ],
)
def test_the_caller_can_set_a_type(cells, kind, width):
    result = read(cells, overrides={"x": kind})
    assert result.columns[0].type == kind
    assert result.columns[0].note.startswith("set by the caller")
    assert result.unlabeled.shape[1] == 1 + width


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"y": "number"}, "column_types: the table has no column 'y'"),
        ({"x": "float"}, "column_types: column 'x': 'float' is not one of number, category"),
        ({"x": "number"}, "unlabeled: row 0, column 'x': 'a' is not a number"),
        ({"x": "date"}, "unlabeled: row 0, column 'x': 'a' is not a date"),
    ],
)
def test_an_override_that_cannot_hold_is_refused(overrides, message):
    with pytest.raises(InvalidInput, match=message):
        read(["a", "b"], overrides=overrides)


def test_dates_with_points_put_the_day_first():
    np.testing.assert_array_equal(
        read(["01.02.2024", "01.03.2024", "05.06.2024"]).unlabeled,
        read(["2024-02-01", "2024-03-01", "2024-06-05"]).unlabeled,
    )


@pytest.mark.parametrize("answers", [["spam", "ham"], [1.0, 0.0], ["sure it is spam", "looks fine to me"]])
def test_a_column_that_only_labeled_rows_fill_cannot_leak_the_label(answers):
    pool, labeled = pd.DataFrame({"other": OTHER[2:]}), pd.DataFrame({"other": OTHER[:2]})
    leaky = pool.assign(verdict=np.nan), labeled.assign(verdict=answers)
    result = featurize(*leaky)
    assert result.columns[1].note == "filled only in labeled rows"
    np.testing.assert_array_equal(result.labeled, featurize(pool, labeled).labeled)
    assert featurize(*leaky, overrides={"verdict": "category"}).columns[1].type == "category"


def test_single_words_are_text_when_nothing_else_describes_the_rows():
    words = [first + "a" + last for first in "bcdfghjklm" for last in "bcdfghjklmnp"]
    table = pd.DataFrame({"n": range(ROWS), "code": each("INV-{}"), "word": words})
    assert [column.type for column in featurize(table).columns] == ["ignored", "ignored", "text"]
    assert featurize(table.assign(other=OTHER)).columns[2].type == "ignored"


def test_a_lone_column_of_ids_is_no_text():
    assert featurize(pd.DataFrame({"id": each("INV-{}")}), required=False).columns[0].type == "ignored"


@pytest.mark.parametrize(("spelling", "kind"), [("%d/%m/%Y", "date_dmy"), ("%m/%d/%Y", "date_mdy")])
def test_a_type_settles_the_order_of_day_and_month(client, spelling, kind):
    days = DAYS[DAYS.day <= 12]
    spelled, clean = (pd.DataFrame({"x": cells}) for cells in (days.strftime(spelling), days))
    with pytest.raises(QueryPickError, match="date_dmy or date_mdy"):
        client.select(spelled)
    picks = client.select(spelled, column_types={"x": kind})
    assert picks.columns[0].type == "date"
    np.testing.assert_array_equal(picks.scores, client.select(clean).scores)


def test_a_date_against_the_order_that_was_set_is_named():
    with pytest.raises(InvalidInput, match=r"row 1, .*'01/14/2024' is not a date with the day first"):
        read(["01/02/2024", "01/14/2024"], overrides={"x": "date_dmy"})


def serials(moments):
    return ((moments - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1)).to_numpy().round(10)


@pytest.mark.parametrize("moments", [DAYS, MOMENTS])
def test_serial_numbers_are_dates_by_name_or_by_type_and_otherwise_a_question(moments):
    clean = read(moments).unlabeled
    for cells in (serials(moments), serials(moments).astype(str), [*serials(moments[:60]), *moments[60:]]):
        np.testing.assert_array_equal(read(list(cells), "Order date").unlabeled, clean)
    np.testing.assert_array_equal(read(serials(moments), overrides={"x": "date"}).unlabeled, clean)
    with pytest.raises(InvalidInput, match="serial numbers; set the column's type to date or number"):
        read(serials(moments))


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("salary", serials(DAYS)),
        ("sales_to_date", serials(DAYS)),
        ("x", serials(DAYS) + RNG.integers(100, size=ROWS) / 100),
        ("x", serials(DAYS) + RNG.random(ROWS)),
        ("date", cycle(1999, 2004, 2020)),
        ("day", cycle(1, 15, 31)),
    ],
)
def test_other_numbers_are_not_taken_for_serial_dates(name, cells):
    assert read(cells, name).columns[0].type == "number"


def test_years_past_9999_are_dates():
    far = np.datetime64("52951-07-27T10:00:00").astype(np.int64)
    assert parse_dates(["52951-07-27 10:00:00"]).tolist() == [[far, far]]


@pytest.mark.parametrize("overrides", [{}, {"x": "category"}])
@pytest.mark.parametrize("levels", [["Lima", "oslo", "Zürich", None], ["New York"], each("Store {}")[:40]])
def test_letter_case_does_not_split_a_category(levels, overrides):
    clean = cycle(*levels)
    typed = [cell and RNG.choice([cell, cell.upper(), cell.lower() + "."]).item() for cell in clean]
    np.testing.assert_array_equal(*(read(cells, overrides=overrides).unlabeled for cells in (typed, clean)))


@pytest.mark.parametrize(
    ("name", "low", "high"),
    [("_input_hash", -(10**6), 10**6), ("x", -(2**31), 2**31), ("x", 0, 2**32), ("x", -(2**63), 2**63)],
)
def test_hashes_are_identifiers(name, low, high):
    assert read(np.random.default_rng(2).integers(low, high, ROWS), name).columns[0].type == "ignored"


def test_large_amounts_are_no_hashes():
    amounts = [*np.random.default_rng(2).lognormal(18, 1, ROWS - 1).round(), 4e9]
    assert read(amounts).columns[0].type == "number"


def test_a_table_with_no_usable_column_is_refused_unless_probabilities_stand_in(client):
    table = pd.DataFrame({"file": each("{}.png"), "source": "camera"})
    with pytest.raises(
        QueryPickError, match=r"no column can act as a feature: 'file' .*'source' \(constant\)"
    ):
        client.select(table)
    assert client.select(table[:1]).indices.tolist() == [0]
    probabilities = np.array([[0.9, 0.1]] * (ROWS - 1) + [[0.5, 0.5]])
    assert client.select(table, probabilities=probabilities, strategy="entropy").indices[0] == ROWS - 1
