"""transformers loads some wrong folders without a word, so each test compares what the model computes."""

import subprocess
from pathlib import Path

import pytest
import torch
import transformers
from huggingface_hub import snapshot_download
from safetensors.torch import load_file

QUARTILE = Path(__file__).parents[2] / "target/release/quartile"
TOKENS = torch.arange(3, 19).reshape(1, -1)
PROSE = """The ferry left the harbour a little after six, while the town was still asleep. Most of the passengers stayed
inside, where it was warm and the coffee was free, but a few stood at the rail and watched the lighthouse grow smaller.
The crossing takes three hours in good weather. In winter it can take five, and on some days the boat does not sail at
all, so the people who live on the island keep their cupboards full and make no firm plans. There is one shop, one
school and one doctor, who also looks after the sheep. Visitors often ask whether it is lonely. The usual answer is that
it is hard to be lonely in a place where everyone knows what you had for dinner. By the time the cliffs came into view
the sun had risen, the wind had dropped, and the crew were already coiling the ropes for the landing."""


def download(name):
    return snapshot_download(name, allow_patterns=["*.json", "model*.safetensors", "*.txt"])


def cast_and_decode(source, folder, *options):
    """Returns the folders of the fp8 model and of quartile's own decoding of it."""
    fp8, decoded = folder / "fp8", folder / "decoded"
    to = [] if "--to" in options else ["--to", "float8_e4m3fn"]
    for arguments in ([source, fp8, *to, *options], [fp8, decoded, "--to", "float32"]):
        subprocess.run([QUARTILE, "cast", *arguments], check=True, stdout=subprocess.DEVNULL)
    return fp8, decoded


def first_output(kind, folder, dtype=torch.float32, **inputs):
    torch.manual_seed(0)
    with torch.no_grad():
        return kind.from_pretrained(folder, dtype=dtype).eval()(**inputs)[0]


def assert_runs_as_decoded(kind, source, folder, options=(), **inputs):
    fp8, decoded = cast_and_decode(source, folder, *options)
    got = first_output(kind, fp8, **inputs)
    assert torch.equal(got, first_output(kind, decoded, **inputs))
    assert not torch.equal(got, first_output(kind, source, **inputs))
    return fp8


@pytest.mark.parametrize(
    "options",
    ["", "--scales tensor", "--scales block=128x128", "--scales block=1x64", "--exclude *.0.mlp.*"],
)
def test_a_language_model_keeps_its_perplexity(tmp_path, options):
    source, kind = download("HuggingFaceTB/SmolLM2-135M-Instruct"), transformers.AutoModelForCausalLM
    tokens = transformers.AutoTokenizer.from_pretrained(source)(" ".join(PROSE.split()), return_tensors="pt").input_ids
    fp8 = assert_runs_as_decoded(kind, source, tmp_path, options.split(), input_ids=tokens)
    before, after = (first_output(kind, model, input_ids=tokens, labels=tokens).exp() for model in (source, fp8))
    print(f"perplexity {before:.2f}, then {after:.2f}: {after / before - 1:+.2%}, on {tokens.numel()} tokens")
    assert after < 1.02 * before


@pytest.mark.parametrize(
    "name, kind, inputs",
    [
        ("sentence-transformers/all-MiniLM-L6-v2", "AutoModel", {"input_ids": TOKENS}),
        ("google-bert/bert-base-uncased", "AutoModelForMaskedLM", {"input_ids": TOKENS}),
        ("google-bert/bert-base-uncased", "AutoModel", {"input_ids": TOKENS}),
        ("distilbert/distilbert-base-uncased", "AutoModelForMaskedLM", {"input_ids": TOKENS}),
        ("google-t5/t5-small", "AutoModelForSeq2SeqLM", {"input_ids": TOKENS, "decoder_input_ids": TOKENS}),
        ("google/flan-t5-small", "AutoModelForSeq2SeqLM", {"input_ids": TOKENS, "decoder_input_ids": TOKENS}),
        (
            "google/vit-base-patch16-224",
            "AutoModelForImageClassification",
            {"pixel_values": torch.rand(1, 3, 224, 224)},
        ),
        (
            "openai/whisper-tiny",
            "AutoModelForSpeechSeq2Seq",
            {"input_features": torch.rand(1, 80, 3000), "decoder_input_ids": TOKENS},
        ),
    ],
)
@pytest.mark.parametrize("options", ["", "--exclude *.1.*"])
def test_published_models_run_as_they_decode(tmp_path, name, kind, inputs, options):
    if options and "/vit" in name:
        pytest.skip("quartile refuses to leave out a layer that transformers renames")
    assert_runs_as_decoded(getattr(transformers, kind), download(name), tmp_path, options.split(), **inputs)


