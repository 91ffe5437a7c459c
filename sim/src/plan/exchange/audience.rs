//! Who listens to each message of an exchange. A tile listens once, and copies the message if it needs it again.

use super::Order;
use crate::Device;
use crate::plan::rows::{RowId, Rows};
use crate::plan::transfer::Delivery;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Audience {
    /// This tile alone.
    One(u16),
    /// Tiles 2k and 2k + 1 share a bus, and for each listener both of them listen.
    Pairs,
    Others,
}

/// A further row on a tile that has listened already.
pub(super) struct Repeat {
    pub account: u32,
    pub message: u32,
    pub first_row: RowId,
    pub row: RowId,
}

pub(super) struct RollCall {
    /// With at most one row on a tile for each message.
    pub orders: Vec<Order>,
    pub repeats: Vec<Repeat>,
    /// That of each message.
    pub audiences: Vec<Audience>,
}

/// The last message that a tile listened to, and its row for it. Messages are numbered through the whole plan,
/// so that nothing needs clearing.
#[derive(Clone, Copy, Default)]
struct Heard {
    message: u32,
    row: RowId,
}

pub(super) struct Roll {
    heard: Vec<Heard>,
    messages: u32,
}

impl Roll {
    pub fn new(device: Device) -> Self {
        Self {
            heard: vec![Heard::default(); device.tiles()],
            messages: 0,
        }
    }

    /// `orders` are in order of message, and every message has one.
    pub fn call(&mut self, orders: &[Order], rows: &Rows) -> RollCall {
        let mut called = RollCall {
            orders: Vec::with_capacity(orders.len()),
            repeats: Vec::new(),
            audiences: Vec::new(),
        };
        for same in orders.chunk_by(|a, b| a.delivery.message == b.delivery.message) {
            let audience = self.call_one(same, rows, &mut called);
            called.audiences.push(audience);
        }
        called
    }

    fn call_one(&mut self, orders: &[Order], rows: &Rows, called: &mut RollCall) -> Audience {
        self.messages += 1;
        let mut listeners = 0;
        let mut pairs = 0;
        for &Order {
            account,
            ref delivery,
        } in orders
        {
            let message = delivery.message;
            let mut keep = |rows: std::ops::Range<RowId>| {
                if !rows.is_empty() {
                    called.orders.push(Order {
                        account,
                        delivery: Delivery { message, rows },
                    });
                }
            };
            let mut first_kept = delivery.rows.start;
            for row in delivery.rows.clone() {
                let tile = usize::from(rows[row].tile);
                if self.heard[tile].message == self.messages {
                    called.repeats.push(Repeat {
                        account,
                        message,
                        first_row: self.heard[tile].row,
                        row,
                    });
                    keep(first_kept..row);
                    first_kept = row + 1;
                } else {
                    self.heard[tile] = Heard {
                        message: self.messages,
                        row,
                    };
                    listeners += 1;
                    pairs += usize::from(self.heard[tile ^ 1].message == self.messages);
                }
            }
            keep(first_kept..delivery.rows.end);
        }
        match listeners {
            1 => Audience::One(rows[orders[0].delivery.rows.start].tile),
            _ if listeners == 2 * pairs => Audience::Pairs,
            _ => Audience::Others,
        }
    }
}
