"""CPU code that an installation has compiled ahead, as the Docker image does."""

import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from feat.backends.cache import cache_folder

SHIPPED = Path(sys.prefix, "share", "feat", "cpu")


def adopt_precompiled(shipped: Path = SHIPPED) -> None:
    """Copies it into the cache, as Numba reads no folder that it cannot write to.

    Numba still checks that the code is for this source and this CPU, and compiles afresh if not.
    """
    for source in shipped.glob("*/*"):
        target = cache_folder() / "cpu" / source.relative_to(shipped)
        if target.exists():
            continue
        with suppress(OSError):  # another process was first, or there is no room: compiling still works
            target.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=cache_folder()) as scratch:
                for file in source.iterdir():
                    shutil.copyfile(file, Path(scratch, file.name))
                Path(scratch).rename(target)
