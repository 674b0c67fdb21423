import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import huber, softmax
from sklearn import linear_model as lm
from threadpoolctl import threadpool_limits

from feat.inference import losses
from feat.program.expression import column
from feat.scoring.noise import estimated_noise
from feat.scoring.problem import Noise
from feat.scoring.score import fit_linear, judge
from feat.scoring.shrinkage import Prior
from tests.problems import make_problem

RNG = np.random.default_rng(0)
ROWS = 120
COLUMNS, WEIGHTS = RNG.normal(size=(3, ROWS)), RNG.uniform(0.5, 2, ROWS)
WEIGHTS /= WEIGHTS.mean()
COLUMNS -= np.average(COLUMNS, axis=1, weights=WEIGHTS)[:, None]  # as a design has them
COLUMNS /= np.sqrt(np.average(COLUMNS**2, axis=1, weights=WEIGHTS))[:, None]
SIGNAL = 0.8 * COLUMNS[0] - 0.5 * COLUMNS[1]
NUMBERS = SIGNAL + RNG.normal(size=ROWS)
FEATURES = [column(index) for index in range(3)]
TARGETS = {
    "squared_error": NUMBERS,
    "huber": NUMBERS,
    "quantile": NUMBERS,
    "poisson": RNG.poisson(3 * np.exp(SIGNAL)) * 1.0,
    "gamma": RNG.gamma(2, np.exp(SIGNAL)),
    "tweedie": RNG.gamma(2, np.exp(SIGNAL)) * (NUMBERS > -1),
    "log_loss": (NUMBERS > 0) * 1,
}


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    with threadpool_limits(1):
        yield


@pytest.fixture
def fix_prior(monkeypatch):
    """The references take the strength of their penalty as given, so the fit must not estimate it."""

    def fix(variance):
        def vague(likelihood, terms):
            targets = len(likelihood.units)
            return Prior(
                np.full((targets, len(terms)), variance), np.ones((targets, 1)), 0.0, np.array(terms, bool)
            )

        monkeypatch.setattr(Prior, "vague", vague)
        monkeypatch.setattr(Prior, "rescaled", lambda prior, squares, fitted: prior)

    return fix


def solved(loss, y=None, near=None, **settings):
    problem = make_problem(COLUMNS, TARGETS[loss] if y is None else y, loss, WEIGHTS, **settings)
    fit = fit_linear(problem, problem.design(FEATURES), near)
    return problem, fit.posterior, problem.rows.download(fit.linear)


def targets(problem):
    return problem.rows.download(problem.likelihood.y)


@pytest.mark.parametrize(
    "loss",
    [losses.SquaredError(), losses.Huber(0.7), losses.Logistic(), *map(losses.Tweedie, (1, 1.5, 2))],
    ids=repr,
)
def test_the_derivatives_are_the_loss_s_own(loss):
    y, linear = TARGETS["gamma"], 0.3 * COLUMNS[0]
    for function, derivative in ((loss.value, loss.gradient), (loss.gradient, loss.curvature)):
        numeric = (function(y, linear + 1e-6) - function(y, linear - 1e-6)) / 2e-6
        np.testing.assert_allclose(derivative(y, linear), numeric, atol=1e-5)


@pytest.mark.parametrize("shrunk", [False, True])
def test_least_squares_equals_ridge(shrunk, fix_prior):
    """Each target has a penalty for each term, which a reference gets through the column's scale."""
    if not shrunk:
        fix_prior(1e12)
    problem, found, _ = solved("squared_error", np.column_stack([NUMBERS, COLUMNS[2] + 5 + 3 * NUMBERS]))
    penalties = found.dispersion[:, None] / found.prior.variances
    assert (penalties.max() > 1) == shrunk
    for y, coef, root in zip(targets(problem), found.coef, np.sqrt(penalties), strict=True):
        expected = lm.Ridge(1).fit(COLUMNS.T / root, y, WEIGHTS)
        np.testing.assert_allclose(coef, [expected.intercept_, *expected.coef_ / root], atol=1e-9)


