//! The builder's resident values.

use std::sync::Arc;

use super::{BuildErrorKind, Built, ProgramBuilder};
use crate::TensorType;
use crate::program::{Packing, Resident, Tiles, ValueId, check};

const TITLE: &str = "resident";

impl ProgramBuilder {
    /// An input with row `t` of axis 0 on the `t`th tile. An [`Instance`](crate::Instance) keeps it there from run
    /// to run, so it need be given only once.
    pub fn resident(
        &mut self,
        name: &str,
        ty: TensorType,
        tiles: impl IntoIterator<Item = usize>,
    ) -> Built<ValueId> {
        let tiles = self.tiles(TITLE, tiles)?;
        self.check_rows(name, &ty, &tiles)?;
        let input = self.input(name, ty)?;
        self.make_resident(Some(tiles), None);
        Ok(input)
    }

    /// An input that stays on the chip from run to run, which the compiler lays out where its uses want it.
    pub fn resident_array(&mut self, name: &str, ty: TensorType) -> Built<ValueId> {
        self.check_resident_array(name, &ty)?;
        let input = self.input(name, ty)?;
        self.make_resident(None, None);
        Ok(input)
    }

    pub(crate) fn check_resident_array(&self, name: &str, ty: &TensorType) -> Built<()> {
        if ty.shape.contains(&0) {
            let message = format!("`{name}` is empty, so it has nothing to keep on the tiles");
            return Err(self.refuse(BuildErrorKind::Operands, TITLE, message));
        }
        Ok(())
    }

    pub(crate) fn check_rows(&self, name: &str, ty: &TensorType, tiles: &Tiles) -> Built<()> {
        check::one_row_each(name, ty, tiles.len())
            .map_err(|error| self.refuse(BuildErrorKind::Operands, TITLE, error))
    }

    /// Makes the latest input resident. It must have [one row for each tile](Self::check_rows).
    pub(crate) fn make_resident(&mut self, tiles: Option<Tiles>, packing: Option<Arc<Packing>>) {
        let input = self.main.inputs.len() - 1;
        self.residents.push(Resident {
            input,
            tiles,
            packing,
            next: None,
        });
    }

    /// Says what a resident value becomes when a run ends: once, and outside any block.
    pub fn update(&mut self, resident: ValueId, next: ValueId) -> Built<()> {
        if self.is_nested() {
            return Err(self.refuse(
                BuildErrorKind::Nesting,
                TITLE,
                "an update cannot be inside a loop or a branch",
            ));
        }
        self.reach_all(TITLE, &[resident, next])?;
        let found = self
            .residents
            .binary_search_by_key(&resident, |known| self.main.inputs[known.input]);
        let name = self.name(resident);
        let ty = self.ty(resident);
        let problem = match found {
            Err(_) => format!("`{name}` is not a resident value"),
            Ok(index) if self.residents[index].next.is_some() => {
                format!("`{name}` is updated already")
            }
            Ok(_) if self.ty(next) != ty => format!(
                "`{name}` is {ty}, and cannot become `{}`, {}",
                self.name(next),
                self.ty(next)
            ),
            Ok(index) => {
                self.residents[index].next = Some(next);
                return Ok(());
            }
        };
        Err(self.refuse(BuildErrorKind::Operands, TITLE, problem))
    }
}
