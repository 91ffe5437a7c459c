//! Adds counters and checks to a module.

use super::lines::{Lines, Source};
use super::slots::{self, WIDEST};
use super::syntax::{self, Block, Instruction};
use crate::Counter;
use crate::codelets::compiled::layout::COUNTERS_POINTER;
use crate::codelets::folders::Folders;

/// Nodes for type-based alias analysis, numbered past any of clang's. They say that no access of the vertex's own
/// touches a counter, so that a loop can keep its count in a register and still use vectors.
const OWN: &str = "!2000000001";
const COUNT: &str = "!2000000002";
const POINTER: &str = "!2000000003";
const ALIAS_NODES: &str = r#"
!2000000000 = !{!"quartile"}
!2000000001 = !{!2000000004, !2000000004, i64 0}
!2000000002 = !{!2000000005, !2000000005, i64 0}
!2000000003 = !{!2000000006, !2000000006, i64 0}
!2000000004 = !{!"own", !2000000000, i64 0}
!2000000005 = !{!"count", !2000000000, i64 0}
!2000000006 = !{!"pointer", !2000000000, i64 0}
"#;

/// What is added.
#[derive(Clone, Copy)]
pub(crate) struct Probes {
    pub counts: bool,
    /// Whether each store, and the alignment of each access, is checked.
    pub watches: bool,
}

struct Writer<'a> {
    text: String,
    lines: Lines<'a>,
    probes: Probes,
    counters: &'a mut Vec<Counter>,
}

/// The module's counters are added to those of the modules before it.
pub(crate) fn instrumented(
    module: &str,
    folders: &Folders,
    probes: Probes,
    counters: &mut Vec<Counter>,
) -> String {
    let mut writer = Writer {
        text: String::new(),
        lines: Lines::of(module, folders),
        probes,
        counters,
    };
    let mut rest = module;
    while let Some((line, after)) = rest.split_once('\n') {
        rest = after;
        if line.starts_with("attributes #") {
            writer.push(&without_promises(line));
            continue;
        }
        writer.push(line);
        let is_hook = || {
            syntax::name_in(line).is_some_and(|name| {
                name.starts_with("quartile_hook") || name.starts_with("__trunc")
            })
        };
        if line.starts_with("define ")
            && !is_hook()
            && let Some(end) = rest.find("\n}\n")
        {
            writer.function(&rest[..=end]);
            rest = &rest[end + 1..];
        }
    }
    writer.text + ALIAS_NODES
}

/// A function that counts or checks is no longer one that touches no memory and always returns. LLVM finds out again
/// which ones are.
fn without_promises(attributes: &str) -> String {
    const PROMISES: [&str; 7] = [
        "willreturn",
        "speculatable",
        "readnone",
        "readonly",
        "writeonly",
        "argmemonly",
        "nosync",
    ];
    let without_memory = match attributes.split_once(" memory(") {
        Some((before, rest)) => [before, rest.split_once(')').unwrap_or_default().1].concat(),
        None => attributes.into(),
    };
    let kept: Vec<_> = without_memory
        .split(' ')
        .filter(|word| !PROMISES.contains(word))
        .collect();
    // A group may not be empty, and nothing here throws.
    kept.join(" ").replace("{ }", "{ nounwind }")
}

