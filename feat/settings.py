"""An estimator's parameters after they have been checked, as the engine takes them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from feat.program.expression import Expr
from feat.program.nodes import Op


@dataclass(frozen=True)
class Settings:
    """`None` leaves the choice to the engine, which suits it to the data and the device."""

    seed: int = 0
    loss: str = "squared_error"  # or "huber", "poisson", "quantile", "log_loss"
    quantile: float = 0.5
    functions: tuple[Op, ...] | None = None
    templates: tuple[Expr, ...] = ()  # composed functions: column leaf i stands for argument i
    starting_features: tuple[Expr, ...] = ()  # over the training inputs, in their own units
    max_dim: int | None = None
    max_depth: int | None = None
    max_size: int | None = None
    parsimony: float = 1.0
    pop_size: int | None = None
    gens: int | None = None
    max_stall: int | None = None
    max_time: float | None = None
    sel: str = "tournament"
    cross_rate: float = 0.25
    batch_size: int | None = None
    islands: int = 1
    ml: Any = None  # an unfitted scikit-learn linear model
    clip: bool | str = "auto"
    callback: Callable[[dict[str, Any]], Any] | None = None
    device: str = "auto"
    threads: int = 1
