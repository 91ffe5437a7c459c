//! Working out a map's result with no tile, for constants and for studies.

use bytemuck::{cast_slice, cast_slice_mut};

use super::super::prelude::*;
use super::Map;
use super::run::{Instance, Runner};
use crate::kernel::with_widest_vectors;
use crate::{Cancel, Clipped, HostTensor, Mode};

impl Map {
    /// The result for these fields, by the chip's arithmetic. There is none if it clips a value, as only a run can
    /// tell the user of that.
    pub fn evaluate(self, fields: &[&[u8]]) -> Checked<Option<HostTensor<'static>>> {
        let ty = self.result_type()?;
        let words: Vec<Vec<u32>> = fields
            .iter()
            .map(|field| bytemuck::pod_collect_to_vec(field))
            .collect();
        let (result, clipped) =
            self.run_in_words(&words.iter().map(Vec::as_slice).collect::<Vec<_>>())?;
        let bytes = cast_slice(&result)[..ty.bytes()].to_vec();
        let result = HostTensor::from_bytes(ty, bytes).map_err(VertexError::new)?;
        Ok((clipped == 0).then_some(result))
    }

    /// The result for fields that are filled up to whole words, likewise filled, and how many values it clipped.
    pub fn run_in_words(self, fields: &[&[u32]]) -> Checked<(Vec<u32>, u64)> {
        let runner = Runner::new(self)?;
        let words = |ty: &TensorType| ty.bytes().div_ceil(4);
        require!(
            runner
                .map
                .fields
                .iter()
                .map(words)
                .eq(fields.iter().map(|field| field.len())),
            "the fields have the wrong sizes"
        );
        let (mut result, clipped) = (vec![0_u32; words(&runner.result)], Clipped::default());
        let instance = Instance {
            fields: &fields
                .iter()
                .map(|field| cast_slice(field))
                .collect::<Vec<_>>(),
            limits: &[],
            result: cast_slice_mut(&mut result),
            mode: Mode {
                clipped: Some(&clipped),
                ..Mode::default()
            },
            cancel: &Cancel::default(),
        };
        with_widest_vectors(
            #[inline(always)]
            || runner.run(instance),
        )?;
        Ok((result, clipped.count()))
    }
}
