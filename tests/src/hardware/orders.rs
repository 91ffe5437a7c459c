//! How much the time of an exchange of many small messages depends on the order in which they are sent.

use quartile_sim::Device;

/// Each of the three `attn` phases has some 60,000 messages, which is this many for each tile.
pub(super) const MESSAGES_OF_EACH_TILE: usize = 41;
/// What their busiest tile sends or receives.
pub(super) const BUSIEST_WORDS: usize = 2624;

pub(super) struct Route {
    pub sender: usize,
    pub receiver: usize,
}

/// Every tile of a C600 sends to so many others, which are spread evenly over the chip. They are in order of senders.
pub(super) fn routes(messages: usize) -> Vec<Route> {
    let tiles = Device::C600.tiles();
    let of_sender = |sender| {
        (0..messages).map(move |message| Route {
            sender,
            receiver: (tiles - 1 - sender + message * (tiles / messages)) % tiles,
        })
    };
    (0..tiles).flat_map(of_sender).collect()
}

/// The cycles that messages take if none may pass an earlier one that has the same sender or receiver.
fn in_order(routes: &[Route], words: usize) -> usize {
    let mut sends_from = vec![0; Device::C600.tiles()];
    let mut listens_from = sends_from.clone();
    for &Route { sender, receiver } in routes {
        let end = sends_from[sender].max(listens_from[receiver]) + words;
        (sends_from[sender], listens_from[receiver]) = (end, end);
    }
    listens_from.into_iter().max().unwrap_or(0)
}

pub(super) fn table() -> String {
    let mut routes = routes(MESSAGES_OF_EACH_TILE);
    let words = BUSIEST_WORDS / MESSAGES_OF_EACH_TILE;
    let by_sender = in_order(&routes, words);
    routes.sort_by_key(|route| route.receiver);
    let by_receiver = in_order(&routes, words);
    let line = |order: &str, cycles: usize| {
        format!(
            "| {order} | {cycles} | {:.1} |\n",
            cycles as f64 / BUSIEST_WORDS as f64
        )
    };
    format!(
        "| The rebuilt `attn` messages | Cycles | Times the busiest tile's words |\n|---|--:|--:|\n{}{}",
        line("Strictly in the order of their receivers", by_receiver),
        line("Strictly in the order of their senders", by_sender),
    )
}
