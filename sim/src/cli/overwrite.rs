//! `--overwrite`, without which no output replaces a file that the command reads.

use std::path::Path;

use clap::Args;
use quartile_sim::Result;
use quartile_sim::files::check_outputs;
use quartile_sim::vertex::codelets;

#[derive(Args, Clone, Copy)]
pub struct Overwrite {
    /// Let an output replace a file that this command reads, or `demo --save` one that differs
    #[arg(long = "overwrite")]
    pub is_allowed: bool,
}

impl Overwrite {
    /// Each path comes with what the user calls it. The C++ files that have been read so far are kept too.
    pub fn check(self, outputs: &[(&str, &Path)], inputs: &[(&str, &Path)]) -> Result<()> {
        if self.is_allowed {
            return check_outputs(outputs, &[]);
        }
        let sources = codelets::files_read();
        let mut kept = inputs.to_vec();
        kept.extend(sources.iter().map(|path| ("a C++ file", path.as_path())));
        check_outputs(outputs, &kept)
    }
}
