//! Seeded, quick versions of the fuzz targets' properties.

use quartile_tests::{equations, noise, programs};

#[test]
fn the_simulator_equals_an_untiled_evaluator() {
    // Each takes twenty times as long without optimisation. CI runs both builds.
    let count = if cfg!(debug_assertions) { 400 } else { 4000 };
    (0..count).for_each(|seed| programs::check_generated(&noise(seed, 1500)));
}

#[test]
#[cfg_attr(debug_assertions, ignore = "takes minutes without optimisation")]
fn so_it_does_for_programs_that_are_large_enough_for_threads() {
    let check = |seed| programs::check_sized(&noise(seed, 1500), &programs::Size::LARGE);
    let reached: Vec<_> = (0..24).map(check).collect();
    assert!(
        reached.iter().filter(|reached| reached.threads).count() >= 3,
        "{reached:?}"
    );
}

#[test]
fn generated_equations_fit_or_say_what_they_need() {
    for seed in 0..1000 {
        // Low bytes make short strings that are full of escapes.
        let bytes: Vec<u8> = noise(seed, 400)
            .into_iter()
            .map(|byte| if seed % 2 == 0 { byte % 40 } else { byte })
            .collect();
        equations::check_generated(&bytes).unwrap();
    }
}

#[test]
fn damaged_equations_are_refused_or_read_as_serde_json_reads_them() {
    let insertions = [
        " ",
        ".0",
        "e1",
        "e-1",
        "0",
        "-",
        ",",
        "\"",
        "\\u00e9",
        "\\ud83d",
        "\\",
        "[",
        "}",
        "null",
        "\"x\":[{}],",
        "\"sync\":true,",
    ];
    let (mut random, mut accepted) = (fastrand::Rng::with_seed(3), 0);
    for seed in 0..3000 {
        let mut text = equations::check_generated(&noise(seed, 200))
            .unwrap()
            .into_bytes();
        let at = random.usize(..text.len());
        text.splice(
            at..at + usize::from(random.u8(..4) == 0),
            random.choice(insertions).unwrap().bytes(),
        );
        accepted += usize::from(equations::check_text(&text));
    }
    assert!(
        (30..2700).contains(&accepted),
        "{accepted} were accepted, so one side went untested"
    );
}
