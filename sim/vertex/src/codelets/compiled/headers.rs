//! The stand-ins for Poplar's headers, and the source that joins a user's class to them.

use std::path::Path;
use std::{fs, io};

use crate::{Checked, require};

macro_rules! headers {
    ($($name:literal),*; $($alias:literal = $original:literal),*) => {
        &[
            $(($name, include_str!(concat!("include/", $name))),)*
            $(($alias, include_str!(concat!("include/", $original))),)*
        ]
    };
}

/// Each name, and its text.
pub(super) const HEADERS: &[(&str, &str)] = headers![
    "ipu_builtins.h", "ipu_intrinsics", "ipu_memory_intrinsics", "ipu_vector_math", "ipudef.h", "print.h",
    "poplar/FieldTypes.hpp", "poplar/HalfFloat.hpp", "poplar/QuarterFloat.hpp",
    "poplar/StackSizeDefs.hpp", "poplar/TileConstants.hpp",
    "poplar/Vertex.hpp", "quartile/assembly.hpp",
    "quartile/glue.hpp", "quartile/host.hpp", "quartile/runtime.hpp";
    "ipuvectormath" = "ipu_vector_math",
    "poplar/Alignment.hpp" = "poplar/FieldTypes.hpp",
    "poplar/AvailableVTypes.h" = "poplar/FieldTypes.hpp",
    "poplar/InOutTypes.hpp" = "poplar/FieldTypes.hpp",
    "poplar/VectorLayout.hpp" = "poplar/FieldTypes.hpp",
    "poplar/VectorListTypes.hpp" = "poplar/FieldTypes.hpp",
    "poplar/VectorTypes.hpp" = "poplar/FieldTypes.hpp"
];

pub(super) fn write_all(folder: &Path) -> io::Result<()> {
    for (name, text) in HEADERS {
        let path = folder.join(name);
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        fs::write(path, text)?;
    }
    Ok(())
}

fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// Changes the [`glue`] so that it constructs the class before each call.
pub(super) fn constructing(glue: &str) -> String {
    format!("#undef QUARTILE_CONSTRUCTS\n#define QUARTILE_CONSTRUCTS true\n{glue}")
}

/// The source that describes and runs a class, for an equation with these fields and attributes. All of them come from
/// a program file, so they can hold nothing but names.
pub(super) fn glue(vertex: &str, names: &[&str]) -> Checked<String> {
    require!(
        vertex.chars().all(|c| is_word(c) || ":<>, -".contains(c)),
        "this is not the name of a C++ type"
    );
    // TessellateIPU spells these so in the names that it fills in.
    let class = ["int", "short", "char"]
        .iter()
        .fold(vertex.to_owned(), |class, ty| {
            let words = class.split_inclusive(|c| !is_word(c));
            let misspelt = format!("unsigned_{ty}");
            let respell = |word: &str| match word.trim_end_matches(|c| !is_word(c)) == misspelt {
                true => word.replacen('_', " ", 1),
                false => word.to_owned(),
            };
            words.map(respell).collect()
        });

    let mut source = String::from("#line 1 \"the equation\"\n");
    source += &format!("using QuartileVertex = {class};\n");
    let mut arguments = String::from("QuartileVertex");
    for (index, name) in names.iter().enumerate() {
        let is_identifier =
            name.chars().all(is_word) && name.starts_with(|c: char| !c.is_ascii_digit());
        require!(is_identifier, "`{name}` is not the name of a C++ member");
        source += &format!("QUARTILE_NAME(QuartileName{index}, {name})\n");
        arguments += &format!(", QuartileName{index}");
    }
    Ok(source + &format!("QUARTILE_VERTEX({arguments})\n"))
}
