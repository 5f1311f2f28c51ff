"""The site's HTTPS client. Every connection between a site and the coordinator starts here."""

import json
import ssl
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import groupby
from typing import TypeVar
from uuid import UUID

import httpx
import numpy as np
from pydantic import ValidationError

from federation.buffers import NOTHING, Buffer, digest
from federation.checkins import Bulletin, CheckIn, Joining, Welcome
from federation.invitations import Coordinator, is_loopback
from federation.keys import SigningKey, is_signed_by
from federation.mailbox import Letter
from federation.parcels import Manifest, Parcel, Receipt, pieces_of
from federation.plans import Data
from federation.signing import PREFIX, REQUEST_HEADER, RESPONSE_HEADER, Seal, response_statement
from inference.errors import Refused

Answer = TypeVar("Answer", bound=Data)

LONG_POLL_SECONDS = 20
MAX_ANSWER_BYTES = 16 * 2**20  # of all but a message's values and a model
MAX_MODEL_BYTES = 2**30  # twice a whole VGG16

_TLS_RECORD_BYTES = 2**14


class LinkError(Exception):
    """The coordinator could not be reached, or said no. The message is for the site's admin."""


class _EagerSocket(ssl.SSLSocket):
    """Reads the TLS records that have arrived, and not just one: httpx spends longer on a read than on its bytes."""

    def recv(self, buflen: int = 1024, flags: int = 0) -> bytes:
        records, timeout = [super().recv(buflen, flags)], self.gettimeout()
        self.setblocking(False)
        try:
            with suppress(ssl.SSLWantReadError, ssl.SSLWantWriteError):
                while len(records[-1]) == _TLS_RECORD_BYTES and (buflen := buflen - _TLS_RECORD_BYTES):
                    records.append(self.read(buflen))
        finally:
            self.settimeout(timeout)
        return b"".join(records)


