//! As much of LLVM's text as is needed here. clang writes one instruction to a line, but for the cases of a `switch`.

/// A scalar, or a vector of them. A pointer is a 32-bit integer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Type {
    pub is_float: bool,
    pub bits: u64,
    pub lanes: u64,
}

impl Type {
    pub const WORD: Self = Self {
        is_float: false,
        bits: 32,
        lanes: 1,
    };

    fn scalar(word: &str) -> Option<Self> {
        let (is_float, bits) = match word {
            "half" => (true, 16),
            "float" => (true, 32),
            "double" => (true, 64),
            "fp128" => (true, 128),
            "ptr" => (false, 32),
            _ => (false, word.strip_prefix('i')?.parse().ok()?),
        };
        Some(Self {
            is_float,
            bits,
            lanes: 1,
        })
    }

    /// The first that some text names.
    pub fn first_in(text: &str) -> Option<Self> {
        let words: Vec<_> = text
            .split([' ', '<', '>', '(', ')', ','])
            .filter(|word| !word.is_empty())
            .collect();
        let (index, scalar) = words
            .iter()
            .enumerate()
            .find_map(|(index, word)| Some((index, Self::scalar(word)?)))?;
        let lanes = match words[..index] {
            [.., count, "x"] => count.parse().ok()?,
            _ => 1,
        };
        Some(Self { lanes, ..scalar })
    }

    pub fn bytes(self) -> u64 {
        (self.bits * self.lanes).div_ceil(8)
    }
}

/// Such as `float32x2`.
impl std::fmt::Display for Type {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "{}{}",
            if self.is_float { "float" } else { "int" },
            self.bits
        )?;
        if self.lanes > 1 {
            write!(f, "x{}", self.lanes)
        } else {
            Ok(())
        }
    }
}

/// Splits at the commas that are in no brackets and no string.
fn items(text: &str) -> Vec<&str> {
    let (mut depth, mut is_quoted) = (0, false);
    let is_separator = |c: char| {
        match c {
            '"' => is_quoted = !is_quoted,
            '(' | '[' | '{' | '<' if !is_quoted => depth += 1,
            ')' | ']' | '}' | '>' if !is_quoted => depth -= 1,
            _ => {}
        }
        c == ',' && depth == 0 && !is_quoted
    };
    text.split(is_separator).map(str::trim).collect()
}

#[derive(Debug)]
pub(super) struct Instruction<'t> {
    pub text: &'t str,
    pub result: Option<&'t str>,
    pub opcode: &'t str,
    /// What follows the opcode, split at its commas. For a call, its arguments.
    pub operands: Vec<&'t str>,
    /// The function that it calls by name, with no `@`.
    pub callee: Option<&'t str>,
    /// Its `!dbg`.
    pub location: Option<&'t str>,
}

impl<'t> Instruction<'t> {
    pub fn parse(text: &'t str) -> Self {
        let (result, rest) = match text.trim().split_once(" = ") {
            Some((name, rest)) if name.starts_with('%') => (Some(name), rest),
            _ => (None, text.trim()),
        };
        let rest = ["tail ", "notail ", "musttail "]
            .iter()
            .fold(rest, |rest, marker| {
                rest.strip_prefix(marker).unwrap_or(rest)
            });
        let (opcode, rest) = rest.split_once([' ', ',']).unwrap_or((rest, ""));
        let mut operands = items(rest);
        let location = operands.iter().find_map(|item| item.strip_prefix("!dbg "));
        operands.retain(|item| !item.starts_with('!'));
        let call = operands
            .first()
            .filter(|_| opcode == "call")
            .and_then(|call| call.split_once(" @")?.1.split_once('('));
        let callee = call
            .map(|(name, _)| name)
            .filter(|name| !name.contains(','));
        if let (Some(_), Some((_, arguments))) = (callee, call) {
            operands = items(arguments.rsplit_once(')').unwrap_or_default().0);
        }
        Self {
            text,
            result,
            opcode,
            operands,
            callee,
            location,
        }
    }

    pub fn operand(&self, index: usize) -> &'t str {
        self.operands.get(index).copied().unwrap_or_default()
    }

    pub fn operand_type(&self, index: usize) -> Type {
        Type::first_in(self.operand(index)).unwrap_or(Type::WORD)
    }

    /// An operand's value, if it is a whole number.
    pub fn constant(&self, index: usize) -> Option<i64> {
        self.operand(index).rsplit(' ').next()?.parse().ok()
    }

    /// The local values and labels that it names.
    pub fn locals(&self) -> impl Iterator<Item = &'t str> {
        let words = self
            .operands
            .iter()
            .flat_map(|operand| operand.split([' ', ',', '(', ')']));
        words.filter(|word| word.starts_with('%'))
    }

    /// The address of a load or a store, with its type.
    pub fn address(&self) -> Option<&'t str> {
        matches!(self.opcode, "load" | "store").then(|| self.operand(1))
    }

    pub fn alignment(&self) -> u64 {
        self.operands
            .iter()
            .find_map(|item| item.strip_prefix("align ")?.parse().ok())
            .unwrap_or(1)
    }

    /// Whether it copies or fills memory. Its first operand is then the target, and its third the length.
    pub fn is_bulk_store(&self) -> bool {
        self.callee.is_some_and(|name| {
            ["llvm.memcpy", "llvm.memmove", "llvm.memset"]
                .iter()
                .any(|start| name.starts_with(start))
        })
    }
}

/// Instructions that run one after another.
pub(super) struct Block<'t> {
    /// The first of a function has none.
    pub label: Option<&'t str>,
    pub instructions: Vec<Instruction<'t>>,
}

/// The blocks of a function, from the text between its braces.
pub(super) fn blocks(body: &str) -> Vec<Block<'_>> {
    let mut blocks = vec![Block {
        label: None,
        instructions: Vec::new(),
    }];
    let mut rest = body;
    while let Some((mut line, mut after)) = rest.split_once('\n') {
        if line.starts_with("  switch ")
            && let Some(end) = rest.find("\n  ]")
        {
            let length = end + 1 + rest[end + 1..].find('\n').unwrap_or(0);
            (line, after) = (&rest[..length], &rest[length + 1..]);
        }
        match (line.strip_prefix("  "), blocks.last_mut()) {
            (Some(text), Some(block)) => block.instructions.push(Instruction::parse(text)),
            _ => blocks.extend(line.split_once(':').map(|(label, _)| Block {
                label: Some(label),
                instructions: Vec::new(),
            })),
        }
        rest = after;
    }
    blocks
}

/// The function or the global variable that a line is about, with no `@`.
pub(super) fn name_in(line: &str) -> Option<&str> {
    line.split_once('@')?.1.split(['(', ' ']).next()
}

fn is_declaration(line: &str) -> bool {
    line.starts_with("declare ") || line.starts_with('@') && line.contains(" = external ")
}

/// What a module needs from another.
pub(crate) fn declared_names(module: &str) -> impl Iterator<Item = &str> {
    module
        .lines()
        .filter(|line| is_declaration(line))
        .filter_map(name_in)
}

/// What a module alone can give another, and so no inline function or template.
pub(crate) fn defined_names(module: &str) -> impl Iterator<Item = &str> {
    let is_own = |line: &&str| {
        let is_shared = [
            " internal ",
            " private ",
            " linkonce_odr ",
            " weak ",
            " available_externally ",
        ]
        .iter()
        .any(|linkage| line.contains(linkage));
        (line.starts_with("define ") || line.starts_with('@'))
            && !is_declaration(line)
            && !is_shared
    };
    module.lines().filter(is_own).filter_map(name_in)
}
