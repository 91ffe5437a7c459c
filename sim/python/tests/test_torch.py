"""PyTorch modules, against PyTorch itself. These are skipped without torch."""

import copy

import pytest

import quartile

torch = pytest.importorskip("torch")
nn = torch.nn


def test_importing_quartile_and_jitting_a_function_does_not_import_torch(python):
    python("import sys, quartile; quartile.jit(lambda x: x + 1)(1.0); assert 'torch' not in sys.modules")


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.features = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2))
        self.head = nn.Linear(8, 5)

    def forward(self, images, scale=1.0, offset=None):
        logits = self.head(self.features(images).mean((2, 3))) * scale + torch.arange(5)
        return {"logits": logits if offset is None else logits + offset, "labels": logits.argmax(1)}


def test_a_module_takes_and_gives_tensors_and_its_scopes_are_its_modules():
    net = Net().eval()
    images, offset = torch.randn(2, 3, 13, 13), torch.randn(5)
    simulated = quartile.jit(net, host="error")
    for options in ({}, {"scale": 2.0, "offset": offset}):
        torch.testing.assert_close(simulated(images, **options), net(images, **options))
    steps = simulated.last_report["steps"]
    assert {"features/0", "features/3", "head"} <= {step.get("scope") for step in steps}
    assert not any("aten" in (step.get("scope") or "") for step in steps)
    line = Net.forward.__code__.co_firstlineno + 1
    assert all(step["source"].endswith(f"test_torch.py:{line}") for step in steps if step.get("scope") == "head")


def test_parameters_are_sent_once_and_again_when_they_change():
    layer, x = nn.Linear(64, 64), torch.randn(4, 64)
    simulated = quartile.jit(layer)
    simulated(x), simulated(x)
    assert simulated.last_report["host"]["bytes_to_tiles"] == 4 * x.numel()
    layer.weight.data.mul_(2)
    torch.testing.assert_close(simulated(x), layer(x))
    layer.half()
    torch.testing.assert_close(simulated(x.half()), layer(x.half()), atol=0.01, rtol=0.01)


def test_a_module_in_training_updates_its_buffers_and_draws_anew():
    net, images = Net(), torch.randn(4, 3, 9, 9)
    twin = copy.deepcopy(net)
    simulated = quartile.jit(net, host="error")
    for _ in range(2):
        torch.testing.assert_close(simulated(images), twin(images))
    torch.testing.assert_close(net.state_dict(), twin.state_dict())

    dropout = quartile.jit(nn.Dropout(0.25), host="error")
    torch.manual_seed(1)
    first, second = dropout(torch.ones(4000)), dropout(torch.ones(4000))
    torch.manual_seed(1)
    assert torch.equal(first, dropout(torch.ones(4000))) and not torch.equal(first, second)
    assert 900 < (first == 0).sum() < 1100


def test_a_transposed_convolution_keeps_its_groups_apart():
    layer, x = (
        nn.ConvTranspose2d(4, 6, (3, 2), (2, 3), (3, 0), (1, 2), groups=2, dilation=(1, 2)),
        torch.randn(2, 4, 5, 6),
    )
    torch.testing.assert_close(quartile.jit(layer, host="error")(x), layer(x))


def test_a_module_with_no_weights_yet_has_a_report():
    with torch.device("meta"):
        layer, x = nn.Linear(512, 256), torch.empty(8, 512)
    assert quartile.jit(layer).report(x)["flops"]["total"] == 2 * 8 * 512 * 256


def test_a_transformer_gives_its_own_classes_and_goes_on_from_its_cache():
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": 4}
    model = transformers.LlamaForCausalLM(
        transformers.LlamaConfig(vocab_size=50, tie_word_embeddings=True, **sizes)
    ).eval()
    tokens = torch.randint(50, (2, 6))
    simulated = quartile.jit(model, host="error")
    first = simulated(input_ids=tokens[:, :5], attention_mask=torch.ones(2, 5, dtype=torch.long))
    assert type(first) is type(model(tokens))
    second = simulated(tokens[:, 5:], past_key_values=first.past_key_values)
    torch.testing.assert_close(torch.cat([first.logits, second.logits], 1), model(tokens).logits)
    assert first.past_key_values.get_seq_length() == 6


class Lambda(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def test_what_cannot_be_traced_is_named_with_its_line():
    x = torch.ones(3)
    with pytest.raises(quartile.NotModelledError, match=r"torchax lacks an operation at .*test_torch.py:\d+.*airy"):
        quartile.jit(Lambda(lambda x: torch.special.airy_ai(x) + 1))(x)
    with pytest.raises(quartile.NotModelledError, match=r"needs a tensor's values at .*test_torch.py:\d+"):
        quartile.jit(Lambda(lambda x: x if x.sum() > 0 else -x))(x)
    with pytest.raises(quartile.InvalidError, match="argument 0 is float64"):
        quartile.jit(nn.ReLU())(x.double())
    with pytest.raises(quartile.InvalidError, match="cannot hold"):
        quartile.jit(nn.ReLU())(torch.tensor([2**40]))


def test_a_torch_of_another_version_is_told_what_to_install(python):
    done = python("import torch, quartile; torch.__version__ = '2.13.0'; quartile.jit(torch.nn.ReLU())", status=1)
    assert "this is 2.13.0" in done.stderr and "pip install 'quartile[torch]'" in done.stderr


def test_a_module_is_calibrated_and_studied_by_its_modules():
    net, images = Net().eval(), torch.randn(4, 3, 13, 13)
    scales = quartile.calibrate(net, [(images,), {"images": images[:2]}])

    def measure(outputs, reference):
        return torch.dist(outputs["logits"], reference["logits"])

    study = quartile.study(net, images, scales=scales, measure=measure)
    assert {scope["name"] for scope in study["by_scope"]} == {"features/0", "head"}
    rounded = quartile.jit(net, products={"head": "float8_143"}, scales=scales)
    [head] = (scope for scope in study["by_scope"] if scope["name"] == "head")
    assert measure(rounded(images), net(images)).item() == pytest.approx(head["error"], rel=1e-3)
