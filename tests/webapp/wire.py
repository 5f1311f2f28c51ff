"""The coordinator's routes for sites, called in this thread over a wire that a test can cut or tamper with."""

import asyncio

import httpx
from asgiref.sync import async_to_sync
from starlette.routing import Router

from webapp.mailbox.urls import routes

CHUNK = 100_000


class Wire(httpx.BaseTransport):
    """`tamper` gets each large body, and cuts it by making it shorter."""

    def __init__(self):
        self.application = Router(routes)
        self.tamper = lambda body: body
        self.moved = 0  # bytes of large bodies
        self.requests = []

    def handle_request(self, request):
        self.requests.append(request)
        body = self._carried(request.read())
        sent = async_to_sync(self._call)(request, body)
        if len(body) < len(request.content):
            raise httpx.WriteError("cut")
        start, *parts = sent
        answer = b"".join(part.get("body", b"") for part in parts)
        return httpx.Response(start["status"], headers=start["headers"], content=self._chunks(answer))

    def _carried(self, body):
        if len(body) > 10_000:
            body = self.tamper(body)
            self.moved += len(body)
        return body

    def _chunks(self, whole):
        body = self._carried(whole)
        yield from (body[at : at + CHUNK] for at in range(0, len(body), CHUNK))
        if len(body) < len(whole):
            raise httpx.ReadError("cut")

    async def _call(self, request, body):
        events = [
            {"type": "http.request", "body": body[at : at + CHUNK], "more_body": True}
            for at in range(0, len(body), CHUNK)
        ]
        events.append({"type": "http.request" if len(body) >= len(request.content) else "http.disconnect"})
        sent = []

        async def receive():
            return events.pop(0) if events else await asyncio.Future()

        async def send(event):
            sent.append(event)

        headers = [(name.lower(), value) for name, value in request.headers.raw]
        scope = {"type": "http", "method": "POST", "path": request.url.path, "query_string": b"", "headers": headers}
        await self.application(scope, receive, send)
        return sent
