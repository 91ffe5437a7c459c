//! A map in bands of its domain, for when the copies that it needs of its operands do not fit at once.

use super::super::Placer;
use super::super::array::Array;
use super::super::bands::{Band, Banded, Outcome};
use super::Sharing;
use crate::Result;
use crate::compiler::ir::Fused;
use crate::compiler::shapes::with_length;
use crate::host::element_size;

/// Less than this share of a tile is not worth splitting, whatever the tile has left.
const LEAST_SHARE: usize = 32;
/// Bands of a reduced axis leave more to reduce, so one is cut only if it is this many times longer than any other.
const PREFERENCE_FOR_KEPT: usize = 16;

pub(super) struct Bands {
    axis: usize,
    band: Band,
}

impl Placer {
    /// There are none if the map fits as it is, or if nothing would make it fit.
    pub(super) fn bands_for(
        &self,
        fused: &Fused,
        operands: &[Array],
        sharing: &Sharing,
    ) -> Option<Bands> {
        let totals = sharing.cut_of_totals(fused);
        let result_bytes = self.chip.blocks_each(&totals)
            * totals.block_elements()
            * element_size(fused.result_dtype().ok()?);
        let fetched = self.bytes_to_fetch(operands, sharing);
        let can_overwrite_one = fused.reduced.is_none() && fetched.contains(&result_bytes);
        let fetched: usize = fetched.iter().sum();
        let passing = match totals.shape[0] {
            1 if can_overwrite_one => fetched - result_bytes,
            1 => fetched,
            // The next round has a copy of the totals.
            _ => fetched.max(result_bytes) + result_bytes,
        };
        let lasting = result_bytes / totals.shape[0];
        let room = self.chip.spare_bytes()?.checked_sub(lasting)? * 3 / 4;
        let room = room.max(self.chip.tile_bytes() / LEAST_SHARE);
        let can_cut =
            |&axis: &usize| fused.domain[axis] > 3 && operands.iter().any(|x| x.shape()[axis] > 1);
        let merit = |&axis: &usize| {
            fused.domain[axis]
                * if fused.is_reduced(axis) {
                    1
                } else {
                    PREFERENCE_FOR_KEPT
                }
        };
        let axis = (0..fused.domain.len()).filter(can_cut).max_by_key(merit)?;
        (passing > room).then(|| {
            let length = fused.domain[axis].div_ceil(passing.div_ceil(room)).max(2);
            Bands {
                axis,
                band: Band {
                    length,
                    working_bytes: room,
                },
            }
        })
    }

    pub(super) fn map_in_bands(
        &mut self,
        fused: &Fused,
        operands: Vec<Array>,
        Bands { axis, band }: Bands,
    ) -> Result<Array> {
        let is_cut = |x: &Array| x.shape()[axis] > 1;
        let banded = operands
            .iter()
            .filter(|x| is_cut(x))
            .map(|x| Banded {
                array: x.clone(),
                axis,
            })
            .collect();
        let each = if fused.is_reduced(axis) {
            fused.unfinished()?
        } else {
            fused.clone()
        };
        let joined = self.in_bands(
            banded,
            band,
            Outcome::Joined { axis },
            &mut |placer, bands, _| {
                let domain = with_length(&each.domain, axis, bands[0].shape()[axis]);
                let mut bands = bands.into_iter();
                let operands = operands.iter().filter_map(|x| {
                    if is_cut(x) {
                        bands.next()
                    } else {
                        Some(x.clone())
                    }
                });
                placer.map(
                    &Fused {
                        domain,
                        gives_peak: false,
                        ..each.clone()
                    },
                    operands.collect(),
                    None,
                )
            },
        )?;
        if !fused.is_reduced(axis) {
            return Ok(joined);
        }
        self.map(&fused.finishing(&joined, vec![axis]), vec![joined], None)
    }
}
