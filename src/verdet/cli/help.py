"""``--help`` that starts with an example, and gives each option one line."""

from typing import Any

from verdet.messages import Text, Wording

EXAMPLES = {
    "evaluate": "scores.csv --far 0.1% --by device --report report.html",
    "threshold": "dev.csv --max-far 0.1% --max-frr 5% --save policy.json",
    "check": "test.csv --policy policy.json --dev dev.csv",
    "diagnose": "scores.csv --report causes.html",
    "compare": "old.csv new.csv --far 0.1%",
    "identify": "scores.csv --matrix --rank 5",
    "counts": "--fp 0 --tn 50",
    "plan": "--max-far 0.1% --max-frr 5%",
    "split": "scores.csv --out sets",
    "pairs": "samples.csv --out trials.csv --impostors 100000",
    "demo": "door-lock",
}

# Options that most files never need are listed by name alone, unless the terminal is wide.
_RARE_NAMES = """reference probe reference-subject probe-subject key-columns key-by-row genuine-scores impostor-scores
    attack attack-type weight count decision encoding separator sheet missing-value negative distance-for calibrate
    window max-frames gaps impostor-traffic replicates show-ids plot-format fpr tpr max-fpr min-tpr cllr
    distractors tail device scheduler block-size metric test-key test-samples dev-key dev-samples"""
_RARE = frozenset(_RARE_NAMES.split())
_NAME_WIDTH = 22
_WIDE = 110


def print_help(app: Any, command: str | None, console: Any) -> None:
    """In the current language."""
    target = app if command is None else app[command]
    question, example = target.help, f"{command} {EXAMPLES[command]}" if command else "evaluate scores.csv"
    target.help_prologue = Text("Example: verdet {example}", example=example)
    target.help = Wording.current().translate(question.partition("\n")[0])
    try:
        app.help_print([command] if command else [], console=console)
    finally:
        target.help = question


def compact_help(console: Any, options: Any, panel: Any) -> None:
    from rich.padding import Padding
    from rich.text import Text as Styled

    if not panel.entries:
        return
    translate = Wording.current().translate
    console.print(Styled(f"{translate(panel.title)}:", "bold"))
    rare, width = [], _NAME_WIDTH if panel.format == "parameter" else 12
    for entry in panel.entries:
        name = (
            next((n for n in entry.positive_names if n.startswith("--")), None) or entry.positive_names[0]
            if entry.positive_names
            else "FILE"
        )
        if name.removeprefix("--") in _RARE and console.width < _WIDE:
            rare.append(name)
            continue
        with console.capture() as described:
            console.print(entry.description or "", width=200, no_wrap=True)
        console.print(Styled.assemble((f"  {name:{width - 2}} ", "cyan"), translate(" ".join(described.get().split()))))
    if rare:
        console.print(Padding(Styled(Text("Also: {names}", names=" ".join(rare)), "dim"), (0, 0, 0, 2), expand=False))