def test_float8_143_is_rounded_again_as_it_is_loaded(tmp_path):
    source = download("sentence-transformers/all-MiniLM-L6-v2")
    fp8, _ = cast_and_decode(source, tmp_path, "--to", "float8_143")
    name = "encoder.layer.0.output.dense.weight"
    loaded = transformers.AutoModel.from_pretrained(fp8, dtype=torch.float32)
    loaded(input_ids=TOKENS)
    stored = load_file(fp8 / "model.safetensors")
    rounded_again = stored[name].float().to(torch.float8_e4m3fn).float()
    assert torch.equal(loaded.state_dict()[name].float(), rounded_again * stored[f"{name}_scale"])
    assert not torch.equal(rounded_again, stored[name].float())


KIN = "mistral qwen2 qwen3 gemma gemma2 gemma3_text phi3 olmo olmo2 granite smollm3 roberta xlm-roberta opt bart"
EXPERTS = "mixtral qwen2_moe qwen3_moe"


SIZES = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2, "vocab_size": 50, "pad_token_id": 0}
HEADS = {"num_attention_heads": 4, "num_key_value_heads": 4, "head_dim": 16}
CAUSAL = transformers.AutoModelForCausalLM


def small_model(folder, model_type):
    experts = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 32}
    more = experts if model_type.endswith("_moe") else {"decoder_layers": 2}
    model = CAUSAL.from_config(transformers.AutoConfig.for_model(model_type, **SIZES, **HEADS, **more))
    model.save_pretrained(folder / "source", max_shard_size="100KB")
    return folder / "source"


@pytest.mark.parametrize("options", ["", "--include *.weight", "--scales tensor", "--exclude *layers.0.*"])
@pytest.mark.parametrize("model_type", [*KIN.split(), *EXPERTS.split()])
def test_small_random_models_in_shards_run_as_they_decode(tmp_path, model_type, options):
    if "bert" in model_type:
        options = options.replace("layers", "layer")
    assert_runs_as_decoded(CAUSAL, small_model(tmp_path, model_type), tmp_path, options.split(), input_ids=TOKENS)


@pytest.mark.parametrize("options", ["", "--exclude *layers.0.*"])
def test_gemma_3_keeps_its_vision_tower_wide(tmp_path, options):
    vision = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 1, "num_attention_heads": 2}
    vision |= {"image_size": 28, "patch_size": 14}
    config = transformers.Gemma3Config(
        text_config=SIZES | HEADS, vision_config=vision, mm_tokens_per_image=1, image_token_index=5
    )
    kind = transformers.AutoModelForImageTextToText
    model = kind.from_config(config)
    torch.nn.init.normal_(model.model.multi_modal_projector.mm_input_projection_weight)
    model.save_pretrained(tmp_path / "source")
    inputs = {"input_ids": TOKENS, "pixel_values": torch.rand(1, 3, 28, 28)}
    assert_runs_as_decoded(kind, tmp_path / "source", tmp_path, options.split(), **inputs)


@pytest.mark.parametrize("scales", ["tensor", "row", "block=32x32"])
def test_a_model_that_is_fp8_already_computes_the_same_after_another_cast(tmp_path, scales):
    fp8, _ = cast_and_decode(small_model(tmp_path, "llama"), tmp_path, "--scales", scales)
    (tmp_path / "again").mkdir()
    again, _ = cast_and_decode(fp8, tmp_path / "again")
    assert torch.equal(*(first_output(CAUSAL, model, input_ids=TOKENS) for model in (fp8, again)))
