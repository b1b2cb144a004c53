"""Low-rank adapters against the same layers in PyTorch, whose autograd sees only `weight + up @ down`."""

import pytest
import torch
from safetensors.torch import load_file, save_file
from test_encoder import CLASSES, F32, assert_close, random_sequences, reference, saved_model
from torch.nn.utils import parametrize

RANK = 5


class LowRank(torch.nn.Module):
    def __init__(self, outputs, inputs):
        super().__init__()
        self.down = torch.nn.Parameter(0.2 * torch.randn(RANK, inputs))
        self.up = torch.nn.Parameter(0.2 * torch.randn(outputs, RANK))

    def forward(self, weight):
        return weight + self.up @ self.down


@pytest.mark.parametrize("name", ["bert", "modernbert", "modernbert-biased-untied"])
def test_logits_gradients_and_merging(probe, tmp_path, name):
    model, sequences = saved_model(name, "TokenClassification", tmp_path), random_sequences("TokenClassification")
    learning = {key: tensor for key, tensor in model.named_parameters() if tensor.dim() == 1}
    adapters, frozen = {}, []
    for key, layer in list(model.named_modules()):
        if isinstance(layer, torch.nn.Linear) and key.startswith(model.base_model_prefix):
            adapter = LowRank(*layer.weight.shape)
            parametrize.register_parametrization(layer, "weight", adapter)
            adapters |= {f"{key}.lora_A.weight": adapter.down, f"{key}.lora_B.weight": adapter.up}
            frozen.append(f"{key}.weight")
    path = tmp_path / "model.safetensors"
    save_file({key: tensor.detach().clone() for key, tensor in (load_file(path) | adapters).items()}, path)

    theirs = reference(model, sequences)
    assert_close(probe(tmp_path, sequences=sequences, classes=CLASSES), theirs, F32)
    ours = probe(tmp_path, sequences=sequences, classes=CLASSES, adapter_rank=RANK)
    assert_close(ours, theirs, F32)
    theirs["loss"].backward()
    assert_close(ours, {key: tensor.grad for key, tensor in (learning | adapters).items()}, F32)
    assert frozen and not any(ours[key].any() for key in frozen)
