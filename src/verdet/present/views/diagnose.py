from collections.abc import Iterator

from verdet.analysis.causes import MOST_EXAMINED
from verdet.messages import Text
from verdet.present.document import Answer, Block, Grid, Line
from verdet.present.views.shared import parts
from verdet.present.views.shared.cells import inline, percent
from verdet.studies.diagnose import Diagnosis


def view(result: Diagnosis) -> Iterator[Block]:
    yield parts.trial_line(parts.input_name(result), result.trials)
    yield parts.reading_line(result, result.rule)
    causes = [finding for finding in result.findings if "explains" in finding.details]
    if not causes:
        yield Answer(Text("Nothing in this file explains a notable share of the errors."), "good")
    elif causes[0].column is None:
        yield Answer(Text("The likeliest cause is {code}.", code=causes[0].code), "unsure")
    else:
        yield Answer(
            Text("The likeliest cause is {code}, in {column:q}.", code=causes[0].code, column=causes[0].column),
            "unsure",
        )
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
        yield Line(Text("Causes and gains are from a random sample of {n:n} trials.", n=result.examined), True)
    rows = [[finding.code, finding.column or "-", percent(finding.details["explains"], 2)] for finding in causes]
    yield Grid(None, [Text("Cause"), Text("Column"), Text("Explains")], rows)
