import torch
from safetensors.torch import load_file

from inference.prepared import SIZE
from inference.preprocessing import sam
from inference.preprocessing.tuning.fitting import Encoded, fit


def test_an_image_gets_the_same_logits_alone_and_in_a_batch():
    torch.manual_seed(0)
    segmenter, images = sam.Segmenter().eval(), torch.rand(2, SIZE, SIZE)

    with torch.inference_mode():
        together, alone = segmenter(images), segmenter(images[1:])

    assert together.shape == (2, len(sam.Region), SIZE, SIZE)
    torch.testing.assert_close(together[1:], alone, atol=1e-4, rtol=1e-4)
    assert not torch.allclose(together[0], together[1], atol=1e-3)


def test_tuning_changes_exactly_the_tensors_that_are_shipped():
    segmenter = sam.pretrained().to(sam.device())
    before = {name: tensor.clone() for name, tensor in segmenter.state_dict().items()}
    example = Encoded(torch.randn(sam.GRID, sam.GRID, 768), torch.ones(SIZE // 2, SIZE // 2), sam.Region.BRAIN)

    tuned = fit(segmenter, [example] * sam.BATCH, epochs=2)

    changed = {name for name, tensor in segmenter.state_dict().items() if not torch.equal(tensor, before[name])}
    assert "image_encoder.neck.0.weight" in changed
    assert changed <= tuned.keys() == load_file(sam.TUNED).keys()
    assert torch.equal(sam.pretrained().image_encoder.neck[0].weight, before["image_encoder.neck.0.weight"].cpu())
