import json
import signal
import subprocess
import sys
import threading
from queue import SimpleQueue

import pytest
from conftest import SHOP, eventually

import fermata
from fermata import v1


def drop(client, id):
    return client.publish("shop", "drop", json.dumps({"id": id})).id


def suspended(client):
    return list(client.list_messages(state=v1.MESSAGE_STATE_SUSPENDED))


def test_a_request_is_answered_by_a_worker(client, serve):
    def price(task):
        assert (task.type, task.properties["Id"], task.sequence, task.lease) == (
            "Job",
            "a",
            None,
            30,
        )
        return json.dumps(json.loads(task.body) | {"price": 3})

    serve("price", price)
    # Beyond gRPC's own limit on a message.
    job = {"id": "a", "padding": "x" * (5 << 20)}
    reply = client.publish("shop", "ask", json.dumps(job)).reply
    assert (reply.status, json.loads(reply.body)) == (200, job | {"price": 3})


def test_failures_are_retried_under_one_key_until_one_is_final(client, serve):
    tasks = []

    def fail(task):
        tasks.append(task)
        match task.attempt:
            case 1:
                raise fermata.Failure("busy", retry_after=0.05)
            case 2:
                raise OSError("no file \udcff")
            case 3:
                return {"neither": "bytes nor text"}
            case 4:
                raise fermata.Failure("busy", retry_after="soon")
        raise fermata.Failure("no such customer", final=True)

    serve("work", fail)
    drop(client, 1)
    assert "no such customer (5 attempts)" in eventually(lambda: suspended(client))[0].reason
    assert len({task.idempotency_key for task in tasks}) == 1


def test_an_extended_lease_outlasts_a_later_one(client, serve):
    client.deploy({"app.yaml": SHOP}, settings={"lease": "3s"})
    attempts, extended, retried = [], threading.Event(), threading.Event()

    def work(task):
        attempts.append((task.properties["Id"], task.attempt))
        if task.properties["Id"] == "long":
            task.extend(600)
            extended.set()
        if task.attempt == 2:
            retried.set()
        retried.wait()

    serve("work", work)
    drop(client, "long")
    extended.wait()
    drop(client, "plain")
    client.await_idle()
    assert attempts == [("long", 1), ("plain", 1), ("plain", 2)]


def test_a_worker_that_stops_finishes_its_tasks_and_fails_none(client, serve):
    for number in range(6):
        drop(client, number)
    taken, released, later = SimpleQueue(), threading.Event(), []

    def hold(task):
        taken.put(task)
        released.wait()

    worker, running = serve("work", hold, concurrency=2)
    first = [taken.get(), taken.get()]
    worker.stop()
    released.set()
    running.result()
    assert taken.empty()
    serve("work", later.append)
    client.await_idle()
    assert [task.attempt for task in first + later] == [1] * 6


def test_a_worker_outlives_a_restart_and_stops_while_the_node_is_down(node, client, serve):
    worker, running = serve("price", lambda task: task.body)
    assert client.publish("shop", "ask", '{"id": 1}').reply.status == 200
    node.kill()
    node.start()
    assert client.publish("shop", "ask", '{"id": 2}').reply.status == 200
    node.kill()
    worker.stop()
    running.result()


def test_a_signal_stops_a_worker(node, client):
    program = f"""
import signal, fermata
worker = fermata.Client({node.address!r}).worker("shop", "price")
signal.signal(signal.SIGTERM, lambda *_: worker.stop())
worker.run(lambda task: task.body)
"""
    for number, status in [(signal.SIGTERM, 0), (signal.SIGINT, -signal.SIGINT)]:
        # A test run in the background would pass on that SIGINT is ignored.
        catch = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
        process = subprocess.Popen([sys.executable, "-c", catch + program])
        try:
            client.publish("shop", "ask", '{"id": 1}')
            process.send_signal(number)
            assert process.wait() == status
        finally:
            process.kill()


def test_an_unknown_port_is_refused(node, client):
    with fermata.Client(node.address, patience=0) as hasty, pytest.raises(fermata.Error) as raised:
        hasty.worker("shop", "wrok").run(lambda task: None)
    assert raised.value.code == "NotFound"
