"""peer.py APPLICATION IN OUT synced|unsynced: does that application's job, and prints its seconds."""

import os
import sys
import time

from lxml import etree

application, inbox, outbox, mode = sys.argv[1:]
schema = etree.XMLSchema(etree.parse(f"{application}/xsd/maindoc/UBL-Invoice-2.1.xsd"))
transform = etree.XSLT(etree.parse(f"{application}/booking.xsl"))
os.mkdir(outbox)
folder = os.open(outbox, os.O_RDONLY)


def write(path: str, content: bytes) -> None:
    if mode == "unsynced":
        with open(path, "wb") as file:
            file.write(content)
        return
    with open(f"{outbox}/.part", "wb") as file:
        file.write(content)
        file.flush()
        os.fdatasync(file.fileno())
    os.rename(f"{outbox}/.part", path)
    os.fsync(folder)


started = time.perf_counter()
for name in sorted(os.listdir(inbox)):
    invoice = etree.parse(f"{inbox}/{name}")
    if schema.validate(invoice):
        day = invoice.findtext("{*}IssueDate", "").strip()
        write(f"{outbox}/{day}_{name}", bytes(transform(invoice)))
        os.remove(f"{inbox}/{name}")
print(time.perf_counter() - started)
