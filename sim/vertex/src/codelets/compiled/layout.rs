//! Where one equation's fields lie in a sandbox: after the call's own words, each with a guard on either side.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::device::WORKERS;
use crate::{In, Number, Out, Role};

/// More than any field asks for.
const ALIGNMENT: usize = 64;
const GUARD_BEFORE: usize = 64;
const GUARD_AFTER: usize = 128;
/// The rest of a guard shows that a write went no further.
const MARGIN: usize = GUARD_AFTER - 16;

/// The words of `quartile::Call` before its bindings.
pub(super) const WORKER: usize = 0;
pub(super) const IS_ASCENDING: usize = 4;
pub(super) const OVERFLOWS_TO_NAN: usize = 8;
const COUNTERS: usize = 12;
const BINDINGS: usize = 20;

/// The address of the word that says where the running worker's counters are. The stack never comes so low.
pub(super) const COUNTERS_POINTER: usize = 80;

/// How to get past a fault in a source that cannot be mended.
const LENIENCE: &str = "if you cannot change its source, `--codelet-checks lenient`, or `Codelets(checks=\"lenient\")` in Python, discards what it writes just past a field";

#[derive(Clone, Copy)]
pub(super) enum Key {
    In(In<u8>),
    Out(Out<u8>),
}

#[derive(Clone)]
pub(super) struct Field {
    pub name: String,
    pub role: Role,
    pub key: Key,
    pub element_bytes: usize,
    /// The bytes of the tile's field that the vertex sees, joined. There are several only if its rows are scattered.
    pub parts: Vec<Range<usize>>,
    pub rows: Option<usize>,
}

impl Field {
    fn bytes(&self) -> usize {
        self.parts.iter().map(Range::len).sum()
    }

    pub fn elements(&self) -> usize {
        self.bytes() / self.element_bytes
    }
}

/// A field and its addresses.
pub(super) struct Placed {
    pub field: Field,
    pub bytes: Range<usize>,
    /// The address and the count of each row, if it is 2-D.
    pub table: Range<usize>,
}

impl Placed {
    /// Each part's addresses in the sandbox, and its bytes of the tile's field.
    #[inline]
    pub fn parts(&self) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
        self.field
            .parts
            .iter()
            .scan(self.bytes.start, |next, part| {
                *next += part.len();
                Some((*next - part.len()..*next, part.clone()))
            })
    }
}

/// Bytes that a vertex must leave as they are.
pub(super) struct Guard {
    pub start: usize,
    pub bytes: Vec<u8>,
}

pub(super) struct Layout {
    /// Tells it from every other.
    pub serial: u64,
    /// Those of each worker in turn, as 64-bit numbers.
    pub counters: Range<usize>,
    pub call: usize,
    pub fields: Vec<Placed>,
    /// The bindings, the tables of rows and the spaces between the fields.
    pub guards: Vec<Guard>,
    pub end: usize,
}

/// NaN as a float of either width, and different after each field, so that a copy from one guard changes another.
fn pattern(number: usize, addresses: Range<usize>) -> Vec<u8> {
    let own = 0x5b_u8.wrapping_add((number as u8).wrapping_mul(2));
    let word = [own, 0xfd, own | 0x80, 0xff];
    addresses.map(|address| word[address % 4]).collect()
}

fn words(words: &[usize]) -> impl Iterator<Item = u8> {
    words.iter().flat_map(|&word| (word as u32).to_le_bytes())
}

