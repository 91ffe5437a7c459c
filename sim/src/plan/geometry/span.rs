//! A view cut into its rows, in the form that copies are made from.

use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::piece::{Dim, Piece, for_each_point, for_each_range};
use super::places::{Place, Places};
use super::view::View;
use crate::limits;
use crate::plan::PlanErrorKind;
use crate::plan::error::Planned;
use crate::plan::rows::RowId;

const WORD: usize = crate::plan::costs::WORD as usize;

/// The shape of a strided copy: a contiguous run of bytes at each point of a box. `Dim::at` is in bytes here.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Pattern {
    pub run: usize,
    pub dims: SmallVec<[Dim; 2]>,
}

/// A [`Pattern`] put in place: read from `byte` of `row`, and written from byte `at` of a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Span {
    pub row: RowId,
    pub pattern: u32,
    pub byte: usize,
    pub at: usize,
}

impl Pattern {
    pub fn runs(&self) -> usize {
        self.dims.iter().map(|dim| dim.len).product()
    }

    /// The bytes that a span reads in each row that it visits.
    pub fn bytes_per_row(&self) -> usize {
        self.run
            * self
                .dims
                .iter()
                .filter(|dim| dim.row == 0)
                .map(|dim| dim.len)
                .product::<usize>()
    }
}

impl Span {
    /// Whether it reads and writes only whole 32-bit words. The last of a message may run on into its row's padding.
    pub fn is_whole_words(self, pattern: &Pattern, message_bytes: usize) -> bool {
        let strides = pattern
            .dims
            .iter()
            .fold(0, |all, dim| all | dim.byte | dim.at);
        let is_last = pattern.dims.is_empty() && self.at + pattern.run == message_bytes;
        (self.byte | self.at | strides).is_multiple_of(WORD)
            && (pattern.run.is_multiple_of(WORD) || is_last)
    }

    /// The most words that hold its bytes in any one of its rows: those of each run, or all from the first to the last.
    pub fn words_per_row(self, pattern: &Pattern) -> usize {
        let within = || pattern.dims.iter().filter(|dim| dim.row == 0);
        let offsets = pattern
            .dims
            .iter()
            .fold(self.byte, |all, dim| all | dim.byte);
        let worst_offset = [0, 3, 2, 3][offsets % WORD];
        let words = |bytes: usize| (worst_offset + bytes).div_ceil(WORD);
        let runs: usize = within().map(|dim| dim.len).product();
        let reach: usize = within().map(|dim| (dim.len - 1) * dim.byte).sum();
        (runs * words(pattern.run)).min(words(reach + pattern.run))
    }

    /// Visits the rows that it reads.
    #[inline]
    pub fn for_each_range(self, patterns: &[Pattern], visit: impl FnMut(Range<RowId>)) {
        for_each_range(
            &patterns[self.pattern as usize].dims,
            self.row as usize,
            visit,
        );
    }
}

/// Copies spans into a message. `memory` gives the bytes from the start of a row.
#[inline]
pub(crate) fn gather<'a>(
    spans: &[Span],
    patterns: &[Pattern],
    message: &mut [u8],
    memory: impl Fn(RowId) -> &'a [u8],
) {
    for span in spans {
        let Pattern { run, dims } = &patterns[span.pattern as usize];
        let origin = [span.at, span.row as usize, span.byte];
        copy_box(*run, dims, origin, message, &memory);
    }
}

/// As [`gather`], for only the part of a message that starts at byte `start`.
pub(crate) fn gather_part<'a>(
    spans: &[Span],
    patterns: &[Pattern],
    start: usize,
    part: &mut [u8],
    memory: impl Fn(RowId) -> &'a [u8],
) {
    for span in spans {
        let Pattern { run, dims } = &patterns[span.pattern as usize];
        copy_within_part(
            *run,
            dims,
            [span.at, span.row as usize, span.byte],
            (start, part),
            &memory,
        );
    }
}

fn copy_within_part<'a>(
    run: usize,
    dims: &[Dim],
    [at, row, byte]: [usize; 3],
    (start, part): (usize, &mut [u8]),
    memory: &impl Fn(RowId) -> &'a [u8],
) {
    let end = at + run + dims.iter().map(|dim| (dim.len - 1) * dim.at).sum::<usize>();
    let wanted = at.max(start)..end.min(start + part.len());
    match dims {
        _ if wanted.is_empty() => {}
        [] => copy_box(
            wanted.len(),
            dims,
            [wanted.start - start, row, byte + wanted.start - at],
            part,
            memory,
        ),
        _ if wanted == (at..end) => copy_box(run, dims, [at - start, row, byte], part, memory),
        [_, inner @ ..] => for_each_point(&dims[..1], [at, row, byte], &mut |origin| {
            copy_within_part(run, inner, origin, (start, part), memory);
        }),
    }
}

