//! A way round a crash of clang's back end for WebAssembly, which cannot `freeze` a `half`.
//!
//! The optimiser makes freezes, and the back end moves them onto the operands of comparisons, and makes more. Nothing
//! optimises after this, so a copy will do for a freeze, and comparisons can be of `float`.

use super::syntax::Instruction;

pub(crate) fn without_half_freezes(module: &str) -> String {
    let mut text = String::new();
    for (number, line) in module.lines().enumerate() {
        let is_suspect = line.contains(" = freeze ") || line.contains(" = fcmp ");
        let mended = is_suspect
            .then(|| mended(&Instruction::parse(line), number))
            .flatten();
        text.extend([mended.as_deref().unwrap_or(line), "\n"]);
    }
    text
}

fn mended(instruction: &Instruction, number: usize) -> Option<String> {
    let (result, first) = (instruction.result?, instruction.operand(0));
    let start = first
        .find('<')
        .or(first.find("half "))
        .filter(|&start| first[start..].contains("half"))?;
    let (predicate, first) = first.split_at(start);
    let narrow = &first[..first
        .find("half>")
        .map_or("half".len(), |at| at + "half>".len())];
    if instruction.opcode == "freeze" {
        return Some(format!("  {result} = bitcast {first} to {narrow}"));
    }
    let (second, wide, name) = (
        instruction.operand(1),
        narrow.replace("half", "float"),
        format!("%wide.{number}"),
    );
    Some(format!(
        "  {name}.a = fpext {first} to {wide}\n  {name}.b = fpext {narrow} {second} to {wide}\n  {result} = fcmp {predicate}{wide} {name}.a, {name}.b"
    ))
}
