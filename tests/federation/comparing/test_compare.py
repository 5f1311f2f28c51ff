"""`wardround compare`, on tables with a planted signal."""

import json
import re

import numpy as np
import pandas as pd
import pytest

from inference.measures.names import DESIKAN_THICKNESS, SUBCORTICAL_VOLUMES
from inference.models.cards import read_card
from workers.cli import main

ODD_NAME = "<b>St. $Ann$ & 王</b>"
QUICK = ("--folds", 0, "--permutations", 0)


def wardround(*arguments):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DJANGO_SETTINGS_MODULE", "tests.settings")  # so that it is put back
        main([str(argument) for argument in arguments])


def compare(task, table, *options):
    wardround("compare", "--task", task, "--data", table, "--out", table.parent / "out", *options)
    return json.loads((table.parent / "out" / "report.json").read_text())


def ages_table(folder):
    """Three sites that train, each on its own ages, one that only tests, and one that is too small."""
    random = np.random.default_rng(0)
    sites = np.repeat(["Young", "Middle", ODD_NAME, "External", "Tiny"], [50, 50, 50, 12, 9])
    ages = np.concatenate([np.linspace(20, 80, 150), random.uniform(20, 80, 21)])
    volumes = 5000 + ages[:, None] * 8 + random.normal(0, 200, (len(ages), len(SUBCORTICAL_VOLUMES)))
    table = pd.DataFrame(volumes, columns=SUBCORTICAL_VOLUMES).assign(eTIV=random.normal(1.5e6, 1e5, len(ages)))
    table = table.assign(age=ages, sex=random.choice(["F", "M"], len(ages)), Centre=sites)
    table["split"] = np.where((table.index % 5 == 0) | (sites == "External"), "test", "train")
    table.rename(index="person-{}".format).to_csv(folder / "ages.csv", index_label="subject")
    return folder / "ages.csv"


@pytest.fixture(scope="module")
def by_centre(tmp_path_factory):
    table = ages_table(tmp_path_factory.mktemp("ages"))
    return table.parent / "out", compare(
        "brain-age", table, "--split", "column:centre", "--folds", 3, "--permutations", 4
    )


def test_federated_equals_pooled_and_beats_siloed_on_all_sites_test_patients(by_centre):
    _, report = by_centre
    assert report["federated"]["mae"] == pytest.approx(report["pooled"]["mae"], abs=1e-3)
    assert report["federated"]["mae"] < 6 < report["siloed"]["mae"]
    siloed = report["siloed"]["sites"]
    assert report["siloed"]["mae"] == pytest.approx(np.mean([one["mae"] for one in siloed.values()]))
    assert {one["patients"] for one in (*siloed.values(), report["federated"], report["pooled"])} == {30 + 12}
    assert siloed["Young"]["by_test_site"]["Young"]["mae"] < siloed["Young"]["by_test_site"][ODD_NAME]["mae"]


def test_a_small_site_is_left_out_and_one_with_only_test_rows_only_tests(by_centre):
    out, report = by_centre
    assert report["left_out"] == {"Tiny": 9}
    assert set(report["sites"]) - set(report["siloed"]["sites"]) == {"External"}
    card = read_card(out / "model.safetensors")
    assert (card.sites, card.base) == (3, "")
    assert card.census.patients == sum(site["patients"]["train"] for site in report["sites"].values())


def test_cross_validation_tests_everyone_and_shuffled_labels_score_at_chance(by_centre):
    _, report = by_centre
    folds, null = report["cross_validation"], report["permutation"]
    assert ([fold["patients"] for fold in folds["folds"]], folds["mae"] < 6) == ([54, 54, 54], True)
    assert null["observed"] == pytest.approx(report["pooled"]["mae"], abs=1e-3)
    assert (len(null["shuffled"]), min(null["shuffled"]) > 12, null["p_value"]) == (4, True, 1 / 5)


