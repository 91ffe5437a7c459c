//! Loops, with a closure for the body.

use super::blocks::{Begun, placements};
use super::{Graph, Tensor};
use crate::program::tile_list;
use crate::{Pass, ProgramBuilder, Result, Scan};

impl Graph {
    /// Runs a body `count` times, carrying its results into the next pass, and returns those of the last.
    ///
    /// The closure is called once, to build the body. It may use tensors from outside, which stay as they are.
    ///
    /// ```
    /// # use quartile_sim::{Graph, Session};
    /// let graph = Graph::new();
    /// let one = graph.variable("one", [1])?.put_sharded([0])?;
    /// let [_, fibonacci] = graph.repeat(10, [one, one], |[a, b]| Ok([b, a.add(b)?]))?;
    /// fibonacci.store("f")?;
    /// assert_eq!(Session::new(&graph)?.run([])?.get("f")?.to_vec::<i32>()?, [144]);
    /// # Ok::<(), quartile_sim::Error>(())
    /// ```
    #[track_caller]
    pub fn repeat<'g, const N: usize>(
        &'g self,
        count: u64,
        initial: [Tensor<'g>; N],
        body: impl FnOnce([Tensor<'g>; N]) -> Result<[Tensor<'g>; N]>,
    ) -> Result<[Tensor<'g>; N]> {
        let (begun, inputs) = Begun::new(self, "repeat", &initial, |builder, carried| {
            builder.begin_repeat(count, carried)
        })?;
        let next = body(begun.carried(&inputs, initial))?;
        let results = begun.end(&next, placements(&next), ProgramBuilder::end_repeat)?;
        Ok(std::array::from_fn(|index| results[index]))
    }

    /// As [`Graph::repeat`], with slices and pass numbers. The body gives the carried tensors for the next pass, and
    /// then any that are to be stacked. The results are the carried tensors of the last pass, and then the stacks.
    /// Slices and stacks are unplaced, though their data stays on its tiles.
    ///
    /// ```
    /// # use quartile_sim::{Graph, Scan, Session};
    /// let graph = Graph::new();
    /// let zero = graph.constant_sharded([0], [0])?;
    /// let scan = Scan::new(4, [zero]).slicing([graph.variable("xs", [[5], [6], [7], [8]])?]);
    /// let results = graph.scan(scan, |pass| {
    ///     let sum = pass.carried[0].add(pass.slices[0].put_sharded([0])?)?;
    ///     Ok(vec![sum, sum])
    /// })?;
    /// results[1].store("sums")?;
    /// assert_eq!(Session::new(&graph)?.run([])?.get("sums")?.to_vec::<i32>()?, [5, 11, 18, 26]);
    /// # Ok::<(), quartile_sim::Error>(())
    /// ```
    #[track_caller]
    pub fn scan<'g>(
        &'g self,
        scan: Scan<Tensor<'g>>,
        body: impl FnOnce(Pass<Tensor<'g>>) -> Result<Vec<Tensor<'g>>>,
    ) -> Result<Vec<Tensor<'g>>> {
        let number_tiles = scan.number_tiles.clone().map(tile_list).transpose()?;
        let (begun, pass) = Begun::new(self, "repeat", &scan.operands, |builder, operands| {
            builder.begin_scan(&scan.with_operands(operands.into()))
        })?;
        let carried = pass.carried.iter().zip(&scan.operands);
        let results = body(Pass {
            carried: carried
                .map(|(&value, initial)| begun.input("carried", value, initial.placement()))
                .collect(),
            slices: pass
                .slices
                .iter()
                .map(|&value| begun.input("sliced", value, None))
                .collect(),
            number: pass
                .number
                .map(|value| begun.input("pass", value, number_tiles)),
        })?;
        let mut tiles = placements(&results);
        tiles
            .iter_mut()
            .skip(pass.carried.len())
            .for_each(|tiles| *tiles = None);
        begun.end(&results, tiles, ProgramBuilder::end_repeat)
    }
}
