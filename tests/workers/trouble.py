"""Functions for a supervised child to run."""

import os
import signal
import tempfile
import time

from inference.errors import Refused


def pid(report):
    print("noise on standard output")
    report("half", 1)
    return os.getpid()


def refuse(report):
    raise Refused("Not this.")


def crash(report):
    os.kill(os.getpid(), signal.SIGKILL)


def bug(report):
    raise KeyError("a patient's name")


def hang(report):
    report(tempfile.mkdtemp())
    time.sleep(60)


def swell(report):
    held = b"x" * 400 * 2**20
    time.sleep(60)
    return len(held)