#[inline]
fn copy_box<'a>(
    run: usize,
    dims: &[Dim],
    origin: [usize; 3],
    message: &mut [u8],
    memory: &impl Fn(RowId) -> &'a [u8],
) {
    match run {
        // A call to `memcpy` would dwarf these.
        1 => copy_runs(run, dims, origin, message, memory, copy_short::<1>),
        2..4 => copy_runs(run, dims, origin, message, memory, copy_short::<2>),
        4..8 => copy_runs(run, dims, origin, message, memory, copy_short::<4>),
        8..16 => copy_runs(run, dims, origin, message, memory, copy_short::<8>),
        16..=32 => copy_runs(run, dims, origin, message, memory, copy_short::<16>),
        _ => copy_runs(run, dims, origin, message, memory, <[u8]>::copy_from_slice),
    }
}

/// Copies from `N` to `2·N` bytes, as the first `N` and the last.
#[inline(always)]
fn copy_short<const N: usize>(to: &mut [u8], from: &[u8]) {
    let last = from.len() - N;
    to[..N].copy_from_slice(&from[..N]);
    to[last..][..N].copy_from_slice(&from[last..][..N]);
}

#[inline(always)]
fn copy_runs<'a>(
    run: usize,
    dims: &[Dim],
    origin: [usize; 3],
    message: &mut [u8],
    memory: &impl Fn(RowId) -> &'a [u8],
    copy: impl Fn(&mut [u8], &[u8]),
) {
    let Some((&last, outer)) = dims.split_last() else {
        let [at, row, byte] = origin;
        return copy(
            &mut message[at..][..run],
            &memory(row as RowId)[byte..][..run],
        );
    };
    for_each_point(outer, origin, &mut move |[at, row, byte]| {
        let mut source = memory(row as RowId);
        for i in 0..last.len {
            if last.row != 0 {
                source = memory((row + i * last.row) as RowId);
            }
            copy(
                &mut message[at + i * last.at..][..run],
                &source[byte + i * last.byte..][..run],
            );
        }
    });
}

/// Every pattern of a plan, each once.
#[derive(Default)]
pub(crate) struct Patterns {
    pub list: Vec<Pattern>,
    ids: FxHashMap<Pattern, u32>,
}

/// The spans of each row of a value.
pub(crate) struct Split {
    spans: Vec<Span>,
    /// Where each row's spans start, and then their end.
    starts: Vec<u32>,
    pub row_bytes: usize,
}

impl Split {
    pub fn spans(&self, index: usize) -> &[Span] {
        &self.spans[self.starts[index] as usize..self.starts[index + 1] as usize]
    }

    pub fn span_count(&self) -> usize {
        self.spans.len()
    }
}

impl Patterns {
    fn id(&mut self, pattern: Pattern) -> u32 {
        *self.ids.entry(pattern).or_insert_with_key(|pattern| {
            self.list.push(pattern.clone());
            self.list.len() as u32 - 1
        })
    }

    pub fn get(&self, span: Span) -> &Pattern {
        &self.list[span.pattern as usize]
    }

    /// The row and byte at which spans lie, if they are one unbroken run.
    #[inline]
    pub fn contiguous(&self, spans: &[Span]) -> Option<Place> {
        let first = spans.first()?;
        let in_line = |span: &Span| {
            span.row == first.row
                && span.byte == first.byte + span.at
                && self.get(*span).dims.is_empty()
        };
        spans.iter().all(in_line).then_some((first.row, first.byte))
    }

    /// The span of one unbroken run.
    pub fn run(&mut self, (row, byte): Place, bytes: usize) -> Span {
        let pattern = self.id(Pattern {
            run: bytes,
            dims: SmallVec::new(),
        });
        Span {
            row,
            pattern,
            byte,
            at: 0,
        }
    }

    /// Cuts a span into one for each row that it reads.
    pub fn by_row(&mut self, span: Span) -> Vec<Span> {
        let Pattern { run, dims } = self.get(span).clone();
        let (across, within): (SmallVec<[Dim; 2]>, _) =
            dims.into_iter().partition(|dim| dim.row != 0);
        let pattern = self.id(Pattern { run, dims: within });
        let mut spans = Vec::new();
        for_each_point(
            &across,
            [span.at, span.row as usize, span.byte],
            &mut |[at, row, byte]| {
                spans.push(Span {
                    row: row as RowId,
                    pattern,
                    byte,
                    at,
                });
            },
        );
        spans
    }

    /// Rows that lie whole at these places.
    pub fn whole_rows(&mut self, places: &Places, row_bytes: usize) -> Split {
        let pattern = self.id(Pattern {
            run: row_bytes,
            dims: SmallVec::new(),
        });
        let spans: Vec<_> = places
            .iter()
            .map(|(row, byte)| Span {
                row,
                pattern,
                byte,
                at: 0,
            })
            .collect();
        Split {
            starts: (0..=spans.len() as u32).collect(),
            row_bytes,

            spans,
        }
    }

