"""A model in words: its card's facts, and a few sentences for those who read its results."""

from django.db.models import Count, Q

from inference.evaluation.figures import Evaluation
from inference.tasks import TASKS
from webapp.formatting import in_words, percent
from webapp.global_models.serving import Available, find
from webapp.studies.models import Label

ORIGINS = {
    "starter": "A starter model, trained on public data",
    "federation": "Trained by the federation",
    "import": "Imported from a file",
}


def about_model(version: str) -> list[str]:
    """Where it came from, and how it did at this hospital. Nothing if the site no longer has it."""
    if not (model := find(version)):
        return []
    card, here = model.card, model.measurement and model.measurement.evaluation
    sentences = ["{Origin}. It learned from {Trained on}.".format_map(card_facts(model))]
    if card.synthetic:
        sentences.append("This task is synthetic: those were generated phantoms.")
    sentences.append(_at_this_hospital(here) if here else "It has not been tested on this hospital's patients.")
    judged = Label.objects.filter(task=card.task, analysis__model=version)
    counts = judged.aggregate(all=Count("agrees"), agreed=Count("pk", Q(agrees=True)))
    if counts["all"]:
        sentences.append(f"Clinicians here agreed with {counts['agreed']:,} of its {counts['all']:,} reviewed answers.")
    return sentences


def card_facts(model: Available) -> dict[str, str]:
    """By title. A fact that the card lacks is blank."""
    card, census = model.card, model.card.census
    test = card.evaluation and card.evaluation.headline
    return {
        "Task": TASKS[card.task].title,
        "Origin": ORIGINS[model.origin],
        "Trained on": f"{card.patients:,} patients at {card.sites} site{'s' * (card.sites > 1)}",
        "By class": _counted(census.by_label) if census else "",
        "By sex": _counted(census.by_sex) if census else "",
        "Ages": "{} to {}".format(*census.ages) if census and census.ages else "",
        "Sequences": ", ".join(census.sequences) if census else "",
        "Backbone": card.backbone or "",
        "Built on": f"Model {card.base}" if card.base else "",
        "Differential privacy": f"{card.privacy}, in its own run. Its counts and figures hold noise."
        if card.privacy
        else "",
        "Kept round": f"{card.kept_round} of {card.rounds}",
        "Validation": "" if card.metric is None else f"{card.metric_name} {card.metric:.3f}",
        "Test": f"{card.metric_name} {test.value:.3f} ({test.low:.3f} to {test.high:.3f})" if test else "",
    }


def _counted(patients: dict[str, float]) -> str:
    if not any(patients.values()):
        return ""
    return ", ".join(f"{in_words(name)} {count:,.0f}" for name, count in patients.items())


def _at_this_hospital(here: Evaluation) -> str:
    figures = [f"a mean error of {here.mae.value:.1f} years"] if here.mae else []
    if here.auroc:
        figures.append(
            f"an AUROC of {here.auroc.value:.2f} (95% interval {here.auroc.low:.2f} to {here.auroc.high:.2f})"
        )
    rates = {"sensitivity": here.sensitivity, "specificity": here.specificity}
    figures += [f"{name} {percent(rate.value)}" for name, rate in rates.items() if rate]
    return f"At this hospital, on {here.patients:,} held-out patients: {', '.join(figures)}."
