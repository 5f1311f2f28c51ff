"""A quick cut of `./run bench faults`: one short run, which a site joins, with a fault in each of its sums."""

from benchmarks.faults import RUNS, TOLERANCE, measure
from benchmarks.faulty.victims import Victims

HARMS = (
    *(Victims.cut, Victims.pause, Victims.kill_client, Victims.kill_site),
    *(Victims.kill_server_app, Victims.kill_coordinator_worker, Victims.kill_broker),
)


def test_a_run_outlives_a_fault_in_every_sum_and_its_aggregates_are_right(tmp_path):
    result = measure(tmp_path, [RUNS[0] | {"rounds": 2}], HARMS, seed=1)
    assert result["faults"] >= len(HARMS) - 1  # a victim may be dead already when its turn comes
    assert (result["runs_finished"], result["rounds"], result["runs_that_went_back_a_round"]) == (1, 2, 0)
    assert result["shortest_final_roster"] == 4
    assert result["largest_error"] < TOLERANCE
