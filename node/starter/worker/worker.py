"""Prices the orders of app.yaml. It needs Fermata's Python SDK, the package in client/python."""

import json
import os
import signal

import fermata


def price(task: fermata.Task) -> str:
    order = json.loads(task.body)
    if order["quantity"] <= 0:
        raise fermata.Failure("the quantity must be above 0", final=True)
    return json.dumps({"order": order["id"], "total": order["quantity"] * 25})


def main() -> None:
    servers = os.environ.get("FERMATA_SERVER", "127.0.0.1:7700")
    with fermata.Client(servers, token=os.environ.get("FERMATA_TOKEN")) as client:
        worker = client.worker("starter", "pricing")
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, lambda *_: worker.stop())
        worker.run(price)


if __name__ == "__main__":
    main()
