"""X12 against pyx12, and EDIFACT against pydifact, in both directions and on their sample files.

`$FERMATA_BINARY` names the binary. `$EDI_SAMPLES` may name a folder with checkouts of the two
projects, whose samples are then tried too.
"""

import ast
import io
import os
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from pydifact.exceptions import EDISyntaxError
from pydifact.segmentcollection import Interchange, RawSegmentCollection
from pydifact.segments import Segment
from pyx12.params import params
from pyx12.x12file import X12Reader
from pyx12.x12n_document import x12n_document

pytestmark = pytest.mark.filterwarnings("ignore:::pydifact")

APP = """
application: edi
messages:
  X12: { format: x12 }
  Edifact: { format: edifact }
ports:
  in: { receive: file, folder: in, settle: 10ms, acknowledge: acks }
  acks: { send: file, folder: acks }
  out:
    send: file
    folder: out
    filter: "true"
    ordered: true
    envelope:
      { sender: "US?", receiver: THEM, separators: { element: "|" }, batch: { count: 2 }, start: 7 }
"""

ENVELOPE = {"ISA", "GS", "GE", "IEA", "UNA", "UNB", "UNG", "UNE", "UNZ"}


ENROLLMENT = (
    "ST*834*000{number}{reference}~BGN*00*4711*20300101*0900****2~N1*P5*ACME*FI*123456789~"
    "N1*IN*INSURER*FI*987654321~INS*Y*18*021*28*A***FT~REF*0F*1001~"
    "NM1*IL*1*MEMBER*TEST****34*111223333~SE*{count}*000{number}~"
)


def enrollments(version, counts):
    """An interchange with a set for each of the counts that a trailer is to state."""
    is_new = version.startswith("005010")
    reference, repetition = (f"*{version}", "^") if is_new else ("", "U")
    sets = [
        ENROLLMENT.format(number=number, count=count, reference=reference)
        for number, count in enumerate(counts, 1)
    ]
    return (
        f"ISA*00*{'':10}*00*{'':10}*ZZ*{'THEM':15}*ZZ*{'US':15}*300101*0900*{repetition}*"
        f"{version[:5]}*000000041*0*P*:~GS*BE*THEM*US*20300101*0900*41*X*{version}~"
        f"{''.join(sets)}GE*{len(sets)}*41~IEA*1*000000041~"
    )


def samples(pattern):
    folder = os.environ.get("EDI_SAMPLES")
    paths = Path(folder).glob(f"**/{pattern}") if folder else []
    return {"/".join(it.parts[-2:]): it.read_bytes() for it in paths}


def x12_samples():
    texts = {name: it.decode() for name, it in samples("*.txt").items() if it.startswith(b"ISA")}
    for module in samples("x12testdata.py").values():
        cases = ast.literal_eval(ast.parse(module).body[0].value)
        texts |= {f"{name}.{part}": text for name in cases for part, text in cases[name].items()}
    return texts


X12 = x12_samples() | {
    "sound": enrollments("004010X095A1", [8, 8]),
    "miscounted": enrollments("004010X095A1", [8, 9]),
}
EDIFACT = samples("*.edi") | {"released": b"UNH+1+INVOIC:D:96A:UN'FTX+a?+b:c?'+??'UNT+3+1'"}


@pytest.fixture
def fermata(tmp_path):
    (tmp_path / "app.yaml").write_text(APP)

    def run(*words, stdin=b""):
        command = [os.environ["FERMATA_BINARY"], *words]
        return subprocess.run(command, cwd=tmp_path, input=stdin, capture_output=True, check=False)

    return run


@pytest.fixture
def exchange(fermata, tmp_path):
    """Drops a file in. Returns its acknowledgements, and its sets in a new envelope."""

    def drop(contents):
        (tmp_path / "in").mkdir()
        (tmp_path / "in/file").write_bytes(contents)
        fermata("run", "app.yaml", "--until-idle", "--listen", "127.0.0.1:0")
        return [[it.read_bytes() for it in tmp_path.glob(f"{to}/*")] for to in ("acks", "out")]

    return drop


def fields(tag, elements):
    """A segment's values, by the positions of their element and their component."""
    parts = [it if isinstance(it, list) else [it] for it in elements]
    places = [((i, j), it) for i, part in enumerate(parts, 1) for j, it in enumerate(part, 1)]
    return tag, {place: it for place, it in places if it}


