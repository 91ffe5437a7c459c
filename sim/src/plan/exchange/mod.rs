//! The transfers between tiles that are waiting. They wait until a result or a source's space is needed, and
//! then all share one exchange, in which equal bytes are one message whichever steps asked for them.

mod audience;
mod meter;
mod multicasts;
mod senders;
mod timetable;
mod unpacking;

use std::hash::BuildHasher;
use std::ops::Range;

use rustc_hash::{FxBuildHasher, FxHashMap};

use self::audience::Roll;
use self::meter::Meter;
use super::actions::{self, Action};
use super::geometry::span::{Patterns, Span};
use super::memory::{Memory, Transit};
use super::rows::RowId;
use super::transfer::{Account, Delivery, Transfer};
use crate::Device;

/// A delivery, and the move that asked for it.
#[derive(Clone)]
struct Order {
    account: u32,
    delivery: Delivery,
}

/// The copies that tiles make after an exchange, of a message that they needed more than once.
pub(super) struct Echo {
    pub account: Account,
    pub transfer: Transfer,
}

/// What the waiting transfers have become, in order.
pub(super) struct Departure {
    pub exchange: actions::Exchange,
    pub unpackings: Vec<actions::Copy>,
    pub echoes: Vec<Echo>,
    pub afterwards: Vec<Action>,
}

pub(super) struct Exchange {
    device: Device,
    /// Its deliveries are in `orders` until it departs.
    waiting: Transfer,
    orders: Vec<Order>,
    accounts: Vec<Account>,
    /// The waiting messages, by the hash of their spans.
    known: FxHashMap<u64, u32>,
    afterwards: Vec<Action>,
    roll: Roll,
    meter: Meter,
}

impl Exchange {
    pub fn new(device: Device) -> Self {
        Self {
            device,
            waiting: Transfer::default(),
            orders: Vec::new(),
            accounts: Vec::new(),
            known: FxHashMap::default(),
            afterwards: Vec::new(),
            roll: Roll::new(device),
            meter: Meter::new(device),
        }
    }

    pub fn is_idle(&self) -> bool {
        self.orders.is_empty()
    }

    /// Whether these very bytes are waiting to be sent.
    pub fn will_send(&self, spans: &[Span]) -> bool {
        !self.is_idle() && self.find(FxBuildHasher.hash_one(spans), spans).is_some()
    }

    fn find(&self, hash: u64, spans: &[Span]) -> Option<u32> {
        let is_equal =
            |&message: &u32| self.waiting.spans_of(self.waiting.message(message)) == spans;
        self.known.get(&hash).copied().filter(is_equal)
    }

    /// Charges the deliveries that follow to a move.
    pub fn open(&mut self, account: Account) {
        self.accounts.push(account);
    }

    /// Has these spans sent to each of these rows. Both stay alive until then.
    pub fn send(
        &mut self,
        spans: &[Span],
        bytes: usize,
        rows: Range<RowId>,
        memory: &mut Memory,
        patterns: &Patterns,
    ) {
        let hash = FxBuildHasher.hash_one(spans);
        let message = self.find(hash, spans).unwrap_or_else(|| {
            for span in spans {
                span.for_each_range(&patterns.list, |rows| {
                    memory.begin_transit(rows, Transit::Leaving)
                });
            }
            let message = self.waiting.add_message(spans, bytes);
            self.known.insert(hash, message);
            message
        });
        memory.begin_transit(rows.clone(), Transit::Arriving);
        let account = self.accounts.len() as u32 - 1;
        self.orders.push(Order {
            account,
            delivery: Delivery { message, rows },
        });
    }

    /// Says that some of the rows to be written are also to be read.
    pub fn read_all_first(&mut self) {
        self.waiting.is_simultaneous = true;
    }

    /// Has an action done as soon as the waiting transfers have arrived.
    pub fn then(&mut self, action: Action) {
        self.afterwards.push(action);
    }

    /// Ends the wait, if anything is waiting.
    pub fn depart(&mut self, memory: &mut Memory, patterns: &mut Patterns) -> Option<Departure> {
        if self.is_idle() {
            return None;
        }
        self.known.clear();
        let mut transfer = std::mem::take(&mut self.waiting);
        let mut accounts = std::mem::take(&mut self.accounts);
        let mut orders = std::mem::take(&mut self.orders);
        for span in &transfer.spans {
            span.for_each_range(&patterns.list, |rows| memory.end_transit(rows));
        }
        for order in &orders {
            memory.end_transit(order.delivery.rows.clone());
        }

        orders.sort_by_key(|order| order.delivery.message);
        let mut called = self.roll.call(&orders, memory.rows());
        let mut echoes: Vec<_> = accounts
            .iter()
            .map(|&account| Echo {
                account,
                transfer: Transfer::default(),
            })
            .collect();
        for repeat in called.repeats {
            let bytes = transfer.message(repeat.message).bytes;
            let first_copy = patterns.run((repeat.first_row, 0), bytes);
            echoes[repeat.account as usize].transfer.add(
                &[first_copy],
                bytes,
                repeat.row..repeat.row + 1,
            );
        }
        transfer.deliveries = called
            .orders
            .iter()
            .map(|order| order.delivery.clone())
            .collect();

        called.orders.sort_by_key(|order| order.account);
        let cost = self.meter.measure(
            &transfer,
            &called.orders,
            &called.audiences,
            &mut accounts,
            memory.rows(),
            patterns,
        );
        let costs = unpacking::costs_of(&transfer, self.device, memory.rows(), patterns);
        let unpack = |orders: &[Order]| {
            let account = accounts[orders[0].account as usize];
            unpacking::of_orders(orders, account, &transfer, &costs, memory.rows(), patterns)
        };
        let unpackings = called
            .orders
            .chunk_by(|a, b| a.account == b.account)
            .filter_map(unpack)
            .collect();
        Some(Departure {
            unpackings,
            exchange: actions::Exchange {
                transfer,
                accounts,
                cost,
            },
            echoes,
            afterwards: std::mem::take(&mut self.afterwards),
        })
    }
}
