"""The encoder, its heads, its gradients and its optimizer against transformers and PyTorch.

Our side is `probes/probe.rs`, which packs all sequences into one batch. transformers gets them one at a time.
"""

import json
import random

import pytest
import torch
import transformers
from torch.nn.functional import cross_entropy

# Bounds on the norm of a difference, over the norm of transformers' tensor.
F32, FAST = 1e-4, 5e-2
PIECES, CLASSES = 97, 7
# Odd sizes leave a remainder in every tile. The longest sequence spans several of ModernBERT's windows.
LENGTHS = [5, 131, 2, 37]
SHAPE = {
    "vocab_size": PIECES,
    "hidden_size": 42,
    "intermediate_size": 70,
    "num_hidden_layers": 3,
    "num_attention_heads": 3,
    "max_position_embeddings": 133,
    "num_labels": CLASSES,
    "pad_token_id": 1,
    "bos_token_id": 0,
    "eos_token_id": 2,
}
MODERN = {"local_attention": 12, "global_attn_every_n_layers": 2, "cls_token_id": 0, "sep_token_id": 2}
BIASED = {"attention_bias": True, "mlp_bias": True, "norm_bias": True, "classifier_bias": True}
CONFIGS = {
    "bert": ("bert", {}),
    "bert-untied": ("bert", {"tie_word_embeddings": False}),
    "roberta": ("roberta", {"type_vocab_size": 1, "layer_norm_eps": 1e-2}),
    "xlm-roberta": ("xlm-roberta", {"type_vocab_size": 1}),
    "modernbert": ("modernbert", MODERN),
    "modernbert-biased-untied": ("modernbert", MODERN | BIASED | {"tie_word_embeddings": False}),
}
MODELS = [("bert", "PreTraining"), *((name, task) for name in CONFIGS for task in ["MaskedLM", "TokenClassification"])]
HUB_MODELS = {
    "sentence-transformers/all-MiniLM-L6-v2": "AutoModel",
    "answerdotai/ModernBERT-base": "AutoModelForMaskedLM",
    "FacebookAI/roberta-base": "AutoModelForMaskedLM",
    "FacebookAI/xlm-roberta-base": "AutoModelForMaskedLM",
}
WORDS = ["Call", "np.reshape()", "on", "the", "naïve", "ArrayList", "in", "Python", "3.12", "."]


def saved_model(name, task, folder):
    torch.manual_seed(1)
    kind, settings = CONFIGS[name]
    config = transformers.AutoConfig.for_model(kind, **SHAPE, **settings)
    model = getattr(transformers, f"AutoModelFor{task}").from_config(config).eval()
    # Fresh biases are 0, gains are 1 and attention is flat, which would hide faults in all three.
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.15 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    return model


