import time
from pathlib import Path

import pytest
from cases.blocks import same_figures
from helpers import write

import verdet
from verdet import InputError, progress
from verdet.embeddings import kernels
from verdet.streaming import passes, spilled

POINTS = {"far": [0.05, 0.002], "frr": 0.1}


@pytest.mark.parametrize("worst_rows", [10**6, 300])
@pytest.mark.parametrize("options", [{"by": "site"}, {"subject": "probe_subject", "where": "site=x"}])
def test_shards_equal_memory(sharded, monkeypatch, worst_rows, options):
    monkeypatch.setattr(passes, "WORST_ROWS", worst_rows)
    monkeypatch.setattr(spilled, "_PARTITION_BYTES", 100_000)
    options = {"positive": "ours", **POINTS, **options}
    expected = verdet.evaluate(sharded, **options)
    same_figures(verdet.evaluate("shards", **options), expected)
    result = verdet.evaluate("shards/*.[cp]*", block_size=100, **options)
    if worst_rows > len(sharded):
        same_figures(
            result, expected, but=("precision_low", "precision_high", "true_alarms", "alarm_rate", "alarms_per_10000")
        )
        # In blocks, these follow from the bounds of the two classes.
        assert result.points[0].precision_low <= expected.points[0].precision_low
    assert [(p.threshold, p.fp, p.fn) for p in (*result.points, result.eer.point)] == [
        (p.threshold, p.fp, p.fn) for p in (*expected.points, expected.eer.point)
    ]


@pytest.mark.parametrize("block_size", [None, 100])
def test_bad_shards(sharded, block_size):
    write("shards/9.csv", Path("shards/0.csv").read_text().replace("theirs", "other", 1))
    with pytest.raises(InputError, match="9.csv, row 302.*'other'"):
        verdet.read("shards", positive="ours", negative="theirs", block_size=block_size)
    write("shards/9.csv", "label,score\n1,2\n")
    with pytest.raises(InputError, match="9.csv has the columns"):
        verdet.read("shards", positive="ours", block_size=block_size)


def test_dask_survives_a_lost_worker(people, sharded, monkeypatch):
    distributed = pytest.importorskip("distributed")

    monkeypatch.setattr(kernels.Kernel, "side", 8)
    vectors, samples = people
    options = {"embeddings": vectors, "samples": samples, "metric": "dot", **POINTS}
    settings = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
        "processes": False,
        "protocol": "tcp",
    }
    with distributed.LocalCluster(**settings) as cluster, distributed.Client(cluster) as client:
        ended = []

        def end_a_worker(_, share):
            if share and share > 0.2 and not ended:
                ended.append(next(iter(cluster.workers.values())))
                client.sync(ended[0].close)

        with progress.listening(end_a_worker):
            result = verdet.evaluate(scheduler=client, **options)
        assert ended and len(client.nthreads()) == 1
        same_figures(result, verdet.evaluate(**options))
        address = cluster.scheduler_address
        client.close()  # The command has no client of its own making to fall back on.
        same_figures(
            verdet.evaluate("shards", positive="ours", scheduler=address), verdet.evaluate(sharded, positive="ours")
        )
    monkeypatch.setattr("verdet.streaming.cluster._PATIENCE", 0.3)
    with pytest.raises(InputError, match="Cannot use the Dask scheduler"):
        verdet.read("shards", scheduler=address)


@pytest.fixture
def client(monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(kernels.Kernel, "side", 8)
    monkeypatch.setattr("verdet.streaming.cluster._PIECE_BYTES", 1000)
    settings = {"n_workers": 1, "threads_per_worker": 2, "dashboard_address": None, "processes": False}
    with (
        distributed.LocalCluster(**settings, host="127.0.0.1", protocol="tcp") as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def test_one_result_comes_back_and_nothing_stays(people, client, monkeypatch):
    future, fetched = type(client.submit(int)), []
    result = future.result
    monkeypatch.setattr(future, "result", lambda own, *more: fetched.append(own.key) or result(own, *more))
    given = {"embeddings": people[0], "samples": people[1], "far": 0.01}
    same_figures(verdet.evaluate(**given, scheduler=client), verdet.evaluate(**given, block_size=10))
    assert len(fetched) == 1
    with progress.listening(lambda _, share: share and 1 / 0), pytest.raises(ZeroDivisionError) as kept:
        verdet.evaluate(**given, scheduler=client)
    deadline = time.monotonic() + 10
    while client.cluster.scheduler.tasks and time.monotonic() < deadline:
        time.sleep(0.05)
    assert kept.tb and not client.cluster.scheduler.tasks


def test_a_cluster_that_cannot_do_the_work_says_why(people, client, monkeypatch):

    given = {"embeddings": people[0], "samples": people[1], "scheduler": client}
    run = client.run
    for package, found, said in (
        ("verdet", ImportError(), "has no verdet"),
        ("distributed", "2.0", "has distributed 2.0"),
    ):
        with monkeypatch.context() as patch, pytest.raises(InputError, match=said):
            patch.setattr(
                client, "run", lambda *own, p=package, f=found, **more: {"w": f} if p in own[1] else run(*own, **more)
            )
            verdet.evaluate(**given)
    monkeypatch.setattr("verdet.streaming.cluster._PATIENCE", 0.5)
    workers = list(client.cluster.workers.values())
    with (
        progress.listening(lambda _, share: share and workers and client.sync(workers.pop().close)),
        pytest.raises(InputError, match="workers are gone"),
    ):
        verdet.evaluate(**given)


def test_shards_with_one_class(sharded):
    result = verdet.evaluate("shards", positive="ours", by="label", block_size=100)
    assert [(group.trials.genuine > 0, group.trials.impostor > 0) for group in result.groups] == [
        (True, False),
        (False, True),
    ]
