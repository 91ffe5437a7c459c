//! What a cast does where its caller has said nothing.

use serde_json::Value;

use super::families::Family;
use super::input::Checkpoint;
use super::{CastLayout, FileCast, Scales};
use crate::Result;
use crate::entry::Container;
use crate::error::ensure;
use crate::host::is_fp8;

/// What a folder's config says under this key.
fn config_text<'a>(input: &'a Checkpoint, key: &str) -> Option<&'a str> {
    input.folder.as_ref()?;
    input.config.get(key).and_then(Value::as_str)
}

impl FileCast {
    /// These options, with the defaults that suit the files.
    pub(super) fn with_defaults(&self, input: &Checkpoint, output: Container) -> Result<Self> {
        let mut options = self.clone();
        if !is_fp8(self.to) {
            return Ok(options);
        }
        if self.layout.is_none() {
            options.layout = self.default_layout(input)?;
        }
        options.default_scales = match output {
            _ if options.is_for_transformers() => Some(Scales::Row),
            Container::Npy => None,
            Container::Npz | Container::Safetensors => Some(Scales::Tensor),
        };
        Ok(options)
    }

    /// A folder must still load rightly in the library that wrote it, or be refused.
    fn default_layout(&self, input: &Checkpoint) -> Result<Option<CastLayout>> {
        let Some(model_type) = config_text(input, "model_type") else {
            ensure!(
                config_text(input, "_class_name").is_none(),
                "diffusers would load this model without its scales; --layout quartile casts it all the same"
            );
            return Ok(None);
        };
        ensure!(
            Family::of(model_type).is_some() || self.keeps_values_in(input),
            "quartile does not know which layers of a `{model_type}` model transformers can load as fp8. Pass --layout compressed-tensors and name them with --include, or --layout quartile for a folder that transformers cannot load"
        );
        Ok(Some(CastLayout::CompressedTensors))
    }

    /// Whether the input is fp8 already, in a format that this cast does not round again.
    pub(super) fn keeps_values_in(&self, input: &Checkpoint) -> bool {
        let kept = self.kept_formats();
        let mut dtypes = input.tensors().filter_map(|(_, entry)| entry.dtype());
        dtypes.any(|dtype| kept.contains(&dtype))
    }

    /// Whether the output would look like a model that transformers can load, and is not.
    pub(super) fn misleads_transformers(&self, input: &Checkpoint) -> bool {
        is_fp8(self.to) && !self.is_for_transformers() && config_text(input, "model_type").is_some()
    }
}