impl Layout {
    /// From the address `start` up, for a vertex with so many counters.
    pub fn new(start: usize, counters: usize, fields: Vec<Field>, attributes: &[Number]) -> Self {
        let counter_bytes = counters * size_of::<u64>();
        let counters = start..start + WORKERS * counter_bytes;
        let call = counters.end;
        static SERIAL: AtomicU64 = AtomicU64::new(1);
        let mut table_end = call + BINDINGS + 8 * (fields.len() + attributes.len());
        let table_bytes: usize = fields.iter().map(|field| 8 * field.rows.unwrap_or(0)).sum();
        let mut guard_start = table_end + table_bytes;
        let mut free = guard_start;
        let mut bindings = Vec::new();
        let mut tables = Vec::new();
        let mut guards = Vec::new();
        let mut placed = Vec::new();
        for field in fields {
            let start = (free + GUARD_BEFORE).next_multiple_of(ALIGNMENT);
            guards.push(Guard {
                start: guard_start,
                bytes: pattern(guards.len(), guard_start..start),
            });
            let table = table_end..table_end + 8 * field.rows.unwrap_or(0);
            match field.rows {
                None => bindings.extend(words(&[start, field.elements()])),
                Some(rows) => {
                    bindings.extend(words(&[table.start, rows]));
                    for row in 0..rows {
                        tables.extend(words(&[
                            start + row * (field.bytes() / rows),
                            field.elements() / rows,
                        ]));
                    }
                }
            }
            table_end = table.end;
            guard_start = start + field.bytes();
            free = guard_start + GUARD_AFTER;
            placed.push(Placed {
                bytes: start..guard_start,
                table,
                field,
            });
        }
        guards.push(Guard {
            start: guard_start,
            bytes: pattern(guards.len(), guard_start..free),
        });
        for attribute in attributes {
            bindings.extend(words(&match *attribute {
                Number::Int(value) => [value.cast_unsigned() as usize, 0],
                Number::Float(value) => [value.to_bits() as usize, 1],
            }));
        }
        guards.push(Guard {
            start: call + COUNTERS,
            bytes: [
                words(&[counters.start, counter_bytes]).collect(),
                bindings,
                tables,
            ]
            .concat(),
        });
        // What a null pointer reaches is the far end of the stack.
        guards.push(Guard {
            start: 0,
            bytes: pattern(guards.len(), 0..GUARD_BEFORE),
        });
        Self {
            serial: SERIAL.fetch_add(1, Relaxed),
            counters,
            call,
            fields: placed,
            guards,
            end: free,
        }
    }

    /// What a write to an address outside the vertex's own outputs and data amounts to.
    pub fn misdeed(&self, address: usize) -> String {
        let is_near =
            |placed: &&Placed| (placed.bytes.start - GUARD_BEFORE / 2..).contains(&address);
        let Some(Placed { field, bytes, .. }) = self.fields.iter().rfind(is_near) else {
            return match address {
                ..GUARD_BEFORE => "wrote through a null pointer".into(),
                _ => "wrote outside its fields and its own data".into(),
            };
        };
        let name = &field.name;
        let Some(offset) = address.checked_sub(bytes.start) else {
            return format!("wrote before the start of field `{name}`");
        };
        let element = offset / field.element_bytes;
        if bytes.contains(&address) {
            return format!("wrote to element {element} of field `{name}`, which is an input");
        }
        format!(
            "wrote to field `{name}` past its {}, at index {element}; {LENIENCE}",
            crate::text::counted(field.elements(), "element")
        )
    }

    /// The guard's first bytes after each field, which a lenient run lets a vertex write to.
    pub fn margins(&self) -> impl Iterator<Item = (&Field, usize, &[u8])> {
        self.fields
            .iter()
            .zip(&self.guards[1..])
            .map(|(placed, guard)| (&placed.field, guard.start, &guard.bytes[..MARGIN]))
    }

    /// What an access that is not aligned amounts to, if anything. Poplar aligns each row of a 2-D field, but here they are joined.
    pub fn misalignment(&self, address: usize, alignment: usize) -> Option<String> {
        let cause = format!("made an access that needs {alignment}-byte alignment");
        let Some(Placed { field, bytes, .. }) = self
            .fields
            .iter()
            .find(|placed| placed.bytes.contains(&address))
        else {
            return Some(format!("{cause}, at an address that lacks it"));
        };
        let offset = (address - bytes.start) % (bytes.len() / field.rows.unwrap_or(1));
        (!offset.is_multiple_of(alignment))
            .then(|| format!("{cause}, {offset} bytes into field `{}`", field.name))
    }

    /// What an index that is out of range amounts to, given the start and the length of what was indexed.
    pub fn bad_index(&self, start: usize, index: u32, count: u32) -> String {
        let index = index.cast_signed();
        for Placed {
            field,
            bytes,
            table,
        } in &self.fields
        {
            let name = &field.name;
            if table.contains(&start) {
                return format!("index {index} is outside field `{name}`, which has {count} rows");
            }
            if (bytes.start..=bytes.end).contains(&start) {
                let part = if field.rows.is_some() {
                    "a row of "
                } else {
                    ""
                };
                return format!(
                    "index {index} is outside {part}field `{name}`, which has {count} elements; {LENIENCE}"
                );
            }
        }
        format!("index {index} is past the last row of a 2-D field")
    }
}
