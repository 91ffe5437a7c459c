//! How long the sends of an exchange take together, when each needs its sender and all its listeners at once.

use std::collections::BTreeSet;

use quartile_sim::ndarray::s;
use quartile_sim::{Graph, Result};

use crate::{Test, report, unsent};

#[derive(Clone, Debug)]
struct Message {
    from: usize,
    to: Vec<usize>,
    words: usize,
}

/// The listeners are on even tiles, so that no message goes 64 bits at a time. None of them sends.
fn message(sender: usize, listeners: impl IntoIterator<Item = usize>, words: usize) -> Message {
    Message {
        from: 2 * sender + 1,
        to: listeners.into_iter().map(|listener| 2 * listener).collect(),
        words,
    }
}

/// The cycles of the one exchange that has these messages, less its fixed cost.
fn length(messages: &[Message]) -> Result<usize> {
    let graph = Graph::new();
    let words = messages.iter().map(|message| message.words).max().unwrap();
    let rows = unsent(&graph, &[messages.len(), words])?
        .put_sharded(messages.iter().map(|message| message.from))?;
    let mut tiles = BTreeSet::<usize>::new();
    for (row, Message { from, to, words }) in messages.iter().enumerate() {
        let own = rows.unplaced().slice(s![row, ..*words])?;
        own.put_replicated(to.iter().copied())?;
        tiles.extend(to.iter().chain([from]));
    }
    let report = report(&graph)?;
    assert_eq!(report.exchange.count, 1);
    Ok(report.cycles.exchange as usize - 210 - tiles.len() / 18)
}

#[test]
fn multicasts_that_overlap_in_pairs_must_take_turns() -> Test {
    // No tile hears more than two, but no two can go at once.
    let triangle = [
        message(0, [0, 1], 100),
        message(1, [1, 2], 100),
        message(2, [2, 0], 100),
    ];
    assert_eq!(length(&triangle)?, 300);
    Ok(())
}

#[test]
fn a_listener_waits_for_a_sender_that_others_have_kept_busy() -> Test {
    // No tile has more than two of these, and each shares a tile with the two beside it. At most two can go at once.
    let pentagon = [
        message(0, [0], 100),
        message(0, [1], 100),
        message(1, [1, 2], 100),
        message(2, [2], 100),
        message(2, [0], 100),
    ];
    assert_eq!(length(&pentagon)?, 300);
    Ok(())
}

#[test]
fn all_to_all_has_no_gaps() -> Test {
    for tiles in [2, 7, 50] {
        let from_each = |listener| (0..tiles).map(move |sender| message(sender, [listener], 3));
        assert_eq!(
            length(&Vec::from_iter((0..tiles).flat_map(from_each)))?,
            3 * tiles
        );
    }
    Ok(())
}

#[test]
fn neighbours_do_not_wait_for_each_other_in_a_chain() -> Test {
    // Every third message can go at once.
    let halos = Vec::from_iter((0..600).map(|tile| message(tile, tile..tile + 3, 10)));
    assert_eq!(length(&halos)?, 30);
    Ok(())
}

#[test]
fn a_tile_hears_every_one_of_many_different_multicasts() -> Test {
    let with_tile_0 = Vec::from_iter((1..=200).map(|tile| message(tile, [0, tile], 5)));
    assert_eq!(length(&with_tile_0)?, 1000);
    Ok(())
}

/// The soonest that the messages can end, found by trying every order. `free` has a cycle for each tile.
fn shortest(messages: &[Message], free: &[usize]) -> usize {
    let with_first = |index| {
        let mut rest = messages.to_vec();
        let Message {
            from,
            mut to,
            words,
        } = rest.remove(index);
        to.push(from);
        let end = to.iter().map(|&tile| free[tile]).max().unwrap() + words;
        let mut free = free.to_vec();
        to.iter().for_each(|&tile| free[tile] = end);
        shortest(&rest, &free)
    };
    let all_done = *free.iter().max().unwrap();
    (0..messages.len())
        .map(with_first)
        .min()
        .unwrap_or(all_done)
}

#[test]
fn no_timetable_is_shorter_than_is_possible_and_most_are_near_that() -> Test {
    let mut random = fastrand::Rng::with_seed(24);
    let (mut all_found, mut all_shortest) = (0, 0);
    for _ in 0..100 {
        let mut any_message = |_| {
            let listeners: BTreeSet<_> = (0..random.usize(1..=3))
                .map(|_| random.usize(..5))
                .collect();
            message(random.usize(..4), listeners, random.usize(1..50))
        };
        let messages = Vec::from_iter((0..6).map(&mut any_message));
        let (found, shortest) = (length(&messages)?, shortest(&messages, &[0; 10]));
        assert!(
            shortest <= found && found <= 2 * shortest,
            "{found} against {shortest} for {messages:?}"
        );
        all_found += found;
        all_shortest += shortest;
    }
    assert!(
        all_found < all_shortest * 5 / 4,
        "{all_found} against {all_shortest}"
    );
    Ok(())
}
