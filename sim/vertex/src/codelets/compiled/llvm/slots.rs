//! What the chip would spend on a block of instructions.
//!
//! In each slot a worker issues one instruction to its main pipeline, for integers, memory and branches, and one to its
//! auxiliary pipeline, for floats. A block takes as long as its busier pipeline, or as its longest chain of results.

use std::collections::{BTreeMap, HashMap};

use super::lines::Source;
use super::syntax::{Block, Instruction, Type};
use crate::Counter;

/// The bytes of the widest load, store or operation on floats.
pub(super) const WIDEST: u64 = 8;
/// Assumed: the chip has no `double`, so each operation on one is a call of a few dozen instructions.
const SOFTWARE_FLOAT: u64 = 40;
/// The vendor's estimates for its vertices, less the 7 slots of their loop.
const SIGNED_DIVISION: u64 = 270;
const UNSIGNED_DIVISION: u64 = 258;
/// Assumed: the high word of a product, from its 16-bit halves, and a shift.
const DIVISION_BY_CONSTANT: u64 = 10;
const FLOAT_DIVISION: u64 = 3;

/// The slots of a function of one `float`. The first four are the latencies of instructions, and the others are from the
/// vendor's estimates. A function with no estimate has that of a similar one.
fn function_slots(name: &str) -> Option<u64> {
    Some(match name {
        "exp" | "exp2" => 3,
        "sqrt" | "rsqrt" | "tanh" => 5,
        "log" | "log2" | "log10" => 6,
        "expm1" => 8,
        "log1p" => 11,
        "cbrt" | "hypot" | "sinh" | "cosh" | "asinh" | "acosh" | "atanh" | "ldexp" | "frexp"
        | "modf" | "scalbn" => 15,
        "erf" | "erfc" => 41,
        "fmod" | "remainder" => 66,
        "asin" | "acos" | "atan" => 106,
        "atan2" => 136,
        "pow" | "powi" | "lgamma" | "tgamma" => 312,
        "sin" | "cos" => 2304,
        "tan" => 5100,
        _ => return None,
    })
}

#[derive(Default)]
struct Price {
    operation: String,
    main: u64,
    auxiliary: u64,
    /// From its operands to its result.
    latency: u64,
}

impl Price {
    fn main(operation: impl Into<String>, slots: u64) -> Self {
        Self {
            operation: operation.into(),
            main: slots,
            auxiliary: 0,
            latency: slots,
        }
    }

    fn auxiliary(operation: String, slots: u64) -> Self {
        Self {
            operation,
            main: 0,
            auxiliary: slots,
            latency: slots,
        }
    }

    /// The worker does nothing else meanwhile.
    fn whole(operation: String, slots: u64) -> Self {
        Self {
            operation,
            main: slots,
            auxiliary: slots,
            latency: slots,
        }
    }
}

fn arithmetic(ty: Type) -> Price {
    let operation = format!("{ty} arithmetic");
    match ty {
        Type {
            is_float: true,
            bits: 64..,
            ..
        } => Price::whole(operation, SOFTWARE_FLOAT * ty.lanes),
        Type { is_float: true, .. } => Price::auxiliary(operation, ty.bytes().div_ceil(WIDEST)),
        _ => Price::main(operation, ty.lanes * ty.bits.div_ceil(32)),
    }
}

/// For a `double`, each slot of the `float`'s is taken to be an operation in software.
fn function(name: &str, slots: u64, ty: Type) -> Price {
    let each = if ty.bits > 32 {
        slots * SOFTWARE_FLOAT
    } else {
        slots
    };
    Price::whole(format!("{ty} {name}"), each * ty.lanes)
}

fn memory(verb: &str, ty: Type) -> Price {
    // Less than a word is stored by reading, merging and writing that word.
    let slots = if verb == "store" && ty.bytes() < 4 {
        3
    } else {
        ty.bytes().div_ceil(WIDEST)
    };
    Price::main(format!("{}-bit {verb}", 8 * ty.bytes()), slots)
}

fn conversion(instruction: &Instruction) -> Price {
    let (from, to) = instruction
        .operand(0)
        .rsplit_once(" to ")
        .unwrap_or_default();
    let [from, to] = [from, to].map(|side| Type::first_in(side).unwrap_or(Type::WORD));
    let operation = format!("{from} to {to}");
    match (from.is_float, to.is_float) {
        _ if from.bits.max(to.bits) > 32 => Price::whole(operation, SOFTWARE_FLOAT * to.lanes),
        (true, true) => Price::auxiliary(operation, from.bytes().max(to.bytes()).div_ceil(WIDEST)),
        // An integer reaches the floats' registers only by a store and a load, but one instruction brings it back.
        (false, _) => Price {
            operation,
            main: 2 * to.lanes,
            auxiliary: to.lanes,
            latency: 3 * to.lanes,
        },
        (true, false) => Price {
            operation,
            main: to.lanes,
            auxiliary: to.lanes,
            latency: 2 * to.lanes,
        },
    }
}

/// The slots for each 8 bytes of a copy or a fill.
pub(super) fn bulk_slots(instruction: &Instruction) -> u64 {
    if instruction
        .callee
        .is_some_and(|name| name.starts_with("llvm.memset"))
    {
        1
    } else {
        2
    }
}

