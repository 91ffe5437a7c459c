//! Users' C++ vertices. These need clang.

mod command;
mod counting;
mod faults;
mod fields;
mod library;
mod sources;

use quartile_sim::vertex::Equation;
use quartile_sim::vertex::codelets::Codelets;
use quartile_sim::{DataType, Graph, HostTensor, Outputs, Result, Session, TensorType};

use crate::command::Folder;

/// It takes two lines, so a source's own start at line 3.
const PREAMBLE: &str = "#include <poplar/Vertex.hpp>\nusing namespace poplar;\n";

fn floats(length: usize) -> TensorType {
    TensorType::new(DataType::Float32, &[length])
}

/// The vertex `V` of `v.cpp`, from the floats `x` to as many in `y`.
fn x_to_y(length: usize) -> Equation {
    named("V")
        .input("x", floats(length))
        .output("y", floats(length))
}

fn named(vertex: &str) -> Equation {
    Equation::new(vertex).source_file("v.cpp").perf_estimate(10)
}

/// A class for [`x_to_y`], whose `compute` has these statements, from line 6 on.
fn class(base: &str, statements: &str) -> String {
    let parameter = if base == "MultiVertex" {
        "unsigned worker"
    } else {
        ""
    };
    format!(
        "struct V : {base} {{\nInput<Vector<float>> x; Output<Vector<float>> y;\nbool compute({parameter}) {{\n{statements}\nreturn true; }} }};"
    )
}

/// A folder with a source file in it.
struct Source {
    folder: Folder,
    codelets: Codelets,
}

impl Source {
    fn new(text: &str) -> Self {
        let folder = Folder::new();
        folder.write("v.cpp", [PREAMBLE, text].concat());
        let codelets = Codelets::new([folder.path("")]).unwrap();
        Self { folder, codelets }
    }

    fn with(self, change: impl FnOnce(Codelets) -> Codelets) -> Self {
        Self {
            codelets: change(self.codelets),
            ..self
        }
    }

    /// One use of an equation with one output, `y`. Row `t` of each operand is on tile `4 + t`.
    fn graph(&self, equation: Equation, operands: &[HostTensor]) -> Result<Graph> {
        let graph = Graph::new();
        graph.use_codelets(self.codelets.clone());
        let tiles = 4..4 + operands[0].shape()[0];
        let mut placed = Vec::new();
        for (index, operand) in operands.iter().enumerate() {
            placed.push(
                graph
                    .variable(&format!("in{index}"), operand)?
                    .put_sharded(tiles.clone())?,
            );
        }
        let [y] = graph.tile_map(equation, &placed)?;
        y.store("y")?;
        Ok(graph)
    }

    fn run(&self, equation: Equation, operands: &[HostTensor]) -> Result<Outputs> {
        Session::new(&self.graph(equation, operands)?)?.run([])
    }

    /// [`x_to_y`] on one tile.
    fn map(&self, x: &[f32]) -> Result<Vec<f32>> {
        self.outputs(x)?.get("y")?.to_vec()
    }

    fn outputs(&self, x: &[f32]) -> Result<Outputs> {
        let row = HostTensor::from_bytes(
            TensorType::new(DataType::Float32, &[1, x.len()]),
            bytemuck::cast_slice(x),
        )?;
        self.run(x_to_y(x.len()), &[row])
    }
}
