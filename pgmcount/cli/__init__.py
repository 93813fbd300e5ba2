"""The command line. A command reads its options, calls the library and prints."""

from __future__ import annotations

import atexit
import gc
import os
import signal
import sys
import warnings
from typing import Annotated

import typer

from pgmcount.cli import analyse, compare, convert, draw, fit, sample, schema, shrink, terminal
from pgmcount.errors import PgmcountError
from pgmcount.support import progress
from pgmcount.version import __version__

_OBJECTS_BETWEEN_COLLECTIONS = 100_000

app = typer.Typer(
    help="How many numbers does this Bayesian network need, and how could it need fewer?",
    epilog="Example: pgmcount analyse examples/chain.yaml --set M=100",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # as markup, x[i] in a help text would be printed as x
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _module in (analyse, compare, sample, shrink, fit, convert, draw, schema):
    app.command(_module.__name__.rpartition(".")[2], epilog=f"\b\nExamples:\n{_module.EXAMPLES}")(_module.command)
app.command("analyze", hidden=True)(analyse.command)


def _version(asked: bool) -> None:
    if asked:
        print(f"pgmcount {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    # As an exception, a request to stop still removes the file that was being written.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    # A network is many small objects that all stay. Looking through them for cycles is time lost.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS, 50, 100)
    atexit.register(gc.freeze)
    if sys.stderr.isatty():
        progress.display.set(terminal.progress_bar)
    try:
        with warnings.catch_warnings():
            terminal.report_warnings()
            app(prog_name="pgmcount")
    except PgmcountError as error:
        terminal.report_error(error)
        sys.exit(2)
    except MemoryError:
        terminal.report_error(PgmcountError("there is not enough memory", hint="Use smaller sizes."))
        sys.exit(2)
    except Exception as error:
        if os.environ.get("PGMCOUNT_DEBUG"):
            raise
        hint = "This is a fault of pgmcount, not of your file. Please report it; PGMCOUNT_DEBUG=1 shows where it arose."
        terminal.report_error(PgmcountError(f"internal error: {type(error).__name__}: {error}", hint=hint))
        sys.exit(70)
