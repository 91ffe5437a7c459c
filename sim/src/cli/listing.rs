//! A run's outputs, for people.

use std::path::Path;

use quartile_sim::{Conversion, DataType, HostTensor, Outputs, Result, TensorType, printable};

/// A line for each output, with its first few elements.
pub fn outputs(outputs: &Outputs, file: Option<&Path>) -> String {
    const LISTED: usize = 12;
    let mut text = match file {
        Some(file) => format!(
            "Outputs, written to {}\n",
            printable(&file.display().to_string())
        ),
        None => "Outputs (pass --out FILE.npz to save them)\n".into(),
    };
    for (name, tensor) in outputs.iter().take(LISTED) {
        text += &format!(
            "  {}: {} = {}\n",
            printable(name),
            tensor.tensor_type(),
            preview(tensor).unwrap_or_default()
        );
    }
    if let more @ 1.. = outputs.iter().count().saturating_sub(LISTED) {
        text += &format!("  and {more} more\n");
    }
    text
}

fn preview(tensor: &HostTensor) -> Result<String> {
    const SHOWN: usize = 4;
    let elements = tensor.tensor_type().elements();
    let ty = TensorType::new(tensor.dtype(), &[elements.min(SHOWN)]);
    let head = HostTensor::from_bytes(ty.clone(), &tensor.bytes()[..ty.bytes()])?;
    let values = HostTensor::convert(head, Conversion::default().dtype(DataType::Float64))?
        .to_vec::<f64>()?;
    let is_float = tensor.dtype().numpy_name().starts_with("float");
    let words = values.iter().map(|&value| {
        if is_float {
            format!("{:?}", value as f32)
        } else {
            value.to_string()
        }
    });
    Ok(format!(
        "[{}]",
        words
            .chain((elements > SHOWN).then(|| "...".into()))
            .collect::<Vec<_>>()
            .join(", ")
    ))
}
