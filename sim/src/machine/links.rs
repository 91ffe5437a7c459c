//! Where the chips of a run meet. Each has a thread of its own, and no chip passes a meeting until all have come.

use std::sync::{Arc, Condvar, Mutex, PoisonError};

use crate::program::Routes;

/// What a chip brings to a meeting: the routes, which tell one step from another, and its operand.
#[derive(Debug)]
pub(super) struct Offer {
    pub routes: Arc<Routes>,
    pub bytes: Vec<u8>,
}

/// Why a meeting did not take place.
pub(super) enum Missed {
    /// This chip finished its run, or came to another step.
    WentElsewhere(usize),
    /// A chip failed, and has an error of its own.
    Failed,
}

#[derive(Debug, Default)]
enum Presence {
    #[default]
    Running,
    Waiting(Offer),
    Left {
        has_failed: bool,
    },
}

#[derive(Debug, Default)]
struct State {
    chips: Vec<Presence>,
    meetings: u64,
    /// Those of the latest meeting.
    offers: Arc<[Offer]>,
}

#[derive(Debug, Default)]
struct Hall {
    state: Mutex<State>,
    changed: Condvar,
}

/// One chip's end of the links.
#[derive(Clone, Debug)]
pub(crate) struct LinkEnd {
    pub chip: usize,
    hall: Arc<Hall>,
}

impl LinkEnd {
    pub fn of_each(chips: usize) -> Vec<Self> {
        let state = State {
            chips: (0..chips).map(|_| Presence::Running).collect(),
            ..State::default()
        };
        let hall = Arc::new(Hall {
            state: Mutex::new(state),
            changed: Condvar::new(),
        });
        (0..chips)
            .map(|chip| Self {
                chip,
                hall: hall.clone(),
            })
            .collect()
    }

    /// A chip that fails or finishes must say so, or the others would wait for ever.
    pub fn leave(&self, has_failed: bool) {
        let mut state = self
            .hall
            .state
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        if matches!(state.chips[self.chip], Presence::Running) {
            state.chips[self.chip] = Presence::Left { has_failed };
        }
        self.hall.changed.notify_all();
    }

    /// The outcome is known once no chip is running, so it does not depend on which thread was quicker.
    pub(super) fn meet(&self, offer: Offer) -> Result<Arc<[Offer]>, Missed> {
        let routes = offer.routes.clone();
        let mut state = self
            .hall
            .state
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let meeting = state.meetings;
        state.chips[self.chip] = Presence::Waiting(offer);
        let is_open = |state: &mut State| {
            state.meetings == meeting
                && state
                    .chips
                    .iter()
                    .any(|chip| matches!(chip, Presence::Running))
        };
        if !is_open(&mut state) {
            self.hall.changed.notify_all();
        }
        state = self
            .hall
            .changed
            .wait_while(state, is_open)
            .unwrap_or_else(PoisonError::into_inner);
        if state.meetings == meeting {
            if state
                .chips
                .iter()
                .any(|chip| matches!(chip, Presence::Left { has_failed: true }))
            {
                return Err(Missed::Failed);
            }
            let is_here = |chip: &Presence| matches!(chip, Presence::Waiting(offer) if Arc::ptr_eq(&offer.routes, &routes));
            if let Some(absent) = state.chips.iter().position(|chip| !is_here(chip)) {
                return Err(Missed::WentElsewhere(absent));
            }
            let offered = |chip: &mut Presence| match std::mem::take(chip) {
                Presence::Waiting(offer) => Some(offer),
                _ => None,
            };
            state.offers = state.chips.iter_mut().filter_map(offered).collect();
            state.meetings += 1;
        }
        Ok(state.offers.clone())
    }
}
