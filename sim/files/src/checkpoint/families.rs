//! The models whose linear layers quartile knows by name. `tests/transformers/run` loads each.

/// Models whose linear layers have the same names.
pub(super) struct Family {
    model_types: &'static [&'static str],
    /// How the names of those modules end.
    pub linears: &'static [&'static str],
}

const FAMILIES: [Family; 7] = [
    Family {
        model_types: &[
            "llama",
            "mistral",
            "qwen2",
            "qwen3",
            "gemma",
            "gemma2",
            "gemma3_text",
            "gemma3",
            "qwen2_moe",
            "qwen3_moe",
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
        model_types: &["mixtral"],
        linears: &["q_proj", "k_proj", "v_proj", "o_proj", "w1", "w2", "w3"],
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
        model_types: &["whisper", "opt", "bart"],
        linears: &["q_proj", "k_proj", "v_proj", "out_proj", "fc1", "fc2"],
    },
];

impl Family {
    pub fn of(model_type: &str) -> Option<&'static Self> {
        FAMILIES
            .iter()
            .find(|family| family.model_types.contains(&model_type))
    }
}