def test_the_page_stands_alone_keeps_text_as_text_and_names_no_patient(by_centre):
    out, _ = by_centre
    page = (out / "report.html").read_text()
    assert {file.name for file in out.iterdir()} == {"report.html", "report.json", "model.safetensors"}
    assert "&lt;b&gt;St. $Ann$ &amp; 王" in page
    assert ("<b>" in page, "<svg" in page, "Tiny (9)" in page) == (False, True, True)
    assert not re.search(r"<script|\bsrc=|href=\"[^#]|url\([^#]", page)
    assert "person-" not in page + (out / "report.json").read_text()


def test_predict_takes_the_model_and_gives_years_the_gap_or_a_refusal(by_centre, tmp_path, capsys):
    out, _ = by_centre
    person = pd.read_csv(out.parent / "ages.csv").iloc[[75]]
    for name, one in {"known": person, "unknown": person.drop(columns="age"), "child": person.assign(age=6)}.items():
        one.to_csv(tmp_path / f"{name}.csv", index=False)
    command = ("predict", "--task", "brain-age", "--model", out / "model.safetensors")
    wardround(*command, "--json", *(tmp_path / f"{name}.csv" for name in ("known", "unknown", "child")))
    known, unknown, child = map(json.loads, capsys.readouterr().out.splitlines())
    assert known["scores"]["years"] - known["scores"]["gap"] == pytest.approx(person.age.item(), abs=0.02)
    assert unknown["scores"] == {"years": known["scores"]["years"]}
    assert (child["status"], child["scores"], "aged 20 to" in child["reason"]) == ("refused", {}, True)
    wardround(*command, tmp_path / "known.csv")
    assert known["summary"] in capsys.readouterr().out


@pytest.mark.parametrize("recipe", ["default", "published"])
def test_a_planted_decline_is_learned_by_sites_that_each_hold_mostly_one_class(tmp_path, recipe):
    random, rows = np.random.default_rng(0), []
    for person in range(160):
        thickness = dict(zip(DESIKAN_THICKNESS, random.normal(2.5 - 0.05 * (person % 2), 0.1, 68), strict=True))
        first = {"subject": person, "age": random.uniform(60, 80), "sex": "FFMM"[person % 4], **thickness}
        rows += [{**first, "months": 0, "MMSE": 29}, {"subject": person, "months": 24, "MMSE": 29 - 4 * (person % 2)}]
    pd.DataFrame(rows).to_csv(tmp_path / "visits.csv", index=False)
    options = ("--split", "label-skew", "--sites", 2, "--recipe", recipe, "--rounds", 2, *QUICK)
    report = compare("cognitive-decline", tmp_path / "visits.csv", *options)
    assert (report["recipe"], report["rounds"], report["cross_validation"]) == (recipe, 2, None)
    assert min(report["federated"]["auroc"], report["pooled"]["auroc"]) > 0.85


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--split by-size", "no split “by-size”"),
        ("--split column:", "no split"),
        ("--split column:hospital", "column “hospital”"),
        ("--sites 1", "from 2 to 100"),
        ("--sites 40", "needs two sites"),
        ("--folds 1", "from 2 to 100"),
        ("--data missing.csv", "no file or folder"),
    ],
)
def test_bad_input_is_one_line_and_status_2(tmp_path, capsys, options, cause):
    with pytest.raises(SystemExit) as ended:
        compare("brain-age", ages_table(tmp_path), *options.split())
    error = capsys.readouterr().err
    assert (ended.value.code, len(error.splitlines()), cause in error) == (2, 1, True)
    assert not list(tmp_path.glob("out/*"))


def test_rows_without_ids_need_a_confirmation_and_the_message_says_how(tmp_path, capsys):
    table = ages_table(tmp_path)
    pd.read_csv(table)[::4].drop(columns="subject").to_csv(table, index=False)
    with pytest.raises(SystemExit):
        compare("brain-age", table)
    assert "add --distinct-patients" in capsys.readouterr().err
    assert compare("brain-age", table, "--distinct-patients", "--sites", 2, *QUICK)["federated"]["patients"] > 0
