"""Starting `wardround` as its users do, and calling it."""

import contextlib
import io
import os
import random
import re
import signal
import socket
import ssl
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import httpx
import psutil

from inference.phantoms import draw_phantom
from webapp.studies.pictures import png

WARDROUND = Path(sys.executable).with_name("wardround")
PASSWORD = "a long enough password"


def until(look, seconds=240):
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.3)
    return found


def free_ports(count=1):
    """The first of so many ports in a row, below those that the system hands to outgoing connections."""
    while True:
        first = random.randrange(20_000, 30_000)
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
            for port in range(first, first + count):
                stack.enter_context(socket.create_server(("127.0.0.1", port)))
            return first


class Program:
    def __init__(self, arguments, log):
        self.arguments, self.log = [str(argument) for argument in arguments], log
        self.start()

    def start(self):
        environment = {**os.environ, "DATABASE_URL": "", "REDIS_URL": "", "WARDROUND_TRAINING_NICE": "0"}
        with self.log.open("w") as log:
            self.process = psutil.Popen(
                [WARDROUND, *self.arguments], stdout=log, stderr=subprocess.STDOUT, env=environment
            )

    def printed(self, pattern, seconds=240):
        def look():
            assert self.process.poll() is None, self.log.read_text()
            return re.search(pattern, self.log.read_text())

        return until(look, seconds)

    def family(self, words=""):
        found = []
        for process in [self.process, *self.process.children(recursive=True)]:
            with contextlib.suppress(psutil.Error):
                found += [process] if words in " ".join(process.cmdline()) else []
        return found

    def end(self, how=signal.SIGINT):
        """Send the signal, and see that every process ends."""
        family = self.family()
        self.process.send_signal(how)
        self.process.wait(30)
        until(lambda: not any(map(_alive, family)), 10)


def _alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class Programs:
    def __init__(self, folder):
        self.folder, self._started = folder, []

    def start(self, name, *arguments):
        self._started.append(Program([*arguments, "--home", self.folder / name], self.folder / f"{name}.log"))
        self._started[-1].home = self.folder / name
        return self._started[-1]

    def end(self):
        for program in self._started:
            if program.process.poll() is None:
                program.end(signal.SIGKILL)


class Api(httpx.Client):
    def __init__(self, url, token=None, authority=None, **others):
        super().__init__(
            base_url=f"{url}/api/v1/",
            headers={"Authorization": f"Token {token}"} if token else {},
            verify=ssl.create_default_context(cafile=authority),
            timeout=60,
            trust_env=False,
        )
        self.url, self.token = url, token

    @classmethod
    def set_up(cls, program, url=None, authority=None):
        """Create the admin with the link that the first start prints."""
        printed, secret = program.printed(r"(\S+)/setup/\?secret=(\w+)\n").groups()
        url = url or printed
        authority = authority or (program.home / "authority.pem" if url.startswith("https") else None)
        setup = {"secret": secret, "username": "admin", "password": PASSWORD, "token_name": "test"}
        with cls(url, authority=authority) as nobody:
            return cls(url, nobody.do("setup/", json=setup)["token"], authority)

    def read(self, path, **query):
        return self.get(path, params=query).raise_for_status().json()

    def do(self, path, **body):
        response = self.post(path, **body)
        assert response.is_success, response.text
        return response.json()

    def when(self, path, field, *values):
        """What is at the path, once its field has one of the values."""
        return until(lambda: (found := self.get(path).json()).get(field) in values and found)

    def upload(self, task, content, name="study.png"):
        return f"studies/{self.do('studies/', data={'task': task}, files={'files': (name, content)})['id']}/"

    def result(self, study):
        return self.when(study, "status", "done", "refused", "failed")["result"]


def phantom(seed, lesion):
    return png(draw_phantom(seed, lesion=lesion))


def phantom_dataset(seeds, marker):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        rows = [f"{marker}-{seed}.png,{marker}-{seed},{'lesion' if seed % 2 else 'no_lesion'}" for seed in seeds]
        archive.writestr("labels.csv", "\n".join(["file,patient,label", *rows, f"{marker}-cut.png,{marker},lesion"]))
        archive.writestr(f"{marker}-cut.png", phantom(0, True)[:100])
        for seed in seeds:
            archive.writestr(f"{marker}-{seed}.png", phantom(seed, bool(seed % 2)))
    return packed.getvalue()


def files_holding(marker, folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    return [path for path in files if marker.encode() in path.read_bytes().lower() or marker in str(path).lower()]


def sign_in(page, url, user, password):
    page.goto(url)
    page.get_by_label("Username").fill(user)
    page.get_by_label("Password").fill(password)
    page.get_by_role("button", name="Sign in").click()
    page.get_by_role("button", name="Sign out").wait_for()
    page.wait_for_load_state()
    return page


def follow(page, link):
    """Open a page from the menu, and let it load. Chromium gives a folder only to the tab in front."""
    page.bring_to_front()
    with page.expect_event("load"):
        page.get_by_role("link", name=link).click()
