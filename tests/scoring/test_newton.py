import numpy as np
import pytest
from feat.scoring.newton import solve
from scipy.special import softmax
from sklearn import linear_model as lm
from threadpoolctl import threadpool_limits

from tests.problems import make_problem

RNG = np.random.default_rng(0)
ROWS = 120
COLUMNS, WEIGHTS = RNG.normal(size=(3, ROWS)), RNG.uniform(0.5, 2, ROWS)
WEIGHTS /= WEIGHTS.mean()
DESIGN = np.vstack([np.ones(ROWS), COLUMNS])
SIGNAL = 0.8 * COLUMNS[0] - 0.5 * COLUMNS[1]
NUMBERS = SIGNAL + RNG.normal(size=ROWS)
TARGETS = {
    "squared_error": NUMBERS,
    "huber": NUMBERS,
    "quantile": NUMBERS,
    "poisson": RNG.poisson(3 * np.exp(SIGNAL)) * 1.0,
    "log_loss": (NUMBERS > 0) * 1,
}
SMOOTH = ["squared_error", "huber", "poisson", "log_loss"]


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    with threadpool_limits(1):
        yield


def solved(loss, y=None, penalty=0.0, near=None, **settings):
    problem = make_problem(COLUMNS, TARGETS[loss] if y is None else y, loss, WEIGHTS, **settings)
    return problem, solve(problem, DESIGN, penalty, near)


@pytest.mark.parametrize("loss", SMOOTH)
def test_the_slope_is_the_loss_s_own(loss):
    problem, linear = make_problem(COLUMNS, TARGETS[loss], loss), 0.3 * COLUMNS[:1]
    numeric = (problem.loss.rows(linear - 1e-6) - problem.loss.rows(linear + 1e-6)) / 2e-6
    halved = loss in ("squared_error", "poisson")  # these are deviances: twice the log likelihood
    np.testing.assert_allclose(problem.loss.newton(linear)[0], numeric / (1 + halved), atol=1e-5)


@pytest.mark.parametrize("penalty", [0.0, 30.0])
def test_least_squares_equals_ridge(penalty):
    problem, found = solved("squared_error", np.column_stack([NUMBERS, COLUMNS[2] + 5]), penalty)
    expected = lm.Ridge(penalty).fit(COLUMNS.T, problem.loss.y.T, WEIGHTS)
    np.testing.assert_allclose(found.coef, np.column_stack([expected.intercept_, expected.coef_]), atol=1e-9)


def test_poisson_equals_scikit_learn():
    problem, found = solved("poisson")
    expected = (
        lm.PoissonRegressor(alpha=0, solver="newton-cholesky")
        .fit(COLUMNS.T, TARGETS["poisson"], WEIGHTS)
        .predict(COLUMNS.T)
    )
    np.testing.assert_allclose(np.exp(found.linear + problem.loss.centre)[0], expected, rtol=0.01)


@pytest.mark.parametrize("classes", [2, 4, 14])
@pytest.mark.parametrize("warm", [False, True])
def test_classes_equal_logistic_regression(classes, warm):
    y = np.argsort(np.argsort(NUMBERS)) * classes // ROWS
    near = solved("log_loss", y, 50.0)[1].linear if warm else None
    linear = solved("log_loss", y, 1.0, near)[1].linear
    found = softmax(np.vstack([0 * linear, linear]) if classes == 2 else linear, axis=0).T
    expected = lm.LogisticRegression(tol=1e-8).fit(COLUMNS.T, y, WEIGHTS).predict_proba(COLUMNS.T)
    np.testing.assert_allclose(found, expected, atol=0.02)


@pytest.mark.parametrize("quantile", [0.1, 0.5, 0.8])
def test_a_quantile_s_loss_is_near_the_linear_program_s(quantile):
    problem, found = solved("quantile", quantile=quantile)
    exact = lm.QuantileRegressor(quantile=quantile, alpha=0).fit(COLUMNS.T, problem.loss.y[0], WEIGHTS)
    least = problem.mean_losses(exact.predict(COLUMNS.T)[None])
    assert problem.mean_losses(found.linear) == pytest.approx(least, rel=0.03)


@pytest.mark.parametrize(
    ("loss", "tolerance"), [("squared_error", 1e-8), ("poisson", 0.1), ("log_loss", 0.2)]
)
def test_left_out_equals_a_refit_without_the_row(loss, tolerance):
    problem, found = solved(loss)
    ml = {
        "poisson": lm.PoissonRegressor(alpha=0, solver="newton-cholesky"),
        "log_loss": lm.LogisticRegression(C=1e9),
    }
    ml, rows = ml.get(loss, lm.LinearRegression()), np.arange(12)
    refitted = []
    for row in rows:
        others = np.arange(ROWS) != row
        ml.fit(COLUMNS.T[others], problem.loss.y[0, others], WEIGHTS[others])
        refitted.append((ml.coef_ @ COLUMNS[:, row] + ml.intercept_).item())
    moved = np.linalg.norm(refitted - found.linear[0, rows])
    assert np.linalg.norm(refitted - found.left_out[0, rows]) < tolerance * moved
