//! The layout that transformers loads: which tensors are linear layers, and the config that says so.
//!
//! transformers loads some wrong folders without a word, and then computes nonsense. Those are refused here.

use quartile_core::DataType;
use serde_json::{Value, json};

use super::checkpoint::Checkpoint;
use super::jobs::Jobs;
use super::names::{self, leaf};
use super::{FileCast, Scales};
use crate::error::ensure;
use crate::files::entry::Entry;
use crate::{Error, Result};

/// Models whose linear layers have the same names.
struct Family {
    model_types: &'static [&'static str],
    /// How the names of those modules end.
    linears: &'static [&'static str],
}

const FAMILIES: [Family; 6] = [
    Family {
        model_types: &[
            "llama",
            "mistral",
            "qwen2",
            "qwen3",
            "gemma",
            "gemma2",
            "gemma3_text",
            "phi3",
            "olmo",
            "olmo2",
            "granite",
            "smollm3",
        ],
        linears: &[
            "q_proj",
            "k_proj",
            "v_proj",
            "qkv_proj",
            "o_proj",
            "gate_proj",
            "up_proj",
            "gate_up_proj",
            "down_proj",
        ],
    },
    Family {
        model_types: &["bert", "roberta", "xlm-roberta"],
        linears: &[
            "query",
            "key",
            "value",
            "output.dense",
            "intermediate.dense",
        ],
    },
    Family {
        model_types: &["distilbert"],
        linears: &["q_lin", "k_lin", "v_lin", "out_lin", "lin1", "lin2"],
    },
    Family {
        model_types: &["t5"],
        linears: &["q", "k", "v", "o", "wi", "wi_0", "wi_1", "wo"],
    },
    Family {
        model_types: &["vit"],
        linears: &[
            "query",
            "key",
            "value",
            "output.dense",
            "intermediate.dense",
            "q_proj",
            "k_proj",
            "v_proj",
            "o_proj",
            "fc1",
            "fc2",
        ],
    },
    Family {
        model_types: &["whisper"],
        linears: &["q_proj", "k_proj", "v_proj", "out_proj", "fc1", "fc2"],
    },
];

/// Their layers are `Conv1D`, which is no `Linear`, so their scales would be ignored.
const WITHOUT_LINEARS: [&str; 4] = ["gpt2", "openai-gpt", "imagegpt", "decision_transformer"];

/// transformers renames their layers as it loads them, so the config cannot name one that is left as it is.
const RENAMED_ON_LOADING: [&str; 1] = ["vit"];

/// What a model with a head calls the rest of itself. Loading adds or drops that, to suit the class.
const BASE_MODELS: [&str; 6] = [
    "model.",
    "transformer.",
    "bert.",
    "roberta.",
    "distilbert.",
    "vit.",
];

/// How the names of output heads end. One that is tied, or new, is in the model but not in its files.
const HEADS: [&str; 13] = [
    "lm_head",
    "proj_out",
    "classifier",
    "pre_classifier",
    "score",
    "qa_outputs",
    "pooler.dense",
    "predictions.decoder",
    "lm_head.decoder",
    "seq_relationship",
    "vocab_projector",
    "embed_out",
    "classifier.out_proj",
];
const EMBEDDING_WORDS: [&str; 5] = ["embed", "wte", "wpe", "shared", "relative_attention_bias"];

fn ends_with_parts(module: &str, ending: &str) -> bool {
    module
        .strip_suffix(ending)
        .is_some_and(|start| start.is_empty() || start.ends_with('.'))
}

/// The module of a tensor that could be a linear layer's weight.
fn module_of(entry: &Entry) -> Option<String> {
    names::decoded(&entry.name)
        .strip_suffix(".weight")
        .filter(|_| entry.shape.len() == 2)
        .map(String::from)
}

pub(super) fn check_options(options: &FileCast) -> Result<()> {
    let to = options.to;
    ensure!(
        matches!(to, DataType::Float8E4M3Fn | DataType::Float8F143),
        "transformers does not run {to} weights in the compressed-tensors layout; use float8_e4m3fn"
    );
    ensure!(
        options.chosen_scales() != Some(Scales::Mx),
        "transformers runs MX scales only in bfloat16, and fails in float32; use --scales row, or --layout quartile"
    );
    ensure!(
        !options.keeps_codes,
        "--keep-codes writes quartile's own layout"
    );
    Ok(())
}

/// Tells a model's linear layers from its other tensors.
pub(super) struct Linears {
    /// `None` if the user names them.
    family: Option<&'static Family>,
    model_type: String,
}