impl Writer<'_> {
    fn push(&mut self, line: &str) {
        self.text.extend([line, "\n"]);
    }

    fn function(&mut self, body: &str) {
        let blocks = syntax::blocks(body);
        let all = || blocks.iter().flat_map(|block| &block.instructions);
        // An instruction with no line of its own goes with the one before it.
        let mut location = all().find_map(|instruction| instruction.location);
        let mut source = all()
            .find_map(|instruction| self.lines.source(instruction.location?))
            .unwrap_or(Source::Glue);
        for block in &blocks {
            let mut source_of = |instruction: &Instruction| {
                source = instruction
                    .location
                    .and_then(|location| self.lines.source(location))
                    .unwrap_or_else(|| source.clone());
                source.clone()
            };
            let sources: Vec<_> = block.instructions.iter().map(&mut source_of).collect();
            self.block(block, &sources, &mut location);
        }
    }

    fn block<'t>(&mut self, block: &Block<'t>, sources: &[Source], location: &mut Option<&'t str>) {
        if let Some(label) = block.label {
            self.push(&format!("{label}:"));
        }
        let mut counter = slots::counter(block, sources).filter(|_| self.probes.counts);
        // The glue moves on to the next worker's counters by a store, and the block's work is then that worker's.
        let pointer = counters_pointer();
        let is_prelude = |instruction: &Instruction| {
            matches!(instruction.opcode, "phi" | "alloca")
                || instruction.address() == Some(&pointer)
        };
        let start = block
            .instructions
            .iter()
            .rposition(is_prelude)
            .map_or(0, |last| last + 1);
        for (index, (instruction, source)) in block.instructions.iter().zip(sources).enumerate() {
            if let Some(counter) = counter.take_if(|_| index == start) {
                self.count(counter, "1");
            }
            *location = instruction.location.or(*location);
            if self.probes.watches && instruction.address() != Some(&pointer) {
                self.watch(instruction, *location);
            }
            if let Source::Line(line) = source
                && self.probes.counts
                && instruction.is_bulk_store()
                && instruction.constant(2).is_none()
            {
                self.count_words(instruction, line);
            }
            self.copy(instruction);
        }
    }

    fn copy(&mut self, instruction: &Instruction) {
        let text = instruction.text;
        match (instruction.callee, instruction.address()) {
            (Some(name @ ("quartile_index" | "quartile_rsqrt")), _) => {
                let hook = name.replace("quartile_", "@quartile_hook_");
                self.push(&format!("  {}", text.replace(&format!("@{name}"), &hook)));
            }
            (_, Some(_)) if !text.contains(" volatile ") && !text.contains("!tbaa") => {
                self.push(&format!("  {text}, !tbaa {OWN}"))
            }
            _ => self.push(&format!("  {text}")),
        }
    }

    /// `amount` is an `i64`.
    fn count(&mut self, counter: Counter, amount: &str) {
        let index = self.counters.len();
        self.counters.push(counter);
        let (name, pointer) = (format!("%counter.{index}"), counters_pointer());
        self.push(&format!(
            "  {name}.first = load ptr, {pointer}, align 4, !tbaa {POINTER}"
        ));
        self.push(&format!(
            "  {name} = getelementptr inbounds i64, ptr {name}.first, i32 {index}"
        ));
        self.push(&format!(
            "  {name}.old = load i64, ptr {name}, align 8, !tbaa {COUNT}"
        ));
        self.push(&format!("  {name}.new = add i64 {name}.old, {amount}"));
        self.push(&format!(
            "  store i64 {name}.new, ptr {name}, align 8, !tbaa {COUNT}"
        ));
    }

    fn count_words(&mut self, bulk_store: &Instruction, line: &str) {
        let name = format!("%words.{}", self.counters.len());
        self.push(&format!(
            "  {name}.narrow = udiv {}, {WIDEST}",
            plain(bulk_store.operand(2))
        ));
        self.push(&format!("  {name} = zext i32 {name}.narrow to i64"));
        let counter = Counter {
            slots: slots::bulk_slots(bulk_store),
            operations: vec![("64 bits copied or filled".into(), 1)],
            lines: vec![(line.into(), 1.0)],
        };
        self.count(counter, &name);
    }

    fn watch(&mut self, instruction: &Instruction, location: Option<&str>) {
        let location = location
            .map(|location| format!(", !dbg {location}"))
            .unwrap_or_default();
        let mut call = |hook: &str, address: &str, number: &str| {
            self.push(&format!(
                "  call void @quartile_hook_{hook}({address}, {number}){location}"
            ))
        };
        if let Some(address) = instruction.address() {
            let alignment = instruction.alignment().min(WIDEST);
            if alignment > 1 {
                call("access", address, &format!("i32 {alignment}"));
            }
            if instruction.opcode == "store" {
                call(
                    "store",
                    address,
                    &format!("i32 {}", instruction.operand_type(0).bytes()),
                );
            }
        } else if instruction.is_bulk_store() {
            call(
                "store",
                instruction.operand(0),
                &plain(instruction.operand(2)),
            );
        }
    }
}

fn counters_pointer() -> String {
    format!("ptr inttoptr (i32 {COUNTERS_POINTER} to ptr)")
}

/// An integer argument with its type, and with no attributes.
fn plain(argument: &str) -> String {
    format!("i32 {}", argument.rsplit(' ').next().unwrap_or_default())
}
