from pathlib import Path

import pandas

from federation.starters import SITES, STARTERS, deal
from inference.examples import Example, Split


def test_every_study_goes_to_one_site_with_the_rest_of_its_patient():
    examples = [Example(Path(str(study)), f"patient-{study % 7}", ("tumor",), Split.TRAIN) for study in range(30)]
    sites = deal(examples)
    assert len(sites) == SITES
    assert sorted((one for site in sites for one in site), key=examples.index) == examples
    assert sorted(len({one.patient for one in site}) for site in sites) == [1, 2, 2, 2]


def test_no_starter_can_be_tested_on_a_patient_that_it_trained_on(data):
    def patients(samples):
        tables = (pandas.read_csv(data / sample.folder / "labels.csv").query(sample.rows) for sample in samples)
        return {patient for table in tables for patient in table.patient}

    for starter in STARTERS.values():
        assert patients(starter.training).isdisjoint(patients(starter.tests))
