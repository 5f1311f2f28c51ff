"""Runs in NVIDIA FLARE's venv: the simulation, and as its training script each site."""

import sys
import time

import numpy as np
import nvflare.client as flare
from nvflare.app_common.workflows.fedavg import FedAvg
from nvflare.job_config.api import FedJob
from nvflare.job_config.script_runner import FrameworkType, ScriptRunner

from benchmarks.rounds.job import Job


class TimedFedAvg(FedAvg):
    """Like the other contenders, it writes no model to disk between rounds."""

    def load_model(self) -> flare.FLModel:
        self._job = Job.published()
        params = {str(index): tensor for index, tensor in enumerate(self._job.tensors(self._job.start()))}
        self._times = [time.monotonic()]
        return flare.FLModel(params=params)

    def save_model(self, model: flare.FLModel) -> None:
        self._times.append(time.monotonic())
        if len(self._times) > self._job.rounds:
            tensors = [model.params[str(index)] for index in range(len(self._job.sizes))]
            self._job.finish(np.diff(self._times).tolist(), np.concatenate(tensors))


def simulate(job: Job) -> None:
    from benchmarks.rounds import flare_app  # FLARE's server finds the class by its module's name

    federated = FedJob(name="round", min_clients=job.sites)
    federated.to_server(flare_app.TimedFedAvg(num_clients=job.sites, num_rounds=job.rounds, persistor_id=""))
    federated.to_clients(ScriptRunner(script=__file__, framework=FrameworkType.NUMPY))
    federated.simulator_run(str(job.folder / "workspace"), n_clients=job.sites, threads=job.sites)


def take_part(job: Job) -> None:
    flare.init()
    site, steps = int(flare.get_site_name().removeprefix("site-")) - 1, job.tensors(job.step())
    while flare.is_running():
        params = {name: job.trained(site, tensor, steps[int(name)]) for name, tensor in flare.receive().params.items()}
        flare.send(flare.FLModel(params=params, meta={"NUM_STEPS_CURRENT_ROUND": job.patients(site)}))


if __name__ == "__main__":
    (simulate if sys.argv[1:] == ["simulate"] else take_part)(Job.published())
