//! What the names of tensors say: which are scales, and whose.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;

use quartile_core::DataType;

use crate::entry::Entry;
use crate::host::is_fp8;

/// How one family of writers names the scale of some codes. In every one, a value is its code *times* its scale.
pub(super) struct Convention {
    /// How the two names end, after a stem that they share.
    codes: &'static str,
    scale: &'static str,
    /// Whether the stem must be a module, so that each ending is a whole last part.
    in_module: bool,
}

const CONVENTIONS: [Convention; 7] = [
    // quartile, compressed-tensors, vLLM, fbgemm, ModelOpt, Quark, and ComfyUI's second layout.
    Convention {
        codes: "",
        scale: OWN_SCALE,
        in_module: false,
    },
    // DeepSeek V3, transformers and vLLM. It multiplies, despite its name.
    Convention {
        codes: "",
        scale: "_scale_inv",
        in_module: false,
    },
    // DeepSeek's own code.
    Convention {
        codes: "weight",
        scale: "scale",
        in_module: true,
    },
    // Mistral.
    Convention {
        codes: "weight",
        scale: "qscale_weight",
        in_module: true,
    },
    // ComfyUI's first layout.
    Convention {
        codes: "weight",
        scale: "scale_weight",
        in_module: true,
    },
    // torchao, which renames `M.weight` as `M._weight_qdata`.
    Convention {
        codes: TORCHAO_CODES,
        scale: "_scale",
        in_module: false,
    },
    // optimum-quanto, which renames `M.weight` as `M.weight._data`.
    Convention {
        codes: QUANTO_CODES,
        scale: "._scale",
        in_module: false,
    },
];

pub(super) const OWN_SCALE: &str = "_scale";
/// The size of a block along each axis, which quartile adds where the shapes would leave it in doubt.
pub(super) const OWN_BLOCK: &str = "_scale_block";
const TORCHAO_CODES: &str = "_qdata";
const QUANTO_CODES: &str = "._data";

/// These never touch a weight.
const OF_ACTIVATIONS: [&str; 17] = [
    "input_scale",
    "scale_input",
    "activation_scale",
    "qscale_act",
    "output_scale",
    "k_scale",
    "v_scale",
    "q_scale",
    "kv_scale",
    "prob_scale",
    "pre_quant_scale",
    "input_scale_ub",
    "input_global_scale",
    "input_zero_point",
    "output_zero_point",
    "k_zero_point",
    "v_zero_point",
];
const SCALE_WORDS: [&str; 9] = [
    "_shift",
    "scale",
    "scaling",
    "zero_point",
    "zeros",
    "amax",
    "absmax",
    "quant_map",
    "scb",
];
/// The starts of the names of ordinary parameters that have such a word.
const ORDINARY: [&str; 4] = ["hc_", "logit_scale", "layer_scale", "scale_shift_table"];
/// How many tensors of a module are looked at for a scale, so that a flat file is not searched for each of its tensors.
const MOST_NEIGHBOURS: usize = 1000;
/// What a module calls its weight, however that is stored.
const WEIGHTS: [&str; 4] = ["weight", "_weight_qdata", "qweight", "weight_packed"];

pub(super) fn is_wide_float(dtype: DataType) -> bool {
    matches!(
        dtype,
        DataType::Float16 | DataType::Bfloat16 | DataType::Float32 | DataType::Float64
    )
}

/// All of a name up to and with its last dot.
pub(super) fn module(name: &str) -> &str {
    &name[..name.rfind('.').map_or(0, |dot| dot + 1)]
}

pub(super) fn leaf(name: &str) -> &str {
    &name[module(name).len()..]
}

/// The name that some codes had before they were quantised.
pub(super) fn decoded(name: &str) -> String {
    if let Some(weight) = name.strip_suffix(QUANTO_CODES) {
        return weight.into();
    }
    let renamed = leaf(name)
        .strip_prefix('_')
        .and_then(|leaf| leaf.strip_suffix(TORCHAO_CODES));
    renamed.map_or_else(|| name.into(), |leaf| format!("{}{leaf}", module(name)))
}

fn has_scale_word(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    SCALE_WORDS.iter().any(|word| text.contains(word))
}

pub(super) fn is_of_activations(name: &str) -> bool {
    let ends_so = |ending: &&str| {
        leaf(name)
            .strip_suffix(ending)
            .is_some_and(|start| start.is_empty() || start.ends_with('_'))
    };
    let is_of_quantiser =
        module(name).ends_with("_quantizer.") && !module(name).ends_with("weight_quantizer.");
    OF_ACTIVATIONS.iter().any(ends_so) || is_of_quantiser
}

/// ComfyUI's first layout has one such tensor for a whole file.
pub(super) fn is_file_marker(name: &str) -> bool {
    name.ends_with("scaled_fp8")
}

/// Whether a name is worth a look, as the scale or the marker of its module's weight.
pub(super) fn could_be_scale(name: &str) -> bool {
    has_scale_word(leaf(name)) || leaf(name) == super::markers::COMFY_TENSOR
}

impl Convention {
    fn swap(&self, name: &str, from: &str, to: &str) -> Option<String> {
        let stem = name.strip_suffix(from)?;
        (!self.in_module || stem == module(name)).then(|| format!("{stem}{to}"))
    }
}

/// The tensors beside some codes that look like their scales.
#[derive(Default)]
pub(super) struct Companions<'a> {
    /// By a known convention.
    pub scales: Vec<&'a Entry>,
    pub block: Option<&'a Entry>,
    pub unknown: Vec<&'a Entry>,
}

/// The tensors of a checkpoint, by name.
pub(super) struct Names<'a>(BTreeMap<&'a str, &'a Entry>);

