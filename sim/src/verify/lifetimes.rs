//! Checks each tile's figures against the lifetimes that the plan declares, and against what its actions need.

use std::collections::BTreeMap;

use super::{Rule, Verified};
use crate::Plan;
use crate::plan::rows::{HOST, RowId, Siting, Tick};

/// At one tick, rows leave before others come.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Change {
    Leaves,
    Comes,
}

/// `needs` has the most that the actions were seen to need on each tile.
pub(super) fn check(plan: &Plan, needs: &[u64]) -> Verified {
    let mut changes = vec![Vec::new(); plan.tiles.len()];
    for (id, row) in (0..).zip(&plan.rows.list) {
        // A guest is in its home's memory, which is counted.
        if row.tile != HOST && row.siting != Siting::AtHome {
            let lifetime = plan.rows.lifetime(id);
            changes[usize::from(row.tile)].extend([
                (lifetime.start, Change::Comes, id),
                (lifetime.end, Change::Leaves, id),
            ]);
        }
    }
    for (tile, mut changes) in (0..).zip(changes) {
        changes.sort_unstable();
        check_tile(plan, tile, &changes, needs[usize::from(tile)])?;
    }
    Ok(())
}

fn check_tile(plan: &Plan, tile: u16, changes: &[(Tick, Change, RowId)], need: u64) -> Verified {
    let reported = &plan.tiles[usize::from(tile)];
    let broken = |rule, tick: Tick, message| {
        Err(plan.violation(rule, plan.rows.ticks[tick as usize], message))
    };
    // The end of each row that is there, by its start.
    let mut present = BTreeMap::<u64, u64>::new();
    let mut held = 0_u128;
    let mut peak = 0;
    let mut held_at_reported_tick = 0;
    let mut highest = 0;
    for &(tick, change, row) in changes {
        let start = u64::from(plan.rows[row].address);
        let size = plan.rows.buffer(row).bytes.div_ceil(8) * 8;
        match change {
            Change::Leaves => {
                held -= u128::from(size);
                present.remove(&start);
            }
            Change::Comes => {
                held += u128::from(size);
                peak = peak.max(held);
            }
        }
        if tick <= reported.peak_tick {
            held_at_reported_tick = held;
        }
        if change == Change::Comes && plan.has_addresses(tile) {
            if start % 8 != 0 {
                return broken(
                    Rule::Aligned,
                    tick,
                    format!("{} is not on 8 bytes", plan.row_text(row)),
                );
            }
            if present
                .range(..start + size)
                .next_back()
                .is_some_and(|(_, &end)| end > start)
            {
                return broken(
                    Rule::NoOverlap,
                    tick,
                    format!("{} overlaps an older row", plan.row_text(row)),
                );
            }
            present.insert(start, start + size);
            highest = highest.max(start + size);
        }
    }

    let problem = if u128::from(reported.peak) != peak.min(u64::MAX.into()) {
        format!("its rows reach {peak}")
    } else if held_at_reported_tick != peak {
        format!("it holds {held_at_reported_tick} at that step")
    } else if need > reported.peak {
        format!("its actions need {need}")
    } else if plan.has_addresses(tile) && highest != reported.extent {
        format!("its addresses reach {highest} and not {}", reported.extent)
    } else {
        return Ok(());
    };
    broken(
        Rule::TruePeak,
        reported.peak_tick,
        format!(
            "tile {tile} is said to peak at {} bytes, but {problem}",
            reported.peak
        ),
    )
}
