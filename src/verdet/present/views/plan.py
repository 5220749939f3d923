from collections.abc import Iterator

from verdet.messages import Text
from verdet.messages.names import class_name, rate_name
from verdet.present.document import Answer, Block, Grid, Line
from verdet.present.views.shared.cells import count, percent
from verdet.studies.plan import Plan


def view(result: Plan) -> Iterator[Block]:
    sizes = [Text("{n:n} {kind} trials", n=need.trials, kind=class_name(need.rate)) for need in result.needs]
    yield Answer(
        Text(
            "You need {sizes:join} if they are independent; if people recur, {n:n} subjects.",
            sizes=sizes,
            n=result.subjects,
        )
    )
    rows = []
    for need in result.needs:
        limit = Text("{name} {rate:%}", name=rate_name(need.rate), rate=need.limit)
        rows.append([limit, percent(0), count(need.trials_with_no_error), count(0), count(need.subjects_with_no_error)])
        if need.expected is not None:
            rows.append(
                [limit, percent(need.expected), count(need.trials), count(need.errors_allowed), count(need.subjects)]
            )
    yield Grid(None, [Text("Limit"), Text("True rate"), Text("Trials"), Text("Errors allowed"), Text("Subjects")], rows)
    if result.power is None:
        yield Line(
            Text("That is for a test with no error at all. Give --expected-far or --expected-frr for a realistic size.")
        )
    else:
        yield Line(Text("At the expected rates, a test of this size passes {power:%} of the time.", power=result.power))
    yield Line(
        Text(
            "Confidence {confidence:%}. Each subject counts as one {genuine} trial, and each pair of subjects as one "
            "{impostor} trial. If a few people cause most errors, you will need more.",
            confidence=result.run.confidence,
        ),
        quiet=True,
    )
