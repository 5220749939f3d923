"""The commands. Each is its Python function's options, with those that say where the result goes."""

import inspect
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, TypedDict

from cyclopts import App, Parameter

from verdet.cli.output import Drawn, Naming, Printed, Written
from verdet.keywords import studies
from verdet.keywords.kinds import Between, Default, Language, Option, Output, Whole, declared
from verdet.version import VERSION

QUESTION = "Is this system good enough to ship, and at which threshold?"
_FILE = str | Path  # It is kept as typed. ``Path`` is what makes the shell complete file names.
_TYPES: dict[str, Any] = {"flag": bool, "number": float, "whole": int, "file": _FILE, "files": _FILE, "vectors": _FILE}


class DemoOptions(TypedDict, total=False):
    out: Annotated[Output, "The same, as an option."]
    story: Annotated[
        Literal["door", "voice", "video", "fraud", "all"] | None, "door|voice|video|fraud|all.", Default("all")
    ]
    seed: Annotated[Whole, "Seed of the made-up data (0).", Default(0), Between(0)]
    lang: Annotated[Language | None, "en|zh: the language of the output."]


class Command(NamedTuple):
    question: str
    example: str
    takes: Any
    """The typed dictionary of its options."""
    writes: Any = None
    """That of the places where its result can go."""
    input_help: str | None = None
    inputs: Literal["several", "one", "one or none"] = "several"

    @property
    def options(self) -> list[Option]:
        return [option for group in (self.takes, self.writes) if group for option in declared(group).values()]


COMMANDS = {
    "evaluate": Command(
        "How good is this system?",
        "scores.csv --far 0.1% --by device --report report.html",
        studies.EvaluateOptions,
        Written,
        "A table of scores, or - for standard input.",
    ),
    "threshold": Command(
        "Which threshold do I ship?",
        "dev.csv --max-far 0.1% --max-frr 5% --save policy.json",
        studies.ThresholdOptions,
        Written,
        "The dev data.",
    ),
    "check": Command(
        "Does it meet the requirement?",
        "test.csv --policy policy.json --dev dev.csv",
        studies.CheckCommand,
        Written,
        "The test data.",
    ),
    "monitor": Command(
        "Does the shipped threshold still hold?",
        "log.csv --policy policy.json --time date --period month",
        studies.MonitorCommand,
        Drawn,
        "Scores from after it shipped. Labels are optional.",
    ),
    "diagnose": Command(
        "Why do the numbers look wrong?",
        "scores.csv --report causes.html",
        studies.DiagnoseOptions,
        Written,
        "A table of scores, with any other columns.",
    ),
    "errors": Command(
        "Which trials fail, and which labels are wrong?",
        "scores.csv --far 0.1% --images faces --report errors.html",
        studies.ErrorsOptions,
        Naming,
        "A table of scores, best with ids.",
    ),
    "compare": Command(
        "Is the new model, or the quantized one, really different?",
        "old.csv new.csv --far 0.1%",
        studies.CompareOptions,
        Written,
        "A file for each system, or one with --score repeated.",
    ),
    "table": Command(
        "How do my models do on my test sets?",
        "'runs/{system}/{set}.json' --show eer --export table.tex",
        studies.TableOptions,
        Drawn,
        "A pattern of saved results or score files; or those files.",
    ),
    "identify": Command(
        "How good is 1:N search?",
        "scores.csv --matrix --rank 5",
        studies.IdentifyOptions,
        Drawn,
        "Scores of each probe against the gallery.",
    ),
    "counts": Command("I only have counts. What do they prove?", "--fp 0 --tn 50", studies.CountsOptions, Drawn),
    "plan": Command(
        "How many trials and subjects do I need?", "--max-far 0.1% --max-frr 5%", studies.PlanOptions, Printed
    ),
    "split": Command(
        "Make train, dev and test sets that share no subject.",
        "scores.csv --out sets",
        studies.SplitOptions,
        Printed,
        "A table of samples or of scores.",
        "one",
    ),
    "pairs": Command(
        "Build a trial list, with seeded impostor sampling.",
        "samples.csv --out trials.csv --impostors 100000",
        studies.PairsOptions,
        Printed,
        "A table with a sample and its subject in each row.",
        "one",
    ),
    "demo": Command(
        "Show me the whole job on a made-up door lock.",
        "door-lock",
        DemoOptions,
        None,
        "Where to write the files (a new temporary folder).",
        "one or none",
    ),
}


