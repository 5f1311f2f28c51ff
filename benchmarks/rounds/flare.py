"""NVIDIA FLARE's simulator with its FedAvg, in a venv of its own. It has no TLS and no masking."""

import subprocess
import sys
from pathlib import Path

from benchmarks.rounds.job import Job
from benchmarks.rounds.processes import Processes

REQUIREMENTS = ("nvflare==2.9.0", "numpy==2.4.6")
VENV = Path(sys.prefix) / "peers" / "nvflare"


def measure(job: Job) -> dict[str, float]:
    python = VENV / "bin" / "python"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", VENV], check=True)
    install = [sys.executable, "-m", "pip", "--python", str(python), "install", "--quiet", *REQUIREMENTS]
    subprocess.run(install, check=True, stdout=sys.stderr)
    with Processes(job.folder, job.publish()) as processes:
        processes.start("simulator", python, "-m", "benchmarks.rounds.flare_app", "simulate")
        processes.wait_for("simulator")
    return job.result()
