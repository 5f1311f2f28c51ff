"""Sending studies and waiting for their results. A site knows a repeated upload, so any call can be retried."""

import shutil
import ssl
import tempfile
import time
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any
from urllib.parse import urlsplit

import httpx
from tqdm import tqdm

from federation.invitations import is_loopback
from inference.errors import Refused
from inference.limits import MAX_BYTES, in_words
from workers.uploading.finding import LocalStudy

Json = dict[str, Any]

PAUSES = (1, 2, 4, 8, 16, 30)  # seconds before each new try: long enough for a site to restart
POLL_SECONDS = 0.5
PASSING = (429, 502, 503, 504)


class Rejected(Exception):
    """The site will not take this study. Others may still go."""


class Site:
    def __init__(self, url: str, token: str, authority: Path | None) -> None:
        parts = urlsplit(url)
        if parts.scheme != "https" and not (parts.scheme == "http" and is_loopback(parts.hostname or "")):
            raise Refused("Give the site's address with https://. Plain http:// is only for a site on this machine.")
        if not (token.isascii() and token.strip().isalnum()):
            raise Refused("That is not an API token. Create one on your account page.")
        self._client = httpx.Client(
            base_url=f"{parts.scheme}://{parts.netloc}/api/v1/",
            headers={"Authorization": f"Token {token.strip()}"},
            verify=ssl.create_default_context(cafile=authority),
            timeout=300,
            trust_env=parts.scheme == "https",  # a proxy must not be handed a study in the clear
        )
        self._pauses: tuple[int, ...] = ()  # an address that has never answered is more likely mistyped than busy
        try:
            self._call("GET", "tasks/")
        except Rejected:
            raise Refused(f"{url} is not a Wardround site.") from None
        self._pauses = PAUSES

    def send(self, study: LocalStudy, fields: Mapping[str, str]) -> Json:
        with _as_one_file(study) as file:
            return self._call("POST", "studies/", data=fields, files={"files": file})

    def result(self, study: Json) -> Json:
        while study["status"] in ("queued", "running"):
            study = self._call("GET", f"studies/{study['id']}/")
            time.sleep(POLL_SECONDS if study["result"] is None else 0)
        return study

    def close(self) -> None:
        self._client.close()

    def _call(self, method: str, path: str, **body: Any) -> Json:
        for pause in (0, *self._pauses):
            time.sleep(pause)
            try:
                response = self._client.request(method, path, **body)
            except httpx.TransportError as error:
                problem = str(error) or type(error).__name__
                continue
            if response.status_code not in PASSING:
                return _answer(response)
            problem = f"error {response.status_code}"
        raise Refused(f"The site could not be reached ({problem}). It is safe to run this again.")


def analyse_all(site: Site, found: Sequence[LocalStudy], fields: Mapping[str, str]) -> list[Json]:
    """Each study as the API gives it in the end, in order, with its path on this machine as its source."""
    studies: list[Json] = []
    for one in tqdm(found, "Sending", unit="study"):
        try:
            studies.append(site.send(one, fields))
        except (Rejected, OSError) as problem:
            studies.append({"task": fields["task"], "status": "not sent", "result": {"reason": str(problem)}})
    for index in tqdm(range(len(found)), "Analysing", unit="study"):
        try:
            studies[index] = site.result(studies[index])
        except Rejected as problem:
            studies[index] |= {"status": "lost", "result": {"reason": str(problem)}}
    return [{**study, "source": str(one.path)} for one, study in zip(found, studies, strict=True)]


def _answer(response: httpx.Response) -> Json:
    if response.headers.get("Content-Type") != "application/json":
        raise Rejected(f"The site answered with error {response.status_code}.")
    if response.status_code in (401, 403):
        raise Refused(response.json()["detail"])
    if not response.is_success:
        problems = response.json()
        raise Rejected(problems.get("detail") or " ".join(f"{name}: {text}" for name, text in problems.items()))
    return response.json()


@contextmanager
def _as_one_file(study: LocalStudy) -> Iterator[tuple[str, IO[bytes]]]:
    """Several go as a zip, because a study can have more files than a process may hold open."""
    if sum(path.stat().st_size for path in study.files) > MAX_BYTES:
        raise Rejected(f"The study is larger than {in_words(MAX_BYTES)}. Send only the series that matter.")
    if len(study.files) == 1:
        with study.path.open("rb") as file:
            yield study.path.name, file
        return
    top = study.path
    with tempfile.TemporaryFile() as packed:
        with zipfile.ZipFile(packed, "w") as archive:
            for path in study.files:
                entry = zipfile.ZipInfo(path.relative_to(top).as_posix())  # undated, so that a repeat is the same bytes
                with path.open("rb") as file, archive.open(entry, "w", force_zip64=True) as copy:
                    shutil.copyfileobj(file, copy)
        yield f"{top.resolve().name}.zip", packed
