"""The pieces that signed parcels name."""

import asyncio
import os
from collections.abc import AsyncIterator
from pathlib import Path
from typing import BinaryIO
from uuid import UUID

import numpy as np
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from federation.buffers import Buffer, digest
from federation.parcels import PIECE_BYTES, Manifest
from inference.errors import Refused
from webapp.mailbox import messages
from webapp.mailbox.routing import in_database
from webapp.mailbox.shelf import Shelf
from webapp.sites.models import Site

_BLOCK_BYTES = 2**17  # sent at once; TLS keeps buffers of a few times this for each connection


async def send_message(request: Request, site: Site, run: UUID, message: UUID, first: int, end: int) -> Response:
    response = _send(await in_database(messages.values_for, site, run, message), first, end)
    await in_database(messages.count_download, site, run, int(response.headers["Content-Length"]))
    return response


async def send_model(request: Request, site: Site, run: UUID, first: int, end: int) -> Response:
    return _send(await in_database(messages.model_file, run), first, end)


def _send(path: Path, first: int, end: int) -> Response:
    size = path.stat().st_size
    blocks = range(min(first * PIECE_BYTES, size), min(end * PIECE_BYTES, size), _BLOCK_BYTES)

    async def read() -> AsyncIterator[bytes]:
        with path.open("rb") as file:
            for at in blocks:
                yield os.pread(file.fileno(), _BLOCK_BYTES, at)
                await asyncio.sleep(0)  # sending to a fast site never waits, and would hold up all else

    return StreamingResponse(read(), headers={"Content-Length": str(max(blocks.stop - blocks.start, 0))})


async def take_reply(request: Request, site: Site, run: UUID, message: UUID, first: int) -> Response:
    manifest = await in_database(messages.offered_values, site, run, message)
    with Shelf(run).upload(message) as file:
        if first * PIECE_BYTES > os.fstat(file.fileno()).st_size:
            raise Refused("The pieces before that one have not arrived.")
        async for index, piece in _pieces(request.stream(), manifest, first):
            _keep(file, manifest, index, piece)
    return Response(status_code=204)


async def _pieces(body: AsyncIterator[bytes], manifest: Manifest, index: int) -> AsyncIterator[tuple[int, Buffer]]:
    """Each is good until the next is asked for."""
    room, filled = np.empty(PIECE_BYTES, np.uint8), 0
    async for chunk in body:
        rest = memoryview(chunk)
        while rest:
            span = manifest.span(index, index + 1)
            if not (taken := min(len(rest), span.stop - span.start - filled)):
                raise Refused("The reply is longer than its parcel said.")
            room.data[filled : filled + taken], rest, filled = rest[:taken], rest[taken:], filled + taken
            if filled == span.stop - span.start:
                yield index, room[:filled]
                index, filled = index + 1, 0


def _keep(file: BinaryIO, manifest: Manifest, index: int, piece: Buffer) -> None:
    if digest(piece) != manifest.pieces[index]:
        raise Refused("A piece of the reply is not the one that was signed.")
    file.seek(index * PIECE_BYTES)
    file.write(piece.data)
    file.flush()
