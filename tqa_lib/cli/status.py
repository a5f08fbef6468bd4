"""How every command ends."""

import io
import sys
from collections.abc import Callable

from tqa_lib.base.errors import InputError, TrialError

DONE, TRIALS_FAILED, BAD_INPUT, INTERRUPTED = 0, 1, 2, 130


def exit_status(command: Callable[[], int | None]) -> int:
    """Run a command, turning what the user can mend into one message without a traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a table is not lost to a "±"
    try:
        return command() or DONE
    except (InputError, OSError, TrialError) as error:
        print(f"error: {error}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        print("Interrupted. Run the same command to go on.", file=sys.stderr)
        return INTERRUPTED
