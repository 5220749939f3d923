from collections.abc import Iterator

from verdet.messages import Text
from verdet.messages.names import rate_name
from verdet.present.document import Answer, Block, Line
from verdet.present.views import check
from verdet.present.views.shared import parts
from verdet.studies.counts import CountsResult


def view(result: CountsResult) -> Iterator[Block]:
    point = result.point
    proved = [
        Text(
            "{rate} is {value:%} and at most {bound:~}",
            rate=rate_name(error_type),
            value=rate.value,
            bound=rate.at_most,
        )
        for error_type, rate in (("far", point.far), ("frr", point.frr))
        if rate.total
    ]
    if result.verdict is None:
        yield Answer(
            Text("With {confidence:%} confidence, {proved:join}.", confidence=result.run.confidence, proved=proved)
        )
    else:
        yield check.verdict_answer(result.verdict, result.reason, check.rates_sentence(point), result.run.interval)
        yield from check.doubt_lines(result, result.reason)
        yield from check.requirement_lines(result.requirements or [])
        yield from check.more_data_lines(result.more_data)
        yield Line(Text("Not checked: whether these trials had a part in choosing the threshold."))
    yield from parts.points_grid([(Text("Given"), point)], precision=result.speaks_of_precision, bound=True)
    yield from parts.interval_line(result, [point.far, point.frr])
    yield parts.confusion_grid(point)
