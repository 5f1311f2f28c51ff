"""Where public pretrained weights come from: a folder if one is named, else Hugging Face."""

import os
from pathlib import Path

from inference.errors import WeightsMissing

SAM = "facebook/sam-vit-base"
DINOV2 = "timm/vit_small_patch14_dinov2.lvd142m"
EFFICIENTNET_B3 = "timm/efficientnet_b3.ra2_in1k"
RESNET_34 = "timm/resnet34.a1_in1k"
VGG_16 = "timm/vgg16.tv_in1k"

ALWAYS_NEEDED = (SAM, DINOV2)  # the others serve only the published recipes

# Pinned, so that every site has the same weights, and so that a cached copy is used without a request.
REVISIONS = {
    SAM: "70c1a07f894ebb5b307fd9eaaee97b9dfc16068f",
    DINOV2: "4610ca143709d58a633b6397a74412c2c3842454",
    EFFICIENTNET_B3: "0366a75518620e0f2077789202073759f2d61393",
    RESNET_34: "0e8757122c4c09b15fb9300c0fd09b3fe89e28bf",
    VGG_16: "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
}


def weights_file(name: str) -> Path:
    if folder := os.environ.get("WARDROUND_WEIGHTS"):
        path = Path(folder, name, "model.safetensors")
        if not path.is_file():
            raise WeightsMissing(f"The weights of {name} are missing. Put its model.safetensors at {path}.")
        return path
    from huggingface_hub import hf_hub_download  # slow to import, and every command imports this module

    try:
        return Path(hf_hub_download(name, "model.safetensors", revision=REVISIONS[name]))
    except OSError as error:
        raise WeightsMissing(
            f"The weights of {name} could not be fetched from Hugging Face. "
            "Allow the download, or set WARDROUND_WEIGHTS to a folder that holds them."
        ) from error
