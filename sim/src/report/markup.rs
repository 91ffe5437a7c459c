//! What the pages of a report, a comparison and a study share.

pub(super) const STYLE: &str = include_str!("page/style.css");

/// For the text of an element.
pub(super) fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;")
}

/// ES modules as one script, so that no bundler is needed. Each comes after those that it imports, and each import is
/// one line.
pub(super) fn script(modules: &[&str]) -> String {
    let lines = modules.iter().flat_map(|module| module.lines());
    let kept = lines.filter(|line| !line.starts_with("import "));
    kept.flat_map(|line| [line.strip_prefix("export ").unwrap_or(line), "\n"])
        .collect()
}

/// JSON for a script element. With no `<`, nothing in it can end that.
pub(super) fn data(json: &str) -> String {
    json.replace('<', "\\u003c")
}
