//! Refusing the losses that nobody asked for.

use quartile_core::DataType;

use super::jobs::Job;
use super::loss::Loss;
use super::options::Target;
use super::{Cast, Scales};
use crate::text::{counted, grouped};
use crate::{Error, Result};

/// `--overflow` allows NaN and infinity, and `--log2-scale` allows whatever that scale gives.
pub(super) fn check(cast: &Cast, job: &Job, loss: Loss) -> Result<()> {
    let (options, name) = (cast.options, &job.name);
    if options.fixed_scale().is_some() {
        return Ok(());
    }
    let to = options.to;
    let refuse = |harm: String, ways_on: &str| {
        Err(Error::invalid(format!(
            "`{name}`: {harm} in {to}. {ways_on}--exclude leaves a tensor as it is"
        )))
    };
    let is_mx = options.chosen_scales() == Some(Scales::Mx);
    let may_overflow = options.overflow.is_some() && !is_mx;

    if job.keeps_values && loss.changes_finite_values() {
        let cause = match cast.target_of(job) {
            Target::Recoded(_) => {
                "One scale has both the largest and the smallest codes, and that format has fewer; --scales row rounds them again; "
            }
            _ => "A .npy has no room for a scale, so write a .npz or .safetensors; ",
        };
        return refuse(
            "it is fp8 already, and would not keep every value".into(),
            cause,
        );
    }
    if loss.spoiled > 0 && !may_overflow {
        let values = counted(loss.spoiled as usize, "finite value");
        if is_mx {
            let harm =
                format!("{values} would become NaN, as an MX block with one NaN or infinity does");
            return refuse(harm, "--scales row keeps them; ");
        }
        let harm = format!("{values} would overflow and become NaN or infinite");
        let ways_on = format!("{}--overflow saturate clips them; ", more_range(cast));
        return refuse(harm, &ways_on);
    }
    if loss.infinities_to_nan > 0 && !may_overflow {
        let values = counted(loss.infinities_to_nan as usize, "infinite value");
        let allowing = if is_mx {
            ""
        } else {
            "--overflow nan allows that; "
        };
        let ways_on = format!("Only float8_e5m2 has infinities, and not under MX; {allowing}");
        return refuse(format!("{values} would become NaN"), &ways_on);
    }
    if loss.counts.zeroed > loss.non_zero / 2 {
        let harm = format!(
            "{} of its {} would become zero",
            grouped(loss.counts.zeroed),
            counted(loss.non_zero as usize, "non-zero value")
        );
        let ways_on = format!(
            "{}--log2-scale N takes one scale, whatever it loses; ",
            more_range(cast)
        );
        return refuse(harm, &ways_on);
    }
    Ok(())
}

/// The option that would hold a wider range of values, as the start of a list.
fn more_range(cast: &Cast) -> &'static str {
    match cast.target {
        Target::Wide(_) if cast.options.to == DataType::Float16 => "--to bfloat16 has more range; ",
        Target::Wide(_) => "--to float64 has more range; ",
        Target::Fixed(_) => {
            "A .npy has no room for a scale, so write a .npz or .safetensors, or pass --scales tensor; "
        }
        Target::Searched(_) => "--scales row or mx gives each part a scale of its own; ",
        Target::Blocks(_) | Target::Recoded(_) => "",
    }
}
