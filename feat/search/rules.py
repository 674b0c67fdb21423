"""The search's effort and limits, with the defaults suited to the data and the device."""

from dataclasses import dataclass

from feat.evolution.grammar import allowed_functions
from feat.program.expression import Expr, Limits
from feat.program.nodes import LOOKUP_OPS, Op
from feat.scoring.table import SAMPLE
from feat.settings import Settings

MOST_ROOM = 6
NOISY, NOISY_STALL = 0.04, 50  # there, further generations seldom find what growth did not
DEFAULT_LIMITS = Limits(
    features=150, depth=10, size=480
)  # for SAMPLE rows. More raise them, up to MOST_ROOM times


@dataclass(frozen=True)
class Rules:
    seed: int
    functions: frozenset[Op]
    templates: tuple[Expr, ...]
    noise: str
    lexicase: bool
    cross_rate: float
    limits: Limits
    islands: int
    first_rows: int  # the sample that the search begins on, and that the populations stay on
    pop_size: int
    whole_batch: int  # rows for a generation of whole models
    block_batch: int  # and of blocks, whose gains are smaller and need more rows to show
    gens: int | None
    max_stall: int | None
    noisy_stall: int | None  # in its place, for a model that leaves more than NOISY of the loss


def working_rows(rows: int, settings: Settings) -> int:
    return min(rows, max(SAMPLE, settings.batch_size or 0))


def make_rules(settings: Settings, on_gpu: bool, outputs: int = 1, rows: int = SAMPLE) -> Rules:
    room = min(max(rows / SAMPLE, 1) ** 0.75, MOST_ROOM)
    limits = Limits(
        settings.max_dim or int(room * DEFAULT_LIMITS.features),
        DEFAULT_LIMITS.depth if settings.max_depth is None else settings.max_depth,
        settings.max_size or int(room * DEFAULT_LIMITS.size),
        outputs,
        interactions=settings.interactions,
    )
    gens, max_stall, noisy_stall = settings.gens, settings.max_stall, settings.max_stall
    if gens is None and max_stall is None and settings.max_time is None:
        gens, max_stall, noisy_stall = 1000, 300, NOISY_STALL
    return Rules(
        seed=settings.seed,
        functions=allowed_functions(settings.functions) - (LOOKUP_OPS if settings.formulas_only else set()),
        templates=settings.templates,
        noise=settings.noise,
        lexicase=settings.sel == "lexicase",
        cross_rate=settings.cross_rate,
        limits=limits,
        islands=settings.islands,
        first_rows=working_rows(rows, settings),
        pop_size=settings.pop_size or (4096 if on_gpu else 256),
        whole_batch=settings.batch_size or (16_384 if on_gpu else 1024),
        block_batch=settings.batch_size or (32_768 if on_gpu else 8192),
        gens=gens,
        max_stall=max_stall,
        noisy_stall=noisy_stall,
    )
