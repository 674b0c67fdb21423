"""An estimator's parameters after they have been checked, as the engine takes them."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import Any

from feat.data.inputs import Input
from feat.program.expression import Expr
from feat.program.interactions import Interactions
from feat.program.nodes import Op


class Resume(Enum):
    IF_FOUND = auto()  # from this search's checkpoint, leaving those of other searches alone
    STRICTLY = auto()  # likewise, but it is an error to find only those of other searches
    NEVER = auto()


@dataclass(frozen=True)
class CheckpointFolder:
    path: Path
    resume: Resume = Resume.IF_FOUND
    announce: Callable[[int | None], None] = lambda generation: None  # is told what was found


@dataclass
class Memory:
    """What a fit leaves for a warm start. It is plain data, so unpickling it needs no engine."""

    seed: int
    name: str = ""  # the fingerprint of the search
    state: bytes = b""  # as in a checkpoint
    inputs: tuple[Input, ...] = ()
    features: tuple[Expr, ...] = ()  # of the chosen model, over `inputs`: a start for any other search


@dataclass(frozen=True)
class Bands:
    """What holds for the tables of bands that the search's model is turned into."""

    required: tuple[Expr, ...] = ()  # effects. One that a refit keeps has its cells' bands as its table
    max_dim: int | None = None
    max_size: int | None = None


@dataclass(frozen=True)
class Settings:
    """`None` leaves the choice to the engine, which suits it to the data and the device."""

    seed: int = 0
    loss: str = "squared_error"  # or "huber", "quantile", "poisson", "gamma", "tweedie", "log_loss", "cox"
    quantile: float = 0.5
    power: float = 1.5  # Tweedie's
    monotone: tuple[
        tuple[int, int], ...
    ] = ()  # inputs, each with the sign that the model's slope must not oppose
    interactions: Interactions | None = None
    functions: tuple[Op, ...] | None = None
    formulas_only: bool = False  # no curves or cross tables, whatever `functions` is
    templates: tuple[Expr, ...] = ()  # composed functions: column leaf i stands for argument i
    starting_features: tuple[Expr, ...] = ()  # over the training inputs, in their own units
    required_features: tuple[Expr, ...] = ()  # likewise, with every written number where tuning moves it
    required_as_given: tuple[Expr, ...] = ()  # which a checkpoint is named after
    balanced: tuple[Expr, ...] = ()  # the effects among them that the user asked for: not shrunk
    bands: Bands | None = None  # None for a model of formulas
    noise: str = "auto"  # or "even", "relative"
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
    cluster: str | None = None  # "local", or a Dask scheduler's address
    checkpoint: CheckpointFolder | None = None
    memory: Memory | None = None  # the search goes on from it if it can, and leaves its own state there
