"""The websocket: every event after the last one that the caller saw, in order, each once."""

import asyncio
import contextlib
import io
import time
from typing import Any
from urllib.parse import urlsplit

from channels.db import database_sync_to_async
from channels.generic.websocket import AsyncJsonWebsocketConsumer
from django.conf import settings
from django.core.handlers.asgi import ASGIRequest

from webapp.accounts.access import ADMINS, CLINICIANS, COORDINATORS, Roles, has_role
from webapp.accounts.authentication import user_of
from webapp.events.models import Event, Topic

READERS: dict[str, Roles] = {
    Topic.STUDIES: CLINICIANS,
    Topic.DATASETS: ADMINS,
    Topic.ENROLLMENTS: ADMINS,
    Topic.MODELS: CLINICIANS,
    Topic.SITES: COORDINATORS,
    Topic.RUNS: COORDINATORS,
}
REREAD_SECONDS = 0.2  # the in-memory channel layer carries nothing from a worker's process to this one
RECHECK_SECONDS = 5  # so that signing out, or losing a role, ends the socket
BATCH = 200


class EventConsumer(AsyncJsonWebsocketConsumer):
    _sender: asyncio.Task[None] | None = None

    async def connect(self) -> None:
        self._filter = self.scope["url_route"]["kwargs"]
        self._request = ASGIRequest({**self.scope, "method": "GET"}, io.BytesIO())
        after = self._request.GET.get("after", "0")
        if not (after.isdecimal() and len(after) < 18 and await self._is_allowed()):
            await self.close()
            return
        self._woken = asyncio.Event()
        self.groups = [self._filter["topic"]]
        await self.channel_layer.group_add(self.groups[0], self.channel_name)
        await self.accept()
        self._sender = asyncio.create_task(self._send_events(int(after)))

    async def disconnect(self, code: int) -> None:
        if self._sender:
            self._sender.cancel()

    async def receive(self, *args: Any, **kwargs: Any) -> None:
        """Callers have nothing to say."""

    async def wake(self, message: dict[str, Any]) -> None:
        self._woken.set()

    async def _send_events(self, after: int) -> None:
        try:
            while await self._is_allowed():
                recheck = time.monotonic() + RECHECK_SECONDS
                while time.monotonic() < recheck:
                    self._woken.clear()
                    events = await self._events(after)
                    for event in events:
                        await self.send_json(event)
                        after = event["number"]
                    if len(events) < BATCH:
                        with contextlib.suppress(TimeoutError):
                            await asyncio.wait_for(self._woken.wait(), REREAD_SECONDS)
        finally:
            if not (self._sender and self._sender.cancelling()):
                await self.close()

    @database_sync_to_async
    def _is_allowed(self) -> bool:
        # A browser sends its cookies from any page, and installations on one host differ only by port.
        origin = self._request.headers.get("Origin")
        if origin and origin != settings.PUBLIC_URL and urlsplit(origin).netloc != self._request.headers.get("Host"):
            return False
        return has_role(user_of(self._request), READERS.get(self._filter["topic"], frozenset()))

    @database_sync_to_async
    def _events(self, after: int) -> list[dict[str, Any]]:
        return [
            {
                "number": event.number,
                "subject": event.subject and str(event.subject),
                "kind": event.kind,
                "data": event.data,
                "created": event.created.isoformat(),
            }
            for event in Event.objects.filter(number__gt=after, **self._filter)[:BATCH]
        ]
