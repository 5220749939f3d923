"""``verdet demo``: made-up data, and real commands run on it."""

from __future__ import annotations

import contextlib
import shlex
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import polars as pl
from rich.text import Text as Styled

from verdet.cli.made_up import door_lock, payments, video_door, voiceprints
from verdet.cli.output import console
from verdet.io.files import TABLE, atomic_path, check_folder, make_folder
from verdet.io.writing import write_table
from verdet.messages import InputError, Text, shell_line
from verdet.options import Options

# For each story, the tables that it starts from, and what its commands write.
_TABLES: dict[str, dict[str, Callable[[int], pl.DataFrame]]] = {
    "door": {"scores.csv": door_lock},
    "voice": {"voice.csv": voiceprints},
    "video": {"video.csv": video_door},
    "fraud": {
        "payments-dev.csv": lambda seed: payments(seed, 2023),
        "payments-test.csv": lambda seed: payments(seed, 2024),
        "payments-log.csv": lambda seed: payments(seed, 2025),
    },
}
_OUTPUTS = {"door": ("sets", "policy.json", "report.html"), "fraud": ("fraud.json", "monitor.html")}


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
    elif story == "fraud":
        yield (
            Text("A made-up fraud score. How much of the fraud is in its top bands?"),
            "evaluate payments-dev.csv --independent --bins 10 --fpr 1%",
        )
        yield (
            Text("The team can look at 4% of payments. An alarm costs 30, and a fraud that gets through, its amount."),
            "threshold payments-dev.csv --independent --max-alarm-rate 4% --min-precision 30% --pick cost --cost-fp 30 "
            "--cost-fn amount --save fraud.json",
        )
        yield (
            Text("Prove it on the next year, month by month."),
            "check payments-test.csv --policy fraud.json --dev payments-dev.csv --time date --period month",
        )
        yield (
            Text("To block few honest payments and still miss little fraud takes two thresholds."),
            "threshold payments-dev.csv --independent --max-fpr 0.2% --max-fnr 15% --review",
        )
        yield (
            Text("It ships. Labels come half a year late, so watch the scores."),
            "monitor payments-log.csv --policy fraud.json --time date --period month --report monitor.html",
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
    folder, stories = folder or options.out, list(_TABLES) if options.story == "all" else [options.story]
    place = Path(tempfile.mkdtemp(prefix="verdet-demo-") if folder is None else folder)
    check_folder(place)
    if taken := [
        name for told in stories for name in (*_TABLES[told], *_OUTPUTS.get(told, ())) if (place / name).exists()
    ]:
        raise InputError(Text("{folder} already holds {names:list}. Choose another folder.", folder=place, names=taken))
    terminal = console()
    with contextlib.chdir(make_folder(place)):
        for told in stories:
            for name, make in _TABLES[told].items():
                with atomic_path(name, TABLE, overwrite=False) as draft:
                    write_table(make(options.seed), draft)
            for remark, command in _steps(told):
                arguments = [*shlex.split(command), *(["--lang", options.lang] if options.lang else [])]
                terminal.print(Styled(f"\n# {remark}", "bold magenta"))
                terminal.print(Styled(f"$ verdet {shell_line(arguments)}", "bold"), soft_wrap=True)
                if (status := run(arguments)) not in (0, 3, 4):
                    return status
    terminal.print("\n" + Text("The files are in {folder}.", folder=place), soft_wrap=True)
    return 0
