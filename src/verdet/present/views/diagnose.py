from collections.abc import Iterator

from verdet.analysis.causes import MOST_EXAMINED
from verdet.messages import Finding, Text
from verdet.present.document import Answer, Block, Grid, Line
from verdet.present.views.shared import parts
from verdet.present.views.shared.cells import inline, percent
from verdet.studies.diagnose import Diagnosis


def _in_words(finding: Finding) -> Text:
    column = finding.column or ""
    return {
        "reversed-scores": Text("scores that point the wrong way"),
        "suspect-labels": Text("wrong labels"),
        "dominant-subjects": Text("a few subjects who make most of the errors"),
        "narrow-impostors": Text("{impostor} trials from too few subjects"),
        "score-shift": Text("scores that shift with {column:q}", column=column),
        "channel-mismatch": Text("pairs whose sides differ in {column:q}", column=column),
        "low-quality": Text("the worst values of {column:q}", column=column),
        "weak-group": Text("a group of {column:q} that does much worse", column=column),
        "class-confound": Text("classes that differ in {column:q}", column=column),
    }[finding.code]


def view(result: Diagnosis) -> Iterator[Block]:
    yield parts.trial_line(parts.input_name(result), result.trials)
    yield parts.reading_line(result, result.rule)
    causes = [finding for finding in result.findings if "explains" in finding.details]
    no_loss = Text("another score"), Text("constant")
    untried = [column for column, reason in result.skipped.items() if reason not in no_loss and column != "subject"]
    if causes:
        yield Answer(Text("The likeliest cause is {cause}.", cause=_in_words(causes[0])), "unsure")
    elif untried:
        problem = Text("No cause was found, but {columns:list} could not be tried.", columns=untried)
        yield Answer(problem, "unsure")
    else:
        yield Answer(Text("Nothing in this file explains a notable share of the errors."), "good")
    if result.eer.value is not None:
        yield Line(Text("EER {eer}, AUC {auc}.", eer=inline(result.eer), auc=inline(result.auc, rate=False)))
    yield Line(
        Text("Columns tried: {columns:list}.", columns=result.columns)
        if result.columns
        else Text("There is no other column to try. Add some with --metadata."),
        True,
    )
    if result.skipped:
        skipped = [
            Text("{column:q} ({reason})", column=column, reason=reason)
            for column, reason in list(result.skipped.items())[:40]
        ]
        yield Line(Text("Skipped: {skipped:join}.", skipped=skipped), True)
    if max(result.trials.genuine, result.trials.impostor) > MOST_EXAMINED and result.run.columns.get("count") is None:
        yield Line(
            Text("Causes and gains are from {n:n} trials: all the worst, and a sample of the rest.", n=result.examined),
            True,
        )
    yield Line(Text("To see the worst trials themselves, run verdet errors."), True)
    rows = [[_in_words(finding), finding.column or "-", percent(finding.details["explains"], 2)] for finding in causes]
    yield Grid(None, [Text("Cause"), Text("Column"), Text("Explains")], rows)
