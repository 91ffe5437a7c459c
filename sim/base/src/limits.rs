//! Bounds on what is accepted. Past one, the refusal is quick and says which.

/// Bytes in a program file.
pub const PROGRAM_BYTES: u64 = 1 << 30;
/// Bytes in a report that is read for a comparison.
pub const REPORT_BYTES: u64 = 1 << 30;
/// Bytes in a model's index or config.
pub const MODEL_JSON_BYTES: u64 = 64 << 20;
/// Values in a row, or in a band of blocks, that a cast chooses scales for at once.
pub const CAST_BAND: usize = 1 << 23;
/// Steps in a program, those in loop bodies included.
pub const STEPS: usize = 1_000_000;
/// How deep `repeat`, `while` and `switch` may nest.
pub const LOOP_DEPTH: usize = 32;
/// Axes of a value in a program.
pub const RANK: usize = 64;
/// Bytes in one value of a program, as a view may be far larger than what it shows.
pub const VALUE_BYTES: usize = 1 << 40;
/// Fields of a vertex.
pub const FIELDS: usize = 64;
/// Bytes that a run may hold on the host: inputs, outputs and the results of casts.
pub const HOST_BYTES: u64 = 8 << 30;
/// Rows, vertex instances and parts of transfers in a plan.
pub const PLAN_SIZE: usize = 1 << 27;
/// Separate strided pieces in the view of one value.
pub const VIEW_PIECES: usize = 1 << 21;
