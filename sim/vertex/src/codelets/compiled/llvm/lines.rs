//! Which line of the user's an instruction is from, by a module's debugging information.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::codelets::folders::Folders;

/// Where an instruction is from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Source {
    /// The innermost `FILE:LINE` of the user's, or the header of a library's function that is not inlined there.
    Line(String),
    /// The code that joins a class to the simulator, which the chip does not have.
    Glue,
}

pub(super) struct Lines<'t> {
    /// The text of each node, by its name, such as `!12`.
    nodes: HashMap<&'t str, &'t str>,
    /// The nodes of the user's files, with their names as messages have them.
    users_files: HashMap<&'t str, String>,
}

fn field<'t>(node: &'t str, name: &str) -> Option<&'t str> {
    let rest = node.split_once(name)?.1.strip_prefix(": ")?;
    match rest.strip_prefix('"') {
        Some(quoted) => quoted.split('"').next(),
        None => rest.split([',', ')']).next(),
    }
}

/// LLVM writes a byte that is not plain ASCII as a backslash and two hexadecimal digits.
fn unescaped(text: &str) -> PathBuf {
    let mut pieces = text.split('\\');
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let (digits, rest) = piece.split_at_checked(2).unwrap_or(("5C", piece));
        bytes.extend(
            u8::from_str_radix(digits, 16)
                .into_iter()
                .chain(rest.bytes()),
        );
    }
    String::from_utf8_lossy(&bytes).into_owned().into()
}

impl<'t> Lines<'t> {
    pub fn of(module: &'t str, folders: &Folders) -> Self {
        let nodes: HashMap<_, _> = module
            .lines()
            .filter(|line| line.starts_with('!'))
            .filter_map(|line| line.split_once(" = "))
            .collect();
        let users_file = |(&name, node): (&&'t str, &&str)| {
            let file = node.strip_prefix("!DIFile")?;
            let path =
                unescaped(field(file, "directory")?).join(unescaped(field(file, "filename")?));
            Some((
                name,
                folders
                    .relative(&path.canonicalize().ok()?)?
                    .display()
                    .to_string(),
            ))
        };
        Self {
            users_files: nodes.iter().filter_map(users_file).collect(),
            nodes,
        }
    }

    fn file_of(&self, location: &str) -> Option<&'t str> {
        field(self.nodes.get(field(location, "scope")?)?, "file")
    }

    /// There is none for an instruction that the optimiser has made of several.
    pub fn source(&self, location: &str) -> Option<Source> {
        let innermost = self.nodes.get(location).copied();
        let frames: Vec<_> = std::iter::successors(innermost, |frame| {
            self.nodes.get(field(frame, "inlinedAt")?).copied()
        })
        .collect();
        for frame in &frames {
            if let Some(file) = self
                .file_of(frame)
                .and_then(|file| self.users_files.get(file))
            {
                return field(frame, "line")
                    .filter(|&line| line != "0")
                    .map(|line| Source::Line(format!("{file}:{line}")));
            }
        }
        let header = Path::new(field(
            self.nodes.get(self.file_of(frames.last()?)?)?,
            "filename",
        )?);
        let is_glue = header.ends_with("the equation")
            || header
                .parent()
                .is_some_and(|folder| folder.ends_with("quartile"));
        Some(if is_glue {
            Source::Glue
        } else {
            Source::Line(format!("<{}>", header.file_name()?.display()))
        })
    }
}
