//! What an exchange costs: the bytes between tiles, the length of its [timetable](Timetable), and each move's share of that.
//!
//! A message whose listeners are whole pairs can go 64 bits at a time, but its sender then takes its partner's
//! half of their bus too. An exchange does that only if its busiest tile then has less to do.

use super::Order;
use super::audience::Audience;
use super::multicasts;
use super::senders::{Amount, Cycles, Senders};
use super::timetable::{Queue, Timetable, Transmission};
use crate::Device;
use crate::plan::costs;
use crate::plan::geometry::span::Patterns;
use crate::plan::rows::Rows;
use crate::plan::transfer::{Account, Traffic, Transfer};
use crate::vertex::Cost;

#[derive(Clone, Copy)]
enum Direction {
    Sending,
    Receiving,
}

/// One tile's cycles in each [`Direction`], as of the latest account that it took part in. Accounts are numbered
/// through the whole plan, so that nothing needs clearing.
#[derive(Clone, Copy, Default)]
struct Load {
    account: u32,
    /// The latest in which it did more than lend its half of the bus.
    took_part: u32,
    in_account: [Cycles; 2],
    in_exchange: [Cycles; 2],
}

/// The busiest tiles of the current account and exchange.
#[derive(Clone, Copy, Default)]
struct Busiest {
    account: u32,
    first_account: u32,
    in_account: Cycles,
    in_exchange: Cycles,
    tiles_taking_part: u64,
}

impl Busiest {
    #[inline]
    fn add(&mut self, load: &mut Load, direction: Direction, cycles: Cycles) {
        self.tiles_taking_part += u64::from(load.took_part < self.first_account);
        load.took_part = self.account;
        self.occupy(load, direction, cycles);
    }

    #[inline]
    fn occupy(&mut self, load: &mut Load, direction: Direction, cycles: Cycles) {
        if load.account < self.first_account {
            load.in_exchange = Default::default();
        }
        if load.account < self.account {
            load.account = self.account;
            load.in_account = Default::default();
        }
        let lane = direction as usize;
        load.in_account[lane] = load.in_account[lane].plus(cycles);
        load.in_exchange[lane] = load.in_exchange[lane].plus(cycles);
        self.in_account = self.in_account.max(load.in_account[lane]);
        self.in_exchange = self.in_exchange.max(load.in_exchange[lane]);
    }
}

pub(super) struct Meter {
    device: Device,
    senders: Senders,
    loads: Vec<Load>,
    accounts_metered: u32,
}

impl Meter {
    pub fn new(device: Device) -> Self {
        Self {
            device,
            senders: Senders::new(device),
            loads: vec![Load::default(); device.tiles()],
            accounts_metered: 0,
        }
    }

    /// Fills in each account's traffic and its share of the time, and returns the time of them all. `orders` are in
    /// order of account and then of message; the first account to want a message pays for sending it.
    ///
    /// This takes time in proportion to senders plus listeners, not to their pairs.
    pub fn measure(
        &mut self,
        transfer: &Transfer,
        orders: &[Order],
        audiences: &[Audience],
        accounts: &mut [Account],
        rows: &Rows,
        patterns: &Patterns,
    ) -> Cost {
        let mut busiest = Busiest {
            first_account: self.accounts_metered + 1,
            ..Busiest::default()
        };
        let mut is_sent = vec![false; audiences.len()];
        for own in orders.chunk_by(|a, b| a.account == b.account) {
            self.accounts_metered += 1;
            busiest.account = self.accounts_metered;
            busiest.in_account = Cycles::default();
            let account = &mut accounts[own[0].account as usize];
            for same in own.chunk_by(|a, b| a.delivery.message == b.delivery.message) {
                let message = same[0].delivery.message;
                let audience = audiences[message as usize];
                self.senders
                    .find(transfer, &[message], audience, rows, patterns);
                account
                    .traffic
                    .add(self.receive(same, audience, rows, &mut busiest), 1);
                if !std::mem::replace(&mut is_sent[message as usize], true) {
                    account.traffic.add(self.send(audience, &mut busiest), 1);
                }
            }
            account.exchange_cycles = busiest.in_account.quicker();
        }
        let may_go_wide = busiest.in_exchange.wide < busiest.in_exchange.narrow;
        let length = self.length(transfer, audiences, may_go_wide, rows, patterns);
        let cost = costs::exchange(self.device, length, busiest.tiles_taking_part);
        share_out(cost.cycles, accounts);
        cost
    }

