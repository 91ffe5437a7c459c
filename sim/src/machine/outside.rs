//! The steps that are done outside the chip: the user's functions, the links, and reads of streaming memory.

use std::sync::Arc;

use super::RunOptions;
use super::host::Host;
use super::links::{Missed, Offer};
use super::memory::zeroed;
use super::stop::{Ran, Stop};
use super::tile::Tile;
use crate::plan::actions::{HostCall, Outside};
use crate::plan::geometry::span::Span;
use crate::text::counted;
use crate::vertex::{Checked, HostFunction, VertexError, caught, require};
use crate::{FaultKind, HostTensor, Result, ValueId};

fn host_fault(call: &HostCall, error: impl ToString) -> Box<Stop> {
    Stop::fault(FaultKind::Host, call.step, None, error.to_string())
}

impl Host<'_> {
    pub fn call(&mut self, call: &HostCall, tiles: &[Tile], options: &RunOptions) -> Ran {
        match &call.outside {
            Outside::Function(Some(function)) => {
                let operands = self.gathered(call, &call.operands, tiles)?;
                self.apply(function, operands, call)
                    .map_err(|error| host_fault(call, error))
            }
            Outside::Function(None) | Outside::Read => Ok(()),
            Outside::Link { routes, part_bytes } => {
                // A chip that only receives, or only stands by, has no operand.
                let bytes = self
                    .gathered(call, &call.operands, tiles)?
                    .pop()
                    .unwrap_or_default();
                let own = Offer {
                    routes: routes.clone(),
                    bytes,
                };
                self.link(call, own, *part_bytes, options)
            }
            Outside::Rows => {
                let indices = self.gathered(call, &call.operands[1..], tiles)?.remove(0);
                self.pick_rows(call, &indices);
                Ok(())
            }
        }
    }

    /// The bytes of each of these operands of a call.
    fn gathered(
        &self,
        call: &HostCall,
        operands: &[(ValueId, Vec<Span>)],
        tiles: &[Tile],
    ) -> Ran<Vec<Vec<u8>>> {
        let bytes_of = |(id, spans): &(ValueId, Vec<Span>)| {
            let mut bytes = zeroed(self.plan.program.ty(*id).bytes())
                .map_err(|error| host_fault(call, error))?;
            self.gather(spans, tiles, &mut bytes);
            Ok(bytes)
        };
        operands.iter().map(bytes_of).collect()
    }

    fn link(
        &mut self,
        call: &HostCall,
        own: Offer,
        part_bytes: usize,
        options: &RunOptions,
    ) -> Ran {
        let fault = |message| Stop::fault(FaultKind::Link, call.step, None, message);
        let routes = own.routes.clone();
        let (chip, crosses) = (
            options.link_end.as_ref().map_or(0, |end| end.chip),
            routes.cross(),
        );
        let offers = match &options.link_end {
            Some(end) if crosses => end.meet(own).map_err(|missed| match missed {
                Missed::Failed => Stop::cancelled(),
                Missed::WentElsewhere(other) => fault(format!(
                    "chip {other} does not come to this collective, and all chips must"
                )),
            })?,
            None if routes.sources.len() > 1 => {
                return Err(fault(
                    "a program for several chips is run by a `System`".into(),
                ));
            }
            _ => Arc::from([own]),
        };
        let Some(&(_, row)) = call.results.first() else {
            return Ok(());
        };
        for (part, source) in self
            .row_mut(row)
            .chunks_exact_mut(part_bytes.max(1))
            .zip(&routes.sources[chip])
        {
            match *source {
                Some((from, index)) => part.copy_from_slice(
                    &offers[if crosses { from } else { 0 }].bytes[index * part_bytes..]
                        [..part_bytes],
                ),
                None => part.fill(0),
            }
        }
        Ok(())
    }

    /// Only the rows that are named are touched. An index out of range takes the nearest.
    fn pick_rows(&mut self, call: &HostCall, indices: &[u8]) {
        let ((table, spans), (_, row)) = (&call.operands[0], call.results[0]);
        let table = self.plan.program.ty(*table);
        let (rows, row_bytes) = (table.shape[1], table.row().row().bytes());
        let mut picked = self.take(row);
        let bytes = &self.at(self.plan.rows[spans[0].row].address)[spans[0].byte..];
        let indices = indices
            .as_chunks()
            .0
            .iter()
            .map(|&index| (i32::from_le_bytes(index).max(0) as usize).min(rows - 1));
        let starts = (0..table.shape[0]).flat_map(|layer| {
            indices
                .clone()
                .map(move |index| (layer * rows + index) * row_bytes)
        });
        for (own, start) in picked.chunks_exact_mut(row_bytes.max(1)).zip(starts) {
            own.copy_from_slice(&bytes[start..][..row_bytes]);
        }
        *self.row_mut(row) = picked;
    }

    fn apply(
        &mut self,
        HostFunction(function): &HostFunction,
        operands: Vec<Vec<u8>>,
        call: &HostCall,
    ) -> Checked<()> {
        let program = &self.plan.program;
        let types = call.operands.iter().map(|&(id, _)| program.ty(id).clone());
        let operands = types
            .zip(operands)
            .map(|(ty, bytes)| HostTensor::from_bytes(ty, bytes))
            .collect::<Result<Vec<_>>>()
            .map_err(VertexError::new)?;
        let results = caught(|| function(&operands).map_err(VertexError::new))?;

        let declared = call.results.len();
        require!(
            results.len() == declared,
            "the function gave {}, not {declared}",
            counted(results.len(), "result")
        );
        for (result, &(id, row)) in results.iter().zip(&call.results) {
            let found = result.tensor_type();
            let expected = program.ty(id);
            require!(
                found == expected,
                "the function gave {found} for `{}`, which is {expected}",
                program.name(id)
            );
            self.row_mut(row).copy_from_slice(result.bytes());
        }
        Ok(())
    }
}
