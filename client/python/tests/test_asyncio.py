import asyncio
import functools
import io
import json

import pytest
from conftest import SHOP, Node, free_address

import fermata
from fermata import v1


def run(test):
    @functools.wraps(test)
    def blocking(**fixtures):
        asyncio.run(test(**fixtures))

    return blocking


async def connect(*nodes):
    client = fermata.AsyncClient([it.address for it in nodes], patience=100)
    await client.deploy({"app.yaml": SHOP})
    return client


async def eventually(ask):
    while not (answer := await ask()):
        await asyncio.sleep(0.01)
    return answer


def test_both_clients_have_the_same_methods():
    def methods(kind):
        return {name for name in dir(kind) if not name.startswith("_")}

    assert methods(fermata.AsyncClient) == methods(fermata.Client)
    assert "durable" in fermata.AsyncClient.publish.__doc__


@run
async def test_requests_are_answered_side_by_side_within_the_concurrency(node):
    held, most, full = set(), 0, asyncio.Event()

    async def price(task):
        nonlocal most
        held.add(task.message_id)
        most = max(most, len(held))
        if len(held) == 3:
            full.set()
        await full.wait()
        held.remove(task.message_id)
        return json.dumps(json.loads(task.body) | {"price": 3})

    async with await connect(node) as client:
        worker = client.worker("shop", "price", concurrency=3)
        running = asyncio.create_task(worker.run(price))
        asked = [client.publish("shop", "ask", json.dumps({"id": id})) for id in range(10)]
        replies = [json.loads(it.reply.body) for it in await asyncio.gather(*asked)]
        assert (replies, most) == ([{"id": id, "price": 3} for id in range(10)], 3)
        assert len([it async for it in client.list_instances(page_size=3)]) == 10
        worker.stop()
        await running


@run
async def test_failures_are_retried_until_one_is_final(node):
    async def fail(task):
        if task.attempt == 1:
            raise OSError("no file")
        if task.attempt == 2:
            raise asyncio.CancelledError
        raise fermata.Failure("no such customer", final=True)

    async with await connect(node) as client:
        running = asyncio.create_task(client.worker("shop", "work").run(fail))
        id = (await client.publish("shop", "drop", '{"id": 1}')).id

        async def suspended():
            return [it async for it in client.list_messages(state=v1.MESSAGE_STATE_SUSPENDED)]

        assert "no such customer (3 attempts)" in (await eventually(suspended))[0].reason
        running.cancel()
        with pytest.raises(asyncio.CancelledError):
            await running
        await client.terminate_message(id)
        with pytest.raises(fermata.Error) as refusal:
            await client.publish("shop", "drop", "{")
        assert refusal.value.code == "Malformed"


@run
async def test_a_worker_that_stops_finishes_its_task(node):
    async with await connect(node) as client:
        worker, attempts = client.worker("shop", "work"), []

        async def work(task):
            worker.stop()
            await asyncio.to_thread(task.extend, 600)
            attempts.append(task.attempt)

        await client.publish("shop", "drop", '{"id": 1}')
        await worker.run(work)
        await client.await_idle()
        assert (attempts, [it async for it in client.list_messages()]) == ([1], [])


@run
async def test_an_unknown_port_is_refused(node, client):
    async with fermata.AsyncClient(node.address, patience=0) as impatient:
        with pytest.raises(fermata.Error, match="nowhere"):
            await impatient.worker("shop", "nowhere").run(None)


@run
async def test_a_request_and_its_worker_fail_over_under_one_key(tmp_path):
    peers = ",".join(f"n{index}={free_address()}" for index in range(3))
    nodes = [Node(tmp_path / name, "--name", name, "--peers", peers) for name in ("n0", "n1", "n2")]
    try:
        for node in nodes:
            await (await connect(node)).close()
        async with await connect(*nodes) as client:

            async def price(task):
                if all(node.process.poll() is None for node in nodes):
                    nodes[int((await client.get_status()).node[1])].kill()
                return task.body

            worker = client.worker("shop", "price")
            running = asyncio.create_task(worker.run(price))
            asked = await client.publish("shop", "ask", '{"id": 1}')
            assert (asked.reply.body, asked.duplicate) == (b'{"id": 1}', False)
            assert len([it async for it in client.list_instances()]) == 1
            worker.stop()
            await running
    finally:
        for node in nodes:
            node.kill()


@run
async def test_an_instance_is_backed_up_restored_and_watched_to_its_end(node, tmp_path):
    backup = io.BytesIO()
    async with await connect(node) as client:
        await client.publish("shop", "start", '{"id": 1}')
        await client.await_idle()
        await client.backup(backup)
    other = Node(tmp_path / "new")
    try:
        async with fermata.AsyncClient(other.address, patience=100) as client:
            await client.restore(io.BytesIO(backup.getvalue()))
            await client.start_port("shop", "finish")
            [instance] = [it async for it in client.list_instances()]
            async for current in client.watch_instance(instance.id):
                await client.publish("shop", "finish", '{"id": 1}', idempotency_key="once")
                state = current.instance.state
            assert state == v1.INSTANCE_STATE_COMPLETED
    finally:
        other.kill()
