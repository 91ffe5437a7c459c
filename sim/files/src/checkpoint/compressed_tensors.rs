//! The layout that transformers loads: which tensors are linear layers, and the config that says so.
//!
//! transformers loads some wrong folders without a word, and then computes nonsense. Those are refused here.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use quartile_core::DataType;
use serde_json::{Value, json};

use super::families::Family;
use super::grid::Grid;
use super::input::Checkpoint;
use super::jobs::{Job, Jobs};
use super::names::{self, leaf};
use super::{FileCast, Scales};
use crate::entry::Entry;
use crate::error::ensure;
use crate::{Error, Result};

/// Their layers are `Conv1D`, which is no `Linear`, so their scales would be ignored.
const WITHOUT_LINEARS: [&str; 4] = ["gpt2", "openai-gpt", "imagegpt", "decision_transformer"];

/// transformers renames their layers as it loads them, so the config cannot name one that is left as it is.
const RENAMED_ON_LOADING: [&str; 1] = ["vit"];

/// What a model with a head calls the rest of itself. Loading adds or drops that, to suit the class.
const BASE_MODELS: [&str; 8] = [
    "language_model.model.",
    "model.language_model.",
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
/// The routers of experts are plain parameters, whose scales transformers would drop.
const ROUTERS: [&str; 3] = ["gate", "router", "shared_expert_gate"];
/// It stays wide. Its layers are renamed on loading, so the config names it whole.
const VISION_TOWER: &str = "vision_tower";
const EMBEDDING_WORDS: [&str; 5] = ["embed", "wte", "wpe", "shared", "relative_attention_bias"];

fn ends_with_parts(module: &str, ending: &str) -> bool {
    module
        .strip_suffix(ending)
        .is_some_and(|start| start.is_empty() || start.ends_with('.'))
}

fn is_in_vision_tower(module: &str) -> bool {
    module.split('.').any(|part| part == VISION_TOWER)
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
        "transformers does not run {to} weights; use float8_e4m3fn, or --layout quartile"
    );
    ensure!(
        options.chosen_scales() != Some(Scales::Mx),
        "transformers runs MX scales only in bfloat16, and fails in float32; use --scales row, or --layout quartile"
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
        let family = Family::of(model_type);
        // A model that is quantised already shows which its linear layers are.
        let is_named = !options.include.is_empty() || options.keeps_values_in(checkpoint);
        if family.is_none() && !is_named {
            return Err(Error::invalid(format!(
                "a file does not say which tensors are linear layers, and quartile does not know those of a `{model_type}` model; name their weights with --include, as in --include '*_proj.weight', or use --layout quartile"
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
            && !ends_so(&ROUTERS)
            && !is_in_vision_tower(&module)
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

/// transformers stacks the experts of a layer as it loads them. That fails under block scales, and goes wrong without a
/// word if only some are cast.
pub(super) fn check_experts(checkpoint: &Checkpoint, jobs: &[Job], strategy: Scales) -> Result<()> {
    let mut first_of_stack = BTreeMap::new();
    for job in jobs {
        let module = module_of(checkpoint.entry(job.source)).unwrap_or_default();
        let Some((layer, _)) = module.split_once(".experts.") else {
            continue;
        };
        ensure!(
            job.from.is_none() || !matches!(strategy, Scales::Block(..)),
            "transformers cannot load experts with block scales, such as `{}`; use --scales row, or --layout quartile",
            job.name
        );
        let first: &Job = first_of_stack.entry(layer.to_owned()).or_insert(job);
        ensure!(
            first.from.is_some() == job.from.is_some(),
            "transformers stacks `{}` with `{}`, and would load them wrongly if only one were cast",
            first.name,
            job.name
        );
    }
    Ok(())
}

/// The one kind of scale that the config can name for all the weights.
pub(super) fn strategy(
    options: &FileCast,
    checkpoint: &Checkpoint,
    jobs: &[Job],
) -> Result<Scales> {
    let chosen = options.chosen_scales().unwrap_or(Scales::Tensor);
    let kept: Vec<_> = jobs.iter().filter(|job| job.keeps_values).collect();
    if kept.is_empty() {
        return Ok(chosen);
    }
    let grid_of = |job: &Job| match &job.scaling {
        Some(scaling) => scaling.grid.clone(),
        None => Grid::whole(&checkpoint.entry(job.source).shape),
    };
    let suits_all = |scales: &Scales| {
        kept.iter().all(|job| {
            let shape = &checkpoint.entry(job.source).shape;
            grid_of(job)
                == match *scales {
                    Scales::Row => Grid::new(shape, &[usize::MAX]),
                    Scales::Block(rows, columns) => Grid::new(shape, &[rows.get(), columns.get()]),
                    _ => Grid::whole(shape),
                }
        })
    };
    // A block is cut short in a small matrix, so the largest is the true one.
    let side = |axis: usize| {
        let sides = kept
            .iter()
            .filter_map(|job| grid_of(job).block().get(axis).copied());
        sides
            .max()
            .and_then(NonZeroUsize::new)
            .unwrap_or(NonZeroUsize::MIN)
    };
    let rounds_others = jobs
        .iter()
        .any(|job| job.from.is_some() && !job.keeps_values);
    let candidates = if rounds_others {
        vec![chosen]
    } else {
        vec![Scales::Tensor, Scales::Row, Scales::Block(side(0), side(1))]
    };
    candidates.into_iter().find(suits_all).ok_or_else(|| {
        Error::invalid("the weights would have scales of several kinds, and the config can name one; --scales row rounds them all again, or use --layout quartile")
    })
}

/// The `quantization_config`. Every linear layer that is not cast must be in its `ignore`.
pub(super) fn config(checkpoint: &Checkpoint, jobs: &Jobs, strategy: Scales) -> Value {
    let mut weights = json!({"num_bits": 8, "type": "float", "symmetric": true, "dynamic": false});
    weights["strategy"] = match strategy {
        Scales::Row => "channel".into(),
        Scales::Block(rows, columns) => {
            weights["block_structure"] = json!([rows, columns]);
            "block".into()
        }
        _ => "tensor".into(),
    };
    let left = jobs.list.iter().filter(|job| job.from.is_none());
    let (in_tower, left): (Vec<_>, Vec<_>) = left
        .filter_map(|job| module_of(checkpoint.entry(job.source)))
        .partition(|module| is_in_vision_tower(module));

    let mut ignore = vec!["lm_head".to_owned()];
    let modules = left.into_iter().chain(HEADS.map(String::from));
    ignore.extend(modules.map(|module| under_any_parent(&module)));
    if !in_tower.is_empty() {
        ignore.push(format!("re:(.*\\.)?{VISION_TOWER}\\..*"));
    }
    json!({
        "quant_method": "compressed-tensors",
        "format": "float-quantized",
        "quantization_status": "compressed",
        "ignore": ignore,
        "config_groups": {"group_0": {"targets": ["Linear"], "weights": weights}},
    })
}
