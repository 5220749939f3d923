"""Running one command line: exit statuses, and errors in place of tracebacks."""

import atexit
import errno
import io
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from typing import NoReturn

from cyclopts import CycloptsError, UnknownOptionError

import verdet
from verdet.cli.commands import COMMANDS, DemoOptions, Typed, parser
from verdet.cli.help import GENERAL, print_help
from verdet.cli.output import console, deliver
from verdet.io.sources import drop_prefetched, prefetch
from verdet.keywords.kinds import Language, declared
from verdet.messages import InputError, Text, Wording
from verdet.messages.calls import ShellCall, calling
from verdet.options import Options
from verdet.options.values import did_you_mean

BAD_INPUT = 2
INTERRUPTED = 128 + signal.SIGINT
PIPE_CLOSED = 141


class _Stopped(KeyboardInterrupt):
    """A request to end, which unwinds as Ctrl-C does, so that drafts and temporary folders are removed."""

    def __init__(self, number: int) -> None:
        self.number = number


def _stop(number: int, _: object) -> NoReturn:
    signal.signal(number, signal.SIG_IGN)  # A second request must not cut the cleaning short.
    raise _Stopped(number)


def _language(arguments: Sequence[str]) -> Language:
    """Known before the options are parsed, so that their errors are translated too."""
    return "zh" if "--lang=zh" in arguments or ("--lang", "zh") in pairwise(arguments) else "en"


def _complain(message: Text) -> int:
    # As a plain string, the message keeps the terms that it was raised with.
    with suppress(OSError):
        print(Text("Error: {message}", message="") + message, file=sys.stderr)
    return BAD_INPUT


def run(arguments: Sequence[str]) -> int:
    """One command line, as ``verdet`` would run it. Returns the exit status."""
    with Wording(_language(arguments)).applied():
        try:
            status = _dispatch(_with_command(arguments))
            sys.stdout.flush()
        except InputError as error:
            return _complain(error.text)
        except UnknownOptionError as error:
            typed = (error.token.keyword or error.token.value).partition("=")[0]
            hint = did_you_mean(typed, [argument.name for argument in error.argument_collection])
            return _complain(Text("There is no option {typed:q} here.{hint} See --help-all.", typed=typed, hint=hint))
        except CycloptsError as error:
            error.verbose = False
            return _complain(Text("{cause} See verdet --help.", cause=" ".join(str(error).split())))
        except UnicodeEncodeError:
            return _complain(Text("An option holds bytes that are not text in this terminal's encoding."))
        except MemoryError:
            return _complain(
                Text("Out of memory. Save the scores as a folder of Parquet shards, which are read one at a time.")
            )
        except BrokenPipeError:
            return PIPE_CLOSED
        except OSError as error:
            if os.name == "nt" and error.errno == errno.EINVAL and error.filename is None:
                return PIPE_CLOSED  # As Windows reports it.
            return _complain(Text("The system refused: {cause}.", cause=error))
        except _Stopped as stop:
            return 128 + stop.number
        except KeyboardInterrupt:
            return INTERRUPTED
    return status


def _with_command(arguments: Sequence[str]) -> Sequence[str]:
    """``verdet FILE`` evaluates it. A bare word that names no file is more likely a mistyped command."""
    first = arguments[0] if arguments else "--help"
    if first in COMMANDS or first in (*GENERAL, "-h"):
        return arguments
    if not first.isalpha() or os.path.exists(first):  # noqa: PTH110 (it never raises)
        return ["evaluate", *arguments]
    raise InputError(
        Text(
            "{word:q} is neither a command nor a file.{hint} See verdet --help.",
            word=first,
            hint=did_you_mean(first, COMMANDS),
        )
    )


def _dispatch(arguments: Sequence[str]) -> int:
    name = arguments[0] if arguments and arguments[0] in COMMANDS else None
    if not arguments or {"--help", "-h", "--help-all"} & set(arguments):
        print_help(name, console(), everything="--help-all" in arguments)
        return 0
    typed = parser([name] if name else COMMANDS)(list(arguments), exit_on_error=False, print_error=False)
    if not isinstance(typed, Typed):
        return 0  # Cyclopts has answered by itself, as for --version.
    if typed.name == "demo":
        from verdet.cli.demo import tell

        return tell(next(iter(typed.inputs), None), Options.parse(DemoOptions, typed.options), run)
    try:
        with calling(ShellCall(arguments, declared(COMMANDS[typed.name].takes))):
            return _carry_out(typed)
    finally:
        drop_prefetched()


def _carry_out(typed: Typed) -> int:
    """Studies are imported only now, while the first file is being read."""
    files = typed.inputs[0] if typed.inputs else None
    if isinstance(files, list) and "samples" not in typed.options:
        prefetch(files[0])
    elif "embeddings" in typed.options and "key" in typed.options:
        prefetch(typed.options["key"])
    study = getattr(verdet, "choose_threshold" if typed.name == "threshold" else typed.name)
    return deliver(study, typed.inputs, typed.options)


def run_and_exit() -> NoReturn:
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:
            setattr(sys, name, open(os.devnull, "w"))  # noqa: PTH123, SIM115
        elif isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    for number in (getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)):
        if signal.getsignal(number) == signal.SIG_DFL:  # nohup has SIGHUP ignored.
            signal.signal(number, _stop)
    statuses: list[int] = []
    # Exit handlers run last to first, so this one comes after those that remove the temporary folders.
    atexit.register(_leave_at_once, statuses)
    statuses.append(run(sys.argv[1:]))
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    sys.exit(statuses[0])


def _leave_at_once(statuses: list[int]) -> None:
    """This spares the interpreter's taking every module apart. After a crash there is no status, and it does so."""
    if statuses:
        os._exit(statuses[0])