@pytest.mark.parametrize(("loss", "power"), [("poisson", 1), ("tweedie", 1.5), ("gamma", 2)])
def test_a_log_link_equals_scikit_learn(loss, power, fix_prior, monkeypatch):
    monkeypatch.setattr("feat.scoring.linear_fit.SETTLED", 1e-6)
    fix_prior(1e12)
    problem, _, linear = solved(loss)
    reference = lm.TweedieRegressor(power=power, alpha=0, solver="newton-cholesky")
    expected = reference.fit(COLUMNS.T, TARGETS[loss], WEIGHTS).predict(COLUMNS.T)
    np.testing.assert_allclose(np.exp(linear + problem.likelihood.centre)[0], expected, rtol=1e-3)


@pytest.mark.parametrize("classes", [2, 4, 14])
@pytest.mark.parametrize("warm", [False, True])
def test_classes_equal_logistic_regression(classes, warm, fix_prior):
    y = np.argsort(np.argsort(NUMBERS)) * classes // ROWS
    fix_prior(1 / 50)
    near = judge(solved("log_loss", y)[0], FEATURES) if warm else None
    fix_prior(1.0)
    problem, _, linear = solved("log_loss", y, near)
    linear = linear + problem.likelihood.centre
    found = softmax(np.vstack([0 * linear, linear]) if classes == 2 else linear, axis=0).T
    expected = lm.LogisticRegression(tol=1e-8).fit(COLUMNS.T, y, WEIGHTS).predict_proba(COLUMNS.T)
    np.testing.assert_allclose(found, expected, atol=0.02)


@pytest.mark.parametrize("quantile", [0.1, 0.5, 0.8])
def test_a_quantile_s_loss_is_near_the_linear_program_s(quantile):
    problem, _, linear = solved("quantile", quantile=quantile)
    exact = lm.QuantileRegressor(quantile=quantile, alpha=0).fit(COLUMNS.T, targets(problem)[0], WEIGHTS)
    least = problem.losses(problem.rows.upload(exact.predict(COLUMNS.T)))
    assert problem.losses(problem.rows.upload(linear)) == pytest.approx(least, rel=0.03)


def test_huber_s_loss_is_square_near_zero_and_straight_beyond():
    problem = make_problem(COLUMNS, 40 * NUMBERS + 7, "huber")
    own = problem.likelihood
    errors, width = 40 * NUMBERS, (own.loss.width * own.scale).item()
    assert 0.1 < np.mean(abs(errors) < width) < 0.9
    seven = problem.rows.upload((np.full((1, ROWS), 7.0) - own.centre) / own.scale)
    assert problem.shown_loss(seven) == pytest.approx(huber(width, errors).mean())


@pytest.mark.parametrize("size", [0, 30, 1e6])
def test_huber_s_width_follows_the_errors_and_not_the_outliers(size):
    y, noise = 10 * SIGNAL + NUMBERS + size * (np.arange(ROWS) % 20 == 0), None
    for _ in range(3):
        problem = make_problem(COLUMNS, y, "huber", noise=noise)
        noise = estimated_noise(problem, judge(problem, FEATURES), "auto")
    assert (problem.likelihood.loss.width * problem.likelihood.scale).item() == pytest.approx(1.345, rel=0.3)


def test_huber_s_coefficients_minimise_its_loss(fix_prior):
    fix_prior(1e12)
    problem, found, _ = solved("huber", NUMBERS + 8 * (np.arange(ROWS) % 15 == 0), noise=Noise(spread=(0.3,)))
    y, width = targets(problem)[0], problem.likelihood.loss.width.item()
    expected = minimize(lambda coef: WEIGHTS @ huber(width, y - coef[0] - coef[1:] @ COLUMNS), np.zeros(4))
    np.testing.assert_allclose(found.coef[0], expected.x, atol=0.02)
