import pytest
from hypothesis import given
from hypothesis import strategies as st

from solar_stream import InputError, Range
from solar_stream.analysis.filter_text import parse, quoted
from solar_stream.analysis.filters import Joined, Predicate


def one_of(field, *values):
    return Predicate(field, "one of", list(values))


def test_not_binds_tightest_and_or_loosest():
    either = Joined(
        "or",
        [
            one_of("a", "1", "3"),
            Joined("and", [Joined("not", [one_of("b", "2")]), Predicate("c", "exists")]),
        ],
    )
    assert parse("a:1 or NOT b=2 AND c EXISTS OR a IN ['3']") == [either]
    assert parse("(a<-1.5 AND b:Levi's) AND c:1 TO 2 ") == [
        Predicate("a", "range", Range(lt=-1.5)),
        one_of("b", "Levi's"),
        Predicate("c", "range", Range(gte=1, lte=2)),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            "brand:Dark Blue",
            "AND or OR at column 12, not 'Blue'. Put a value with spaces in quotes",
        ),
        ("price < cheap", "a number at column 9"),
        ("(a:1 OR b:2", r"AND, OR or \) at column 12, not its end"),
        ('a:"red', "a quote that is not closed"),
        ("a:1 AND", "a field's name"),
        ("a IN [1 2]", "a comma or ]"),
        ("a == 1", "a value at column 4"),
        ("(" * 9_999, "levels of brackets"),
        ("NOT " * 11 + "a:1", "the limit is 10"),
        (" AND ".join(["a:1"] * 101), "the limit is 100"),
        ("a:" + "x" * 20_000, "the limit is 20,000"),
    ],
    ids=range(11),
)
def test_an_error_says_what_is_needed_and_where(text, cause):
    with pytest.raises(InputError, match=cause):
        parse(text)


@given(st.text(), st.text())
def test_anything_can_be_quoted(name, value):
    assert parse(f"{quoted(name)}:{quoted(value)}") == [one_of(name, value)]
