import io
import json
import queue
import subprocess

import grpc
import pytest
from conftest import SHOP, Node, eventually

import fermata

TOKEN = "0123456789abcdef"


def test_a_secured_node_takes_its_authority_and_a_token(tmp_path):
    make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=node"
    names = "-addext subjectAltName=IP:127.0.0.1 -keyout key -out cert"
    subprocess.run(["openssl", *make.split(), *names.split()], cwd=tmp_path, check=True)
    (tmp_path / "tokens").write_text(f"ada: {{ token: {TOKEN}, roles: [admin] }}")
    node = Node(tmp_path, "--tls-cert=cert", "--tls-key=key", "--tokens=tokens")
    authority = (tmp_path / "cert").read_bytes()
    try:
        with fermata.Client(node.address, token=TOKEN, tls_ca=authority) as client:
            client.deploy({"app.yaml": SHOP})
            assert [(it.by, it.action) for it in client.list_audit()] == [("ada", "deploy")]
        with fermata.Client(node.address, tls_ca=authority) as stranger:
            with pytest.raises(fermata.Error) as refused:
                stranger.get_status()
            assert refused.value.status == grpc.StatusCode.UNAUTHENTICATED
    finally:
        node.kill()


def test_a_backup_is_restored_into_a_new_node(client, tmp_path):
    client.publish("shop", "start", '{"id": 1}')
    backup = io.BytesIO()
    client.backup(backup)
    backup.seek(0)
    node = Node(tmp_path / "new")
    try:
        with fermata.Client(node.address) as new:
            new.restore(backup)
            assert [list(it.keys) for it in new.list_instances()] == [["1"]]
    finally:
        node.kill()


def test_a_task_continues_its_publishers_trace(client, serve):
    traceparent, seen = f"00-{'1' * 32}-{'2' * 16}-01", queue.Queue()
    serve("work", lambda task: seen.put(task.traceparent))
    client.publish("shop", "drop", '{"id": 1}', traceparent=traceparent)
    assert seen.get() == traceparent


DESK = """
application: desk
messages: { Order: { format: json } }
ports: { in: { receive: api } }
orchestrations:
  bill:
    steps:
      - { receive: Order, as: order }
      - set: { n: "${order.body.n}" }
      - log: ${n * 2}
"""


def test_an_instance_is_read_whole_and_repaired_once(client):
    client.deploy({"app.yaml": DESK})
    body = json.dumps({"n": "four", "note": "x" * 70_000})
    client.publish("desk", "in", body)
    state = fermata.v1.INSTANCE_STATE_SUSPENDED
    (instance,) = eventually(lambda: list(client.list_instances(state=state)))
    seen = client.get_instance(instance.id)
    order = seen.variables[0]
    assert (order.text_omitted, order.size) == (True, len(body))
    assert client.get_message(order.message_id, with_body=True).body == body.encode()
    assert client.get_variable(instance.id, "order").text == body

    edit = {"n": "five", "order": b"{}"}
    assert "five" in client.resume_instance(instance.id, variables=edit, revision=seen.revision)
    with pytest.raises(fermata.Error) as refused:
        client.resume_instance(instance.id, variables={"n": 4}, revision=seen.revision)
    assert refused.value.status == grpc.StatusCode.FAILED_PRECONDITION
    assert client.resume_instance(instance.id, variables={"n": 4}) == ""


def test_suspended_work_is_explained(client):
    client.publish("shop", "finish", "{}")
    (cause,) = client.list_causes(application="shop")
    assert (cause.code, cause.subject, cause.messages) == ("NoSubscriber", "Finish", 1)
    assert [hop.kind for hop in client.get_trail(cause.oldest)] == ["received", "suspended"]
    assert client.get_activity()[-1].counts.messages_suspended == 1
    quote = client.get_outline("shop").orchestrations[0]
    assert [shape.verb for shape in quote.shapes] == ["receive", "request", "reply"]


def test_what_was_delivered_is_found_resent_and_erased(client, serve):
    seen = queue.Queue()
    serve("work", lambda task: seen.put(task.idempotency_key))
    id = client.publish("shop", "drop", '{"id": "ann"}').id
    eventually(lambda: [it.state for it in client.track("ann")] == ["delivered"])
    received = client.get_trail(id)[0].attachments[0]
    assert client.get_attachment(id, received.reference) == b'{"id": "ann"}'

    [result] = client.act(fermata.v1.ActRequest(action=fermata.v1.ACTION_RESEND, ids=[id]))
    assert result.new_id and seen.get() != seen.get()
    client.await_idle()
    assert client.erase("ann").messages == 2
    assert list(client.track("ann")) == []