# What --help shows, so that it fits a screen. --help-all has the rest.
_OF_A_FILE = "score label positive distance"
MAIN_OPTIONS = {
    "evaluate": f"far threshold show by {_OF_A_FILE} subject key embeddings samples report json lang",
    "threshold": f"max_far max_frr test save threshold_by pick {_OF_A_FILE} subject independent report json lang",
    "check": f"policy threshold max_far max_frr dev by {_OF_A_FILE} subject independent report json lang",
    "monitor": "policy dev threshold time period by score label positive key independent edges report json lang",
    "diagnose": f"far threshold policy {_OF_A_FILE} subject metadata embeddings samples report json lang",
    "errors": f"top far threshold images out {_OF_A_FILE} subject_pattern embeddings samples report json lang",
    "compare": f"far show policy threshold by {_OF_A_FILE} subject key embeddings report json lang",
    "table": f"show point_method export digits {_OF_A_FILE} key report json lang",
    "identify": "rank fpir threshold gallery probes distractors embeddings samples matrix distance by report json lang",
    "counts": "tp fn fp tn max_far max_frr independent people prevalence confidence terms report json lang",
    "plan": "max_far max_frr expected_far expected_frr power confidence terms report json lang",
    "split": "out shares stratify overwrite subject subject_pattern time independent seed json lang",
    "pairs": "out impostors genuine max_per_subject match differ sample subject subject_pattern overwrite seed lang",
    "demo": "out story seed lang",
}


class Typed(NamedTuple):
    """A command line, parsed."""

    name: str
    inputs: tuple[Any, ...]
    options: dict[str, Any]


def _parameter(option: Option) -> inspect.Parameter:
    hint = Literal[option.choices] if option.choices else _TYPES.get(option.kind.name, str)
    if option.kind.repeats or option.kind.name == "files":
        hint = tuple[hint, ...]  # type: ignore[valid-type]
    default = inspect.Parameter.empty if option.is_required else None
    annotation = Annotated[hint, Parameter(help=option.help, allow_leading_hyphen=option.keyword == "edges")]  # type: ignore[valid-type]
    return inspect.Parameter(option.keyword, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _receiver(name: str) -> Any:
    """A function with the command's signature, from which Cyclopts builds its parser and its completion."""
    command = COMMANDS[name]
    parameters = list(map(_parameter, command.options))
    if command.input_help is not None:
        positional = partial(inspect.Parameter, "file", inspect.Parameter.POSITIONAL_ONLY)
        hint = list[_FILE] if command.inputs == "several" else _FILE
        default = inspect.Parameter.empty if command.inputs == "one" else None
        parameters.insert(0, positional(default=default, annotation=hint))

    def receive(*inputs: Any, **options: Any) -> Typed:
        return Typed(name, inputs, options)

    vars(receive)["__signature__"] = inspect.Signature(parameters)
    receive.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return receive


def parser(names: Iterable[str] = COMMANDS) -> App:
    """With only these commands, since building each takes time."""
    app = App(
        name="verdet",
        help=QUESTION,
        version=VERSION,
        default_parameter=Parameter(negative=(), json_list=False, json_dict=False),
        result_action="return_value",
        suppress_keyboard_interrupt=False,
    )
    app.register_install_completion_command(add_to_startup=False)
    for name in names:
        app.command(_receiver(name), name=name, help=COMMANDS[name].question)
    return app
