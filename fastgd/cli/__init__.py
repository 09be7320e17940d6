"""The ``fastgd`` command. A user's mistake ends in one line, and never in a traceback."""

import gc
import importlib
import os
import sys
import warnings

from fastgd.cli.arguments import parser
from fastgd.errors import DivergenceError


def main(arguments: list[str] | None = None) -> int:
    settings = parser().parse_args(arguments)
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            status = importlib.import_module(f"fastgd.cli.{settings.command}").run(settings)
            sys.stdout.flush()
        for message in dict.fromkeys(str(warning.message) for warning in caught):
            _say(f"warning: {message}")
        return status or 0
    except BrokenPipeError:  # the reader has had enough, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        _say(f"{error.filename}: {error.strerror}." if error.filename else str(error))
    except (ValueError, TypeError, ImportError, DivergenceError) as error:
        _say(str(error))
    except MemoryError as error:
        _say(f"out of memory. {error}")
    except KeyboardInterrupt:
        return 130
    return 1


def program() -> None:
    """Run as a process of its own."""
    for stream in (sys.stdout, sys.stderr):  # a name that the terminal cannot show is no error
        getattr(stream, "reconfigure", dict)(errors="backslashreplace")
    gc.set_threshold(100_000)  # collecting during imports takes a tenth of a short run
    status = main()
    gc.freeze()  # and so does collecting at the exit
    sys.exit(status)


def _say(message: str) -> None:
    print("fastgd:", *message.split("\n"), file=sys.stderr)
