//! The nearest valid name to a misspelt one.

/// `; did you mean ...?` with the nearest candidate, or nothing if none is near.
pub fn suggestion<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    // The distance takes time in proportion to both lengths.
    let comparable = |text: &str| text.len() <= 200;
    if !comparable(name) {
        return String::new();
    }
    let lower = name.to_lowercase();
    let scored = candidates
        .into_iter()
        .filter(|candidate| comparable(candidate));
    let nearest = scored
        .map(|candidate| {
            (
                strsim::osa_distance(&lower, &candidate.to_lowercase()),
                candidate,
            )
        })
        .min();
    match nearest {
        Some((distance, candidate)) if distance <= (name.len().max(candidate.len()) / 2).max(1) => {
            format!("; did you mean `{candidate}`?")
        }
        _ => String::new(),
    }
}
