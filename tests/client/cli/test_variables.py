import numpy as np
import pytest

from holdoutguard import InvalidRequest
from holdoutguard.files.dialect import Dialect
from holdoutguard.files.reader import read_table
from holdoutguard.files.table_file import variables
from holdoutguard_core.wire import Categorical


@pytest.fixture
def read(tmp_path):
    def column(cells, *, text=(), na=None):
        lines = [f"{row};{cell}" for row, cell in enumerate(cells)]
        (tmp_path / "t.csv").write_text("\n".join(["n;x", *lines]))
        table = read_table(tmp_path / "t.csv", Dialect())
        found = variables(table, drop=["n"], text=text, na=na)["x"]
        if isinstance(found, Categorical):
            return [None if code < 0 else found.categories[code] for code in found.codes]
        return [None if np.isnan(value) else value for value in found]

    return column


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["1.5", "NA", "", " 2", "NaN"], {}, [1.5, None, None, 2, None]),
        (["TRUE", "false", "NA"], {}, [1, 0, None]),
        (["038", "38", "NA"], {}, ["038", "38", None]),
        (["1.1", "1.10"], {"text": ["X"]}, ["1.1", "1.10"]),
        (["NA", "DE", ""], {"na": "value"}, ["NA", "DE", None]),
        (["NA", "DE", "None"], {"na": "missing"}, [None, "DE", "None"]),
        (["1.3.2021", "2.3.2021"], {}, ["1.3.2021", "2.3.2021"]),
    ],
)
def test_a_column_is_numbers_or_categories_as_written(read, cells, options, expected):
    assert read(cells, **options) == expected


@pytest.mark.parametrize(
    ("cells", "remedy"),
    [
        (["DE", "NA"], "--na missing or --na value.$"),
        (["1,5", "2"], "--decimal ','.$"),
        (["1.5", "2", "?"], "--text 'x' for categories.$"),
    ],
)
def test_a_column_with_two_readings_is_refused_with_the_right_option(read, cells, remedy):
    with pytest.raises(InvalidRequest, match=remedy):
        read(cells)
