"""What a fit takes over from earlier ones: a warm start's memory, and the seed that it went with."""

import os
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any

from feat.errors import InputError
from feat.model.fitted import Result
from feat.settings import Memory, Settings


def with_history(
    settings: Settings, params: Mapping[str, Any], memory: Memory | None, last: Result | None
) -> Settings:
    """Adds the seed and the last fit's state. The seed shuffles the rows, and a checkpoint hashes them."""
    seed, state = settings.seed, params["random_state"]
    if not params["warm_start"]:
        memory = last = None
    if settings.checkpoint is not None:
        seed = _open_folder(settings.checkpoint.path, seed, share_seed=state is None)
    if memory is not None and not isinstance(state, Integral):
        seed = memory.seed
    memory = replace(memory or Memory(seed), seed=seed)  # a copy: a fit that fails must change nothing
    if last is not None:
        memory.inputs = last.model.inputs
        memory.features = tuple(feature.expression for feature in last.model.features)
    return replace(settings, seed=seed, memory=memory)


def _open_folder(folder: Path, seed: int, share_seed: bool) -> int:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        return _shared_seed(folder / "seed", seed) if share_seed else seed
    except OSError as error:
        raise InputError(
            f"The checkpoint folder {folder} cannot be used: {error.strerror}. Choose another."
        ) from None


def _shared_seed(home: Path, seed: int) -> int:
    """The first seed that was drawn for this folder. It is the name of an empty file in `home`.

    Of clones that start together only one can win, since a rename never replaces a folder with a file in it.
    """
    if not any(home.glob("[0-9]*")):
        with tempfile.TemporaryDirectory(dir=home.parent, prefix=".") as scratch:
            draft = Path(scratch, home.name)
            draft.mkdir()
            (draft / str(seed)).touch()
            try:
                draft.rename(home)
            except OSError:
                if not any(home.glob("[0-9]*")):
                    raise
    return min((int(name) for name in os.listdir(home) if name.isdecimal()), default=seed)
