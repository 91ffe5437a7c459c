//! An exchange moves aligned 32-bit words. A tile that wants anything finer gets the words that hold it, and then
//! runs a vertex to pick its bytes out. Here the bytes arrive packed already, so that is a copy of the row over itself.

use super::Order;
use crate::Device;
use crate::plan::actions::Copy;
use crate::plan::costs;
use crate::plan::geometry::span::{Patterns, Span};
use crate::plan::rows::{HOST, Owner, Rows};
use crate::plan::transfer::{Account, Implicit, Transfer};
use crate::program::Cause;
use crate::vertex::Cost;

/// What it costs a listener to unpack each message, if it must.
pub(super) fn costs_of(
    transfer: &Transfer,
    device: Device,
    rows: &Rows,
    patterns: &Patterns,
) -> Vec<Option<Cost>> {
    let of_message = |message| {
        let spans = transfer.spans_of(message);
        let is_ready = |&span: &Span| {
            span.is_whole_words(patterns.get(span), message.bytes) || rows[span.row].tile == HOST
        };
        let runs = || spans.iter().map(|&span| patterns.get(span).runs()).sum();
        (!spans.iter().all(is_ready)).then(|| costs::unpack(device, message.bytes, runs()))
    };
    transfer.messages.iter().map(of_message).collect()
}

/// The unpacking that the orders of one account need, if any.
pub(super) fn of_orders(
    orders: &[Order],
    account: Account,
    transfer: &Transfer,
    costs: &[Option<Cost>],
    rows: &Rows,
    patterns: &mut Patterns,
) -> Option<Copy> {
    let mut copy = Copy {
        transfer: Transfer {
            is_simultaneous: true,
            ..Transfer::default()
        },
        account: Account::new(account.step, None),
        costs: Vec::new(),
    };
    for Order { delivery, .. } in orders {
        let Some(cost) = costs[delivery.message as usize] else {
            continue;
        };
        let bytes = transfer.message(delivery.message).bytes;
        for row in delivery.rows.clone() {
            copy.transfer
                .add(&[patterns.run((row, 0), bytes)], bytes, row..row + 1);
            copy.costs.push(cost);
            copy.account.traffic.copied += bytes as u64;
        }
        if let Owner::Value(value) | Owner::CopyOf(value) = rows.buffer(delivery.rows.start).owner {
            copy.account.implicit = Some(Implicit {
                cause: Cause::SubWord,
                value,
            });
        }
    }
    (!copy.costs.is_empty()).then_some(copy)
}
