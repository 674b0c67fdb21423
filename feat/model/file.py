"""The model file: versioned, strict JSON with a checksum. docs/model-file.md describes it."""

import hashlib
import json
import math
import os
from pathlib import Path
from typing import Any

from feat.atomic import replacing
from feat.errors import InputError
from feat.model.encoding import Stored, stored_from_json, stored_to_json
from feat.program.encoding import check, typed

__all__ = ["Stored", "dumps", "loads", "read", "write"]

FORMAT = "feat-model"
VERSION = 3  # earlier versions differ only in lacking fields that have defaults


def write(stored: Stored, path: str | os.PathLike[str]) -> None:
    """Replace the file at `path` in one step."""
    text = dumps(stored)
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def read(path: str | os.PathLike[str]) -> Stored:
    """What `write` stored. No code in the file is run."""
    return loads(Path(path).read_bytes(), path)


def dumps(stored: Stored) -> str:
    content = stored_to_json(stored)
    stored_from_json(content)  # never replace a good file by one that would not load
    document = {"format": FORMAT, "version": VERSION, "checksum": checksum(content), "content": content}
    return json.dumps(document, allow_nan=False) + "\n"


def loads(text: str | bytes, path: object) -> Stored:
    """The inverse of `dumps`. `path` is what errors call the text."""
    try:
        document = json.loads(text, parse_constant=_finite, parse_float=_finite)
    except RecursionError:
        raise InputError(f"{path} is nested too deeply to be a feat model.") from None
    except ValueError as error:
        raise InputError(
            f"{path} is cut short, or is not a feat model: it is not valid JSON ({error}). "
            "Use a whole copy of the file that save() or `feat run` wrote."
        ) from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f"{path} is not a feat model. Use the file that save() or `feat run` wrote.")
    version = document.get("version")
    if type(version) is int and version > VERSION:
        raise InputError(
            f"{path} has format version {version}, newer than the {VERSION} that this feat reads. "
            "Upgrade feat-gpu to load it."
        )
    try:
        check(typed(version, int, "its version") >= 1, f"there is no format version {version}")
        content = document.get("content")
        check(document.get("checksum") == checksum(content), "its checksum shows that it was changed")
        return stored_from_json(content)
    except (InputError, RecursionError) as error:
        cause = error if isinstance(error, InputError) else "it is nested too deeply"
        raise InputError(f"{path} is damaged: {cause}. Use an unchanged copy, or save it again.") from None


def checksum(content: Any) -> str:
    """Of the values, so that indenting the file or reordering its keys does not change it."""
    canonical = json.dumps(content, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode()).hexdigest()


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text:.40} is not a finite number")
    return number
