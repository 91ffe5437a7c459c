//! What the report's page and the comparison's share.

pub(super) const STYLE: &str = include_str!("page/style.css");

/// For the text of an element.
pub(super) fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;")
}
