from dataclasses import replace

import pandas

from inference.examples import Split
from inference.starters.samples import BR35H, OASIS, examples_of
from inference.tasks import TASKS


def test_a_sample_holds_out_its_test_patients_and_takes_one_healthy_slice_of_a_head(data, tmp_path):
    table = pandas.read_csv(data / "br35h/labels.csv").drop_duplicates("patient").groupby("split").head(2)
    pictures = replace(BR35H, rows=f"file in {table.file.tolist()}")
    heads = replace(OASIS, rows="split == 'test' and cdr == 1", healthy_slice=True)

    examples = examples_of([pictures, heads], data, TASKS["brain-tumor"], tmp_path)

    assert [one.split is Split.TEST for one in examples[:4]] == (table.split == "test").tolist()
    assert {(one.labels, one.slices, one.split is Split.TEST) for one in examples[4:]} == {(("no_tumor",), 1, False)}
