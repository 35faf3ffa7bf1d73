"""Compares what `fermata import` makes of public solutions with BizTalk's own outputs.

KEYS holds maps.tsv and maps/. CHECKOUTS holds each repository that maps.tsv names, as OWNER/NAME.
"""

import argparse
import csv
import json
import os
import re
import subprocess
import tempfile
import time
import xml.etree.ElementTree as ET
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

FERMATA = os.environ.get("FERMATA_BINARY", "fermata")


def run(*arguments: str | Path) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(arguments, capture_output=True, check=False)


def artifacts(source: Path, out: Path) -> list[dict[str, str]]:
    done = run(FERMATA, "import", source, "--out", out, "--json")
    if done.returncode != 0:
        print(f"{source}: {done.stderr.decode()}")
    return [json.loads(line) for line in done.stdout.splitlines()]


def parse(document: bytes) -> ET.Element:
    """A saved file often declares another encoding than it has."""
    is_wide = document[:2] in (b"\xff\xfe", b"\xfe\xff")
    text = document.decode("utf-16" if is_wide else "utf-8-sig", "replace")
    return ET.fromstring(re.sub(r"^\s*<\?xml .*?\?>", "", text))


def is_same(expected: str, found: str) -> bool:
    pattern = ".*".join(map(re.escape, expected.split("{{any}}")))
    return re.fullmatch(pattern, found, re.DOTALL) is not None


def differences(expected: ET.Element, found: ET.Element, path: str = "") -> Iterator[str]:
    def text(element: ET.Element) -> str:
        parts = [element.text or "", *(child.tail or "" for child in element)]
        return "".join(part for part in parts if part.strip() or len(element) == 0)

    path += "/" + expected.tag.split("}")[-1]
    names = [[child.tag for child in element] for element in (expected, found)]
    if expected.tag != found.tag or names[0] != names[1]:
        yield f"{path}: expected {expected.tag} with {names[0]}, found {found.tag} with {names[1]}"
    if not is_same(text(expected), text(found)):
        yield f"{path}: expected {text(expected)!r}, found {text(found)!r}"
    if expected.attrib.keys() != found.attrib.keys() or not all(
        is_same(value, found.attrib[name]) for name, value in expected.attrib.items()
    ):
        yield f"{path}: expected {expected.attrib}, found {found.attrib}"
    for pair in zip(expected, found, strict=False):
        yield from differences(*pair, path)


def pairs(case: dict[str, str], keys: Path, checkout: Path) -> Iterator[tuple[Path, Path]]:
    folder = keys / "maps" / case["case"]
    for source in sorted(folder.glob("*.in.xml")):
        yield source, source.with_name(source.name.replace(".in.", ".out."))
    if case["sample_input"]:
        saved = checkout / case["saved_output"] if case["saved_output"] else folder / "0.out.xml"
        yield checkout / case["sample_input"], saved


def flaw(command: list[str | Path], source: Path, key: Path) -> str | None:
    done = run(*command, source)
    if done.returncode != 0:
        return (done.stderr + done.stdout).decode().strip()
    expected = parse(key.read_bytes())
    # `fermata map` prints each of a map's several outputs by itself.
    is_wrapped = expected.tag.endswith("aggschema}Root") and command[0] == FERMATA
    try:
        if not is_wrapped:
            return next(differences(expected, parse(done.stdout)), None)
        found = parse(b"<all>" + re.sub(rb"<\?xml .*?\?>", b"", done.stdout) + b"</all>")
    except ET.ParseError as error:
        return str(error)
    whole = ET.Element("all")
    whole.extend(message for part in expected for message in part)
    return next(differences(whole, found), None)


def compare_map(case: dict[str, str], keys: Path, checkouts: Path, out: Path) -> str:
    checkout = checkouts / case["repository"]
    found = [it for it in artifacts(checkout / case["map"], out) if it["kind"] == "map"]
    if not found or found[0]["result"] == "manual":
        print(f"manual  {case['case']}: {found and found[0]['notes'][0]}")
        return "manual"
    result, folder, name = found[0]["result"], out / found[0]["application"], found[0]["name"]
    command: list[str | Path] = [FERMATA, "map", folder, name]
    if result == "worker":
        print(f"worker  {case['case']}: {found[0]['notes'][0]}")
        command = ["dotnet", "run", "--project", folder / "worker", "--", "map", name]
    for source, key in pairs(case, keys, checkout):
        if why := flaw(command, source, key):
            print(f"DIFFERS {case['case']} ({result}), {source.name}: {why[:600]}")
            return f"{result}, and differs"
    return f"{result}, and the same"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("keys", type=Path)
    parser.add_argument("checkouts", type=Path)
    parser.add_argument("--only", default="", help="only the maps whose case matches this pattern")
    options = parser.parse_args()
    with (options.keys / "maps.tsv").open(encoding="utf-8") as table:
        cases = [
            it
            for it in csv.DictReader(table, delimiter="\t")
            if re.search(options.only, it["case"])
        ]
    with tempfile.TemporaryDirectory() as scratch:
        results = Counter(
            compare_map(case, options.keys, options.checkouts, Path(scratch, case["case"]))
            for case in cases
        )
        print(f"\n{len(cases)} maps with keys:", dict(sorted(results.items())))
        totals: Counter[tuple[str, str]] = Counter()
        for checkout in [] if options.only else sorted(options.checkouts.glob("*/*")):
            repository = checkout.relative_to(options.checkouts)
            start = time.monotonic()
            found = artifacts(checkout, Path(scratch, repository))
            print(f"{repository}: {len(found)} artifacts in {time.monotonic() - start:.1f} s")
            totals.update((it["kind"], it["result"]) for it in found)
        for (kind, result), count in sorted(totals.items()):
            print(f"{kind:14} {result:7} {count}")


if __name__ == "__main__":
    main()
