//! Planning the rows on the host: inputs, constants, and values that are brought back from tiles.

use super::actions::Action;
use super::geometry::places::Places;
use super::geometry::span::Span;
use super::geometry::view::View;
use super::planner::Planner;
use super::rows::{Content, HOST, Owner, RowId};
use crate::host::element_size;
use crate::program::ValueId;
use crate::{HostTensor, Result, TensorType};

impl Planner<'_> {
    pub fn constant(&mut self, value: ValueId, data: &HostTensor) -> Result<View> {
        let content = Content::Constant(self.constants.intern(data.bytes()));
        Ok(self.on_host(value, content, data.tensor_type())?.1)
    }

    /// A new row on the host, and the view of it.
    pub fn on_host(
        &mut self,
        value: ValueId,
        content: Content,
        ty: &TensorType,
    ) -> Result<(RowId, View)> {
        self.spend_host(ty.bytes())
            .map_err(|error| error.within(format!("`{}`, {ty}", self.program.name(value))))?;
        let buffer = self
            .rows
            .new_buffer(Owner::Value(value), content, ty.bytes());
        let row = self.rows.new_host_row(buffer);
        Ok((
            row,
            View::of_rows(
                &Places::starts(row..row + 1),
                ty.elements(),
                element_size(ty.dtype),
            ),
        ))
    }

    /// The spans of a whole value once it is ready to read, and how many of its bytes are on tiles.
    pub fn collect(&mut self, view: &View, ty: &TensorType) -> Result<(Vec<Span>, u64)> {
        if view.pieces.is_empty() {
            return Ok((Vec::new(), 0));
        }
        self.await_view(view);
        let spans = self.split(view, ty, ty.elements())?.spans(0).to_vec();
        let on_tiles = spans
            .iter()
            .filter(|span| self.rows[span.row].tile != HOST)
            .map(|&span| self.patterns.get(span));
        let bytes = on_tiles
            .map(|pattern| (pattern.run * pattern.runs()) as u64)
            .sum();
        Ok((spans, bytes))
    }

    /// Copies a value into a row on the host.
    pub fn store(&mut self, view: &View, ty: &TensorType, row: RowId) -> Result<()> {
        let (spans, bytes_from_tiles) = self.collect(view, ty)?;
        self.actions.push(Action::Store {
            spans,
            row,
            bytes_from_tiles,
        });
        Ok(())
    }

    pub fn save(&mut self, value: ValueId) -> Result<RowId> {
        let ty = self.program.ty(value);
        let (row, _) = self.on_host(value, Content::Blank, ty)?;
        self.store(&self.view(value), ty, row)?;
        Ok(row)
    }
}
