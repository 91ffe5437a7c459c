//! Finding and reading a program's inputs.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use quartile_base::suggestion::suggestion;
use quartile_sim::files::ArrayFile;
use quartile_sim::{DataType, Error, HostTensor, Program, Result, TensorType};

use crate::args::Run;
use crate::terminal::warn;

/// Every file that the arguments may name as an input.
pub fn paths(args: &Run) -> Vec<(&'static str, &Path)> {
    let single_files = args.input.iter().flat_map(|argument| {
        argument
            .match_indices('=')
            .map(|(at, _)| Path::new(&argument[at + 1..]))
    });
    args.inputs
        .as_deref()
        .into_iter()
        .chain(single_files)
        .map(|path| ("an input", path))
        .collect()
}

pub fn read<'p>(program: &'p Program, args: &Run) -> Result<Vec<(&'p str, HostTensor<'static>)>> {
    let names = || program.inputs().map(|(name, _)| name);
    let known: HashSet<&str> = names().collect();
    let mut single_files = HashMap::new();
    for argument in &args.input {
        // A name may itself hold `=`, so the split that gives a known one wins.
        let mut splits = argument
            .match_indices('=')
            .map(|(at, _)| (&argument[..at], &argument[at + 1..]));
        let first = splits.clone().next().ok_or_else(|| {
            Error::Invalid(format!("--input takes NAME=FILE.npy, not `{argument}`"))
        })?;
        let unknown = || {
            Error::Invalid(format!(
                "the program has no input `{}`{}",
                first.0,
                suggestion(first.0, names())
            ))
        };
        let (name, path) = splits
            .find(|(name, _)| known.contains(name))
            .ok_or_else(unknown)?;
        if single_files.insert(name, path).is_some() {
            return Err(Error::Invalid(format!("--input gives `{name}` twice")));
        }
    }
    let mut archive = args.inputs.as_ref().map(ArrayFile::open).transpose()?;
    let chips = program.chips();
    let find = |(name, ty): (&'p str, &TensorType)| {
        let tensor = match (single_files.get(name), &mut archive) {
            (Some(path), _) => {
                let mut file = ArrayFile::open(path)?;
                let arrays: Vec<String> = file.names().map(str::to_owned).collect();
                fit(
                    &mut file,
                    if let [only] = &arrays[..] { only } else { name },
                    name,
                    ty,
                    chips,
                )?
            }
            (None, Some(archive)) if archive.contains(name) => fit(archive, name, name, ty, chips)?,
            (None, archive) => return Err(missing(name, ty, archive.as_ref(), program)),
        };
        Ok((name, tensor))
    };
    program.inputs().map(find).collect()
}

fn missing(name: &str, ty: &TensorType, archive: Option<&ArrayFile>, program: &Program) -> Error {
    const LISTED: usize = 8;
    let found = match archive {
        None => format!("no file; pass --inputs FILE.npz or --input {name}=FILE.npy"),
        Some(archive) => {
            let arrays: Vec<_> = archive.names().take(LISTED).collect();
            let unclaimed = archive
                .names()
                .take(1000)
                .filter(|array| program.inputs().all(|(input, _)| input != *array));
            let hint = suggestion(name, unclaimed).replace("did you mean", "is it misspelt as");
            format!(
                "only {arrays:?}{}{hint}",
                if archive.names().count() > LISTED {
                    " and more"
                } else {
                    ""
                }
            )
        }
    };
    Error::Invalid(format!(
        "input `{name}` is missing: expected {ty}, found {found}"
    ))
}

/// Reads an array once its header is known to suit, narrowing 64 bits to 32 as popxl does.
fn fit(
    file: &mut ArrayFile,
    array: &str,
    name: &str,
    expected: &TensorType,
    chips: usize,
) -> Result<HostTensor<'static>> {
    use DataType::*;
    let found = file.tensor_type(array)?;
    let narrows = matches!(
        (found.dtype(), expected.dtype()),
        (Float64, Float32) | (Int64 | Uint64, Int32 | Uint32)
    );
    let is_for_each = chips > 1 && found.shape() == expected.stacked(chips).shape();
    if found.shape() != expected.shape() && !is_for_each
        || !(narrows || found.dtype() == expected.dtype())
    {
        return Err(Error::Invalid(format!(
            "input `{name}`: expected {expected}, found {found}"
        )));
    }
    let conversion = quartile_sim::Conversion::default().dtype(expected.dtype());
    let tensor = HostTensor::convert(file.read(array)?, conversion)
        .map_err(|error| Error::Invalid(format!("input `{name}`: {error}")))?;
    if narrows {
        warn(format!(
            "input `{name}` is {}, and was narrowed to {}",
            found.dtype(),
            expected.dtype()
        ));
    }
    Ok(tensor)
}
