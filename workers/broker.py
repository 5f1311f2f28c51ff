"""kombu's filesystem transport, changed so that no message is read half written or leaves the installation's home."""

import time
import uuid
from pathlib import Path
from queue import Empty
from typing import Any

from kombu.transport import filesystem
from kombu.utils.json import dumps, loads

from inference.files import write_atomically


class Channel(filesystem.Channel):
    @property
    def data_folder_in(self) -> Path:
        folder = Path(self.transport_options["folder"])
        folder.mkdir(exist_ok=True)  # leases make up for whatever was lost with it
        return folder

    @property
    def control_folder(self) -> Path:
        return self.data_folder_in / "exchanges"

    def _put(self, queue: str, payload: Any, **kwargs: Any) -> None:
        write_atomically(self.data_folder_in / f"{time.time_ns()}-{uuid.uuid4()}.{queue}.msg", dumps(payload).encode())

    def _get(self, queue: str) -> Any:
        for path in sorted(self.data_folder_in.glob(f"*.{queue}.msg")):
            try:
                payload = path.read_bytes()
                path.unlink()  # succeeds for one reader alone
            except FileNotFoundError:
                continue
            return loads(payload)
        raise Empty


class Transport(filesystem.Transport):
    Channel = Channel
