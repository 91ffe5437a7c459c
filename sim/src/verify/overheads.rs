//! Counts again what each tile holds besides data, from a list of all that its program has.

use std::collections::{BTreeMap, BTreeSet};

use super::{Rule, Verified};
use crate::Plan;
use crate::plan::OverheadKind::{
    ExchangeCode, Stacks, StaticData, VertexCode, VertexStateAndControl,
};
use crate::plan::actions::{self, Action};
use crate::plan::rows::HOST;
use crate::plan::transfer::Transfer;
use crate::program::StepId;

/// The least that any tile's program takes for each of these.
const CALL_BYTES: u64 = 16;
const MESSAGE_BYTES: u64 = 6;
const STACK_BYTES: u64 = 2000;

#[derive(Clone, Default)]
struct Text<'p> {
    calls: u64,
    messages: u64,
    /// By the vertex's name, the least code and the static data.
    vertices: BTreeMap<&'p str, (u64, u64)>,
    stack_bytes: u64,
}

pub(super) fn check(plan: &Plan) -> Verified {
    let mut texts = vec![Text::default(); plan.tiles.len()];
    for action in actions::flattened(&plan.actions) {
        match action {
            Action::Launch(launch) => {
                let footprint = launch.bound.footprint();
                for &tile in launch.tiles.iter() {
                    let text = &mut texts[usize::from(tile)];
                    let sizes = (
                        footprint.code_bytes.unwrap_or(150).into(),
                        footprint.static_bytes.into(),
                    );
                    text.calls += 1;
                    text.vertices
                        .entry(plan.program.vertex_name(launch.step))
                        .or_insert(sizes);
                    text.stack_bytes = text.stack_bytes.max(footprint.stack_bytes.into());
                }
            }
            Action::Exchange(exchange) => {
                for (text, messages) in texts
                    .iter_mut()
                    .zip(count_messages(plan, &exchange.transfer))
                {
                    text.messages += messages;
                }
            }
            _ => {}
        }
    }
    for (tile, text) in texts.iter().enumerate() {
        let is_used = text.calls > 0 || !plan.tiles[tile].rows.is_empty();
        let least = [
            (
                Stacks,
                if is_used {
                    STACK_BYTES.max(6 * text.stack_bytes)
                } else {
                    0
                },
            ),
            (
                VertexCode,
                text.vertices.values().map(|&(code, _)| code).sum(),
            ),
            (
                StaticData,
                text.vertices.values().map(|&(_, statics)| statics).sum(),
            ),
            (VertexStateAndControl, CALL_BYTES * text.calls),
            (ExchangeCode, MESSAGE_BYTES * text.messages),
        ];
        for (kind, least) in least {
            let stated = plan.overheads[tile][kind];
            // At best, like exchanges share their code.
            let if_shared = if kind == ExchangeCode {
                least.min(MESSAGE_BYTES)
            } else {
                least
            };
            if stated.low < if_shared || stated.high < least.max(stated.low) {
                let message = format!(
                    "tile {tile} needs at least {least} bytes for {kind:?}, but {stated} are counted"
                );
                return Err(plan.violation(Rule::TrueOverheads, StepId::default(), message));
            }
        }
    }
    Ok(())
}

/// Those that each tile sends or receives.
fn count_messages(plan: &Plan, transfer: &Transfer) -> Vec<u64> {
    let mut messages = vec![0; plan.tiles.len()];
    for (message, deliveries) in transfer.by_message() {
        let mut senders = BTreeSet::new();
        for span in transfer.spans_of(message) {
            span.for_each_range(&plan.patterns, |rows| {
                senders.extend(plan.rows.slice(rows).iter().map(|row| row.tile))
            });
        }
        senders.remove(&HOST);
        for &sender in &senders {
            messages[usize::from(sender)] += 1;
        }
        for listener in deliveries
            .iter()
            .flat_map(|delivery| plan.rows.slice(delivery.rows.clone()))
        {
            messages[usize::from(listener.tile)] +=
                (senders.len() - usize::from(senders.contains(&listener.tile))) as u64;
        }
    }
    messages
}
