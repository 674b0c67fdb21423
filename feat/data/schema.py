"""What a fitted estimator remembers of the table it was given."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Schema:
    """Plain data, saved with the model."""

    columns: tuple[str, ...]  # every column of the table, in order; x0, x1... for an array
    named: bool  # new tables are matched by these names, not by position
    notes: tuple[str, ...] = ()  # sentences for people on how the table was read
    lenient: tuple[str, ...] = ()  # columns of numbers or dates in which other text is a gap, not an error
    identifiers: tuple[str, ...] = ()  # columns that were left out as identifiers or free text
