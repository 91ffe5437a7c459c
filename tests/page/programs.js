// Small programs, each with one thing for a report to show.

export const range = (count, first = 0) => Array.from({ length: count }, (_, index) => first + index);

const field = (name, iotype, floats) => ({
  name, iotype, aval: { dtype: 12, shape: [floats] }, constant_data: null, is_scalar: false, slices2d: [],
});

function negation(tiles, floats, inPlace) {
  const updated = [field("inOut", 2, floats)];
  return {
    vname: `popops::UnaryOp1D${inPlace ? "InPlace" : ""}<popops::expr::UnaryOpType::NEGATE,float>`,
    inputs_info: inPlace ? updated : [field("in", 0, floats)],
    outputs_info: inPlace ? updated : [field("out", 1, floats)],
    pname: "neg", tiles, attributes_i32: [], attributes_f32: [], sync: false, perf_estimate: 0,
    gp_filename: "", tmp_space_name: "", tmp_space_aval: { dtype: 3, shape: [0] },
  };
}

/** Values are `{name, tiles, floats}`, with a row on each tile. */
class Program {
  format = 1;
  inputs = [];
  steps = [];
  outputs = [];

  step(op, operand, result, params, site) {
    this.steps.push({ op, in: [operand], out: [result.name], params, ...site });
    return result;
  }

  input(name, tiles, floats, site) {
    this.inputs.push({ name: `${name} given`, dtype: "float32", shape: [tiles.length, floats] });
    return this.step("tile_put_sharded", `${name} given`, { name, tiles, floats }, { tiles }, site);
  }

  put(name, x, tiles, site) {
    return this.step("tile_put_sharded", x.name, { ...x, name, tiles }, { tiles }, site);
  }

  negate(name, x, site, inPlace = false) {
    return this.step("tile_map", x.name, { ...x, name }, negation(x.tiles, x.floats, inPlace), site);
  }

  repeat(name, count, x, pass) {
    const inner = new Program();
    const last = pass(inner, { ...x, name: `${name} old` });
    const body = { inputs: [`${name} old`], steps: inner.steps, outputs: [last.name] };
    return this.step("repeat", x.name, { ...x, name }, { count, body });
  }

  giving(...values) {
    this.outputs = values.map((value) => value.name);
    return this;
  }
}

/** Forty layers of two scopes each, on eight tiles. Attention costs about four times the rest. */
export function layers(floats = 8000) {
  const program = new Program();
  let wide = program.input("wide", range(8), floats);
  let narrow = program.input("narrow", range(8), 2000);
  for (const layer of range(40)) {
    wide = program.negate(`attended${layer}`, wide, { scope: `model/layer${layer}/attention`, source: "model.py:10" });
    narrow = program.negate(`fed${layer}`, narrow, { scope: `model/layer${layer}/mlp`, source: "model.py:20" });
  }
  const flipped = program.negate("flipped", wide, { scope: "model", source: "model.py:30" }, true);
  return program.giving(wide, narrow, flipped);
}

/** Tile 100 loops over a long step and a very short one; twenty others each work once, for longer than a pass. */
export function busyTile(passes = 100_000) {
  const program = new Program();
  const others = range(20).map((tile) => program.negate(`y${tile}`, program.input(`x${tile}`, [tile], 3000 + 100 * tile)));
  const looped = program.repeat("busy", passes, program.input("a", [100], 1200), (body, old) =>
    body.negate("second", body.negate("first", old, {}, true), { source: "loop.py:7" }, true),
  );
  return program.giving(...others, looped);
}

/** 600 rows of 1,000 bytes beside eight biases of 5,000: 640,000 in all. */
export function manyRows(name = "weights") {
  const program = new Program();
  const biases = range(8).map((index) => program.input(`bias${index}`, [0], 1250));
  return program.giving(...biases, program.input(name, Array(600).fill(0), 250, { source: "load.py:3", scope: name }));
}

export function sharedExchange() {
  const program = new Program();
  const [few, many] = [program.input("few", [0], 2), program.input("many", [2], 100_000)];
  return program.giving(program.put("small", few, [4]), program.put("large", many, [6]));
}

/** Steps one after another. */
export function chain(steps, tiles, siteOf = () => ({})) {
  const program = new Program();
  let x = program.input("x", range(tiles), 16);
  for (const index of range(steps)) x = program.negate(`v${index}`, x, siteOf(index));
  return program.giving(x);
}