def random_sequences(task, lengths=LENGTHS):
    """Each has as many targets, so that our next-sentence loss, weighted by them, is transformers' plain mean."""
    generator, classes = random.Random(2), CLASSES if task == "TokenClassification" else PIECES
    sequences = []
    for index, length in enumerate(lengths):
        targets = [(at, generator.randrange(classes)) for at in generator.sample(range(length), 2)]
        pair = {"second_segment": length // 2, "second_follows": index % 2 == 0} if task == "PreTraining" else {}
        sequences.append({"ids": generator.choices(range(3, PIECES), k=length), "targets": targets} | pair)
    return sequences


def outputs_of(model, sequence):
    ids, inputs = torch.tensor([sequence["ids"]]), {}
    if "second_segment" in sequence:
        inputs["token_type_ids"] = (torch.arange(ids.numel()) >= sequence["second_segment"]).long()[None]
        inputs["next_sentence_label"] = torch.tensor([int(not sequence["second_follows"])])
    labels = torch.full_like(ids, -100)
    for at, target in sequence["targets"]:
        labels[0, at] = target
    outputs = model(input_ids=ids, labels=labels, **inputs)
    if "second_segment" in sequence:
        logits = {"logits": outputs.prediction_logits[0], "next_sentence_logits": outputs.seq_relationship_logits}
        return logits | {"loss": outputs.loss}
    return {"logits": outputs.logits[0], "loss": cross_entropy(outputs.logits[0], labels[0])}


def reference(model, sequences):
    each = [outputs_of(model, sequence) for sequence in sequences]
    logits = {name: torch.cat([outputs[name] for outputs in each]) for name in each[0] if name != "loss"}
    return logits | {"loss": torch.stack([outputs["loss"] for outputs in each]).mean()}


def assert_close(ours, theirs, bound):
    # The gradient of a key's bias is 0 but for rounding, so it is measured against the other tensors.
    floor = 0.05 * torch.stack([tensor.norm() for tensor in theirs.values()]).median()
    errors = {}
    for name, tensor in theirs.items():
        assert ours[name].shape == tensor.shape, name
        scale = floor if name.endswith("key.bias") else tensor.norm()
        errors[name] = ((ours[name] - tensor).norm() / scale).item()
    print(f"largest error {max(errors.values()):.1e}")
    assert {name: error for name, error in errors.items() if not error < bound} == {}


def loaded_whole(auto_class, folder):
    model, loading = getattr(transformers, auto_class).from_pretrained(folder, output_loading_info=True)
    assert {kind: keys for kind, keys in loading.items() if keys} == {}
    assert json.loads((folder / "config.json").read_text())["architectures"] == [type(model).__name__]
    return model.eval()


@pytest.mark.parametrize("fast", [False, True], ids=["f32", "fast"])
@pytest.mark.parametrize(("name", "task"), MODELS)
def test_logits_and_every_gradient(probe, tmp_path, name, task, fast):
    model, sequences = saved_model(name, task, tmp_path), random_sequences(task)
    ours = probe(tmp_path, sequences=sequences, fast=fast, classes=CLASSES if task == "TokenClassification" else None)
    theirs = reference(model, sequences)
    assert_close(ours, theirs, FAST if fast else F32)

    theirs["loss"].backward()
    # A tied tensor has two names, and either may come first.
    names = {parameter: key for key, parameter in model.named_parameters(remove_duplicate=False) if key in ours}
    trained = ((key, parameter) for key, parameter in model.named_parameters() if parameter.grad is not None)
    gradients = {names.get(parameter, key): parameter.grad for key, parameter in trained}
    assert set(ours) - {"ids", "hidden", *theirs} == set(gradients)
    assert_close(ours, gradients, FAST if fast else F32)


@pytest.mark.parametrize(("name", "clip"), [("bert", 0.5), ("modernbert", 0)])
def test_steps_follow_adamw_with_clipping_accumulation_and_a_schedule(probe, tmp_path, name, clip):
    model, sequences = saved_model(name, "MaskedLM", tmp_path), random_sequences("MaskedLM")
    # With the usual epsilon, Adam would take full steps along gradients that are only rounding.
    settings = {"weight_decay": 0.3, "clip": clip, "beta1": 0.8, "beta2": 0.95, "epsilon": 1e-4, "pass_pieces": 40}
    training = {"steps": 8, "warmup": 0.25, "learning_rate": 2e-3, "settings": settings}
    ours = probe(tmp_path, sequences=sequences, training=training)

    start = {key: parameter.detach().clone() for key, parameter in model.named_parameters()}
    matrices, vectors = ([parameter for parameter in model.parameters() if parameter.dim() == dim] for dim in [2, 1])
    groups = [{"params": matrices, "weight_decay": 0.3}, {"params": vectors, "weight_decay": 0}]
    optimizer = torch.optim.AdamW(groups, betas=(0.8, 0.95), eps=1e-4)
    for share in [1 / 2, 1, 1, 5 / 6, 4 / 6, 3 / 6, 2 / 6, 1 / 6]:
        for group in optimizer.param_groups:
            group["lr"] = 2e-3 * share
        optimizer.zero_grad()
        reference(model, sequences)["loss"].backward()
        if clip:
            assert torch.nn.utils.clip_grad_norm_(model.parameters(), clip) > clip
        optimizer.step()
    moves = {key: parameter.detach() - start[key] for key, parameter in model.named_parameters()}
    assert_close({key: ours[key] - start[key] for key in start}, moves, 10 * F32)


@pytest.mark.parametrize(("architecture", "task"), [MODELS[0], ("bert", "MaskedLM"), ("modernbert", "MaskedLM")])
def test_trained_folders_load_in_transformers(stackmill, probe, tmp_path, architecture, task):
    (tmp_path / "job.toml").write_text(f"""
        dump = "@sample/Posts.xml"
        data = "@sample"
        vocab.size = 512
        finetune = {{ epochs = 1, learning_rate = 3e-3 }}
        [pretrain]
        model = {{ architecture = "{architecture}", layers = 2, hidden = 32, heads = 2, intermediate = 48 }}
        steps = 20
        batch_size = 4
        learning_rate = 1e-2
        next_sentence = {json.dumps(task == "PreTraining")}
    """)
    stackmill("run", tmp_path / "job.toml", "finetune", "--root", tmp_path)
    encoder, tagger = tmp_path / "checkpoints/job/pretrain", tmp_path / "checkpoints/job/finetune"
    sequences = random_sequences(task, [9, 150])
    theirs = reference(loaded_whole(f"AutoModelFor{task}", encoder), sequences)
    assert_close(probe(encoder, sequences=sequences), theirs, F32)

    model, labels = loaded_whole("AutoModelForTokenClassification", tagger), (tagger / "labels.txt").read_text().split()
    assert model.config.id2label == dict(enumerate(labels))
    ours = probe(tagger, words=WORDS, classes=len(labels))
    inputs = transformers.AutoTokenizer.from_pretrained(tagger)(" ".join(WORDS), return_tensors="pt")
    assert ours["ids"].tolist() == inputs.input_ids[0].tolist()
    assert_close(ours, {"logits": model(**inputs).logits[0]}, F32)


@pytest.mark.parametrize("name", HUB_MODELS)
@torch.no_grad()
def test_a_hub_model_gives_the_same_ids_and_outputs(probe, name):
    model = getattr(transformers, HUB_MODELS[name]).from_pretrained(name, dtype=torch.float32).eval()
    # XLM-R's tokenizer starts each word with a space, even a full stop.
    text = " " + " ".join(WORDS[:-1]) + (" ." if "xlm" in name else ".")
    ids = transformers.AutoTokenizer.from_pretrained(name)(text, return_tensors="pt").input_ids
    theirs = {"hidden": model.base_model(input_ids=ids).last_hidden_state[0]}
    if model is not model.base_model:
        theirs["logits"] = model(input_ids=ids).logits[0]
    for fast, bound in [(False, F32), (True, FAST)]:
        ours = probe(name, words=WORDS, fast=fast)
        assert ours["ids"].tolist() == ids[0].tolist()
        assert_close(ours, theirs, bound)
