//! What transfers cost: bytes between tiles, and cycles.

use super::actions::{Traffic, Transfer};
use super::geometry::span::Pattern;
use super::rows::{HOST, Rows};
use crate::Device;
use crate::vertex::{Cost, Origin};

/// Waiting for other tiles without sending anything. No chip has been measured for this alone; it is a GC2's
/// latency with a sync, less its typical latency without one.
pub(super) const SYNC: Cost = Cost::new(105, Origin::Assumed);

/// Sync and latency, fitted to GC2 counts: a base, and one more cycle for this many tiles taking part.
const LATENCY: u64 = 210;
const TILES_PER_CYCLE: u64 = 18;

/// A tile sends and receives one 32-bit word in a cycle, and can do both at once.
const WORD: u64 = 4;

/// The cheaper of one worker moving a word in each slot, and all six moving 8 bytes a cycle after their start.
pub(super) fn copy_cycles(bytes: usize, runs: usize) -> u64 {
    let (bytes, runs) = (bytes as u64, runs as u64);
    (13 + 6 * bytes.div_ceil(WORD).max(runs)).min(284 + bytes.div_ceil(8) + 2 * (runs - 1))
}

/// The copy formula was fitted on a C600.
pub(super) fn copy_origin(device: Device) -> Origin {
    if device == Device::C600 {
        Origin::Fitted
    } else {
        Origin::Assumed
    }
}

/// The bytes and words of one message that each tile sends. It is quick to clear when few tiles do.
struct Sources {
    amounts: Vec<[u64; 2]>,
    tiles: Vec<u16>,
}

impl Sources {
    fn add(&mut self, tile: u16, bytes: u64, words: u64) {
        let amounts = &mut self.amounts[usize::from(tile)];
        if *amounts == [0; 2] {
            self.tiles.push(tile);
        }
        *amounts = [
            amounts[0].saturating_add(bytes),
            amounts[1].saturating_add(words),
        ];
    }

    fn drain(&mut self) -> impl Iterator<Item = (u16, [u64; 2])> {
        self.tiles
            .drain(..)
            .map(|tile| (tile, std::mem::take(&mut self.amounts[usize::from(tile)])))
    }
}

#[derive(Clone, Copy)]
enum Direction {
    Sending,
    Receiving,
}

/// One tile's cycles in each [`Direction`], as of the latest transfer that it took part in.
#[derive(Clone, Copy, Default)]
struct Load {
    transfer: u64,
    in_transfer: [u64; 2],
    in_exchange: [u64; 2],
}

/// The busiest tiles of the current transfer and exchange. Transfers are numbered, so nothing needs clearing.
#[derive(Clone, Copy, Default)]
struct Busiest {
    transfer: u64,
    first_of_exchange: u64,
    in_transfer: u64,
    in_exchange: u64,
    tiles_in_exchange: u64,
}

impl Busiest {
    #[inline]
    fn add(&mut self, load: &mut Load, direction: Direction, cycles: u64) {
        if load.transfer < self.first_of_exchange {
            load.in_exchange = [0; 2];
            self.tiles_in_exchange += 1;
        }
        if load.transfer < self.transfer {
            (load.transfer, load.in_transfer) = (self.transfer, [0; 2]);
        }
        for (sums, most) in [
            (&mut load.in_transfer, &mut self.in_transfer),
            (&mut load.in_exchange, &mut self.in_exchange),
        ] {
            let sum = &mut sums[direction as usize];
            *sum = sum.saturating_add(cycles);
            *most = (*sum).max(*most);
        }
    }
}

pub(super) struct Meter {
    device: Device,
    sources: Sources,
    loads: Vec<Load>,
    /// How many transfers have been metered.
    transfers: u64,
}

impl Meter {
    pub fn new(device: Device) -> Self {
        let sources = Sources {
            amounts: vec![[0; 2]; device.tiles()],
            tiles: Vec::new(),
        };
        Self {
            device,
            sources,
            loads: vec![Load::default(); device.tiles()],
            transfers: 0,
        }
    }

