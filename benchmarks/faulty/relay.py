"""What stands between one site and the coordinator. It reads each exchange, and can hold it up or cut it."""

import contextlib
import http.client
import re
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import UUID

from federation.mailbox import Letter
from federation.parcels import Parcel
from federation.secure_sum import steps
from federation.wire import body_of, decode


class Moment(StrEnum):
    ASKED = "before the site hears"
    REPLYING = "before the coordinator hears"
    REPLIED = "before the site knows that it was heard"


@dataclass(frozen=True)
class Passage:
    site: int  # its place among the sites
    run: str
    step: steps.Step | None  # None for the fetching of the run's model
    moment: Moment


class Relay(ThreadingHTTPServer):
    """`cuts` is called as each passage is held, and says whether its connection is to be cut."""

    def __init__(self, site: int, coordinator_port: int, cuts: Callable[[Passage], bool]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.coordinator_port = f"http://127.0.0.1:{self.server_port}", coordinator_port
        self.closed_until = 0.0
        self._site, self._cuts = site, cuts
        self._steps: dict[UUID, steps.Step] = {}  # by message
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def cuts(self, path: str, content: bytes, moment: Moment) -> bool:
        """`content` is the answer to a request for a message, and otherwise the request's own."""
        if time.monotonic() < self.closed_until:
            return True
        found = re.search(r"runs/([^/]+)/(next|reply|model)$", path)
        if found and found[2] == "model":
            return self._cuts(Passage(self._site, found[1], None, moment))
        if not found or not content.startswith(b'{"message"') or (found[2] == "next") != (moment is Moment.ASKED):
            return False
        parcel = Parcel.model_validate_json(content)
        if moment is Moment.ASKED:
            self._steps[parcel.message] = body_of(decode(Letter(parcel.envelope)).content, steps.Request).step
        return self._cuts(Passage(self._site, found[1], self._steps[parcel.message], moment))


class _Handler(BaseHTTPRequestHandler):
    server: Relay

    def do_POST(self) -> None:
        request = self.rfile.read(int(self.headers["Content-Length"]))
        if self.server.cuts(self.path, request, Moment.REPLYING):
            return
        onward = http.client.HTTPConnection("127.0.0.1", self.server.coordinator_port)
        with contextlib.closing(onward), contextlib.suppress(OSError, http.client.HTTPException):
            onward.request("POST", self.path, request, dict(self.headers))
            response = onward.getresponse()
            answer = response.read()
            asked = self.path.endswith("/next")
            cut = self.server.cuts(self.path, *((answer, Moment.ASKED) if asked else (request, Moment.REPLIED)))
            self.send_response_only(response.status)
            for name, value in response.getheaders():
                if name.lower() not in ("content-length", "transfer-encoding"):
                    self.send_header(name, value)
            self.send_header("Content-Length", str(len(answer) + cut))
            self.end_headers()
            self.wfile.write(answer[: len(answer) // 2] if cut else answer)
