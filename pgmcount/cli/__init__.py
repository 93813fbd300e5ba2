"""The command line. A command reads its options, calls the library and prints. `commands` lists them.

This module imports next to nothing, so that `main` is in charge of Ctrl-C before the slow imports begin.
"""

import signal
import sys

_EXIT_BY_SIGNAL = 128  # a shell adds the signal's number to this


def main() -> None:
    """Run the command that ``sys.argv`` names, and exit with its status. An error is printed without a traceback."""
    # Turning a request to stop into an exception lets the clean-up remove a half-written file.
    for name in ("SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)  # Windows has no SIGHUP
        if number is not None and signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, lambda number, frame: sys.exit(_EXIT_BY_SIGNAL + number))
    try:
        from pgmcount.cli import commands

        commands.run()
    except KeyboardInterrupt:
        sys.exit(_EXIT_BY_SIGNAL + signal.SIGINT)
