//! Writing program files, one step to a line.

use quartile_core::fp8::Overflow;
use quartile_core::wire::{
    Base64Data, TileConstantParams, TileDataBarrierParams, TileGatherParams,
};
use serde_json::json;

use super::{Block, Op, PassNumber, Program, Repeat, Step, ValueId};
use crate::vertex::builtin;
use crate::vertex::json::wire::{self, json_of};
use crate::{Result, TensorType};

fn signed(tiles: &[u16]) -> Vec<i32> {
    tiles.iter().map(|&tile| tile.into()).collect()
}

impl Program {
    /// The file of a program that has no array operations.
    pub(crate) fn file_text(&self) -> Result<String> {
        if let (true, [step]) = (self.is_bare, &self.main.steps[..]) {
            return self.params(&step.op);
        }
        let input = |(name, ty): (&str, &TensorType)| json!({"name": name, "dtype": ty.dtype.numpy_name(), "shape": ty.shape});
        let mut inputs: Vec<_> = self
            .main
            .inputs
            .iter()
            .map(|&id| input((self.name(id), self.ty(id))))
            .collect();
        for resident in self.residents.iter() {
            let input = &mut inputs[resident.input];
            input["resident_on"] = json!(resident.tiles.as_deref());
            if let Some(next) = resident.next {
                input["becomes"] = json!(self.name(next));
            }
        }
        for &input in &self.streamed {
            inputs[input]["streamed"] = json!(true);
        }
        let chips = if self.chips > 1 {
            format!("\"chips\":{},", self.chips)
        } else {
            String::new()
        };
        let rest = self.steps_and_outputs(&self.main.steps, self.output_ids())?;
        Ok(format!(
            "{{\"format\":1,{chips}\"inputs\":{},{rest}}}\n",
            json!(inputs)
        ))
    }

    fn names(&self, values: &[ValueId]) -> serde_json::Value {
        values.iter().map(|&value| self.name(value)).collect()
    }

    fn steps_and_outputs(&self, steps: &[Step], outputs: &[ValueId]) -> Result<String> {
        let steps = steps
            .iter()
            .map(|step| self.step(step))
            .collect::<Result<Vec<_>>>()?;
        let outputs = self.names(outputs);
        Ok(format!(
            "\"steps\":[{}\n],\"outputs\":{outputs}",
            steps.join(",")
        ))
    }

    fn block(&self, block: &Block) -> Result<String> {
        let inputs = self.names(&block.inputs);
        Ok(format!(
            "{{\"inputs\":{inputs},{}}}",
            self.steps_and_outputs(&block.steps, &block.outputs)?
        ))
    }

    fn step(&self, step: &Step) -> Result<String> {
        let op = step.op.name();
        let operands = self.names(&step.inputs);
        let results = self.names(&step.outputs);
        let mut text = format!("\n{{\"op\":\"{op}\",\"in\":{operands},\"out\":{results}");
        let site = self.site(step.id);
        for (key, note) in [("scope", site.scope()), ("source", site.source())] {
            if let Some(note) = note {
                text += &format!(",\"{key}\":{}", json!(note));
            }
        }
        let annotation = self.annotation(step.id);
        if let Some(count) = annotation.and_then(|annotation| annotation.useful_flops) {
            text += &format!(",\"useful_flops\":{count}");
        }
        if let Some(note) = annotation.and_then(|annotation| annotation.report_note.as_ref()) {
            text += &format!(",\"report_note\":{}", json!(note));
        }
        if let Some(cause) = annotation.and_then(|annotation| annotation.cause) {
            text += &format!(",\"move_cause\":{}", json!(cause));
        }
        if let parts @ [_, ..] = self.parts(step.id) {
            text += &format!(
                ",\"fused_parts\":{}",
                json!(
                    parts
                        .iter()
                        .map(super::file::RawPart::from)
                        .collect::<Vec<_>>()
                )
            );
        }
        if let Op::Map(map) = &*step.op
            && !builtin::has(&map.equation.vertex)
            && let Some(cost) = map.bound.cost_to_save()
        {
            text += &format!(",\"vertex_cost\":{}", json!(cost));
        }
        Ok(format!("{text},\"params\":{}}}", self.params(&step.op)?))
    }

