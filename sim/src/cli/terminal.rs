//! Standard output and standard error. Nothing here panics if a stream is closed.

use std::fmt::Display;
use std::io::{self, Write};

use quartile_sim::{Error, Result, printable};

/// A reader that has gone away, as `head` does, is no error.
pub fn print(text: impl Display) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout
        .write_all(text.to_string().as_bytes())
        .and_then(|()| stdout.flush())
    {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::io("standard output")(error))
        }
        _ => Ok(()),
    }
}

fn line(prefix: &str, text: impl Display) {
    const LONGEST: usize = 2000;
    let text = text.to_string();
    // A huge name is cut from the middle, as the cause usually comes last.
    let (head, tail) = (
        &text[..text.floor_char_boundary(LONGEST / 2)],
        &text[text.ceil_char_boundary(text.len().saturating_sub(LONGEST / 2))..],
    );
    let text = if text.len() > LONGEST {
        format!("{head} [...] {tail}")
    } else {
        text.clone()
    };
    // There is nowhere left to report a failure to.
    let _ = writeln!(io::stderr(), "{prefix}{}", printable(&text));
}

pub fn warn(text: impl Display) {
    line("warning: ", text);
}

pub fn error(text: impl Display) {
    line("error: ", text);
}

/// For an error that is laid out in lines, in which the user's text has been made printable.
pub fn error_in_lines(text: impl Display) {
    for (index, part) in text.to_string().lines().enumerate() {
        line(if index == 0 { "error: " } else { "" }, part);
    }
}
