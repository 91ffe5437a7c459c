//! A function of `f16` has only 65,536 results, so a slow one is worked out once for the process.

use std::sync::OnceLock;

use super::prelude::*;

pub(super) struct Tabulated {
    function: fn(f32) -> f32,
    results: OnceLock<Vec<f32>>,
}

impl Tabulated {
    pub const fn new(function: fn(f32) -> f32) -> Self {
        Self {
            function,
            results: OnceLock::new(),
        }
    }

    fn results(&self) -> &[f32] {
        let result = |bits| (self.function)(f16::from_bits(bits).to_wide());
        &self
            .results
            .get_or_init(|| (0..=u16::MAX).map(result).collect())[..1 << 16]
    }

    /// A kernel from the `f16` field `in` to `out`.
    pub fn kernel(&'static self, signature: &mut Signature) -> Checked<Kernel> {
        let x = signature.input::<f16>("in", None)?;
        let out = signature.output::<f16>("out", x.len())?;
        Ok(Kernel::new(
            #[inline(always)]
            move |fields| {
                let (results, mode) = (self.results(), fields.mode);
                let bits: &[u16] = bytemuck::must_cast_slice(fields.read(x)?);
                zip(mode, [bits], fields.write(out)?, |[bits]| {
                    results[usize::from(bits)]
                });
                Ok(())
            },
        ))
    }
}