def of_tree(xml):
    root = ElementTree.fromstring(xml)
    segments = root.findall("*/*" if root.tag == "Sets" else "*")
    leaves = [(it.tag, [leaf for leaf in it.iterfind(".//*") if leaf.text]) for it in segments]

    def place(tag, leaf):
        element, _, component = leaf.tag.removeprefix(tag).partition("_")
        return int(element), int(component or 1)

    return [(tag, {place(tag, it): it.text for it in all if not len(it)}) for tag, all in leaves]


def of_pyx12(text):
    """The segments of its sets, and what is wrong with its envelopes."""
    reader, segments, errors = X12Reader(io.StringIO(text)), [], []
    for it in reader:
        elements = [[part.get_value() for part in each.elements] for each in it.elements]
        segments.append(fields(it.get_seg_id(), elements))
        errors += reader.pop_errors()
    reader.cleanup()
    # A space after a control number is padding to us.
    errors = [it for it in errors + reader.pop_errors() if it[0] != "seg" and it[2][-1] != " "]
    return [it for it in segments if it[0] not in ENVELOPE], errors


def of_pydifact(contents):
    """The segments of its messages, and whether its trailers are right. pydifact checks none."""
    text = contents.decode("latin-1").replace("\r", "").replace("\n", "")
    try:
        segments, opened, is_sound = RawSegmentCollection.from_str(text).segments, [], True
    except EDISyntaxError:
        return [], False
    for index, it in enumerate(segments):
        if it.tag in ("UNB", "UNH"):
            opened.append((index, it.elements[4 if it.tag == "UNB" else 0]))
        elif it.tag in ("UNZ", "UNT"):
            start, control = opened.pop()
            is_sound &= it.elements[1] == control
            is_sound &= it.tag == "UNZ" or int(it.elements[0]) == index - start + 1
    content = [fields(it.tag, it.elements) for it in segments if it.tag not in ENVELOPE]
    return content, is_sound and not opened


@pytest.mark.parametrize("name", X12)
def test_x12_reads_and_writes_as_pyx12_reads_it(fermata, name):
    segments, errors = of_pyx12(X12[name].replace("\n", ""))
    parsed = fermata("parse", ".", "X12", "-", stdin=X12[name].encode())
    assert bool(parsed.returncode) == bool(errors), (parsed.stderr, errors)
    if not errors:
        assert of_tree(parsed.stdout) == segments
        written = fermata("write", ".", "X12", "-", stdin=parsed.stdout).stdout
        assert of_pyx12(written.decode()) == (segments, [])


@pytest.mark.parametrize("name", EDIFACT)
def test_edifact_reads_and_writes_as_pydifact_reads_it(fermata, name):
    parsed = fermata("parse", ".", "Edifact", "-", stdin=EDIFACT[name])
    segments, is_sound = of_pydifact(EDIFACT[name])
    assert (parsed.returncode == 0) == is_sound, parsed.stderr
    if is_sound:
        assert of_tree(parsed.stdout) == segments
        written = fermata("write", ".", "Edifact", "-", stdin=parsed.stdout).stdout
        assert of_pydifact(written) == (segments, True)


@pytest.mark.parametrize(("version", "kind"), [("004010X095A1", "997"), ("005010X220A1", "999")])
def test_pyx12_finds_our_acknowledgements_and_envelopes_valid(exchange, version, kind):
    (acknowledgement,), (sent,) = exchange(enrollments(version, [8, 9, 8]).encode())
    assert f"ST*{kind}*".encode() in acknowledgement
    assert b"AK9*P*3*3*2~" in acknowledgement
    assert sent.count(b"~ST|834|") == 2
    for it in (acknowledgement, sent):
        assert x12n_document(params(), io.StringIO(it.decode()), None, None), it


def test_pydifact_reads_our_answer_to_what_it_writes(exchange):
    text = "Å's 1+1: ? |"
    interchange = Interchange(["THEM", "14"], "US", "41", ("UNOC", 3))
    for number in "12":
        interchange.add_segment(Segment("UNH", number, ["INVOIC", "D", "96A", "UN"]))
        interchange.add_segment(Segment("FTX", "AAI", "", [text, number]))
        interchange.add_segment(Segment("UNT", "3", number))
    (control,), (sent,) = exchange(interchange.serialize().encode("latin-1"))
    control, sent = (Interchange.from_str(it.decode("latin-1")) for it in (control, sent))
    assert control.get_segment("UCI").elements == ["41", ["THEM", "14"], "US", "7"]
    assert (sent.sender, sent.recipient, sent.control_reference) == ("US?", "THEM", "7")
    texts = [it.get_segment("FTX").elements[2] for it in sent.get_messages()]
    assert texts == [[text, "1"], [text, "2"]]
