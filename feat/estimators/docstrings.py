"""The parts of their docstrings that the estimators share."""

import re
from typing import TypeVar

PARAMETERS = """terms : {"formulas", "bands"}, default="formulas"
        With "bands", each column enters only as a table of bands or merged levels. See `scorecard`.
    functions : list or str, default=None
        The nodes that formulas may use: names, a comma-separated string of them, or `feat.Function`s.
        None is a broad default set. Bools and categories can be used whatever it names.
    max_dim : int, default=None
        The most features in a model. None is 150, and more on a large table.
    max_depth : int, default=None
        The most nested functions in one feature. None is 10.
    max_size : int, default=None
        The most nodes in a model, and at least 4. None is 480, and more on a large table.
    parsimony : float, default=1.0
        Scales the price of a formula, in the search and in the pick. Higher gives smaller models.
    pop_size : int, default=None
        Individuals in each island. None is 256 on the CPU and 4,096 on a GPU.
    gens : int, default=None
        The most generations in all. With no `gens`, `max_stall` or `max_time`, a search stops after 1,000
        generations, or 300 without a gain; 50 on noisy data.
    max_stall : int, default=None
        Stop after this many generations without improvement.
    max_time : float, default=None
        Seconds for the whole of `fit`, one-off compilation aside. Unless `gens` or `max_stall` is set too,
        the search uses them, ending early only on an exact fit.
    sel : {"tournament", "lexicase"}, default="tournament"
        How parents are selected.
    cross_rate : float, default=0.25
        The share of offspring made by crossover.
    batch_size : int, default=None
        The rows that a generation is scored on. A table is never sampled to fewer.
    ml : scikit-learn linear model, default=None
        The final model over the features. None is feat's own fit, which shrinks weak terms and rounds the
        coefficients to the digits that the data supports.
    scorer : str or callable, default=None
        A scikit-learn scorer or its name. It picks the final model on a fifth of the rows, which the search
        does not see. The archive is then refitted on all rows.
    categorical_features : list of str, int or bool, default=None
        Columns to treat as categories beyond those whose dtype says so, as names, positions or a mask.
    order : str or None, default="auto"
        The column, of dates or numbers, that says when a row happened; None if rows have no order. "auto"
        takes a date column along which errors are alike. The model is then picked on the latest rows.
    clip : bool or "auto", default="auto"
        Hold each non-linear feature near the range it had in training. "auto" does, unless the model is
        a law: a few terms that leave little unexplained.
    starting_features : list of str, default=None
        Formulas that the search starts from, such as "weight / height**2". Odd names go in backticks.
    required_features : list of str, default=None
        Formulas that every model in the archive holds, their numbers tuned. With `gens=0` it has no others.
        An effect is not shrunk, so actual equals expected in each of its levels.
    offset : str, default=None
        A formula that is added to the linear predictor as it is, such as "log(exposure)". It is read from `X`
        at predict too, and is the last of the features. The search gets its columns only if a starting or
        required feature names them. Not with a linear model of your own, or more than two classes.
    monotonic_cst : dict or array-like, default=None
        1 for a column that the model must never fall with, -1 for never rise: {"age": 1}, or an entry for
        each column. It is proved from the formula, for any row and every model of the archive. Not for
        categories, or more than two classes.
    interaction_cst : {"no_interactions", "pairwise"} or list of lists, default=None
        The sets of columns, by name or position, that one term may join. As in scikit-learn's boosting, the
        columns that no set names make one more set. The search tries no other term.
    protected_groups : list of str, int or bool, default=None
        Up to 4 columns, as names, positions or a mask, between whose groups and intersections the errors
        should be even. The archive gains fairer models, and the fairest that costs little loss is picked.
    warm_start : bool, default=False
        Go on from the last `fit`, up to `gens` in all. On other data or settings, start from its features.
    checkpoint : str or path-like, default=None
        A folder for the search's state. A fit on the same data and settings resumes from it exactly; or,
        if an older feat wrote it, from its formulas.
    callback : callable, default=None
        Called each generation with that row of the history. A true result stops the search.
    device : str, default="auto"
        "auto", "cpu", "cuda", or one GPU such as "cuda:1".
    n_jobs : int, default=None
        CPU threads. None is every core that the process may use, within joblib's limits.
    islands : int, default=None
        Populations of `pop_size` each, which exchange their best. None is 1, or 8 on a cluster.
    cluster : str, default=None
        Where the islands run: in this process, on "local" workers (one per GPU, else per core), or on the
        Dask scheduler at this address. For the same `islands`, the result is the same.
    random_state : int, RandomState or Generator, default=None
        With an int, the same data gives the same model on the same device, unless `max_time` is set.
    verbosity : int, default=0
        0 is silent, and 1 shows live progress on standard error."""

ATTRIBUTES = """features_ : DataFrame
        A row for each feature: `name`, `formula` and `importance`.
    ml_ : scikit-learn estimator
        The linear model over `transform(X)`.
    archive_ : DataFrame
        The accuracy/size front, smallest first: `nodes`, `loss`, `formula` and `chosen`. See `select`.
        With `protected_groups` it also has `unfairness`, a third objective, and the `gap` between groups.
    history_ : DataFrame
        A row for each generation: `generation`, `seconds`, and the `loss` and `nodes` of the closest fit so
        far, which need not be the model that is picked. On a cluster, `worker` too.
    stop_reason_ : str
        "gens", "max_stall", "max_time", "exact", "callback" or "interrupted"; or "fitted", for a known form.
    device_ : str
        Where the search ran, such as "cpu" or "cuda:0".
    n_features_in_ : int
        The number of columns at fit.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they had any."""

Class = TypeVar("Class", bound=type)


def with_shared_docs(estimator: Class) -> Class:
    if estimator.__doc__:  # python -OO strips it
        # From Python 3.13 the compiler takes the indentation off a docstring.
        indent = "\n    " if "\n    Parameters" in estimator.__doc__ else "\n"
        for marker, text in (("{parameters}", PARAMETERS), ("{attributes}", ATTRIBUTES)):
            estimator.__doc__ = estimator.__doc__.replace(marker, text.replace("\n    ", indent))
        for name in getattr(estimator, "_undocumented", ()):
            estimator.__doc__ = re.sub(rf"{indent}{name} : .*({indent} +.*)*", "", estimator.__doc__)
    return estimator
