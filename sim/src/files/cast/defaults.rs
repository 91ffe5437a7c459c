//! What a cast does where its caller has said nothing.

use super::{CastLayout, FileCast, Scales};
use crate::files::entry::Container;
use crate::host::is_fp8;

impl FileCast {
    /// These options, with the defaults that suit the files.
    pub(super) fn with_defaults(&self, output: Container) -> Self {
        let mut options = self.clone();
        if is_fp8(self.to) {
            options.default_scales = match output {
                _ if self.layout == CastLayout::CompressedTensors => Some(Scales::Row),
                Container::Npy => None,
                Container::Npz | Container::Safetensors => Some(Scales::Tensor),
            };
        }
        options
    }
}