    /// Fills in the traffic of each transfer and its share of the time, and returns the time of them all.
    pub fn exchange(
        &mut self,
        transfers: &mut [Transfer],
        rows: &Rows,
        patterns: &[Pattern],
    ) -> Cost {
        let mut busiest = Busiest {
            first_of_exchange: self.transfers + 1,
            ..Busiest::default()
        };
        for transfer in transfers.iter_mut() {
            self.transfers += 1;
            (busiest.transfer, busiest.in_transfer) = (self.transfers, 0);
            transfer.traffic = self.traffic(transfer, rows, patterns, &mut busiest);
            transfer.exchange_cycles = busiest.in_transfer;
        }
        let cycles = busiest
            .in_exchange
            .saturating_add(LATENCY + busiest.tiles_in_exchange / TILES_PER_CYCLE);

        // Shares go by how long each transfer would take alone, and add up exactly.
        let (mut cycles_left, mut weight_left) = (
            u128::from(cycles),
            transfers
                .iter()
                .map(|transfer| u128::from(transfer.exchange_cycles))
                .sum::<u128>(),
        );
        for transfer in transfers {
            let weight = u128::from(transfer.exchange_cycles);
            let share = cycles_left * weight / weight_left.max(1);
            (cycles_left, weight_left, transfer.exchange_cycles) =
                (cycles_left - share, weight_left - weight, share as u64);
        }
        Cost::new(
            cycles,
            if self.device == Device::Gc2 {
                Origin::Fitted
            } else {
                Origin::Assumed
            },
        )
    }

    /// Takes time in proportion to senders plus listeners, not to their pairs.
    fn traffic(
        &mut self,
        transfer: &Transfer,
        rows: &Rows,
        patterns: &[Pattern],
        busiest: &mut Busiest,
    ) -> Traffic {
        let mut traffic = Traffic::default();
        for (message, deliveries) in transfer.by_message() {
            let (mut from_host, mut bytes, mut words) = (0, 0, 0);
            for &span in transfer.spans_of(message) {
                let amount = patterns[span.pattern as usize].bytes_per_row() as u64;
                span.for_each_range(patterns, |sources| {
                    for source in rows.slice(sources) {
                        if source.tile == HOST {
                            from_host += amount;
                        } else {
                            self.sources.add(source.tile, amount, amount.div_ceil(WORD));
                            (bytes, words) = (bytes + amount, words + amount.div_ceil(WORD));
                        }
                    }
                });
            }
            let first = rows[deliveries[0].rows.start].tile;
            let (mut has_one_listener, mut copied, mut count) = (true, 0_u64, 0);
            for listeners in deliveries
                .iter()
                .map(|delivery| rows.slice(delivery.rows.clone()))
            {
                count += listeners.len() as u64;
                for tile in listeners.iter().map(|listener| listener.tile) {
                    has_one_listener &= tile == first;
                    let [own_bytes, own_words] = self.sources.amounts[usize::from(tile)];
                    copied = copied.saturating_add(own_bytes);
                    if bytes > 0 {
                        let cycles = words - own_words + own_bytes.div_ceil(8);
                        busiest.add(
                            &mut self.loads[usize::from(tile)],
                            Direction::Receiving,
                            cycles,
                        );
                    }
                }
            }
            let only_listener = has_one_listener.then_some(first);
            let [delivered, from_host] =
                [bytes, from_host].map(|each: u64| each.saturating_mul(count));
            traffic.add(
                Traffic {
                    sent: 0,
                    received: delivered - copied,
                    copied,
                    from_host,
                },
                1,
            );
            for (tile, [bytes, words]) in self
                .sources
                .drain()
                .filter(|&(tile, _)| Some(tile) != only_listener)
            {
                traffic.sent = traffic.sent.saturating_add(bytes);
                busiest.add(
                    &mut self.loads[usize::from(tile)],
                    Direction::Sending,
                    words,
                );
            }
        }
        traffic
    }
}
