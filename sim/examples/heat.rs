//! Heat spreading round a ring that is cut into 16 arcs, one on each tile. A vertex of our own advances an
//! arc by one time step, after the tiles have swapped the cells at their ends.

use quartile_sim::ndarray::{Array1, s};
use quartile_sim::vertex::{Cost, Equation, Kernel, Origin, Signature, Vertex, VertexError};
use quartile_sim::{Graph, Session};

const TILES: usize = 16;
const CELLS: usize = 64;
const STEPS: u64 = 200;
const RATE: f32 = 0.25;

struct Diffuse;

impl Vertex for Diffuse {
    fn bind(&self, signature: &mut Signature) -> Result<Kernel, VertexError> {
        let arc = signature.input::<f32>("arc", None)?;
        let (before, after) = (
            signature.input::<f32>("before", 1)?,
            signature.input::<f32>("after", 1)?,
        );
        let padded = signature.scratch::<f32>("padded", arc.len() + 2)?;
        let next = signature.output::<f32>("next", arc.len())?;
        let rate = signature.float("rate")?;

        let kernel = Kernel::new(move |fields| {
            let padded = fields.write(padded)?;
            padded[0] = fields.read(before)?[0];
            padded[1..=arc.len()].copy_from_slice(fields.read(arc)?);
            padded[arc.len() + 1] = fields.read(after)?[0];
            for (next, cells) in fields.write(next)?.iter_mut().zip(padded.windows(3)) {
                *next = cells[1] + rate * (cells[0] - 2.0 * cells[1] + cells[2]);
            }
            Ok(())
        });
        Ok(kernel.with_cost(move |_| Cost::new(300 + 3 * arc.len() as u64, Origin::Assumed)))
    }
}

fn main() -> quartile_sim::Result<()> {
    let size = TILES * CELLS;
    let start = Array1::from_shape_fn(size, |cell| if cell < 100 { 1.0_f32 } else { 0.0 });

    let graph = Graph::new();
    graph.register("Diffuse", Diffuse)?;
    let arcs = graph
        .variable("start", &start)?
        .reshape(&[TILES, CELLS])?
        .put_sharded(0..TILES)?;
    let [arcs] = graph.repeat(STEPS, [arcs], |[arcs]| {
        let neighbours = |shift: usize| (0..TILES).map(move |tile| (tile + shift) % TILES);
        let before = arcs
            .slice(s![.., -1])?
            .gather(neighbours(TILES - 1), 0..TILES)?;
        let after = arcs.slice(s![.., 0])?.gather(neighbours(1), 0..TILES)?;
        let equation = Equation::new("Diffuse")
            .input("arc", arcs.row_type())
            .input("before", before.row_type())
            .input("after", after.row_type())
            .output("next", arcs.row_type())
            .scratch(
                "padded",
                quartile_sim::TensorType::new(arcs.dtype(), &[CELLS + 2]),
            )
            .float("rate", RATE);
        graph.tile_map(equation, &[arcs, before, after])
    })?;
    arcs.unplaced().reshape(&[size])?.store("end")?;

    let step = |u: Array1<f32>, _| {
        Array1::from_shape_fn(size, |i| {
            u[i] + RATE * (u[(i + size - 1) % size] - 2.0 * u[i] + u[(i + 1) % size])
        })
    };
    let session = Session::new(&graph)?;
    assert_eq!(
        session.run([])?.array::<f32>("end")?,
        (0..STEPS).fold(start, step).into_dyn()
    );
    println!("{:#}", session.report());
    Ok(())
}
