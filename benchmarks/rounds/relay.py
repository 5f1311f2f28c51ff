"""A TCP relay on loopback that counts one site's bytes, and can hold them to a speed."""

import asyncio
import threading
import time
from contextlib import closing, suppress

_BURST_SECONDS = 0.05  # that a link may run ahead, so that it need not sleep after every read


class Relay:
    """`bits_a_second` holds for each direction. It lives as long as the process."""

    def __init__(self, port: int, bits_a_second: float) -> None:
        self._target, self._speed = port, bits_a_second
        self._free_at = [0.0, 0.0]  # by direction: when all that has passed would have left a real link
        self.bytes = 0
        loop = asyncio.new_event_loop()
        server = loop.run_until_complete(asyncio.start_server(self._connect, "127.0.0.1", 0))
        self.port = server.sockets[0].getsockname()[1]
        threading.Thread(target=loop.run_forever, daemon=True).start()

    async def _connect(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError):
            onward_reader, onward_writer = await asyncio.open_connection("127.0.0.1", self._target)
            await asyncio.gather(self._copy(reader, onward_writer, 0), self._copy(onward_reader, writer, 1))

    async def _copy(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, direction: int) -> None:
        with closing(writer):
            while chunk := await reader.read(2**17):
                self.bytes += len(chunk)
                now = time.monotonic()
                self._free_at[direction] = max(self._free_at[direction], now) + 8 * len(chunk) / self._speed
                await asyncio.sleep(self._free_at[direction] - now - _BURST_SECONDS)
                writer.write(chunk)
                await writer.drain()
