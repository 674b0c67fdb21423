import ast
import datetime as dt

import numpy as np
import pandas as pd
import pytest

from feat.data.inputs import Input, View
from feat.export.python import to_python
from feat.program.expression import column
from feat.program.parse import parse
from feat.program.text import input_name
from tests.export.engines import load_python, run_model
from tests.programs import every_node, model_of


def test_it_imports_only_numpy():
    tree = ast.parse(to_python(model_of(every_node(np.random.default_rng(0)))))
    imports = [ast.unparse(node) for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    assert imports == ["import numpy as np"]


def test_a_table_is_a_frame_a_dict_or_an_array():
    predict = load_python(model_of([column(0), column(1)], [1, 10], inputs=[Input("x1"), Input("x2")]))[
        "predict"
    ]
    assert predict({"x2": [2], "x1": [1]}) == predict(pd.DataFrame({"x2": [2], "x1": [1]})) == [21]
    assert predict(np.array([[1, 2]])) == predict([[1, 2]]) == predict(pd.DataFrame([[1, 2]])) == [21]
    for width in (1, 3):
        with pytest.raises(ValueError, match=f"all 2 columns of the fit, but has {width}"):
            predict(np.ones((1, width)))
    assert predict(np.empty((0, 2))).shape == (0,)
    for table in ({"x1": [1]}, pd.DataFrame({"x1": [1], "z": [2]})):
        with pytest.raises(KeyError, match="needs a column called 'x"):
            predict(table)


@pytest.mark.parametrize(
    ("item", "cells"),
    [
        (Input("c", fill=7), ["1.5", "", None, pd.NA, 2, " 3 "]),
        (Input("c", fill=7), pd.to_timedelta(["36h", None])),
        (Input("c", View.BOOL, 1), ["false", "TRUE", "0", "", None, False]),
        (Input("c", View.CATEGORY, levels=("01", "2", "b")), [1, 2.0, "01", "1", "b", None]),
        (Input("c", View.CATEGORY, levels=(1.0, 2.5)), ["1", "2.5", 1, "x", None]),
        (Input("c", View.CATEGORY, levels=("a", "b")), pd.Categorical(["b", None, "c"])),
        (
            Input("c", View.DAYS, 7),
            ["2024-03-31", "2024-03-31T10:30:00-05:30", "2024-03-31 01:00Z", "", None],
        ),
        (Input("c", View.HOUR, 7), [dt.date(2024, 3, 31), dt.datetime(2024, 3, 31, 5), pd.NaT]),
        (Input("c", View.MONTH, 7), pd.period_range("2024-01", periods=2, freq="M")),
    ],
)
def test_cells_are_read_as_predict_reads_them(item, cells):
    formula = parse("code(c)" if item.view is View.CATEGORY else input_name(item), [item])
    model, table = model_of([formula], inputs=[item]), pd.DataFrame({"c": cells})
    np.testing.assert_allclose(
        load_python(model)["predict"](table), run_model(model, table)["prediction"], 1e-14
    )
