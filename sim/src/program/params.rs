//! Reading the `params` of each kind of step.

use quartile_core::DataType;
use quartile_core::fp8::Overflow;
use quartile_core::wire::{
    TileConstantParams, TileDataBarrierParams, TileGatherParams, TileList, TileMapEquation,
};
use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::{HostStep, Link, Map, Op, Tiles, tile_list};
use crate::error::ensure;
use crate::host::on_device;
use crate::suggestion::suggestion;
use crate::vertex::Registry;
use crate::vertex::json::source::{Sizes, Source};
use crate::vertex::json::wire;
use crate::whole::Whole;
use crate::{Error, Result, TensorType};

pub(super) type Lengths = Vec<Whole<usize>>;

pub(super) fn sizes(lengths: Lengths) -> Vec<usize> {
    lengths.into_iter().map(|length| length.0).collect()
}

pub(super) fn data_type(name: &str) -> Result<DataType> {
    let known = DataType::ALL
        .iter()
        .filter(|&&dtype| on_device(dtype))
        .map(|dtype| dtype.numpy_name());
    name.parse()
        .map_err(|_| Error::invalid(format!("unknown dtype `{name}`{}", suggestion(name, known))))
}

#[derive(Deserialize)]
#[serde(expecting = "a dtype and a shape")]
struct Type {
    dtype: String,
    shape: Lengths,
}

impl Type {
    fn checked(self) -> Result<TensorType> {
        Ok(TensorType {
            dtype: data_type(&self.dtype)?,
            shape: sizes(self.shape),
        })
    }
}

pub(super) struct OpReader<'a> {
    source: Source<'a>,
    vertices: &'a Registry,
    sizes: Sizes,
    /// By their text before and after the tiles, as unrolled programs run one equation in many places.
    equations: FxHashMap<[&'a str; 2], Map>,
    tile_lists: FxHashMap<&'a str, Tiles>,
}

impl<'a> OpReader<'a> {
    pub fn new(source: Source<'a>, vertices: &'a Registry) -> Self {
        Self {
            source,
            vertices,
            sizes: Sizes::default(),
            equations: FxHashMap::default(),
            tile_lists: FxHashMap::default(),
        }
    }

    /// An equation that cannot be read in parts is read whole, which says where it is wrong.
    pub fn map(&mut self, params: &'a str) -> Result<Map> {
        self.map_in_parts(params)
            .map_or_else(|| self.whole_map(self.source, params), Ok)
    }

