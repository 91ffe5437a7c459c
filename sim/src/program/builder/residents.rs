//! The builder's resident values.

use super::{BuildErrorKind, Built, ProgramBuilder};
use crate::TensorType;
use crate::program::{Resident, Tiles, ValueId, check};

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
        self.make_resident(tiles);
        Ok(input)
    }

    pub(crate) fn check_rows(&self, name: &str, ty: &TensorType, tiles: &Tiles) -> Built<()> {
        check::one_row_each(name, ty, tiles.len())
            .map_err(|error| self.refuse(BuildErrorKind::Operands, TITLE, error))
    }

    /// Makes the latest input resident. It must have [one row for each tile](Self::check_rows).
    pub(crate) fn make_resident(&mut self, tiles: Tiles) {
        let input = self.main.inputs.len() - 1;
        self.residents.push(Resident {
            input,
            tiles,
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
