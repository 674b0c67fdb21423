"""Writing a file so that readers see the old one or the new one, never a part."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from feat.errors import InputError


def check_replaceable(path: str | os.PathLike[str]) -> None:
    """A file is replaced whole, which must not happen to a device or a pipe."""
    if os.path.exists(path) and not os.path.isfile(path):
        raise InputError(f"{path} is a folder, a device or a pipe, not a file. Choose another output.")


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A temporary path beside `path`, with the same suffix, that replaces it if the block succeeds."""
    check_replaceable(path)
    target = Path(os.path.realpath(path))  # write through a link, as `open` would
    temporary = target.with_name(f".{uuid.uuid4().hex[:12]}.partial{target.suffix}")
    try:
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        temporary.replace(target)
    except OSError as error:
        # The user knows only the target's name, and a failed write names no file at all.
        if error.errno and error.filename in (temporary, str(temporary), None):
            raise OSError(error.errno, os.strerror(error.errno), os.fspath(path)) from None
        raise
    finally:
        if temporary.exists():
            temporary.unlink()
