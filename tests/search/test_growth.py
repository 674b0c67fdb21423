from unittest import mock

import numpy as np

from feat.program.parse import parse
from feat.scoring.score import judge
from feat.search import growth
from tests.problems import make_problem, uniform_columns


def test_an_exchange_on_many_rows_judges_few_of_the_terms_on_offer():
    columns = uniform_columns(250_000, 10)
    problem = make_problem(columns, columns.sum(axis=0) + np.random.default_rng(1).normal(size=250_000))
    base = judge(problem, [parse(f"x{i}", problem.survey.inputs) for i in range(10)])
    offered = [parse(f"x{i}*x{j}", problem.survey.inputs) for i in range(10) for j in range(i)]
    with mock.patch.object(growth, "judge", wraps=judge) as judged:
        growth._exchanged(problem, base, offered)
    assert 0 < judged.call_count < len(offered) / 4
