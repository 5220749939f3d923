"""Where a result goes: the terminal, JSON, and files."""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypedDict

from verdet import progress
from verdet.io.files import EXPORT, POLICY, REPORT, TABLE, TRIAL_LIST, check_folder, check_writable
from verdet.keywords.kinds import Default, Flag, Needs, Output, PlotFormat, declared
from verdet.messages import InputError, Text, Wording
from verdet.options import Options
from verdet.options.values import as_tuple

if TYPE_CHECKING:
    from rich.console import Console

    from verdet.results.result import Result

_PATIENCE = 0.7


class Printed(TypedDict, total=False):
    json: Annotated[Flag, "Print one JSON document and nothing else."]
    report: Annotated[Output, "Write an HTML report to this file."]


class Drawn(Printed, total=False):
    plots: Annotated[Output, "Write figures into this folder."]
    plot_format: Annotated[PlotFormat | None, "png|svg|pdf.", Default("png"), Needs("plots")]


class Naming(Printed, total=False):
    show_ids: Annotated[Flag, "Let the report name subjects.", Needs("report")]


class Written(Drawn, Naming, total=False):
    curve: Annotated[Output, "Write the curve's points to this CSV file."]


def console(*, stderr: bool = False) -> "Console":
    from rich.console import Console

    class Terminal(Console):
        def on_broken_pipe(self) -> None:
            raise BrokenPipeError  # Rich would exit with status 1, which means a crash.

    terminal = Terminal(stderr=stderr, highlight=False, markup=False, emoji=False)
    terminal.width = terminal.width if terminal.is_terminal else 80
    return terminal


@contextmanager
def showing_progress() -> Iterator[None]:
    """A bar on standard error, once the work has gone on long enough to need one."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn

    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn(), TimeRemainingColumn())
    bar = Progress(*columns, console=console(stderr=True), transient=True, redirect_stdout=False, redirect_stderr=False)

    def listen(stage: Text, share: float | None) -> None:
        if not bar.tasks or bar.tasks[0].description != stage:
            for task in bar.task_ids:
                bar.remove_task(task)
            bar.add_task(stage, total=None if share is None else 1)
        bar.update(bar.task_ids[0], completed=share or 0)

    timer = threading.Timer(_PATIENCE, bar.start)
    with ExitStack() as cleanup, progress.listening(listen):
        cleanup.callback(bar.stop)
        cleanup.callback(timer.join)
        cleanup.callback(timer.cancel)
        timer.start()
        yield


def _refuse_bad_outputs(output: Options, inputs: Sequence[str], options: dict[str, Any]) -> None:
    files = []
    of_the_study = (
        (options.get("save"), POLICY),
        (options.get("export"), EXPORT),
        (options.get("save_scores"), TRIAL_LIST),
    )
    for path, suffixes in ((output.report, REPORT), (output.curve, TABLE), *of_the_study):
        if path is not None:
            check_writable(path, suffixes, inputs)
            files.append(path)
    if output.plots is not None:
        check_folder(output.plots, inputs)
    if len({Path(path).resolve() for path in files}) < len(files):
        raise InputError(Text("Two outputs have the same name: {names:list}.", names=files))


def _write_files(result: "Result", output: Options) -> list[str]:
    written = []
    if output.curve is not None:
        from verdet.present.frames import save_curve

        progress.report(Text("Writing the curve"))
        save_curve(result, output.curve)
        written.append(output.curve)
    if output.plots is not None:
        from verdet.present.figures.gallery import save_plots

        progress.report(Text("Drawing"))
        if save_plots(result, output.plots, plot_format=output.plot_format):
            written.append(output.plots)
    if output.report is not None:
        from verdet.present.html import save_report

        progress.report(Text("Drawing"))
        save_report(result, output.report, show_ids=output.show_ids)
        written.append(output.report)
    return written


def deliver(study: Callable[..., "Result"], sources: Sequence[Any], typed: dict[str, Any]) -> int:
    """Run a study and send its result where it was asked for. Returns the exit status."""
    output = Options.parse(Written, {key: value for key, value in typed.items() if key in declared(Written)})
    options = {key: value for key, value in typed.items() if key not in declared(Written)}
    named = [*sources, *(value for key, value in options.items() if key not in ("save", "export", "save_scores"))]
    inputs = [name for value in named for name in as_tuple(value) if isinstance(name, str)]
    _refuse_bad_outputs(output, inputs, options)
    with showing_progress():
        result = study(*sources, **options)
        written = [*filter(None, map(options.get, ("save_scores", "export"))), *_write_files(result, output)]
    if output.json:
        sys.stdout.flush()
        sys.stdout.buffer.write(result.to_json().encode() + b"\n")
        return result.exit_status
    from verdet.present.terminal import show

    terminal = console()
    show(result, terminal)
    if "save" in options and result.run.policy is not None:
        if result.run.policy.verdict == "fail":
            unsaved = Text("The policy failed its test, so {file} was not written.", file=options["save"])
            terminal.print("\n" + unsaved, soft_wrap=True)
        else:
            written.insert(0, options["save"])
    if written:
        terminal.print("\n" + Wording.current()(Text("Wrote {files:join}.", files=written)), soft_wrap=True)
    return result.exit_status
