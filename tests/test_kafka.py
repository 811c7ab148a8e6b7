"""Kafka over its real protocol, against librdkafka's mock cluster on loopback."""

import json
import traceback

import numpy as np
import pytest

import tfctr
from tests.helpers import encode
from tests.kafka_cluster import Cluster
from tfctr.io import DataError


@pytest.fixture
def cluster():
    return Cluster()


def records(rows, **others):
    return [json.dumps({"row": row, **others}) for row in rows]


def numbers(source):
    return sorted(np.concatenate([block.table["row"] for block in source.read(["row"])]))


def test_trains_and_resumes_without_losing_a_record(cluster):
    send, source = cluster.send, cluster.source
    log = tfctr.datasets.synthetic_clicks(3000)
    messages = [json.dumps({"row": i, **row}) for i, row in enumerate(log.to_pylist())]
    send(messages[:2400])
    monday = source()
    send(messages[2400:])  # These arrive during the training.

    spec = tfctr.FeatureSpec.infer(monday, "click", exclude="row")
    by_partition = log.take([*range(0, 2400, 2), *range(1, 2400, 2)])
    np.testing.assert_equal(encode(spec, monday), encode(spec, by_partition))
    history = tfctr.models.Linear(spec).fit(spec.dataset(monday, shuffle=True), epochs=2, verbose=0)
    assert history.history["auc"][-1] > 0.55

    assert numbers(source()) == list(range(3000))  # As after a crash before the commit.
    monday.commit()
    tuesday = source()
    assert numbers(tuesday) == list(range(2400, 3000))
    tuesday.commit()
    with pytest.raises(DataError, match="no records that 'g' has not committed"):
        numbers(source())


def test_a_bad_record_is_named(cluster):
    send, source = cluster.send, cluster.source
    send(['{"row": 1}', '{"row": 2}', "[3]"])
    with pytest.raises(DataError, match=r"partition 0, offset 1 holds b'\[3\]'"):
        numbers(source())


def test_only_commit_commits(cluster):
    cluster.send(records(range(10)))
    config = {"group.id": "g", "enable.auto.commit": "true", "auto.commit.interval.ms": "1"}
    for _ in range(2):
        assert numbers(cluster.source(config=config)) == list(range(10))


def test_tombstones_are_no_rows_and_a_late_key_is_a_column(cluster):
    cluster.send([*records(range(1500)), None, *records([1500], late=1), None], partitions=1)
    assert cluster.source().column_names == ["row", "late"]
    assert numbers(cluster.source()) == list(range(1501))


def test_the_markers_of_transactions_leave_gaps_in_the_offsets(cluster):
    settings = {"bootstrap.servers": cluster.servers, "transactional.id": "t", "log_level": 0}
    producer = cluster.client.Producer(settings)
    producer.init_transactions(10)
    for row in range(3):
        producer.begin_transaction()
        producer.produce("clicks", *records([row]), partition=0)
        producer.commit_transaction(10)
    source = cluster.source()
    assert (source.offsets[0], numbers(source)) == (range(6), [0, 1, 2])


def test_a_broker_that_dies_is_a_time_out(cluster):
    cluster.send(records(range(4)))
    source = cluster.source(timeout=1)
    cluster.die()
    with pytest.raises(ConnectionError, match=r"'clicks': No record came in 1 s.*refused"):
        numbers(source)
    with pytest.raises(ConnectionError, match="refused"):
        source.commit()


def test_an_offset_beyond_the_end_is_an_error(cluster):
    cluster.send(records(range(4)))
    cluster.commit(7)
    with pytest.raises(DataError, match="partition 0: 'g' has committed offset 7, beyond the end"):
        cluster.source()


def test_records_lost_to_retention_are_an_error(cluster):
    cluster.send(records(range(4)))
    cluster.commit(1)
    config = {"auto.offset.reset": "earliest"}
    early = cluster.source(config=config)
    cluster.send(records(range(12), text="x" * 600_000), partitions=1)  # The mock keeps 5 MB.
    with pytest.raises(DataError, match=r"partition 0: some of the offsets from 1 to 1 are gone"):
        numbers(early)
    with pytest.raises(DataError, match=r"offset 1, but the records before \d+ were deleted"):
        cluster.source(config=config)


def test_sasl_takes_any_password_and_never_shows_it(cluster, capfd):
    cluster.send(records(range(4)))
    config = {"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "PLAIN"}
    right, wrong = ({**config, "sasl.username": "me", "sasl.password": f"hush{i}=="} for i in "12")
    with cluster.behind_sasl("hush1==") as servers:
        source = cluster.source(servers=servers, config=right)
        assert numbers(source) == [0, 1, 2, 3]
        with pytest.raises(ConnectionError, match=r"authentication error: Bad \*\*\*") as caught:
            cluster.source(servers=servers, config=wrong, timeout=0.5)
    shown = [repr(source), *traceback.format_exception(caught.value), *capfd.readouterr()]
    assert "hush" not in "".join(shown)


def test_successive_days_split_apart(cluster):
    sides = []
    for day in range(2):
        cluster.send(records(range(1000), day=day))
        source = cluster.source()
        sides.append(set(numbers(tfctr.split(source, 0.2)[1])))
        source.commit()
    assert [len(side) for side in sides] == pytest.approx([200, 200], abs=45)
    assert len(sides[0] & sides[1]) < 70