    fn repeat(&self, repeat: &Repeat) -> Result<String> {
        let mut text = format!("{{\"count\":{}", repeat.count);
        for (key, count) in [
            ("sliced_inputs", repeat.sliced),
            ("stacked_outputs", repeat.stacked().len()),
        ] {
            if count > 0 {
                text += &format!(",\"{key}\":{count}");
            }
        }
        if repeat.reverse {
            text += ",\"reverse_slices\":true";
        }
        if let Some(PassNumber { value, tiles }) = &repeat.pass_number {
            text += &format!(
                ",\"pass_number\":{}",
                json!({"name": self.name(*value), "tiles": **tiles})
            );
        }
        Ok(format!("{text},\"body\":{}}}", self.block(&repeat.body)?))
    }

    fn params(&self, op: &Op) -> Result<String> {
        let params = match op {
            Op::Map(map) => {
                return wire::borrowed(&map.equation, &signed(&map.tiles), |equation| {
                    json_of(equation)
                })?;
            }
            Op::Gather {
                indices,
                previous_tiles,
                tiles,
            } => {
                return json_of(&TileGatherParams {
                    indices,
                    previous_tiles,
                    tiles: &signed(tiles),
                });
            }
            Op::Barrier {
                operand_tiles,
                vertex,
            } => {
                let lists: Vec<_> = operand_tiles.iter().map(|tiles| signed(tiles)).collect();
                let inputs_tiles = &lists.iter().map(Vec::as_slice).collect::<Vec<_>>();
                let max_tile = lists.iter().flatten().copied().max().unwrap_or(0);
                return json_of(&TileDataBarrierParams {
                    inputs_tiles,
                    max_tile,
                    vname: vertex,
                });
            }
            Op::TileConstant { data, tiles, .. } => {
                let aval = wire::to_wire(data.tensor_type())?;
                let encoded_data = &wire::encode(data.bytes());
                return json_of(&TileConstantParams {
                    aval,
                    data: Base64Data { encoded_data },
                    tiles: &signed(tiles),
                });
            }
            Op::Repeat(repeat) => return self.repeat(repeat),
            Op::While {
                blocks: [condition, body],
                passes,
            } => {
                let (expected_count, counted) = (
                    passes.expected,
                    if passes.is_counted {
                        ",\"counted\":true"
                    } else {
                        ""
                    },
                );
                let condition = self.block(condition)?;
                let body = self.block(body)?;
                return Ok(format!(
                    "{{\"expected_count\":{expected_count}{counted},\"condition\":{condition},\"body\":{body}}}"
                ));
            }
            Op::Switch { branches } => {
                let branches = branches
                    .iter()
                    .map(|branch| self.block(branch))
                    .collect::<Result<Vec<_>>>()?;
                return Ok(format!("{{\"branches\":[{}]}}", branches.join(",")));
            }
            Op::Array { .. } => {
                return Err(crate::Error::Bug(
                    "an array operation was not compiled".into(),
                ));
            }
            Op::Put { tiles, .. } => json!({"tiles": **tiles}),
            Op::Constant(data) => {
                json!({"dtype": data.dtype().numpy_name(), "shape": data.shape(), "data": wire::encode(data.bytes())})
            }
            Op::Slice {
                start,
                limit,
                strides,
            } => {
                json!({"start": start, "limit": limit, "strides": strides})
            }
            Op::Host(host) => {
                let result =
                    |ty: &TensorType| json!({"dtype": ty.dtype.numpy_name(), "shape": ty.shape});
                json!({"function": host.name, "results": host.results.iter().map(result).collect::<Vec<_>>()})
            }
            Op::Link(link) => json!({"sources": link.routes.sources}),
            Op::StreamRows => json!({}),
            Op::Reshape { shape } => json!({"shape": shape}),
            Op::Transpose { permutation } => json!({"permutation": permutation}),
            Op::Concatenate { axis } => json!({"axis": axis}),
            Op::Broadcast { shape, axes } => json!({"shape": shape, "axes": axes}),
            Op::Bitcast { dtype } | Op::Cast { dtype } | Op::FromFp8 { dtype } => {
                json!({"dtype": dtype.numpy_name()})
            }
            Op::ToFp8 { dtype, overflow } => {
                json!({"dtype": dtype.numpy_name(), "overflow": if *overflow == Overflow::Saturate { "saturate" } else { "nan" }})
            }
        };
        Ok(params.to_string())
    }
}
