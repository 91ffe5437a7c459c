//! What the placer knows of an array: where it lies, what it is a view of, or that its first use will decide.

use std::cell::{Cell, OnceCell};
use std::ops::Deref;
use std::rc::Rc;

use super::chip::{Layout, Lease};
use super::cut::Cut;
use crate::TensorType;
use crate::compiler::ir::{Origin, Value, View};
use crate::host::element_size;

/// When the last handle is dropped the array is dead, and its rows may be overwritten.
#[derive(Clone)]
pub struct Array(Rc<Contents>);

pub struct Contents {
    pub ty: TensorType,
    pub storage: Storage,
    /// The longest chain of views under it.
    pub depth: usize,
    /// Values that show it, once they have been made: wherever its parts are, and with all of them on tiles.
    pub as_it_is: Cell<Option<Value>>,
    pub on_tiles: Cell<Option<Value>>,
}

pub enum Storage {
    Stored(Rc<Blocks>),
    /// A value that the user's own steps have put where it is, or an empty one. Some are known to be rows on tiles.
    HandPlaced(Value, Option<Rc<Blocks>>),
    /// Its first use chooses its home.
    Source {
        source: Source,
        home: OnceCell<Rc<Blocks>>,
        is_shared: bool,
    },
    View(View, Vec<Array>),
}

pub enum Source {
    /// It arrives on the tiles once, and all later uses take it from there.
    Host {
        value: Value,
        is_constant: bool,
    },
    Input(Rc<Input>),
}

/// An input of a region, whose type is that of its rows, and so is not known until it has a layout.
pub struct Input {
    /// That of the array.
    pub ty: TensorType,
    pub role: Role,
    pub name: Option<std::sync::Arc<str>>,
    /// That of its region.
    pub depth: usize,
    pub settled: OnceCell<Settled>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Resident {
        is_updated: bool,
    },
    Carried,
    /// Of a stack of this many.
    Slice {
        count: usize,
    },
}

#[derive(Clone)]
pub struct Settled {
    pub rows: Value,
    pub layout: Layout,
}

/// An array in a layout.
pub struct Blocks {
    /// One flat block on each tile.
    pub rows: Value,
    /// Its cut is canonical.
    pub layout: Layout,
    /// If each row holds a product's partials that are yet to be summed: how many.
    pub partials: Option<usize>,
    /// Whether they are what each tile has reduced or found of its part of an array.
    pub are_totals: bool,
    /// The largest finite magnitude in each block, if the vertex that made them found that.
    pub peaks: Option<Array>,
    pub has_zero_padding: bool,
    pub is_writable: bool,
    /// The operation that made them.
    pub origin: Origin,
    pub _lease: Lease,
}

/// The rows that an array is in, and their cut in the order of that array's elements.
pub struct Found {
    pub blocks: Rc<Blocks>,
    pub cut: Cut,
}

impl Found {
    /// The tiles of the blocks, with the cut as the array sees it.
    pub fn into_layout(self) -> Layout {
        self.blocks.layout.with_cut(self.cut)
    }

    pub fn is_in(&self, layout: &Layout) -> bool {
        self.blocks.layout.tiles == layout.tiles && self.cut == layout.cut.canonical()
    }
}

impl Deref for Array {
    type Target = Contents;

    fn deref(&self) -> &Contents {
        &self.0
    }
}

impl Array {
    pub fn new(ty: TensorType, storage: Storage) -> Self {
        let depth = match &storage {
            Storage::View(_, operands) => {
                1 + operands
                    .iter()
                    .map(|operand| operand.depth)
                    .max()
                    .unwrap_or(0)
            }
            _ => 0,
        };
        Self(Rc::new(Contents {
            ty,
            storage,
            depth,
            as_it_is: Cell::default(),
            on_tiles: Cell::default(),
        }))
    }

    pub fn source(ty: TensorType, source: Source, is_shared: bool) -> Self {
        Self::new(
            ty,
            Storage::Source {
                source,
                home: OnceCell::new(),
                is_shared,
            },
        )
    }

    pub fn of_input(input: &Rc<Input>, is_shared: bool) -> Self {
        Self::source(input.ty.clone(), Source::Input(input.clone()), is_shared)
    }

    pub fn is(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }

    pub fn shape(&self) -> &[usize] {
        &self.ty.shape
    }

    pub fn element_bytes(&self) -> usize {
        element_size(self.ty.dtype)
    }

    /// The array that this shows all of, in some order, and the view that does it.
    pub fn reordered(&self) -> Option<(&View, &Self)> {
        match &self.storage {
            Storage::View(
                view @ (View::Reshape(_) | View::Transpose(_) | View::Bitcast(_)),
                operands,
            ) => Some((view, &operands[0])),
            _ => None,
        }
    }

    /// The array under all such views.
    pub fn base(&self) -> &Self {
        self.reordered().map_or(self, |(_, operand)| operand.base())
    }

    /// Its source, if it shows all of one that has no home yet.
    pub fn unsettled(&self) -> Option<&Source> {
        match &self.base().storage {
            Storage::Source { source, home, .. } if home.get().is_none() => Some(source),
            _ => None,
        }
    }

    /// Whether it shows all of a constant.
    pub fn is_constant(&self) -> bool {
        matches!(
            self.base().storage,
            Storage::Source {
                source: Source::Host {
                    is_constant: true,
                    ..
                },
                ..
            }
        )
    }

    pub fn found(&self) -> Option<Found> {
        let blocks = match &self.storage {
            Storage::Stored(blocks) | Storage::HandPlaced(_, Some(blocks)) => blocks,
            Storage::Source { home, .. } => home.get()?,
            _ => {
                let (view, operand) = self.reordered()?;
                let mut found = operand.found()?;
                match view {
                    View::Transpose(permutation) => {
                        found.cut = found.cut.transposed(operand.shape(), permutation)?
                    }
                    View::Bitcast(_) if found.blocks.partials.is_some() => return None,
                    _ => {}
                }
                return Some(found);
            }
        };
        Some(Found {
            blocks: blocks.clone(),
            cut: blocks.layout.cut.clone(),
        })
    }

    /// Whether its first element is on the host, and has not been sent to the tiles.
    pub fn is_on_host(&self) -> bool {
        match &self.storage {
            Storage::View(_, operands) => operands[0].is_on_host(),
            _ => matches!(self.unsettled(), Some(Source::Host { .. })),
        }
    }

    /// Whether its first element is where the user's own steps put it.
    pub fn is_hand_placed(&self) -> bool {
        match &self.storage {
            Storage::View(_, operands) => operands[0].is_hand_placed(),
            storage => matches!(storage, Storage::HandPlaced(..)),
        }
    }
}
