"""How much arithmetic a recipe's whole run takes, counted on one study and multiplied out."""

from collections.abc import Callable, Sequence

from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from inference.examples import Example, Split
from inference.models.layout import Layout
from inference.models.model import Scorer
from inference.models.networks import on_device
from inference.models.recipes import Recipe
from inference.prepared import Prepared
from inference.tasks import Task


def operations(task: Task, recipe: Recipe, examples: Sequence[Example]) -> float:
    """Floating-point operations for training and validation, from prepared studies on."""
    layout = Layout(task, recipe)
    scorer, prepared = Scorer(task, recipe, layout.untrained()), Prepared.load(examples[0].prepared)
    encoded = on_device(scorer.network.encode(prepared))
    for name in layout.trained:
        scorer.tensors[name].requires_grad_()
    # What runs outside torch is not counted, so a map of gray matter is allowed 100 operations a pixel.
    encode = _count(lambda: scorer.network.encode(prepared)) or 100 * prepared.images.size * bool(recipe.features)
    score = _count(lambda: scorer.slice_logits(encoded))
    step = _count(lambda: scorer.network.logits(encoded, scorer.tensors, training=True).sum().backward())
    training, validating = (sum(one.split is split for one in examples) for split in (Split.TRAIN, Split.VALIDATION))
    head = (training * 2 * recipe.features**2 + 10 * recipe.features**3) * recipe.exact_head
    epochs = (recipe.rounds - recipe.exact_head) * recipe.epochs
    return (training + validating) * encode + head + training * epochs * step + validating * recipe.rounds * score


def _count(work: Callable[[], object]) -> int:
    with FlopCounterMode(display=False) as counter, sdpa_kernel(SDPBackend.MATH):  # the fused kernel is not counted
        work()
    return counter.get_total_flops()
