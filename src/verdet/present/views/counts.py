from collections.abc import Iterator

from verdet.messages import Text
from verdet.messages.names import rate_name
from verdet.present.document import Answer, Block
from verdet.present.views import parts
from verdet.studies.counts import CountsResult


def view(result: CountsResult) -> Iterator[Block]:
    point = result.point
    proved = [
        Text(
            "{rate} is {value:%} and at most {bound:~}",
            rate=rate_name(side),
            value=rate.value,
            bound=rate.at_most,
        )
        for side, rate in (("far", point.far), ("frr", point.frr))
        if rate.total
    ]
    yield Answer(
        Text("With {confidence:%} confidence, {proved:join}.", confidence=result.run.confidence, proved=proved)
    )
    yield from parts.points_grid([(Text("Given"), point)])
    yield from parts.interval_line(result, [point.far, point.frr])
    yield parts.confusion_grid(point)
