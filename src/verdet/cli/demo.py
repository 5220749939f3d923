"""``verdet demo``: made-up data, and real commands run on it."""

from __future__ import annotations

import contextlib
import shlex
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from rich.text import Text as Styled

from verdet.cli.made_up import door_lock, video_door, voiceprints
from verdet.cli.output import console
from verdet.io.files import TABLE, atomic_path, check_folder, make_folder
from verdet.io.writing import write_table
from verdet.messages import InputError, Text, shell_line
from verdet.options import Options

_FILES = {
    "door": ("scores.csv", "sets", "policy.json", "report.html"),
    "voice": ("voice.csv",),
    "video": ("video.csv",),
}
_MAKERS = {"door": door_lock, "voice": voiceprints, "video": video_door}


def _steps(story: str) -> Iterator[tuple[Text, str]]:
    if story == "door":
        yield (
            Text("A made-up face lock, tried by day and by night. How good is it?"),
            "evaluate scores.csv --far 0.1% --by light",
        )
        yield (
            Text("It must have FAR 0.1% and FRR 5% at most. First set aside people for the test."),
            "split scores.csv --out sets",
        )
        yield (
            Text("Choose a threshold on the dev set, and save it."),
            "threshold sets/dev.csv --max-far 0.1% --max-frr 5% --save policy.json --note model=lock-v1",
        )
        yield (
            Text("Prove it on people who had no part in the choice."),
            "check sets/test.csv --policy policy.json --dev sets/dev.csv --report report.html",
        )
    elif story == "voice":
        yield Text("A made-up voiceprint system does worse than it should. Why?"), "diagnose voice.csv"
        yield (
            Text("One device records at another volume. Repair that."),
            "evaluate voice.csv --normalize-by device --far 1%",
        )
    else:
        yield (
            Text("A made-up video door opens after three matching frames in a row."),
            "evaluate video.csv --attempt attempt --frame time --min-matches 3 --far 1%",
        )


def tell(folder: str | None, options: Options, run: Callable[[list[str]], int]) -> int:
    """``run`` carries out one command line."""
    if folder is not None and options.out is not None:
        raise InputError(Text("Name the folder once: as an argument, or with --out."))
    folder, stories = folder or options.out, list(_FILES) if options.story == "all" else [options.story]
    place = Path(tempfile.mkdtemp(prefix="verdet-demo-") if folder is None else folder)
    check_folder(place)
    if taken := [name for told in stories for name in _FILES[told] if (place / name).exists()]:
        raise InputError(Text("{folder} already holds {names:list}. Choose another folder.", folder=place, names=taken))
    terminal = console()
    with contextlib.chdir(make_folder(place)):
        for told in stories:
            with atomic_path(_FILES[told][0], TABLE, overwrite=False) as draft:
                write_table(_MAKERS[told](options.seed), draft)
            for remark, command in _steps(told):
                arguments = [*shlex.split(command), *(["--lang", options.lang] if options.lang else [])]
                terminal.print(Styled(f"\n# {remark}", "bold magenta"))
                terminal.print(Styled(f"$ verdet {shell_line(arguments)}", "bold"), soft_wrap=True)
                if (status := run(arguments)) not in (0, 3, 4):
                    return status
    terminal.print("\n" + Text("The files are in {folder}.", folder=place), soft_wrap=True)
    return 0
