"""A convolutional network under a head, with or without a dense layer between them, as the published recipes have."""

import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d, dropout, interpolate, linear, relu
from torchvision.transforms.v2 import Compose, RandomHorizontalFlip, RandomRotation

from inference.device import fast_precision
from inference.models.backbones import as_input, as_shown, backbone, empty_convnet
from inference.models.layout import BACKBONE
from inference.models.networks import Encoded, Tensors, head
from inference.models.recipes import Recipe
from inference.prepared import Prepared

_AUGMENT = Compose([RandomHorizontalFlip(), RandomRotation(15)])


class _Features(torch.nn.Module):
    def __init__(self, network: torch.nn.Module) -> None:
        super().__init__()
        self.backbone = network

    def forward(self, images: Tensor) -> Tensor:
        return self.get_submodule("backbone").forward_features(images)  # type: ignore[operator]


class Network:
    cache_key = None

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self._layers = _Features(empty_convnet(recipe.backbone))

    def warm(self) -> None:
        if self._recipe.frozen:  # otherwise its weights come with the model
            backbone(self._recipe.backbone)

    def encode(self, prepared: Prepared) -> Encoded:
        return {"images": torch.from_numpy(as_shown(prepared, self._recipe))}

    def logits(self, encoded: Encoded, tensors: Tensors, *, training: bool = False) -> Tensor:
        return self._classify(self._maps(encoded["images"], tensors, training), tensors, training)

    def explain(self, encoded: Encoded, tensors: Tensors) -> tuple[Tensor, Tensor]:
        """The last feature map times each logit's gradient."""
        maps = self._maps(encoded["images"], tensors, training=False)
        slopes = torch.func.jacrev(lambda maps: self._classify(maps, tensors, training=False).sum(0))(maps)
        return self._classify(maps, tensors, training=False), torch.einsum("lscyx,scyx->slyx", slopes, maps)

    def _maps(self, images: Tensor, tensors: Tensors, training: bool) -> Tensor:
        recipe = self._recipe
        if training and recipe.augment:
            planes = images.unsqueeze(1) if images.ndim == 3 else images.permute(0, 3, 1, 2)
            images = torch.stack([_AUGMENT(image) for image in planes]).permute(0, 2, 3, 1)
        pixels = interpolate(as_input(images), (recipe.pixels,) * 2, mode="bilinear", antialias=True)
        pixels = pixels.contiguous(memory_format=torch.channels_last)
        with fast_precision(training=training):
            if recipe.frozen:
                return _Features(backbone(recipe.backbone))(pixels).float()
            # In training, BatchNorm updates its buffers among `tensors`. It cannot learn from a batch of one.
            own = {name: tensor for name, tensor in tensors.items() if name.startswith(BACKBONE)}
            return torch.func.functional_call(self._layers.train(training and len(pixels) > 1), own, pixels).float()

    def _classify(self, maps: Tensor, tensors: Tensors, training: bool) -> Tensor:
        inputs = adaptive_avg_pool2d(maps, self._recipe.architecture.grid).flatten(1)
        if self._recipe.hidden:
            inputs = relu(linear(inputs, tensors["dense.weight"], tensors["dense.bias"]))
        return head(dropout(inputs, self._recipe.dropout, training), tensors)