    fn whole_map<'t>(&mut self, source: Source<'t>, params: &'t str) -> Result<Map> {
        source.read::<TileMapEquation, _>(params, &mut self.sizes, |read| {
            Map::new(
                wire::owned(&read)?,
                tile_list(read.tiles.iter().copied())?,
                self.vertices,
            )
        })
    }

    /// Reads the tiles and the rest of an equation apart, each only if its text is new.
    fn map_in_parts(&mut self, params: &'a str) -> Option<Map> {
        const KEY: &str = r#""tiles""#;
        let key = params.rfind(KEY)?;
        let (before, rest) = params.split_at(key + params[key..].find('[')?);
        let (list, after) = rest.split_at(rest.find(']')? + 1);
        let around = [before, after];
        if !self.tile_lists.contains_key(list) {
            let tiles = self
                .source
                .read::<TileList, _>(list, &mut self.sizes, |read| {
                    tile_list(read.0.iter().copied())
                });
            self.tile_lists.insert(list, tiles.ok()?);
        }
        if !self.equations.contains_key(&around) {
            // The key must be there, so this is it unless it comes twice or can be spelt with escapes.
            let text = Some(around.join("[]"))
                .filter(|text| !text[..key].contains(KEY) && !text.contains('\\'))?;
            let on_no_tiles = self
                .whole_map(Source::new(text.as_bytes()).ok()?, &text)
                .ok()?;
            self.equations.insert(around, on_no_tiles);
        }
        Some(Map {
            tiles: self.tile_lists[list].clone(),
            ..self.equations[&around].clone()
        })
    }

    pub fn op(&mut self, name: &str, params: &'a str) -> Result<Op> {
        let source = self.source;
        let replicated = name.ends_with("_replicated");
        macro_rules! params {
            ($($key:ident: $type:ty),*) => {
                #[derive(Deserialize)]
                #[serde(expecting = "an object of parameters")]
                struct Params { $($key: $type),* }
                ensure!(params.starts_with('{'), "`params` must be an object");
                let Params { $($key),* } = source.parse(params)?;
            };
        }
        Ok(match name {
            "tile_map" => Op::Map(self.map(params)?),
            "tile_put_sharded" | "tile_put_replicated" => {
                params!(tiles: Vec<Whole<i64>>);
                Op::Put {
                    tiles: tile_list(tiles.iter().map(|tile| tile.0))?,
                    replicated,
                }
            }
            "tile_gather" => {
                source.read::<TileGatherParams, _>(params, &mut self.sizes, |read| {
                    tile_list(
                        read.previous_tiles
                            .iter()
                            .copied()
                            .filter(|&tile| tile != -1),
                    )?;
                    let tiles = tile_list(read.tiles.iter().copied())?;
                    Ok(Op::Gather {
                        indices: read.indices.to_vec(),
                        previous_tiles: read.previous_tiles.to_vec(),
                        tiles,
                    })
                })?
            }
            "tile_data_barrier" => {
                source.read::<TileDataBarrierParams, _>(params, &mut self.sizes, |read| {
                    let operand_tiles = read
                        .inputs_tiles
                        .iter()
                        .map(|tiles| tile_list(tiles.iter().copied()))
                        .collect::<Result<_>>()?;
                    Ok(Op::Barrier {
                        operand_tiles,
                        vertex: read.vname.into(),
                    })
                })?
            }
            "tile_constant_sharded" | "tile_constant_replicated" => source
                .read::<TileConstantParams, _>(params, &mut self.sizes, |read| {
                    let data = wire::decode(wire::from_wire(&read.aval)?, read.data.encoded_data)?;
                    Ok(Op::TileConstant {
                        data,
                        tiles: tile_list(read.tiles.iter().copied())?,
                        replicated,
                    })
                })?,
            "constant" => {
                params!(dtype: String, shape: Lengths, data: String);
                Op::constant(wire::decode(
                    TensorType {
                        dtype: data_type(&dtype)?,
                        shape: sizes(shape),
                    },
                    &data,
                )?)
            }
            "host" => {
                params!(function: String, results: Vec<Type>);
                let results = results
                    .into_iter()
                    .map(Type::checked)
                    .collect::<Result<_>>()?;
                Op::Host(HostStep::new(&function, results, self.vertices))
            }
            "link" => {
                params!(sources: Vec<Vec<Option<[Whole<usize>; 2]>>>);
                let of_chip = |own: Vec<Option<[Whole<usize>; 2]>>| {
                    own.into_iter()
                        .map(|source| source.map(|[chip, part]| (chip.0, part.0)))
                        .collect()
                };
                Op::Link(Link::of_replicas(
                    sources.into_iter().map(of_chip).collect(),
                ))
            }
            "stream_rows" => Op::StreamRows,
            "slice" => {
                params!(start: Lengths, limit: Lengths, strides: Lengths);
                Op::Slice {
                    start: sizes(start),
                    limit: sizes(limit),
                    strides: sizes(strides),
                }
            }
            "reshape" => {
                params!(shape: Lengths);
                Op::Reshape {
                    shape: sizes(shape),
                }
            }
            "transpose" => {
                params!(permutation: Lengths);
                Op::Transpose {
                    permutation: sizes(permutation),
                }
            }
            "concatenate" => {
                params!(axis: Whole<usize>);
                Op::Concatenate { axis: axis.0 }
            }
            "broadcast" => {
                params!(shape: Lengths, axes: Lengths);
                Op::Broadcast {
                    shape: sizes(shape),
                    axes: sizes(axes),
                }
            }
            "bitcast" | "cast" | "pow2scale_cast_from_fp8" => {
                params!(dtype: String);
                let dtype = data_type(&dtype)?;
                match name {
                    "bitcast" => Op::Bitcast { dtype },
                    "cast" => Op::Cast { dtype },
                    _ => Op::FromFp8 { dtype },
                }
            }
            "pow2scale_cast_to_fp8" => {
                params!(dtype: String, overflow: Option<String>);
                let overflow = match overflow.as_deref() {
                    None | Some("nan") => Overflow::Nan,
                    Some("saturate") => Overflow::Saturate,
                    Some(other) => {
                        return Err(Error::invalid(format!(
                            "`overflow` is `{other}`, not `nan` or `saturate`"
                        )));
                    }
                };
                Op::ToFp8 {
                    dtype: data_type(&dtype)?,
                    overflow,
                }
            }
            _ => {
                return Err(Error::invalid(format!(
                    "unknown op `{name}`{}",
                    suggestion(name, Op::NAMES)
                )));
            }
        })
    }
}
