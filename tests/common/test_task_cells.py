import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from querypick.common.errors import InvalidInput
from querypick.common.task_cells import read_tags, read_values, tags_cell


@pytest.mark.parametrize(
    "cell",
    [
        '["a", "b c"]',
        "a|b c",
        " a | b c |",
        "['a', 'b c']",
        "['a' 'b c']",
        "{'a', 'b c'}",
        "('a', 'b c')",
        "[a, b c]",
        '{"choices": ["a", "b c"]}',
        "a|b c|a",
    ],
)
def test_every_spelling_of_two_tags(cell):
    assert read_tags([cell]) == [["a", "b c"]]


def test_an_empty_list_is_an_answer_and_an_empty_cell_is_none():
    cells = ["[]", "[ ]", "set()", "", " ", None, "TODO", "a"]
    assert read_tags(cells, no_label=["todo"]) == [[], [], [], None, None, None, None, ["a"]]


def test_numbers_are_tags_however_they_were_saved():
    assert read_tags(["[1, 2]", "[1 2]", "1|2", "1.0"]) == [["1", "2"]] * 3 + [["1"]]


@pytest.mark.parametrize("mark", "#;,")
def test_another_separator_is_found_from_the_column_or_the_classes(mark):
    assert read_tags(["a", "b", f"a{mark} b", f"a{mark}c"]) == [["a"], ["b"], ["a", "b"], ["a", "c"]]
    assert read_tags([f"a{mark}b"], classes=["a", "b"]) == [["a", "b"]]
    assert read_tags([f"a{mark}b", "c"]) == [[f"a{mark}b"], ["c"]]
    assert read_tags([f"a{mark}b"], classes=["a", "b", f"a{mark}b"]) == [[f"a{mark}b"]]


def test_spans_are_not_tags():
    with pytest.raises(InvalidInput, match="row 1 has spans"):
        read_tags(["a", '[{"start": 0, "end": 3}]'])


@settings(max_examples=100, derandomize=True, database=None, deadline=None)
@given(st.lists(st.lists(st.text("ab|,;#[](){}'\"é", min_size=1, max_size=4), unique=True, max_size=3)))
def test_written_tags_read_back(rows):
    classes = {tag for tags in rows for tag in tags}
    assert read_tags(list(map(tags_cell, rows)), classes=classes) == rows


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.5", "", None, "-2e3", "?"], [1.5, None, None, -2000, None]),
        (["1,250", "2.5"], [1250, 2.5]),
        (["1,250", "2,5"], [1.25, 2.5]),
        (["$12", "(30)"], [12, -30]),
        (["70 kg", "3.5 kg"], [70, 3.5]),
    ],
)
def test_values(cells, values):
    assert read_values(cells, no_label=["?"]) == values


def test_the_files_mark_decides_where_both_fit():
    assert (read_values(["1,250"]), read_values(["1,250"], mark="comma")) == ([1250], [1.25])


@pytest.mark.parametrize(("cell", "words"), [("many", "finite"), ("inf", "finite"), ("2,5", "decimal mark")])
def test_a_cell_that_is_no_value_is_named(cell, words):
    with pytest.raises(InvalidInput, match=f"row 2 is '{cell}'.*{words}"):
        read_values(["1.5", "0.25", cell])
