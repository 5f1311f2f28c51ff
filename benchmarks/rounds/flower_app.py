"""The Flower app of `benchmarks.rounds.flower`, written as in Flower's example of secure aggregation."""

import time
from typing import Any

import numpy as np
from flwr.app import Context
from flwr.client import Client, NumPyClient
from flwr.client.mod import secaggplus_mod
from flwr.clientapp import ClientApp
from flwr.common import NDArrays, ndarrays_to_parameters
from flwr.server import LegacyContext, ServerConfig
from flwr.server.strategy import FedAvg
from flwr.server.workflow import DefaultWorkflow, SecAggPlusWorkflow
from flwr.serverapp import Grid, ServerApp

from benchmarks.rounds.job import Job


class Site(NumPyClient):
    def __init__(self, site: int) -> None:
        self._site = site

    def fit(self, parameters: NDArrays, config: Any) -> tuple[NDArrays, int, dict[str, Any]]:
        job = Job.published()
        pairs = zip(parameters, job.tensors(job.step()), strict=True)
        return [job.trained(self._site, tensor, step) for tensor, step in pairs], job.patients(self._site), {}


def _site(context: Context) -> Client:
    return Site(int(context.node_config["site"])).to_client()


client = ClientApp(client_fn=_site, mods=[secaggplus_mod])
server = ServerApp()


@server.main()
def main(grid: Grid, context: Context) -> None:
    job, times = Job.published(), []

    def after_round(number: int, tensors: NDArrays, config: Any) -> None:
        """Also called before the first."""
        times.append(time.monotonic())
        if number == job.rounds:
            job.finish(np.diff(times).tolist(), np.concatenate(tensors))

    strategy = FedAvg(
        fraction_evaluate=0,
        min_fit_clients=job.sites,
        min_available_clients=job.sites,
        initial_parameters=ndarrays_to_parameters(job.tensors(job.start())),
        evaluate_fn=after_round,
    )
    masked = SecAggPlusWorkflow(num_shares=job.sites, reconstruction_threshold=job.sites // 2 + 1)
    DefaultWorkflow(fit_workflow=masked)(grid, LegacyContext(context, ServerConfig(num_rounds=job.rounds), strategy))