    /// Cuts a non-empty value of `elements` elements of `size` bytes into rows of `length`.
    pub fn split(
        &mut self,
        view: &View,
        elements: usize,
        length: usize,
        size: usize,
    ) -> Planned<Split> {
        let rows = elements / length;
        let mut spans = Vec::with_capacity(rows);
        let mut owners = Vec::with_capacity(rows);
        for piece in view.aligned(length)?.pieces {
            let (across, within): (SmallVec<[Dim; 2]>, _) =
                piece.dims.iter().copied().partition(|dim| dim.at >= length);
            let count = across
                .iter()
                .fold(1, |count: usize, dim| count.saturating_mul(dim.len));
            if count.saturating_add(spans.len()) > limits::PLAN_SIZE / 4 {
                return Err(PlanErrorKind::TooManyPieces);
            }
            let mut dims = Piece {
                dims: within,
                ..piece
            }
            .normalised()
            .dims;
            let packed = dims
                .last()
                .is_some_and(|dim| (dim.at, dim.row, dim.byte) == (1, 0, size));
            let run = size
                * if packed {
                    dims.pop().map_or(1, |dim| dim.len)
                } else {
                    1
                };
            dims.iter_mut().for_each(|dim| dim.at *= size);
            let pattern = self.id(Pattern { run, dims });
            if let [dim] = across[..]
                && dim.at % length == 0
            {
                // The common case, without a division for each row.
                let first = piece.at / length;
                let step = dim.at / length;
                let at = piece.at % length * size;
                owners.extend((0..dim.len).map(|i| (first + i * step) as u32));
                spans.extend((0..dim.len).map(|i| Span {
                    row: (piece.row + i * dim.row) as RowId,
                    pattern,
                    byte: piece.byte + i * dim.byte,
                    at,
                }));
            } else {
                for_each_point(
                    &across,
                    [piece.at, piece.row, piece.byte],
                    &mut |[at, row, byte]| {
                        owners.push((at / length) as u32);
                        spans.push(Span {
                            row: row as RowId,
                            pattern,
                            byte,
                            at: at % length * size,
                        });
                    },
                );
            }
        }
        if spans.len() > rows || !owners.is_sorted() {
            let mut owned: Vec<_> = owners.into_iter().zip(spans).collect();
            owned.sort_unstable_by_key(|(owner, span)| (*owner, span.at));
            (owners, spans) = owned.into_iter().unzip();
        }
        let starts = (0..owners.len())
            .filter(|&index| index == 0 || owners[index - 1] != owners[index])
            .chain([owners.len()]);
        Ok(Split {
            starts: starts.map(|index| index as u32).collect(),
            spans,
            row_bytes: length * size,
        })
    }

    /// The piece for a span of the row that starts at element `at`.
    pub fn piece(&self, span: Span, at: usize, size: usize) -> Piece {
        let Pattern { run, dims } = self.get(span);
        let dims = dims
            .iter()
            .map(|dim| Dim {
                at: dim.at / size,
                ..*dim
            })
            .chain([Dim {
                len: run / size,
                at: 1,
                row: 0,
                byte: size,
            }]);
        Piece {
            at: at + span.at / size,
            row: span.row as usize,
            byte: span.byte,
            dims: dims.collect(),
        }
        .normalised()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_part_of_a_message_has_its_bytes_for_runs_of_any_length() {
        let rows: Vec<Vec<u8>> = (0..3)
            .map(|row| {
                (0..=255)
                    .map(|byte: u8| byte.wrapping_mul(7) ^ (row << 6))
                    .collect()
            })
            .collect();
        let memory = |row: RowId| &rows[row as usize][..];
        for run in 1..40 {
            // Two runs from each of three rows, with the rows innermost in the message.
            let dims = [
                Dim {
                    len: 3,
                    at: run,
                    row: 1,
                    byte: 0,
                },
                Dim {
                    len: 2,
                    at: 3 * run,
                    row: 0,
                    byte: 100,
                },
            ];
            let patterns = [Pattern {
                run,
                dims: dims.into(),
            }];
            let spans = [Span {
                row: 0,
                pattern: 0,
                byte: 5,
                at: 0,
            }];
            let runs = [5, 105]
                .iter()
                .flat_map(|&first| rows.iter().flat_map(move |row| &row[first..first + run]));
            let expected: Vec<u8> = runs.copied().collect();

            let mut message = vec![0; expected.len()];
            gather(&spans, &patterns, &mut message, memory);
            assert_eq!(message, expected);
            for share in 1..=expected.len() {
                message.fill(0);
                for (index, part) in message.chunks_mut(share).enumerate() {
                    gather_part(&spans, &patterns, index * share, part, memory);
                }
                assert_eq!(message, expected, "runs of {run} in parts of {share}");
            }
        }
    }
}
