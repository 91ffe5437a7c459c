//! A module as text, one node to a line.

use std::fmt::{self, Display, Formatter};

use super::{Module, Node, Op, Region, Value, View};

impl Display for Value {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "%{}", self.0)
    }
}

impl Display for View {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::Slice {
                start,
                limit,
                strides,
            } => write!(f, "slice {start:?}:{limit:?}:{strides:?}"),
            Self::Reshape(_) => f.write_str("reshape"),
            Self::Transpose(permutation) => write!(f, "transpose {permutation:?}"),
            Self::Concatenate { axis } => write!(f, "concatenate {axis}"),
            Self::Expand(_) => f.write_str("expand"),
            Self::Bitcast(_) => f.write_str("bitcast"),
        }
    }
}

impl Display for Op {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::Constant(_) => f.write_str("constant"),
            Self::View(view) => view.fmt(f),
            Self::Map(fused) => {
                write!(f, "map <{}>", fused.body)?;
                fused.reduced.iter().try_for_each(|reduced| {
                    let reduction = &reduced.reduction;
                    write!(
                        f,
                        " {} {:?} <{}>",
                        reduction.reducer.name(),
                        reduced.axes,
                        reduction.finish
                    )
                })
            }
            Self::Iota { .. } => f.write_str("iota"),
            Self::Reverse { axes } => write!(f, "reverse {axes:?}"),
            Self::Running { reducer, axis } => write!(f, "running {} {axis}", reducer.name()),
            Self::Product(product) => write!(f, "product {} partials", product.form.partial),
            Self::Windowed(windowed) => {
                let taps: Vec<_> = windowed.slides.iter().map(|slide| slide.taps).collect();
                write!(f, "windows {taps:?} {:?}", windowed.method)
            }
            Self::Sort { keys, .. } => write!(f, "sort {keys:?}"),
            Self::Take => f.write_str("take"),
            Self::Scatter(reducer) => write!(
                f,
                "scatter {}",
                reducer.map_or("replace", |reducer| reducer.name())
            ),
            Self::Probe(probe) => write!(f, "probe {} {}", probe.product, probe.side),
            Self::Ring(ring) => write!(f, "ring of {}", ring.groups.size()),
            Self::Placed => f.write_str("placed"),
            Self::Named(name) => write!(f, "named {name:?}"),
            Self::Step(step) => write!(f, "step {:?}", step.op.title()),
            Self::Repeat(repeat) => write!(f, "repeat {}", repeat.count),
            Self::While { .. } => f.write_str("while"),
            Self::Switch => f.write_str("switch"),
        }
    }
}

fn list(values: &[Value]) -> String {
    values
        .iter()
        .map(Value::to_string)
        .collect::<Vec<_>>()
        .join(", ")
}

impl Module {
    fn typed_list(&self, values: &[Value]) -> String {
        let typed = |&value: &Value| format!("{value}: {}", self.values.ty(value));
        values.iter().map(typed).collect::<Vec<_>>().join(", ")
    }

    fn print_node(&self, f: &mut Formatter, node: &Node, indent: &str) -> fmt::Result {
        write!(
            f,
            "{indent}{} = {} ({})",
            self.typed_list(&node.results),
            node.op,
            list(&node.operands)
        )?;
        if let Some(source) = node.origin.site.source() {
            write!(f, " at {source:?}")?;
        }
        writeln!(f)?;
        node.regions
            .iter()
            .try_for_each(|region| self.print_region(f, region, indent))
    }

    fn print_region(&self, f: &mut Formatter, region: &Region, indent: &str) -> fmt::Result {
        writeln!(f, "{indent}({}) {{", self.typed_list(&region.inputs))?;
        let inner = format!("{indent}  ");
        for node in &region.nodes {
            self.print_node(f, node, &inner)?;
        }
        writeln!(f, "{indent}}} -> ({})", list(&region.outputs))
    }
}

impl Display for Module {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        self.print_region(f, &self.main, "")
    }
}