impl Linears {
    pub fn new(options: &FileCast, checkpoint: &Checkpoint) -> Result<Self> {
        ensure!(
            checkpoint.folder.is_some() && checkpoint.config.exists(),
            "--layout compressed-tensors needs a model's folder, with its config.json"
        );
        ensure!(
            checkpoint
                .folder
                .as_ref()
                .is_some_and(|folder| folder.is_as_transformers_loads),
            "transformers would not load these weights, which are neither model.safetensors nor the shards of its index; rename them, or use --layout quartile"
        );
        let model_type = checkpoint
            .config
            .get("model_type")
            .and_then(Value::as_str)
            .unwrap_or("unnamed");
        ensure!(
            !WITHOUT_LINEARS.contains(&model_type),
            "the layers of a `{model_type}` model are Conv1D, whose scales transformers would ignore; use --layout quartile"
        );
        let family = FAMILIES
            .iter()
            .find(|family| family.model_types.contains(&model_type));
        if family.is_none() && options.include.is_empty() {
            return Err(Error::invalid(format!(
                "a file does not say which tensors are linear layers, and quartile does not know those of a `{model_type}` model; name their weights with --include, as in --include '*_proj.weight'"
            )));
        }
        Ok(Self {
            family,
            model_type: model_type.into(),
        })
    }

    /// Whether this linear layer can stay as it is.
    pub fn check_left(&self, entry: &Entry) -> Result<()> {
        let Self { model_type, .. } = self;
        ensure!(
            !RENAMED_ON_LOADING.contains(&model_type.as_str()),
            "transformers renames the layers of a `{model_type}` model, and would compute NaN if `{}` were left out; cast them all",
            entry.name
        );
        Ok(())
    }

    pub fn notices(&self, options: &FileCast) -> Vec<String> {
        let unknown = self.family.is_none().then(|| {
            format!("quartile does not know `{}` models, so compare this one's outputs with the original's: transformers says nothing if a layer is not what --include took it for", self.model_type)
        });
        let rounded = (options.to == DataType::Float8F143).then(|| "transformers turns float8_143 into float8_e4m3fn as it loads, which rounds the smallest weights again".into());
        unknown.into_iter().chain(rounded).collect()
    }

    pub fn has(&self, entry: &Entry) -> bool {
        let Some(module) = module_of(entry) else {
            return false;
        };
        let ends_so = |endings: &[&str]| {
            endings
                .iter()
                .any(|ending| ends_with_parts(&module, ending))
        };
        let is_embedding = EMBEDDING_WORDS
            .iter()
            .any(|word| leaf(&module).contains(word));
        !ends_so(&HEADS)
            && self
                .family
                .map_or(!is_embedding, |family| ends_so(family.linears))
    }
}

/// A pattern for a module, whichever class loads it.
fn under_any_parent(module: &str) -> String {
    let module = BASE_MODELS
        .iter()
        .find_map(|base| module.strip_prefix(base))
        .unwrap_or(module);
    let escape = |c: char| {
        if c.is_ascii_punctuation() && c != '_' {
            format!("\\{c}")
        } else {
            c.into()
        }
    };
    format!(
        "re:(.*\\.)?{}$",
        module.chars().map(escape).collect::<String>()
    )
}

/// The `quantization_config`. Every linear layer that is not cast must be in its `ignore`.
pub(super) fn config(options: &FileCast, checkpoint: &Checkpoint, jobs: &Jobs) -> Value {
    let mut weights = json!({"num_bits": 8, "type": "float", "symmetric": true, "dynamic": false});
    weights["strategy"] = match options.chosen_scales() {
        Some(Scales::Row) => "channel".into(),
        Some(Scales::Block(rows, columns)) => {
            weights["block_structure"] = json!([rows, columns]);
            "block".into()
        }
        _ => "tensor".into(),
    };
    let left = jobs.list.iter().filter(|job| job.from.is_none());
    let left = left.filter_map(|job| module_of(checkpoint.entry(job.source)));
    let patterns = left
        .chain(HEADS.map(String::from))
        .map(|module| under_any_parent(&module));
    let ignore: Vec<_> = ["lm_head".to_owned()].into_iter().chain(patterns).collect();
    json!({
        "quant_method": "compressed-tensors",
        "format": "float-quantized",
        "quantization_status": "compressed",
        "ignore": ignore,
        "config_groups": {"group_0": {"targets": ["Linear"], "weights": weights}},
    })
}