impl<'a> FromIterator<&'a Entry> for Names<'a> {
    fn from_iter<I: IntoIterator<Item = &'a Entry>>(entries: I) -> Self {
        Self(
            entries
                .into_iter()
                .map(|entry| (entry.name.as_str(), entry))
                .collect(),
        )
    }
}

impl<'a> Names<'a> {
    pub fn get(&self, name: &str) -> Option<&'a Entry> {
        self.0.get(name).copied()
    }

    /// Such codes are a weight whatever they are called, as quartile casts a parameter called `scale` like any other.
    pub fn has_own_scale(&self, entry: &Entry) -> bool {
        entry.dtype().is_some_and(is_fp8)
            && self.0.contains_key(&*format!("{}{OWN_SCALE}", entry.name))
    }

    /// The tensor that this would be the scale of, by any convention.
    pub fn owner(&self, name: &str) -> Option<&'a Entry> {
        let name = name
            .strip_suffix(OWN_BLOCK)
            .map_or_else(|| name.into(), |stem| format!("{stem}{OWN_SCALE}"));
        CONVENTIONS.iter().find_map(|convention| {
            self.get(&convention.swap(&name, convention.scale, convention.codes)?)
        })
    }

    /// Each with the rest of its name.
    fn starting_with(&self, start: &str) -> impl Iterator<Item = (&'a str, &'a Entry)> {
        let onwards = self
            .0
            .range::<str, _>((Bound::Included(start), Bound::Unbounded));
        onwards.map_while(move |(name, &entry)| Some((name.strip_prefix(start)?, entry)))
    }

    pub fn companions(&self, codes: &str) -> Companions<'a> {
        let by_convention = |convention: &Convention| {
            let scale = self.get(&convention.swap(codes, convention.codes, convention.scale)?)?;
            (!convention.in_module || !self.has_own_scale(scale)).then_some(scale)
        };
        let scales: Vec<_> = CONVENTIONS.iter().filter_map(by_convention).collect();
        let block = self.get(&format!("{codes}{OWN_BLOCK}"));

        let weight = decoded(codes);
        let stems = [
            format!("{weight}."),
            format!("{codes}_"),
            format!("{codes}."),
            format!("{codes}_quantizer."),
        ];
        let named_after_it = stems.iter().flat_map(|stem| self.starting_with(stem));
        let in_its_module = WEIGHTS
            .contains(&leaf(codes))
            .then(|| self.starting_with(module(codes)));
        // A file with no modules holds all sorts of things side by side.
        let in_its_module = in_its_module
            .into_iter()
            .flatten()
            .filter(|(rest, _)| !module(codes).is_empty() || rest.starts_with("scale"));
        let looks_like_scale = |&(rest, entry): &(&str, &Entry)| {
            !rest.contains('.')
                && has_scale_word(rest)
                && !ORDINARY.iter().any(|start| rest.starts_with(start))
                && !is_of_activations(&entry.name)
                && !is_file_marker(&entry.name)
                && !self.has_own_scale(entry)
                && self.owner(&entry.name).is_none()
        };
        let unknown = named_after_it.chain(in_its_module).filter(looks_like_scale);
        let unknown: BTreeMap<_, _> = unknown.map(|(_, entry)| (&entry.name, entry)).collect();
        Companions {
            scales,
            block,
            unknown: unknown.into_values().collect(),
        }
    }

    /// A tensor that could be the scale of these codes, which have none by any convention: it is in their module or
    /// below it, and is named like a scale, or is one number that nothing else explains.
    pub fn possible_scale(&self, codes: &Entry) -> Option<&'a Entry> {
        const PARAMETERS: [&str; 3] = ["bias", "weight", "alpha"];
        let module = module(&codes.name);
        let is_possible = |&(rest, entry): &(&str, &Entry)| {
            let is_lone_number = !module.is_empty()
                && !rest.contains('.')
                && entry.elements() == 1
                && entry.dtype().is_some_and(is_wide_float)
                && !PARAMETERS.contains(&rest);
            let is_near = rest.matches('.').count() <= usize::from(!module.is_empty());
            let is_named_so = is_near
                && has_scale_word(leaf(rest))
                && !ORDINARY.iter().any(|start| leaf(rest).starts_with(start));
            (is_lone_number || is_named_so)
                && !entry.dtype().is_some_and(is_fp8)
                && !is_of_activations(&entry.name)
                && !is_file_marker(&entry.name)
                && self.owner(&entry.name).is_none()
        };
        let mut neighbours = self.starting_with(module).take(MOST_NEIGHBOURS);
        neighbours.find(is_possible).map(|(_, entry)| entry)
    }

    /// The scales, zero points and markers, of weights and of activations. None is ever quantised.
    pub fn bookkeeping(&self) -> BTreeSet<&'a str> {
        let by_name = |entry: &&Entry| {
            let name = &entry.name;
            // By whole words, as an `upscale_weight` is a weight.
            let has = |wanted: &[&str]| leaf(name).split('_').any(|word| wanted.contains(&word));
            let is_of_weight = has(&["weight"]) && has(&["scale", "scales", "qscale", "zero"]);
            (is_of_weight || is_of_activations(name) || is_file_marker(name))
                && !self.has_own_scale(entry)
        };
        let mut all: Vec<_> = self.0.values().copied().filter(by_name).collect();
        for narrow in self
            .0
            .values()
            .filter(|entry| !entry.dtype().is_some_and(is_wide_float))
        {
            let Companions {
                scales,
                block,
                unknown,
            } = self.companions(&narrow.name);
            all.extend(
                scales
                    .into_iter()
                    .filter(|scale| !self.has_own_scale(scale))
                    .chain(block)
                    .chain(unknown),
            );
        }
        all.into_iter().map(|entry| entry.name.as_str()).collect()
    }
}
