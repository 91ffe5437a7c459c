//! Threefry-2x32 with 20 rounds, from Salmon et al., "Parallel random numbers: as easy as 1, 2, 3". JAX's random bits
//! come from it.

const ROTATIONS: [[u32; 4]; 2] = [[13, 15, 26, 6], [17, 29, 16, 24]];
const KEY_PARITY: u32 = 0x1bd1_1bda;
const INJECTIONS: usize = 5;

/// A tile has no rotation, so a round is an addition, two shifts, an `or` and an `xor`. Four rounds lie between two
/// injections of the key, which are three additions each. Two additions and two `xor`s come first.
pub(super) const SLOTS: usize = INJECTIONS * (4 * 5 + 3) + 4;

/// One half of a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Word {
    First,
    Second,
}

#[inline(always)]
pub(super) fn encrypt(key: [u32; 2], count: [u32; 2]) -> [u32; 2] {
    let keys = [key[0], key[1], key[0] ^ key[1] ^ KEY_PARITY];
    let mut first = count[0].wrapping_add(keys[0]);
    let mut second = count[1].wrapping_add(keys[1]);
    for injection in 1..=INJECTIONS {
        for rotation in ROTATIONS[(injection - 1) % 2] {
            first = first.wrapping_add(second);
            second = second.rotate_left(rotation) ^ first;
        }
        first = first.wrapping_add(keys[injection % 3]);
        second = second
            .wrapping_add(keys[(injection + 1) % 3])
            .wrapping_add(injection as u32);
    }
    [first, second]
}
