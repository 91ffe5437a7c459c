//! What transfers cost: bytes between tiles, and cycles.

use super::actions::{Traffic, Transfer};
use super::rows::{HOST, Rows};
use super::span::Pattern;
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
    if device == Device::C600 { Origin::Fitted } else { Origin::Assumed }
}

/// A sum for each tile that is quick to clear when few tiles were used.
struct PerTile {
    sums: Vec<[u64; 2]>,
    used: Vec<u16>,
}

impl PerTile {
    fn new(device: Device) -> Self {
        Self { sums: vec![[0; 2]; device.tiles()], used: Vec::new() }
    }

    /// At least one of the amounts must be positive.
    #[inline]
    fn add(&mut self, tile: u16, amounts: [u64; 2]) {
        let sums = &mut self.sums[usize::from(tile)];
        if *sums == [0; 2] {
            self.used.push(tile);
        }
        *sums = [sums[0].saturating_add(amounts[0]), sums[1].saturating_add(amounts[1])];
    }

    fn drain(&mut self) -> impl Iterator<Item = (u16, [u64; 2])> {
        self.used.drain(..).map(|tile| (tile, std::mem::take(&mut self.sums[usize::from(tile)])))
    }
}

pub(super) struct Meter {
    device: Device,
    /// Bytes and words of one message, by source.
    sources: PerTile,
    /// Cycles of sending and of receiving, in one transfer and in the whole exchange.
    transfer: PerTile,
    exchange: PerTile,
}

impl Meter {
    pub fn new(device: Device) -> Self {
        Self {
            device,
            sources: PerTile::new(device),
            transfer: PerTile::new(device),
            exchange: PerTile::new(device),
        }
    }

    /// Fills in the traffic of each transfer and its share of the time, and returns the time of them all.
    pub fn exchange(&mut self, transfers: &mut [Transfer], rows: &Rows, patterns: &[Pattern]) -> Cost {
        for transfer in transfers.iter_mut() {
            transfer.traffic = self.traffic(transfer, rows, patterns);
            for (tile, cycles) in self.transfer.drain() {
                transfer.exchange_cycles = transfer.exchange_cycles.max(cycles[0].max(cycles[1]));
                self.exchange.add(tile, cycles);
            }
        }
        let tiles = self.exchange.used.len() as u64;
        let busiest =
            self.exchange.drain().map(|(_, [sending, receiving])| sending.max(receiving)).max().unwrap_or(0);
        let cycles = busiest.saturating_add(LATENCY + tiles / TILES_PER_CYCLE);

        // Shares go by how long each transfer would take alone, and add up exactly.
        let (mut cycles_left, mut weight_left) = (
            u128::from(cycles),
            transfers.iter().map(|transfer| u128::from(transfer.exchange_cycles)).sum::<u128>(),
        );
        for transfer in transfers {
            let weight = u128::from(transfer.exchange_cycles);
            let share = cycles_left * weight / weight_left.max(1);
            (cycles_left, weight_left, transfer.exchange_cycles) =
                (cycles_left - share, weight_left - weight, share as u64);
        }
        Cost::new(cycles, if self.device == Device::Gc2 { Origin::Fitted } else { Origin::Assumed })
    }

    /// Takes time in proportion to senders plus listeners, not to their pairs.
    fn traffic(&mut self, transfer: &Transfer, rows: &Rows, patterns: &[Pattern]) -> Traffic {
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
                            self.sources.add(source.tile, [amount, amount.div_ceil(WORD)]);
                            (bytes, words) = (bytes + amount, words + amount.div_ceil(WORD));
                        }
                    }
                });
            }
            let first = rows[deliveries[0].rows.start].tile;
            let (mut has_one_listener, mut copied, mut count) = (true, 0_u64, 0);
            for listeners in deliveries.iter().map(|delivery| rows.slice(delivery.rows.clone())) {
                count += listeners.len() as u64;
                for tile in listeners.iter().map(|listener| listener.tile) {
                    has_one_listener &= tile == first;
                    let [own_bytes, own_words] = self.sources.sums[usize::from(tile)];
                    copied = copied.saturating_add(own_bytes);
                    if bytes > 0 {
                        self.transfer.add(tile, [0, words - own_words + own_bytes.div_ceil(8)]);
                    }
                }
            }
            let only_listener = has_one_listener.then_some(first);
            let [delivered, from_host] = [bytes, from_host].map(|each: u64| each.saturating_mul(count));
            traffic.add(Traffic { sent: 0, received: delivered - copied, copied, from_host }, 1);
            for (tile, [bytes, words]) in
                self.sources.drain().filter(|&(tile, _)| Some(tile) != only_listener)
            {
                traffic.sent = traffic.sent.saturating_add(bytes);
                self.transfer.add(tile, [words, 0]);
            }
        }
        traffic
    }
}
