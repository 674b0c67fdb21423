"""Given the same terms, estimates are those of statsmodels and lifelines."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from lifelines import CoxPHFitter
from lifelines.utils import concordance_index

from feat.inference.concordance import concordance
from feat.inference.cox import PartialLikelihood
from feat.inference.estimates import term_table
from feat.inference.families import Family, Job
from feat.model.fitted import Link
from feat.program.parse import parse
from tests.programs import INPUTS, model_of, random_columns

ROWS = 600
COLUMNS = random_columns(np.random.default_rng(0), ROWS)
TERMS = [parse(text, INPUTS) for text in ("x0 + 2000", "max(0, x1)", 'town == "Bath"')]
VALUES = model_of(TERMS).transform(COLUMNS, ROWS)
DESIGN = sm.add_constant(VALUES, prepend=False)
OFFSET = 0.2 * COLUMNS[2]
TRUTH = (VALUES - [2000, 0, 0]) @ [0.3, -0.4, 0.5] + OFFSET
WEIGHTS, EVEN = np.random.default_rng(1).uniform(0.5, 2, ROWS), np.ones(ROWS)


def model_with_offset(link, classes=()):
    model = model_of(
        [*TERMS, parse("0.2*x2", INPUTS)], [0.25, -0.3, 0.2, 1], -500, link=link, classes=classes
    )
    return replace(model, features=(*model.features[:-1], replace(model.features[-1], is_offset=True)))


def assert_same(table, coef, errors, tolerance=1e-5):
    np.testing.assert_allclose(table[["coefficient", "std_error"]].T, [coef, errors], tolerance)


@pytest.mark.filterwarnings("ignore:cov_type not fully supported")
@pytest.mark.parametrize("kind", ["normal", "binomial", 1, 1.5, 2])
def test_a_glm_with_an_offset_and_weights(kind):
    rng, families = np.random.default_rng(2), sm.families
    if kind == "normal":
        y, theirs = TRUTH + rng.normal(size=ROWS) * (1 + COLUMNS[3]), families.Gaussian()
        model, family = model_with_offset(Link.IDENTITY), Family(Job.MEAN)
    elif kind == "binomial":
        y, theirs = (rng.logistic(TRUTH) > 0).astype(int), families.Binomial()
        model, family = model_with_offset(Link.LOGIT, (0, 1)), Family(Job.CLASSES)
    else:
        y = (
            rng.gamma(2, np.exp(TRUTH))
            if kind == 2
            else rng.poisson(np.exp(TRUTH)) * rng.gamma(4, 0.25, ROWS)
        )
        theirs = {1: families.Poisson()}.get(kind, families.Tweedie(families.links.Log(), kind))
        model, family = model_with_offset(Link.LOG), Family(Job.AMOUNT, kind)
    expected = sm.GLM(y, DESIGN, theirs, OFFSET, var_weights=WEIGHTS).fit(cov_type="HC0", tol=1e-12)
    table = term_table(model, family, COLUMNS, y if model.classes else y[:, None], 7 * WEIGHTS)
    assert table.index.tolist() == ["feat0", "feat1", "feat2", "intercept"]
    assert_same(table, expected.params, expected.bse)
    np.testing.assert_allclose(table.high - table.low, np.diff(expected.conf_int())[:, 0], 0.003)


def test_rows_of_one_group_count_together():
    groups = np.arange(ROWS) // 5
    y = TRUTH + np.random.default_rng(2).normal(size=ROWS)[groups]
    grouped = {"groups": groups, "use_correction": False}
    expected = sm.OLS(y, DESIGN).fit(cov_type="cluster", cov_kwds=grouped)
    table = term_table(model_of(TERMS), Family(Job.MEAN), COLUMNS, y[:, None], EVEN, groups)
    assert_same(table, expected.params, expected.bse)


def test_several_classes():
    y = np.digitize(np.random.default_rng(2).logistic(TRUTH), [-1, 0.5])
    model = model_of(TERMS, np.outer([1, 1, -2], [1e-4] * 3), link=Link.SOFTMAX, classes=("a", "b", "c"))
    coef = term_table(model, Family(Job.CLASSES), COLUMNS, y, EVEN).coefficient.to_numpy().reshape(3, -1)
    np.testing.assert_allclose(coef[1:] - coef[0], sm.MNLogit(y, DESIGN).fit(disp=0).params.T, 1e-5)


def test_a_quantile_and_a_robust_line():
    y = TRUTH + np.random.default_rng(2).standard_t(3, ROWS)
    model = model_of(TERMS, [0.3, -0.4, 0.5], -600)
    for family, expected in [
        (Family(Job.QUANTILE, quantile=0.8), sm.QuantReg(y, DESIGN).fit(0.8)),
        (Family(Job.ROBUST), sm.RLM(y, DESIGN).fit()),
    ]:
        table = term_table(model, family, COLUMNS, y[:, None], EVEN)
        assert (abs(table.coefficient - expected.params) < 0.4 * expected.bse).all()
        np.testing.assert_allclose(table.std_error, expected.bse, 0.3)


def test_what_the_rows_cannot_tell_is_nan():
    y = np.random.default_rng(2).poisson(np.exp(TRUTH))[:, None] * 1.0
    model, family, in_bath = model_with_offset(Link.LOG), Family(Job.AMOUNT, 1), VALUES[:, 2:] > 0
    elsewhere = ~in_bath[:, 0]
    for table in [
        term_table(model, family, COLUMNS[:, elsewhere], y[elsewhere], EVEN[elsewhere]),
        term_table(model, family, COLUMNS, y * ~in_bath, EVEN),  # no claim there: minus infinity
    ]:
        assert table.coefficient.isna().tolist() == [False, False, True, False]
    assert term_table(model, family, COLUMNS[:, :3], y[:3], EVEN[:3]).std_error.isna().all()


def survival(ties):
    rng = np.random.default_rng(3)
    time, end = rng.exponential(np.exp(-TRUTH)), rng.exponential(2, ROWS)
    seen = np.minimum(time, end)
    return np.column_stack([np.ceil(4 * seen) if ties else seen, time < end])


@pytest.mark.filterwarnings("ignore:.*weights are not integers")
@pytest.mark.parametrize(("ties", "weights"), [(False, EVEN), (True, EVEN), (True, WEIGHTS / WEIGHTS.mean())])
def test_a_cox_model(ties, weights):
    y = survival(ties)
    frame = pd.DataFrame(VALUES, columns=list("abc")).assign(time=y[:, 0], event=y[:, 1], weight=weights)
    precise = {"precision": 1e-12, "r_precision": 1e-15}
    expected = CoxPHFitter().fit(
        frame, "time", "event", weights_col="weight", robust=not ties, fit_options=precise
    )
    table = term_table(model_of(TERMS, link=Link.HAZARD), Family(Job.SURVIVAL), COLUMNS, y, weights)
    if not ties:
        return assert_same(table, expected.params_, expected.standard_errors_)
    # lifelines' robust errors take no account of ties, so here its plain ones check the information.
    sets, linear = PartialLikelihood(y, weights), (VALUES @ table.coefficient)[None]
    plain = np.sqrt(np.diag(np.linalg.inv(sets.derivatives((VALUES - VALUES.mean(axis=0)).T, linear)[1])))
    assert_same(table.assign(std_error=plain), expected.params_, expected.standard_errors_)
    assert -sets.value(linear) == pytest.approx(expected.log_likelihood_)
    np.testing.assert_allclose(table.std_error, plain, 0.2)


@pytest.mark.parametrize("ties", [False, True])
def test_concordance_and_its_error(ties):
    y, risk = survival(ties), TRUTH.round(1)
    share, influence = concordance(y, risk, EVEN)
    assert share == pytest.approx(concordance_index(y[:, 0], -risk, y[:, 1]))
    without_first = concordance(y[1:], risk[1:], EVEN[1:])[0]
    assert share - without_first == pytest.approx(influence[0], rel=0.02)
    twice = np.r_[0, :ROWS]
    doubled = concordance(y, risk, np.r_[2, EVEN[1:]])[0]
    assert doubled == pytest.approx(concordance(y[twice], risk[twice], EVEN[twice])[0])
