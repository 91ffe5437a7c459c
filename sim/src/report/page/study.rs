//! The page of a study, whose figures the Python package finds.

use super::super::markup::{self, STYLE};
use crate::text::printable;

const SCRIPTS: [&str; 5] = [
    include_str!("script/dom.js"),
    include_str!("script/table.js"),
    include_str!("script/study/scatter.js"),
    include_str!("script/study/spread.js"),
    include_str!("script/study/main.js"),
];

/// A self-contained HTML page, from a study as `docs/precision.md` describes its JSON.
#[doc(hidden)]
pub fn study_page(name: &str, json: &str) -> String {
    format!(
        include_str!("study.html"),
        name = markup::escaped(&printable(name)),
        style = STYLE,
        script = markup::script(&SCRIPTS),
        data = markup::data(json),
    )
}