class Link:
    """A call that raised `LinkError` may be made again, and a transfer then goes on from where it was cut."""

    def __init__(self, coordinator: Coordinator, key: SigningKey) -> None:
        self._coordinator = coordinator
        self._key = key
        self._held: dict[str, Buffer] = {}  # by digest: the checked pieces of the last values that were fetched
        try:
            trust = ssl.create_default_context(cadata=coordinator.ca)
        except (ssl.SSLError, ValueError, TypeError):
            raise LinkError("The invitation's certificate authority is damaged. Ask for a new invitation.") from None
        trust.sslsocket_class = _EagerSocket
        self._client = httpx.Client(
            base_url=f"{coordinator.url.rstrip('/')}/{PREFIX}",
            verify=trust,
            headers={"Accept-Encoding": "identity"},
            timeout=httpx.Timeout(LONG_POLL_SECONDS + 40, connect=10),
            limits=httpx.Limits(keepalive_expiry=3),  # uvicorn hangs up after 5 s, and a request just then would fail
            trust_env=not is_loopback(httpx.URL(coordinator.url).host),  # HTTPS_PROXY cannot reach this machine
        )

    def close(self) -> None:
        self._client.close()

    def join(self, secret: str) -> Welcome:
        return Welcome.model_validate_json(self._post("join", Joining(secret=secret)))

    def check_in(self, check_in: CheckIn) -> Bulletin:
        return Bulletin.model_validate_json(self._post("check-in", check_in))

    def next_message(self, run: UUID) -> Parcel | None:
        """Wait a while for the run's next Flower message."""
        answer = self._post(f"runs/{run}/next")
        return _parsed(Parcel, answer) if answer else None

    def open(self, run: UUID, parcel: Parcel) -> Letter:
        """Fetch the message's values. The caller has checked their size."""
        return Letter(parcel.envelope, self._fetch(f"runs/{run}/messages/{parcel.message}", parcel.values))

    def reply(self, run: UUID, message: UUID, reply: Letter) -> None:
        parcel = Parcel(message=message, envelope=reply.envelope, values=Manifest.of(reply.values))
        sent_from = -1
        while (first := _parsed(Receipt, self._post(f"runs/{run}/reply", parcel)).wanted_from) is not None:
            if first <= sent_from:
                raise LinkError("The reply was changed on its way to the coordinator.")
            pieces, sent_from = map(bytes, pieces_of(reply.values, first)), first
            size = len(reply.values) - parcel.values.span(first, first).start
            with self._request(f"runs/{run}/replies/{message}/{first}", pieces, size=size) as response:
                self._read(response)

    def model(self, run: UUID, meanwhile: Callable[[], None] = lambda: None) -> bytes:
        """`meanwhile` is called whenever a little of it has arrived."""
        manifest = _parsed(Manifest, self._post(f"runs/{run}/model"))
        if manifest.size > MAX_MODEL_BYTES:
            raise Refused("It is larger than any model may be.")
        model = self._fetch(f"runs/{run}/model", manifest, meanwhile).tobytes()
        self._held.clear()
        return model

    def _fetch(self, path: str, manifest: Manifest, meanwhile: Callable[[], None] = lambda: None) -> Buffer:
        if not manifest.size:
            return NOTHING
        values = np.empty(manifest.size, np.uint8)
        held = self._held = {name: self._held[name] for name in manifest.pieces if name in self._held}
        for at_hand, indices in groupby(range(len(manifest.pieces)), lambda index: manifest.pieces[index] in held):
            stretch = list(indices)
            if at_hand:
                for index in stretch:
                    piece, earlier = values[manifest.span(index, index + 1)], held[manifest.pieces[index]]
                    if len(piece) != len(earlier):
                        raise LinkError("The coordinator's answer contradicts itself.")
                    piece[:], held[manifest.pieces[index]] = earlier, piece
            else:
                self._download(path, manifest, stretch[0], stretch[-1] + 1, values, meanwhile)
        values.flags.writeable = False  # its pieces may be used again
        return values

    def _download(
        self, path: str, manifest: Manifest, first: int, end: int, values: Buffer, meanwhile: Callable[[], None]
    ) -> None:
        target, wanted = values.data, manifest.span(first, end)
        at, index, piece = wanted.start, first, manifest.span(first, first + 1)
        with self._request(f"{path}/{first}/{end}") as response:
            for chunk in response.iter_raw() if response.is_success else ():
                if at + len(chunk) > wanted.stop:
                    break
                target[at : at + len(chunk)] = chunk
                at += len(chunk)
                while index < end and at >= piece.stop:
                    if digest(values[piece]) != manifest.pieces[index]:
                        raise LinkError("What came from the coordinator was changed on its way.")
                    self._held[manifest.pieces[index]] = values[piece]
                    index, piece = index + 1, manifest.span(index + 1, index + 2)
                meanwhile()
        if index < end:
            raise LinkError(f"The coordinator did not send what it had announced (HTTP {response.status_code}).")

    def _post(self, path: str, request: Data | None = None) -> bytes:
        body = request.model_dump_json().encode() if request else b""
        with self._request(path, body, size=len(body)) as response:
            content = self._read(response)
        statement = response_statement(response.request.headers[REQUEST_HEADER], response.status_code, content)
        if not self._is_signed(response, statement):
            raise LinkError(
                f"The answer from {self._coordinator.url} (HTTP {response.status_code}) "
                "is not signed by the coordinator that invited this site."
            )
        if not response.is_success:
            raise LinkError(json.loads(content)["detail"])
        return content

    @contextmanager
    def _request(self, path: str, body: bytes | Iterable[bytes] = b"", size: int = 0) -> Iterator[httpx.Response]:
        """Pieces are not under the request's own signature, since a signed parcel has named them already."""
        seal = Seal.new(self._key, body if isinstance(body, bytes) else b"")
        headers = {REQUEST_HEADER: seal.header(self._key, self._coordinator.key, path), "Content-Length": str(size)}
        try:
            with self._client.stream("POST", path, content=body, headers=headers) as response:
                if response.is_server_error:
                    url, status = self._coordinator.url, response.status_code
                    raise LinkError(f"The coordinator at {url} is unavailable (HTTP {status}).")
                yield response
        except httpx.HTTPError as error:
            raise LinkError(f"The coordinator at {self._coordinator.url} cannot be reached: {error}") from None

    def _read(self, response: httpx.Response) -> bytes:
        answer = bytearray()
        for chunk in response.iter_raw():
            answer += chunk
            if len(answer) > MAX_ANSWER_BYTES:
                raise LinkError("The coordinator's answer is larger than any may be.")
        return bytes(answer)

    def _is_signed(self, response: httpx.Response, statement: bytes) -> bool:
        try:
            signature = bytes.fromhex(response.headers.get(RESPONSE_HEADER, ""))
        except ValueError:
            return False
        return is_signed_by(self._coordinator.key, signature, statement)


def _parsed(kind: type[Answer], answer: bytes) -> Answer:
    try:
        return kind.model_validate_json(answer)
    except ValidationError:
        raise LinkError("The coordinator runs a release of Wardround that this site does not understand.") from None