    /// That of the timetable. Only the sends of one round are in memory at once.
    fn length(
        &mut self,
        transfer: &Transfer,
        audiences: &[Audience],
        may_go_wide: bool,
        rows: &Rows,
        patterns: &Patterns,
    ) -> u64 {
        let tiles = self.device.tiles();
        let mut timetable = Timetable::new(tiles);
        for round in multicasts::in_rounds(multicasts::of_transfer(transfer, rows), tiles) {
            let mut queues = Vec::with_capacity(round.len());
            for multicast in &round {
                let audience = audiences[multicast.messages[0] as usize];
                self.senders
                    .find(transfer, &multicast.messages, audience, rows, patterns);
                let mut sends = Vec::with_capacity(self.senders.tiles.len());
                for &tile in &self.senders.tiles {
                    let amount = self.senders.amounts[usize::from(tile)];
                    if audience == Audience::One(tile) {
                        timetable.book_copy(tile, amount.cycles_to_copy());
                        continue;
                    }
                    let Cycles { narrow, wide } = amount.cycles;
                    let is_wide = may_go_wide && wide < narrow;
                    let cycles = if is_wide { wide } else { narrow };
                    sends.push(Transmission {
                        tile,
                        is_wide,
                        cycles,
                    });
                }
                queues.push(Queue::new(&multicast.listeners, sends));
            }
            timetable.book_round(&mut queues);
        }
        timetable.length()
    }

    fn receive(
        &mut self,
        orders: &[Order],
        audience: Audience,
        rows: &Rows,
        busiest: &mut Busiest,
    ) -> Traffic {
        let total = self.senders.total;
        let mut cycles = total.cycles;
        if let Audience::One(tile) = audience {
            // Nobody else wants what this tile has already, so it copies that.
            let own = self.senders.amounts[usize::from(tile)];
            let narrow = total.cycles.narrow - own.cycles.narrow + own.cycles_to_copy();
            cycles = Cycles {
                narrow,
                wide: narrow,
            };
        }
        let mut listeners = 0;
        let mut copied = 0_u64;
        for order in orders {
            for listener in rows.slice(order.delivery.rows.clone()) {
                let tile = usize::from(listener.tile);
                listeners += 1;
                copied = copied.saturating_add(self.senders.amounts[tile].bytes);
                if total.bytes > 0 {
                    busiest.add(&mut self.loads[tile], Direction::Receiving, cycles);
                }
            }
        }
        let mut traffic = Traffic {
            received: total.bytes.saturating_mul(listeners) - copied,
            copied,
            ..Traffic::default()
        };
        traffic.add(self.senders.arriving, listeners);
        traffic
    }

    fn send(&mut self, audience: Audience, busiest: &mut Busiest) -> Traffic {
        let mut sent = 0_u64;
        for &tile in self
            .senders
            .tiles
            .iter()
            .filter(|&&tile| audience != Audience::One(tile))
        {
            let tile = usize::from(tile);
            let Amount { bytes, cycles } = self.senders.amounts[tile];
            sent = sent.saturating_add(bytes);
            busiest.add(&mut self.loads[tile], Direction::Sending, cycles);
            if cycles.wide < cycles.narrow {
                let lent = Cycles {
                    narrow: 0,
                    wide: cycles.wide,
                };
                busiest.occupy(&mut self.loads[tile ^ 1], Direction::Sending, lent);
            }
        }
        Traffic {
            sent,
            ..Traffic::default()
        }
    }
}

/// Turns the time that each account would take alone into its share of `cycles`. The shares add up exactly.
fn share_out(cycles: u64, accounts: &mut [Account]) {
    let mut cycles_left = u128::from(cycles);
    let mut weight_left: u128 = accounts
        .iter()
        .map(|account| u128::from(account.exchange_cycles))
        .sum();
    for account in accounts {
        let weight = u128::from(account.exchange_cycles);
        let share = cycles_left * weight / weight_left.max(1);
        account.exchange_cycles = share as u64;
        cycles_left -= share;
        weight_left -= weight;
    }
}
