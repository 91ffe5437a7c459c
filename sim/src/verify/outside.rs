//! Bytes that come from another chip or from streaming memory, which must be waited for.

use std::sync::Arc;

use super::{Rule, Verified};
use crate::Plan;
use crate::plan::actions::{self, Action, HostCall, Outside};
use crate::plan::rows::Port;
use crate::plan::transfer::Transfer;
use crate::program::{Routes, StepId};

pub(super) fn check(plan: &Plan) -> Verified {
    let mut all = actions::flattened(&plan.actions).peekable();
    while let Some(action) = all.next() {
        let transfer = match action {
            Action::Copy(copy) => &copy.transfer,
            Action::Exchange(exchange) => &exchange.transfer,
            Action::HostCall(call) => {
                check_link(plan, call)?;
                continue;
            }
            _ => continue,
        };
        let is_awaited = matches!(all.peek(), Some(Action::HostCall(call)) if matches!(call.outside, Outside::Read) && call.cost.cycles > 0);
        if !is_awaited && reads_streaming_memory(plan, transfer) {
            let message = "it reads streaming memory, and does not wait for that".into();
            return Err(plan.violation(Rule::Awaited, super::effects::step_of(action), message));
        }
    }
    Ok(())
}

fn reads_streaming_memory(plan: &Plan, transfer: &Transfer) -> bool {
    let mut spans = transfer
        .by_message()
        .flat_map(|(message, _)| transfer.spans_of(message));
    spans.any(|span| plan.rows.port(&plan.rows[span.row]) == Port::StreamingMemory)
}

fn check_link(plan: &Plan, call: &HostCall) -> Verified {
    let (Outside::Link { routes, part_bytes }, [(result, _)]) = (&call.outside, &call.results[..])
    else {
        return Ok(());
    };
    let broken = |rule, message: &str| Err(plan.violation(rule, call.step, message.into()));
    if routes
        .sources
        .iter()
        .any(|own| own.len() * part_bytes != plan.program.ty(*result).bytes())
    {
        return broken(
            Rule::OnLinks,
            "the parts that a chip gets do not make its result",
        );
    }
    let is_from_afar = |(chip, own): (usize, &Vec<Option<(usize, usize)>>)| {
        own.iter().flatten().any(|&(from, _)| from != chip)
    };
    if routes.sources.iter().enumerate().any(is_from_afar) && call.cost.cycles == 0 {
        return broken(Rule::Awaited, "bytes cross between chips in no time");
    }
    Ok(())
}

/// The plans of a system's chips must have the same steps on the links, in the same order.
pub(super) fn check_meetings<'p>(mut plans: impl Iterator<Item = &'p Plan>) -> Verified {
    let Some(first) = plans.next().map(meetings) else {
        return Ok(());
    };
    for (chip, plan) in (1..).zip(plans) {
        let own = meetings(plan);
        let agreed = own
            .iter()
            .zip(&first)
            .take_while(|(own, first)| Arc::ptr_eq(own.1, first.1))
            .count();
        if let Some(&(step, _)) = own.get(agreed).or(first.get(agreed)) {
            return Err(plan.violation(
                Rule::OnLinks,
                step,
                format!("chips 0 and {chip} do not meet here"),
            ));
        }
    }
    Ok(())
}

fn meetings(plan: &Plan) -> Vec<(StepId, &Arc<Routes>)> {
    let meetings = actions::flattened(&plan.actions).filter_map(|action| match action {
        Action::HostCall(HostCall {
            step,
            outside: Outside::Link { routes, .. },
            ..
        }) => Some((*step, routes)),
        _ => None,
    });
    meetings.collect()
}
