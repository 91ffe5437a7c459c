//! `--include` and `--exclude`.

use glob::Pattern;

use super::{FileCast, names};
use crate::error::ensure;
use crate::suggestion::suggestion;
use crate::{Error, Result};

pub(super) struct Selection {
    include: Vec<Pattern>,
    exclude: Vec<Pattern>,
}

/// A tensor that its quantiser has renamed answers to both its names.
fn matches(pattern: &Pattern, name: &str) -> bool {
    pattern.matches(name) || pattern.matches(&names::decoded(name))
}

fn pattern(option: &str, glob: &str, all: &[&str]) -> Result<Pattern> {
    // A name is no path, so `**` is only `*`.
    let mut stars_joined: Vec<char> = glob.chars().collect();
    stars_joined.dedup_by(|a, b| (*a, *b) == ('*', '*'));
    let pattern = match all.contains(&glob) {
        true => Pattern::new(&Pattern::escape(glob)),
        false => Pattern::new(&String::from_iter(stars_joined)),
    };
    let pattern = pattern.map_err(|error| {
        Error::invalid(format!("{option} `{glob}` is not a glob: {}", error.msg))
    })?;
    let hint = || match all.iter().find(|name| name.contains(glob)) {
        Some(name) => format!("; it must match a whole name, as `*{glob}*` does `{name}`"),
        None => suggestion(glob, all.iter().copied().take(1000)),
    };
    ensure!(
        all.iter().any(|name| matches(&pattern, name)),
        "{option} `{glob}` matches no tensor{}",
        hint()
    );
    Ok(pattern)
}

impl Selection {
    pub fn new(options: &FileCast, all: &[&str]) -> Result<Self> {
        let patterns = |option, globs: &[String]| {
            globs
                .iter()
                .map(|glob| pattern(option, glob, all))
                .collect::<Result<_>>()
        };
        Ok(Self {
            include: patterns("--include", &options.include)?,
            exclude: patterns("--exclude", &options.exclude)?,
        })
    }

    /// The first `--include` that matches none of these.
    pub fn idle_include(&self, cast: &[&str]) -> Option<&Pattern> {
        let is_idle = |pattern: &&Pattern| !cast.iter().any(|name| matches(pattern, name));
        self.include.iter().find(is_idle)
    }

    pub fn has(&self, name: &str) -> bool {
        let any = |patterns: &[Pattern]| patterns.iter().any(|pattern| matches(pattern, name));
        (self.include.is_empty() || any(&self.include)) && !any(&self.exclude)
    }
}
