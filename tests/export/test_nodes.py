"""A row of the node table is all that a plain function needs, and without one nothing guesses."""

import subprocess
import sys
from pathlib import Path

ADD_A_NODE = """
from dataclasses import replace
import numpy as np, pandas as pd, pytest
from feat.program import nodes
from feat.program.nodes import Op

# Before anything reads the table, tanh's place goes to a new function, and sin loses its names.
rows = list(nodes.NODES)
rows[Op.TANH] = replace(rows[Op.TANH], value=lambda a, b: np.sinh(a), call="sinh", standard="sinh")
rows[Op.SIN] = replace(rows[Op.SIN], call=None, standard=None)
nodes.NODES = tuple(rows)

from feat.export.latex import to_latex
from feat.export.onnx import to_onnx
from feat.export.python import to_python
from feat.export.sql import to_sql
from feat.export.symbolic import to_sympy
from feat.model.text import equation
from feat.program.expression import apply, column
from feat.program.parse import parse
from feat.report import mathml
from tests.export import engines
from tests.programs import INPUTS, model_of

model = model_of([parse("sinh(2*x0)", INPUTS)])
assert (equation(model), str(to_sympy(model))) == ("sinh(2*x0)", "sinh(2*x0)")
assert mathml.equation(model, 0)[1].striptags() == "sinh(2·x0)"
assert "Sinh" in [node.op_type for node in to_onnx(model).graph.node]
for run in engines.run_python, engines.run_sqlite, engines.run_duckdb:
    assert run(model, pd.DataFrame({"x0": [0.5]}))["prediction"] == pytest.approx(np.sinh(1))
for write in equation, to_sympy, to_latex, to_python, to_sql, to_onnx:
    with pytest.raises(NotImplementedError, match="Node sin has no"):
        write(model_of([apply(Op.SIN, column(0))]))
"""


def test_a_plain_function_is_printed_parsed_and_exported_from_its_row():
    subprocess.run([sys.executable, "-c", ADD_A_NODE], check=True, cwd=Path(__file__).parents[2])
