import json
import threading
from importlib.resources import files

import grpc
import pytest
from conftest import SHOP, Node, eventually, free_address, in_background

import fermata
from fermata import v1


def start(client, id):
    client.publish("shop", "start", json.dumps({"id": id}))
    waiting = v1.INSTANCE_STATE_WAITING
    return eventually(lambda: list(client.list_instances(key=id, state=waiting)))[0].id


def test_the_package_is_typed():
    assert (files("fermata") / "py.typed").is_file()
    assert (files("fermata") / "v1" / "worker_pb2.pyi").is_file()


def test_a_key_publishes_once(client):
    first, again = (client.publish("shop", "drop", '{"id": 1}', idempotency_key="k") for _ in "12")
    assert (first.duplicate, again.duplicate, again.id) == (False, True, first.id)
    assert [it.id for it in client.list_messages()] == [first.id]


def test_a_refusal_has_its_code(client):
    with pytest.raises(fermata.Error, match="Malformed") as raised:
        client.publish("shop", "drop", "{")
    error = raised.value
    assert (error.code, error.status) == ("Malformed", grpc.StatusCode.INVALID_ARGUMENT)
    assert not error.is_transient
    with pytest.raises(fermata.Error, match="ReplyTimeout"):
        client.publish("shop", "ask", '{"id": 1}', reply_timeout=0.1)


def test_an_address_that_is_wrong_or_dead_is_reported():
    with pytest.raises(ValueError, match="expected addresses"):
        fermata.Client("localhost")
    with fermata.Client(free_address(), patience=0) as client, pytest.raises(fermata.Error) as it:
        client.get_status()
    assert it.value.is_transient


def test_what_is_never_sent_twice_still_passes_over_a_dead_node(node, client):
    id = start(client, "a")
    with fermata.Client(f"{free_address()},http://{node.address}") as other:
        other.terminate_instance(id)
    assert client.get_instance(id).instance.state == v1.INSTANCE_STATE_TERMINATED


def test_a_request_and_its_worker_fail_over_under_one_key(tmp_path):
    peers = ",".join(f"n{index}={free_address()}" for index in range(3))
    nodes = [Node(tmp_path / name, "--name", name, "--peers", peers) for name in ("n0", "n1", "n2")]
    taken, killed = threading.Event(), threading.Event()

    def price(task):
        taken.set()
        killed.wait()
        return task.body

    try:
        for node in nodes:
            with fermata.Client(node.address, patience=100) as client:
                client.deploy({"app.yaml": SHOP})
        with fermata.Client([node.address for node in nodes], patience=100) as client:
            worker = client.worker("shop", "price")
            running = in_background(worker.run, price)
            asked = in_background(client.publish, "shop", "ask", '{"id": 1}')
            taken.wait()
            nodes[int(client.get_status().node[1])].kill()
            killed.set()
            assert (asked.result().reply.body, asked.result().duplicate) == (b'{"id": 1}', False)
            assert len(list(client.list_instances())) == 1
            worker.stop()
            running.result()
    finally:
        killed.set()
        for node in nodes:
            node.kill()


def test_lists_go_through_every_page(client):
    instances = [start(client, str(number)) for number in range(5)]
    messages = [client.publish("shop", "drop", '{"id": 1}').id for _ in range(5)]
    assert [it.id for it in client.list_instances(application="shop", page_size=2)] == instances
    assert [it.id for it in client.list_messages(application="shop", page_size=2)] == messages


def test_a_watch_outlives_a_restart_and_ends_with_its_instance(node, client):
    id = start(client, "a")
    states = (it.instance.state for it in client.watch_instance(id))
    assert next(states) == v1.INSTANCE_STATE_WAITING
    node.kill()
    node.start()
    client.suspend_instance(id)
    assert next(states) == v1.INSTANCE_STATE_SUSPENDED
    assert client.resume_instance(id) == ""
    client.publish("shop", "finish", '{"id": "a"}')
    assert list(states)[-1] == v1.INSTANCE_STATE_COMPLETED
    with pytest.raises(fermata.Error):
        next(client.watch_instance("nothing"))


def test_a_message_is_suspended_repaired_and_terminated(client):
    id = client.publish("shop", "drop", '{"id": 1}').id
    client.suspend_message(id)
    assert [it.id for it in client.list_messages(state=v1.MESSAGE_STATE_SUSPENDED)] == [id]
    assert client.resume_message(id, body='{"id": 2}') == ""
    assert client.get_message(id, with_body=True).body == b'{"id": 2}'
    client.terminate_message(id)
    client.await_idle()
    assert not list(client.list_messages())


def test_ports_applications_and_members(client):
    client.stop_port("shop", "drop")
    with pytest.raises(fermata.Error, match="PortStopped"):
        client.publish("shop", "drop", '{"id": 1}')
    client.start_port("shop", "drop")
    assert not any(port.stopped for port in client.list_applications()[0].ports)
    client.undeploy("shop")
    assert client.list_applications() == []
    with pytest.raises(fermata.Error, match="Conflict"):
        client.add_member("other", free_address())
    with pytest.raises(fermata.Error, match="NotFound"):
        client.remove_member("other")


def test_a_preview_changes_nothing(client):
    files = {
        "app.yaml": "application: other\nsettings: { size: 1 }\nports: { in: { receive: api } }",
        "environments/prod.yaml": "size: 2",
    }
    preview = client.preview_deployment(files, environment="prod")
    assert (preview.name, preview.version, preview.changed) == ("other", 1, True)
    assert [it.name for it in client.list_applications()] == ["shop"]
    assert client.deploy(files, environment="prod").application.environment == "prod"
