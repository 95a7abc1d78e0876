"""A table that is written reads back the same, and no cell of it is a formula."""

import csv

from hypothesis import given, settings
from hypothesis import strategies as st

from locascope.support.files import inert, read_csv, write_csv

cells = st.text("'=+-@\t\r\n\", 1.eé", max_size=5)


@settings(max_examples=300)
@given(st.lists(st.lists(cells, min_size=2, max_size=2), min_size=1, max_size=4))
def test_any_text_reads_back(tmp_path_factory, rows):
    write_csv(path := tmp_path_factory.getbasetemp() / "written.csv", rows[0], rows[1:])
    assert read_csv(path) == (rows[0], rows[1:])
    with path.open(encoding="utf-8", newline="") as file:
        assert not any(cell.startswith(("=", "@")) for row in csv.reader(file) for cell in row)


def test_numbers_are_no_formulas():
    assert [inert(cell) for cell in ("-1", "+1", "-2.5e-3", "-1+2", "-x", "=1")] == [
        *("-1", "+1", "-2.5e-3"),
        *("'-1+2", "'-x", "'=1"),
    ]
