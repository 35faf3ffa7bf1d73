"""A mail server for tests: `smtp.py STARTTLS_PORT TLS_PORT PASSWORD`.

It writes each mail, as Python reads it, to a JSON file in `mail/DOMAIN`, by the domain of its
sender. It refuses a recipient `bad@` for good. It keeps the first mail to `busy@`, but answers 451.
"""

import base64
import json
import signal
import ssl
import sys
import time
from email import message_from_bytes, policy
from pathlib import Path

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

starttls_port, tls_port, password = sys.argv[1:]


class Handler:
    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("bad@"):
            return "550 no such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        mail = message_from_bytes(envelope.content, policy=policy.default)
        bodies = {kind: mail.get_body([kind]) for kind in ("plain", "html")}
        read = {
            "sender": envelope.mail_from,
            "recipients": envelope.rcpt_tos,
            "headers": {name: str(value) for name, value in mail.items()},
            "attachments": {
                part.get_filename(): base64.b64encode(part.get_payload(decode=True)).decode()
                for part in mail.walk()
                if part.is_attachment()
            },
            **{kind: body.get_content() for kind, body in bodies.items() if body},
        }
        folder = Path("mail", envelope.mail_from.split("@")[1])
        is_first = not folder.exists()
        folder.mkdir(exist_ok=True)
        Path("mail/draft").write_text(json.dumps(read))
        Path("mail/draft").rename(folder / f"{time.time_ns()}.json")
        is_busy = is_first and envelope.rcpt_tos[0].startswith("busy@")
        return "451 try again later" if is_busy else "250 OK"


def authenticate(server, session, envelope, mechanism, login):
    is_known = (login.login, login.password) == (b"fermata", password.encode())
    return AuthResult(success=is_known, handled=False)


tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
tls.load_cert_chain("server.crt", "server.key")
shared = {"hostname": "127.0.0.1", "authenticator": authenticate}
starttls = Controller(
    Handler(), port=int(starttls_port), tls_context=tls, require_starttls=True, **shared
)
starttls.start()
# It knows of TLS only if that was started by STARTTLS.
Controller(Handler(), port=int(tls_port), ssl_context=tls, auth_require_tls=False, **shared).start()
signal.pause()
