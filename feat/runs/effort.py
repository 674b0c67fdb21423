"""When a search has had its generations."""

from typing import NamedTuple


class Effort(NamedTuple):
    gens: int | None
    max_stall: int | None

    def left(self, generation: int, stall: int) -> dict[str, int]:
        """The generations that each limit which is set still allows, after `stall` without a gain."""
        used = zip(self._fields, self, (generation, stall), strict=True)
        return {name: limit - done for name, limit, done in used if limit is not None}

    def reason_to_stop(self, generation: int, stall: int) -> str | None:
        return next((name for name, left in self.left(generation, stall).items() if left <= 0), None)
