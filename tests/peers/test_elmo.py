"""ELMo's vectors and gradients against PyTorch's convolutions and projected LSTM."""

import json
import subprocess

import pytest
import torch
from safetensors.torch import load_file
from torch.nn import functional

SENTENCES = [["Call", "`", "os.path.join()", "`", "on", "a", "naïve", "list"], ["a"], ["x" * 30 + "y" * 30, "", "on"]]


def linear(rows, weights, name):
    return functional.linear(rows, weights[f"{name}.weight"], weights[f"{name}.bias"])


def word_vector(word, weights, shape):
    text, name, pooled = word.encode(), "elmo.characters", []
    spelling = [0xF8, *text[:24], *text[24:][-24:], 0xF9]
    for width, count in enumerate(shape["filters"], 1):
        embedded = weights[f"{name}.bytes.weight"][spelling + [0xFA] * (width - len(spelling))].T
        kernel = weights[f"{name}.filters.{width}.weight"].view(count, width, -1).transpose(1, 2)
        pooled.append(functional.conv1d(embedded, kernel, weights[f"{name}.filters.{width}.bias"]).amax(1).relu())
    vector = torch.cat(pooled)
    for layer in range(shape["highways"]):
        changed, gates = linear(vector, weights, f"{name}.highways.{layer}").chunk(2)
        vector = torch.lerp(changed.relu(), vector, gates.sigmoid())
    vector = linear(vector, weights, f"{name}.projection")
    return functional.layer_norm(vector, vector.shape, weights[f"{name}.norm.weight"])


def lstm(rows, weights, name, shape):
    cells, size = shape["cells"], shape["projection"]
    own = {
        "weight_ih_l0": weights[f"{name}.input.weight"],
        "bias_ih_l0": weights[f"{name}.input.bias"],
        "weight_hh_l0": weights[f"{name}.recurrent.weight"],
        "bias_hh_l0": torch.tensor([0.0, 1.0, 0.0, 0.0]).repeat_interleave(cells),
        "weight_hr_l0": weights[f"{name}.projection.weight"],
    }
    return torch.func.functional_call(torch.nn.LSTM(size, cells, proj_size=size), own, rows)[0]


def all_layers(words, weights, shape):
    vectors, layers = torch.stack([word_vector(word, weights, shape["characters"]) for word in words]), []
    for direction, flips in [("forward", []), ("backward", [0])]:
        first = lstm(vectors.flip(flips), weights, f"elmo.{direction}.0", shape)
        second = first + lstm(first, weights, f"elmo.{direction}.1", shape)
        layers += [vectors, first.flip(flips), second.flip(flips)]
    return torch.cat(layers, 1)


@pytest.mark.filterwarnings("ignore:LSTM with projections")
def test_vectors_and_gradients(stackmill, examples, tmp_path):
    # PyTorch takes only a projection that is narrower than the cells.
    sizes = ["--set=elmo.model.characters.filters=[4,4,8,8,8]", "--set=elmo.model.cells=40"]
    stackmill("run", "demo", "elmo", "--root", tmp_path, *sizes)
    folder, request, out = tmp_path / "checkpoints/demo/elmo", tmp_path / "sentences.json", tmp_path / "out"
    request.write_text(json.dumps(SENTENCES))
    subprocess.run([examples / "elmo_probe", folder, request, out], check=True)
    ours, shape = load_file(out), json.loads((folder / "config.json").read_text())["shape"]
    weights = {name: tensor.requires_grad_() for name, tensor in load_file(folder / "model.safetensors").items()}
    layers = torch.cat([all_layers(words, weights, shape) for words in SENTENCES])
    layers.tanh().sum().backward()
    torch.testing.assert_close(ours.pop("layers"), layers, atol=1e-4, rtol=1e-4)
    assert set(weights) - set(ours) == {"softmax.weight"}
    for name, gradient in ours.items():
        torch.testing.assert_close(gradient, weights[name].grad, atol=1e-3, rtol=1e-3, msg=name)
