//! `quartile::Select`, which is the loop of `popops::Select` on all six workers.

use super::super::prelude::*;
use super::for_any_type;

pub(in super::super) const FAMILIES: &[Family] = &[Family {
    name: "quartile::Select",
    about: || "out = yes where mask is true, else no; on six workers".into(),
    bind,
}];

fn bind(signature: &mut Signature) -> Checked<Kernel> {
    let [dtype] = signature.template()?;
    for_any_type!(parse_type(dtype)?, T => {
        let mask = signature.input::<Bool>("mask", None)?;
        let yes = signature.input::<T>("yes", mask.len())?;
        let no = signature.input::<T>("no", mask.len())?;
        let out = signature.output::<T>("out", mask.len())?;
        let kernel = Kernel::new(#[inline(always)] move |fields| {
            let choices = fields.read(yes)?.iter().zip(fields.read(no)?);
            let masked = fields.write(out)?.iter_mut().zip(fields.read(mask)?);
            for ((out, &mask), (&yes, &no)) in masked.zip(choices) {
                *out = if mask.into() { yes } else { no };
            }
            Ok(())
        });
        let slots = 26 + 5 * per_worker(mask.len());
        Ok(kernel.writing_everything().with_cost(assumed(LAUNCH + SLOT * slots)))
    })
}
