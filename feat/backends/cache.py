"""Where compiled code is kept between processes."""

import atexit
import os
import shutil
import tempfile
from functools import cache
from pathlib import Path


@cache
def cache_folder() -> Path:
    """The first writable of `$FEAT_CACHE_DIR`, the user's cache and a private temporary folder."""
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    for name in (os.environ.get("FEAT_CACHE_DIR"), os.path.join(user_cache, "feat")):
        if name and os.path.isabs(name) and _usable(Path(name)):
            return Path(name)
    # Cached code is executed, so a folder in a shared place must be ours alone.
    if hasattr(os, "getuid"):
        shared = Path(tempfile.gettempdir(), f"feat-cache-{os.getuid()}")
        if (
            _usable(shared)
            and (status := shared.lstat()).st_uid == os.getuid()
            and not status.st_mode & 0o077
        ):
            return shared
    scratch = tempfile.mkdtemp(prefix="feat-cache-")
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    return Path(scratch)


def _usable(folder: Path) -> bool:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True
