"""A hospital's HTTPS proxy, on loopback. It lets one host through, which is also on loopback."""

import asyncio
import contextlib
import threading


class Proxy:
    """With `opens`, a server context and a client context, it ends TLS and starts it again, as a filter does."""

    def __init__(self, host, port, opens=None):
        self._host, self._port, self._opens = host, port, opens
        self.tunnels = 0

    def __enter__(self):
        started = threading.Event()
        self._thread = threading.Thread(target=asyncio.run, args=[self._serve(started)])
        self._thread.start()
        started.wait()
        return self

    def __exit__(self, *error):
        self._loop.call_soon_threadsafe(self._ended.set)
        self._thread.join()

    async def _serve(self, started):
        self._loop, self._ended = asyncio.get_running_loop(), asyncio.Event()
        server = await asyncio.start_server(self._tunnel, "127.0.0.1", 0)
        self.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        started.set()
        await self._ended.wait()
        server.close()

    async def _tunnel(self, reader, writer):
        with contextlib.closing(writer), contextlib.suppress(OSError, asyncio.CancelledError):
            if not (await reader.readuntil(b"\r\n\r\n")).startswith(f"CONNECT {self._host}:{self._port} ".encode()):
                writer.write(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")
                return
            self.tunnels += 1
            tls = {"ssl": self._opens[1], "server_hostname": self._host} if self._opens else {}
            onward_reader, onward_writer = await asyncio.open_connection("127.0.0.1", self._port, **tls)
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
            if self._opens:
                await writer.start_tls(self._opens[0])
            await asyncio.gather(_copy(reader, onward_writer), _copy(onward_reader, writer))


async def _copy(reader, writer):
    with contextlib.closing(writer):
        while chunk := await reader.read(2**16):
            writer.write(chunk)
