//! Wording that messages and summaries share.

/// Escapes the characters that a terminal would act on, so that text from a file stays text.
pub fn printable(text: &str) -> String {
    let reorders = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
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
pub(crate) fn grouped(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// `1 tile`, `2 tiles`.
pub(crate) fn counted(number: usize, noun: &str) -> String {
    format!(
        "{} {noun}{}",
        grouped(number as u64),
        if number == 1 { "" } else { "s" }
    )
}