fn call(instruction: &Instruction, callee: &str) -> Price {
    const HINTS: [&str; 7] = [
        "lifetime",
        "assume",
        "dbg",
        "experimental",
        "expect",
        "stacksave",
        "stackrestore",
    ];
    let intrinsic = callee
        .strip_prefix("llvm.")
        .and_then(|name| name.split('.').next());
    let name = intrinsic.unwrap_or(callee.trim_start_matches("quartile_"));
    let ty = instruction.operand_type(0);
    if instruction.is_bulk_store() {
        // A length that varies has a counter of its own.
        let words = instruction
            .constant(2)
            .map_or(1, |bytes| bytes.unsigned_abs().div_ceil(WIDEST));
        return Price::main("copy or fill", words * bulk_slots(instruction));
    }
    let stem = [name, name.strip_suffix('f').unwrap_or(name)]
        .into_iter()
        .find_map(|stem| Some((stem, function_slots(stem)?)));
    match stem {
        Some((stem, slots)) if ty.is_float => function(stem, slots, ty),
        _ if callee == "quartile_index" || intrinsic.is_some_and(|name| HINTS.contains(&name)) => {
            Price::default()
        }
        _ if intrinsic.is_some() => arithmetic(ty),
        _ => Price::main("call", 1),
    }
}

fn price(instruction: &Instruction) -> Price {
    let ty = instruction.operand_type(0);
    match instruction.opcode {
        "load" | "store" => memory(instruction.opcode, ty),
        "fadd" | "fsub" | "fmul" | "fneg" | "add" | "sub" | "mul" | "and" | "or" | "xor"
        | "shl" | "lshr" | "ashr" | "icmp" | "sext" => arithmetic(ty),
        // The result must also come over to the main pipeline.
        "fcmp" => Price {
            main: arithmetic(ty).main.max(1),
            latency: arithmetic(ty).latency + 1,
            ..arithmetic(ty)
        },
        "select" => arithmetic(instruction.operand_type(1)),
        "fdiv" => function("division", FLOAT_DIVISION, ty),
        "frem" => call(instruction, "fmod"),
        "sdiv" | "srem" | "udiv" | "urem" => {
            let slots = match instruction.opcode {
                _ if instruction.constant(1).is_some() => DIVISION_BY_CONSTANT,
                "sdiv" | "srem" => SIGNED_DIVISION,
                _ => UNSIGNED_DIVISION,
            };
            Price::whole(
                format!("{ty} division"),
                slots * ty.lanes * ty.bits.div_ceil(32),
            )
        }
        "fpext" | "fptrunc" | "sitofp" | "uitofp" | "fptosi" | "fptoui" => conversion(instruction),
        "call" => instruction
            .callee
            .map_or(Price::main("call", 1), |callee| call(instruction, callee)),
        "br" if instruction.operands.len() > 1 => Price::main("branch", 1),
        "ret" => Price::main("branch", 1),
        // A test of the range, a load from a table, and the jump.
        "switch" => Price::main("branch", 3),
        // Addresses are formed by the loads and stores, and lanes are registers.
        _ => Price::default(),
    }
}

/// A block that repeats until its counter reaches a bound needs only the chip's branch that also counts down. This
/// gives the results that it then has no need of.
fn loop_counting<'t>(block: &Block<'t>) -> Option<[&'t str; 2]> {
    let branch = block
        .instructions
        .last()
        .filter(|last| last.opcode == "br")?;
    let maker = |user: &Instruction, opcode| {
        let first = user.locals().next()?;
        block
            .instructions
            .iter()
            .find(|maker| maker.result == Some(first) && maker.opcode == opcode)
    };
    let comparison = maker(branch, "icmp")?;
    let step = maker(comparison, "add")
        .filter(|step| step.constant(1).is_some() && maker(step, "phi").is_some())?;
    let repeats = branch
        .locals()
        .any(|target| Some(&target[1..]) == block.label);
    repeats.then_some([comparison.result?, step.result?])
}

/// `sources` has that of each instruction. A block that is all free, or all glue, needs no counter.
pub(super) fn counter(block: &Block, sources: &[Source]) -> Option<Counter> {
    let spared = loop_counting(block).unwrap_or_default();
    let (mut main, mut auxiliary, mut longest_chain) = (0, 0, 0);
    let mut ready_at = HashMap::new();
    let (mut operations, mut lines) =
        (BTreeMap::<String, u64>::new(), BTreeMap::<&str, u64>::new());
    for (instruction, source) in block.instructions.iter().zip(sources) {
        let is_spared = instruction
            .result
            .is_some_and(|result| spared.contains(&result));
        let (Source::Line(line), false) = (source, is_spared || instruction.opcode == "phi") else {
            continue;
        };
        let price = price(instruction);
        let start = instruction
            .locals()
            .filter_map(|local| ready_at.get(local))
            .max()
            .copied()
            .unwrap_or(0);
        ready_at.extend(
            instruction
                .result
                .map(|result| (result, start + price.latency)),
        );
        longest_chain = longest_chain.max(start + price.latency);
        main += price.main;
        auxiliary += price.auxiliary;
        if price.latency > 0 {
            *lines.entry(line).or_default() += price.latency;
            *operations.entry(price.operation).or_default() += 1;
        }
    }
    let total: u64 = lines.values().sum();
    (total > 0).then(|| Counter {
        slots: longest_chain.max(main).max(auxiliary),
        operations: operations.into_iter().collect(),
        lines: lines
            .into_iter()
            .map(|(line, slots)| (line.into(), slots as f64 / total as f64))
            .collect(),
    })
}
