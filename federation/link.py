"""The site's HTTPS client. Every connection between a site and the coordinator starts here."""

import json
import ssl
from uuid import UUID

import httpx

from federation.checkins import Bulletin, CheckIn, Joining, Welcome
from federation.invitations import Coordinator, is_loopback
from federation.keys import SigningKey, is_signed_by
from federation.signing import PREFIX, REQUEST_HEADER, RESPONSE_HEADER, Seal, response_statement

MAX_MESSAGE_BYTES = 512 * 2**20
LONG_POLL_SECONDS = 20


class LinkError(Exception):
    """The coordinator could not be reached, or said no. The message is for the site's admin."""


class Link:
    def __init__(self, coordinator: Coordinator, key: SigningKey) -> None:
        self._coordinator = coordinator
        self._key = key
        try:
            trust = ssl.create_default_context(cadata=coordinator.ca)
        except (ssl.SSLError, ValueError, TypeError):
            raise LinkError("The invitation's certificate authority is damaged. Ask for a new invitation.") from None
        self._client = httpx.Client(
            base_url=f"{coordinator.url.rstrip('/')}/{PREFIX}",
            verify=trust,
            timeout=httpx.Timeout(LONG_POLL_SECONDS + 40, connect=10),
            trust_env=not is_loopback(httpx.URL(coordinator.url).host),  # HTTPS_PROXY cannot reach this machine
        )

    def close(self) -> None:
        self._client.close()

    def join(self, secret: str) -> Welcome:
        return Welcome.model_validate_json(self._post("join", Joining(secret=secret).model_dump_json().encode()))

    def check_in(self, check_in: CheckIn) -> Bulletin:
        return Bulletin.model_validate_json(self._post("check-in", check_in.model_dump_json().encode()))

    def next_message(self, run: UUID) -> tuple[UUID, bytes] | None:
        """Wait a while for the run's next Flower message, and return it with its id."""
        body = self._post(f"runs/{run}/next")
        return (UUID(bytes=body[:16]), body[16:]) if body else None

    def reply(self, run: UUID, message: UUID, reply: bytes) -> None:
        self._post(f"runs/{run}/replies/{message}", reply)

    def model(self, run: UUID) -> bytes:
        return self._post(f"runs/{run}/model")

    def _post(self, path: str, body: bytes = b"") -> bytes:
        header = Seal.new(self._key, body).header(self._key, self._coordinator.key, path)
        answer = bytearray()
        try:
            with self._client.stream("POST", path, content=body, headers={REQUEST_HEADER: header}) as response:
                for chunk in response.iter_bytes():
                    answer += chunk
                    if len(answer) > MAX_MESSAGE_BYTES:
                        raise LinkError("The coordinator's answer is larger than any message may be.")
        except httpx.HTTPError as error:
            raise LinkError(f"The coordinator at {self._coordinator.url} cannot be reached: {error}") from None
        content = bytes(answer)
        if response.is_server_error:
            raise LinkError(f"The coordinator at {self._coordinator.url} is unavailable (HTTP {response.status_code}).")
        if not self._is_signed(response, response_statement(header, response.status_code, content)):
            raise LinkError(
                f"The answer from {self._coordinator.url} (HTTP {response.status_code}) "
                "is not signed by the coordinator that invited this site."
            )
        if not response.is_success:
            raise LinkError(json.loads(content)["detail"])
        return content

    def _is_signed(self, response: httpx.Response, statement: bytes) -> bool:
        try:
            signature = bytes.fromhex(response.headers.get(RESPONSE_HEADER, ""))
        except ValueError:
            return False
        return is_signed_by(self._coordinator.key, signature, statement)
