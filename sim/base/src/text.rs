//! Wording that messages and summaries share.

/// Escapes the characters that a terminal would act on, so that text from a file stays text.
pub fn printable(text: &str) -> String {
    // Unicode's bidirectional controls, and its line and paragraph separators.
    let reorders = |c| matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars().fold(String::new(), |mut safe, c| {
        if c.is_control() || reorders(c) {
            safe.extend(c.escape_default());
        } else {
            safe.push(c);
        }
        safe
    })
}

/// `1234567` as `1,234,567`.
pub fn grouped(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// `1 tile`, `2 tiles`.
pub fn counted(number: usize, noun: &str) -> String {
    format!(
        "{} {noun}{}",
        grouped(number as u64),
        if number == 1 { "" } else { "s" }
    )
}

pub fn percent(part: u64, whole: u64) -> String {
    format!("{:.0}%", 100.0 * part as f64 / whole.max(1) as f64)
}

/// Such as `2.26 ms`.
pub fn duration(seconds: f64) -> String {
    let (unit, size) = [("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)]
        .into_iter()
        .find(|&(_, size)| seconds >= size)
        .unwrap_or(("ns", 1e-9));
    format!("{:.2} {unit}", seconds / size)
}
