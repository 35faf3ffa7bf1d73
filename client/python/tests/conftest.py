"""A real node for each test. `$FERMATA_BINARY` names the program; by default it is `fermata`."""

import os
import socket
import subprocess
import threading
import time
from concurrent.futures import Future

import pytest

import fermata

SHOP = """
application: shop
messages:
  Job: { format: json, promote: { Id: body.id } }
  Finish: { format: json, promote: { Id: body.id } }
ports:
  ask: { receive: api, type: Job, two_way: true }
  drop: { receive: api, type: Job }
  start: { receive: api, type: Job }
  finish: { receive: api, type: Finish }
  price: { send: worker, reply: Job }
  work:
    send: worker
    filter: message.properties.Port == 'drop'
    timeout: ${settings.lease}
    retry: { count: 5, interval: 10ms }
settings: { lease: 1h }
orchestrations:
  quote:
    steps:
      - { receive: Job, port: ask, as: job }
      - { request: job, port: price, as: priced }
      - { reply: priced, to: job }
  wait:
    correlations: { job: [Id] }
    steps:
      - { receive: Job, port: start, initialize: job }
      - { receive: Finish, follow: job }
"""


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


def eventually(ask):
    while not (answer := ask()):
        time.sleep(0.01)
    return answer


def in_background(function, *arguments):
    outcome = Future()

    def run():
        try:
            outcome.set_result(function(*arguments))
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome


class Node:
    def __init__(self, folder, *flags):
        folder.mkdir(exist_ok=True)
        self.folder, self.flags, self.address = folder, flags, free_address()
        self.start()

    def start(self):
        command = [os.environ.get("FERMATA_BINARY", "fermata"), "node", "--listen", self.address]
        self.process = subprocess.Popen([*command, *self.flags], cwd=self.folder)

    def kill(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture
def node(tmp_path):
    node = Node(tmp_path)
    yield node
    node.kill()


@pytest.fixture
def client(node):
    with fermata.Client(node.address, patience=100) as client:
        client.deploy({"app.yaml": SHOP})
        yield client


@pytest.fixture
def serve(client):
    """Starts workers, each with the future of its `run`, and stops them after the test."""
    started = []

    def serve(port, handler, **options):
        worker = client.worker("shop", port, **options)
        started.append((worker, in_background(worker.run, handler)))
        return started[-1]

    yield serve
    for worker, running in started:
        worker.stop()
        running.result()
