//! The figures of the fullest tile.

use std::cmp::Reverse;

use super::{Allocation, HeldValue, Memory, Overhead, OverheadKind};
use crate::Plan;
use crate::plan::contents::Held;
use crate::plan::rows::{Content, RowId};
use crate::vertex::Origin;

pub(super) fn of(plan: &Plan) -> Memory {
    let fullest = (0..plan.tiles.len())
        .min_by_key(|&tile| Reverse(plan.tiles[tile].peak))
        .unwrap_or(0);
    let tile = &plan.tiles[fullest];
    let rows = plan.rows_at(fullest, tile.peak_tick);
    let values = plan.values_of(&rows);
    let overflow = plan
        .overflowing_tile()
        .and_then(|tile| plan.first_without_room(tile));
    let worst = plan.worst_tile();
    let overhead = |kind| Overhead {
        kind,
        bytes: plan.overheads[worst][kind],
        origin: match kind {
            OverheadKind::Stacks
            | OverheadKind::VertexCode
            | OverheadKind::VertexStateAndControl => Origin::Vendor,
            _ => Origin::Assumed,
        },
    };
    Memory {
        worst_chip: 0,
        worst_tile: worst as u16,
        worst_data_bytes: plan.data_bytes(worst),
        overhead_bytes: plan.overheads[worst].total(),
        overheads: OverheadKind::ALL.map(overhead).into(),
        peak_bytes: tile.peak,
        peak_tile: fullest as u16,
        peak_step: plan
            .program
            .position(plan.rows.ticks[tile.peak_tick as usize]),
        tile_bytes: plan.device.tile_bytes(),
        resident_bytes: plan.program.resident_bytes(),
        live_at_peak: rows.into_iter().map(|row| allocation(plan, row)).collect(),
        values_at_peak: values.iter().map(|value| held_value(plan, value)).collect(),
        gap_bytes: tile.extent.saturating_sub(tile.peak),
        overflow_step: overflow.map(|row| plan.program.position(plan.responsible_step(row))),
        blamed_value: plan
            .blamed_value(plan.overflowing_tile().unwrap_or(worst))
            .map(|value| held_value(plan, &value)),
    }
}

fn allocation(plan: &Plan, row: RowId) -> Allocation {
    Allocation {
        name: plan.row_name(row),
        source: plan.row_site(row).source().map(String::from),
        address: plan.rows[row].address,
        bytes: plan.rows.buffer(row).bytes,
        constant: plan.rows.is_constant(row),
        resident: plan.rows.buffer(row).content == Content::Resident,
    }
}

fn held_value(plan: &Plan, value: &Held) -> HeldValue {
    let first = allocation(plan, value.row);
    HeldValue {
        name: first.name,
        step: plan.program.position(plan.responsible_step(value.row)),
        source: first.source,
        rows: value.rows,
        bytes: value.bytes,
        constant: first.constant,
        resident: first.resident,
    }
}
