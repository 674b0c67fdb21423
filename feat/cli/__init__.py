"""The `feat` command."""

import io
import re
import sys
from collections.abc import Sequence

from feat.cli.commands import app
from feat.errors import InputError, MachineError

BAD_INPUT = 2
BAD_MACHINE = 3  # a scheduler may try the job again on another node
SETTING_ADVICE = " (On the command line: --set read.NAME=VALUE)"


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # results are UTF-8, as files are, whatever the locale
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        app(arguments, prog_name="feat")
    except SystemExit as end:
        return int(end.code or 0)
    except MachineError as error:
        return _refuse(str(error), BAD_MACHINE)
    except InputError as error:
        names_setting = re.search(r"\bread\.[a-z]", str(error)) and "--set" not in str(error)
        return _refuse(f"{error}{SETTING_ADVICE if names_setting else ''}")
    except OSError as error:
        return _refuse(f"{error.filename}: {error.strerror}." if error.filename else f"{error}.")
    return 0


def _refuse(message: str, status: int = BAD_INPUT) -> int:
    print(f"Error: {message}", file=sys.stderr)
    return status
