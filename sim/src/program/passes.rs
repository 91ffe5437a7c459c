//! How a `while` goes by its condition.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Passes {
    /// How many a report takes it to make, if there has been no run.
    pub expected: u64,
    /// Whether the condition's value is the number of passes, and the same each time. The tiles are then told it once,
    /// and each counts for itself.
    pub is_counted: bool,
}

impl Passes {
    /// Whether the loop goes on after so many passes, if its condition has this value.
    pub fn go_on(self, made: u64, condition: i64) -> bool {
        if self.is_counted {
            u64::try_from(condition).is_ok_and(|count| made < count)
        } else {
            condition != 0
        }
    }
}
