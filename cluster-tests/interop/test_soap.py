"""SOAP against software that others wrote: zeep calls Fermata, and Fermata calls spyne.

`$FERMATA_BINARY` names the binary.
"""

import contextlib
import os
import socket
import subprocess
import threading
import time
from wsgiref.simple_server import WSGIRequestHandler, make_server

import pytest
import requests
import spyne
import zeep
from spyne.protocol.soap import Soap11, Soap12
from spyne.server.wsgi import WsgiApplication
from zeep.wsse.username import UsernameToken

PASSWORD = "p<ss&word"
NAME = "Åse <&> ]]> 'ß'"
XSD = '<xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema" elementFormDefault="qualified" '

PEOPLE = f"""{XSD} targetNamespace="urn:people" xmlns:t="urn:types">
  <xs:import namespace="urn:types" schemaLocation="..\\Common\\types.xsd"/>
  <xs:element name="Find"><xs:complexType><xs:sequence>
    <xs:element name="Id" type="t:Id"/><xs:element name="Name" type="xs:string"/>
  </xs:sequence></xs:complexType></xs:element>
  <xs:element name="Person"><xs:complexType><xs:sequence>
    <xs:element name="Id" type="t:Id"/><xs:element name="Greeting" type="xs:string"/>
  </xs:sequence></xs:complexType></xs:element>
</xs:schema>"""

TYPES = f"""{XSD} targetNamespace="urn:types">
  <xs:simpleType name="Id">
    <xs:restriction base="xs:int"><xs:minInclusive value="0"/></xs:restriction>
  </xs:simpleType>
</xs:schema>"""

APP = """
application: people
settings: { version: "1.1", spyne: "http://127.0.0.1:9" }
messages:
  Find: { format: xml, root: Find, namespace: "urn:people", schema: schemas/people.xsd }
  Person: { format: xml, root: Person, namespace: "urn:people", schema: schemas/people.xsd }
  Note: { format: xml, root: Note }
  Problem: { format: xml, root: Problem }
  Greet: { format: xml, root: greet, namespace: "urn:spyne" }
  Greeted: { format: xml, root: greetResponse }
ports:
  find:
    receive: http
    type: Find
    two_way: true
    soap: { version: "${settings.version}" }
    verify: { username_token: { username: ann, password: "${secret('KEY')}" } }
  notes: { receive: http, type: Note, soap: { version: "${settings.version}" } }
  kept: { send: discard, filter: message.type == 'Note' }
  spyne:
    send: http
    url: ${settings.spyne}
    reply: Greeted
    soap:
      version: ${settings.version}
      action: greet
      headers: { Caller: { name: "${message.body.name}" } }
      username_token: { username: shop, password: "${secret('KEY')}" }
orchestrations:
  find:
    steps:
      - { receive: Find, as: find }
      - { construct: Greet, as: greet, body: { id: "${find.body.Id}", name: "${find.body.Name}" } }
      - scope: none
        steps:
          - { request: greet, port: spyne, as: greeted }
          - construct: Person
            as: person
            body: { Id: "${find.body.Id}", Greeting: "${greeted.body.greetResult}" }
          - { reply: person }
        catch:
          - fault: SoapFault
            as: it
            steps:
              - construct: Problem
                as: problem
                body: { message: "${it.message}", code: "${it.code}", id: "${it.detail.id}" }
              - { reply: problem, status: 404 }
"""


class Caller(spyne.ComplexModel):
    __namespace__ = "urn:spyne"
    name = spyne.Unicode


class Greeter(spyne.ServiceBase):
    __in_header__ = Caller
    calls = 0

    @spyne.rpc(spyne.Integer, spyne.Unicode, _returns=spyne.Unicode)
    def greet(ctx, id, name):
        Greeter.calls += 1
        assert ctx.in_document.findtext(".//{*}UsernameToken/{*}Password") == PASSWORD
        assert ctx.in_header.name == name
        if id == 0:
            raise spyne.Fault("Client", f"Nobody is {name}", detail={"id": "0"})
        return f"Hello, {name}"


class Quiet(WSGIRequestHandler):
    def log_message(self, *_):
        pass


@contextlib.contextmanager
def greeter(version):
    protocol = Soap11 if version == "1.1" else Soap12
    application = spyne.Application(
        [Greeter],
        "urn:spyne",
        name=f"Greeter{version[-1]}",
        in_protocol=protocol(validator="lxml"),
        out_protocol=protocol(),
    )
    with make_server("127.0.0.1", 0, WsgiApplication(application), handler_class=Quiet) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture(scope="module", params=["1.1", "1.2"])
def base(request, tmp_path_factory):
    """The URL of the application, which calls a greeter in the same version of SOAP."""
    folder = tmp_path_factory.mktemp("people")
    files = {"app.yaml": APP, "schemas/people.xsd": PEOPLE, "common/types.xsd": TYPES}
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    url = f"http://{address}/in/people"
    with greeter(request.param) as spyne_url:
        command = [os.environ["FERMATA_BINARY"], "run", "app.yaml", "--listen", address]
        command += ["--set", f"version={request.param}", "--set", f"spyne={spyne_url}"]
        variables = os.environ | {"FERMATA_SECRET_KEY": PASSWORD}
        with subprocess.Popen(command, cwd=folder, env=variables) as node:
            try:
                while not is_serving(f"{url}/find?wsdl"):
                    assert node.poll() is None
                    time.sleep(0.05)
                yield url
            finally:
                node.kill()


def is_serving(url):
    with contextlib.suppress(requests.ConnectionError):
        return requests.get(url).ok


def finder(base, password=PASSWORD, **options):
    return zeep.Client(f"{base}/find?wsdl", wsse=UsernameToken("ann", password, **options)).service


@pytest.mark.parametrize("use_digest", [False, True])
def test_text_goes_there_and_back(base, use_digest):
    person = finder(base, use_digest=use_digest).Find(Id=7, Name=NAME)
    assert (person.Id, person.Greeting) == (7, f"Hello, {NAME}")


def test_a_fault_is_caught_without_a_retry_and_a_reply_can_be_one(base):
    before = Greeter.calls
    with pytest.raises(zeep.exceptions.Fault) as caught:
        finder(base).Find(Id=0, Name=NAME)
    assert caught.value.message == f"Nobody is {NAME}"
    assert caught.value.code in ("soap:Client", "soap:Sender")
    assert caught.value.detail.findtext("Problem/code") in ("Client", "Sender")
    assert caught.value.detail.findtext("Problem/id") == "0"
    assert Greeter.calls == before + 1


def test_a_refusal_is_a_fault(base):
    with pytest.raises(zeep.exceptions.Fault, match="not valid by schemas/people.xsd"):
        finder(base).Find(Id=-1, Name="x")
    with pytest.raises(zeep.exceptions.Fault, match="password is wrong"):
        finder(base, "guess").Find(Id=1, Name="x")


def test_a_one_way_port_with_no_schema_has_a_wsdl_too(base):
    assert zeep.Client(f"{base}/notes?WSDL").service.Note() is None
