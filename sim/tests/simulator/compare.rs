//! `quartile compare`.

use quartile_sim::report::Comparison;
use quartile_sim::{Graph, Result};

use crate::command::Folder;
use crate::groups::{ADD, adds, vector};
use crate::program_files::{EVERY_STEP, plan};
use crate::{Test, report, unsent};

/// Ten adds in one scope, some in another, and a row of floats that is only held.
fn json(varied: usize, floats: usize) -> Result<String> {
    let graph = Graph::new();
    adds(
        "<b>varied\u{202e}",
        varied,
        adds("steady", 10, vector(&graph, 0)?)?,
    )?;
    unsent(&graph, &[1, floats])?
        .put_sharded([1])?
        .store("held")?;
    Ok(report(&graph)?.to_json())
}

#[test]
fn the_groups_that_changed_are_named_and_the_others_are_not() -> Test {
    let comparison = Comparison::of_json([("a", &json(10, 10_000)?), ("b", &json(12, 5000)?)])?;
    assert_eq!(
        (comparison.cycles.before, comparison.cycles.after),
        (20 * ADD, 22 * ADD)
    );
    assert_eq!(
        (comparison.memory.before, comparison.memory.after),
        (40_000, 20_000)
    );
    let [changed] = &comparison.groups[0].changes[..] else {
        panic!("{comparison}")
    };
    assert_eq!(
        (changed.cycles.before, changed.cycles.after),
        (10 * ADD, 12 * ADD)
    );
    for shown in [comparison.to_string(), comparison.html()] {
        assert!(
            ["+3,630", "+10.0%", "+20.0%", "-50.0%", r"varied\u{202e}"]
                .iter()
                .all(|word| shown.contains(word)),
            "{shown}"
        );
    }
    assert!(!comparison.html().contains("<b>"));
    Ok(())
}

#[test]
fn growth_past_a_limit_is_exit_1() -> Test {
    let folder = Folder::new();
    folder.write("a.json", json(10, 10_000)?);
    folder.write(
        "b.json",
        format!("\u{feff}{}", json(12, 5000)?.replace('\n', "\r\n")),
    );
    folder.write("full.json", json(10, 200_000)?);
    folder.expect("compare a.json b.json", 0, &["Both fit"]);
    folder.expect("compare a.json b.json --max-growth 10%", 0, &[]);
    folder.expect(
        "compare a.json b.json --max-growth 9.9 --html c.html",
        1,
        &["cycles grew from 36,300 to 39,930"],
    );
    assert!(folder.path("c.html").exists());
    folder.expect(
        "compare a.json b.json --max-growth cycles=10 --max-growth 0",
        0,
        &[],
    );
    folder.expect(
        "compare b.json a.json --max-growth memory=99",
        1,
        &["memory grew", "+100.0%"],
    );
    folder.expect(
        "compare a.json full.json --max-growth cycles=5",
        1,
        &["no longer fits"],
    );
    for limit in ["nan", "speed=5", "five"] {
        folder.expect(
            &format!("compare a.json b.json --max-growth {limit}"),
            2,
            &["--max-growth"],
        );
    }
    Ok(())
}

#[test]
fn a_report_of_the_first_release_is_compared_by_operation() -> Test {
    let new = plan(&EVERY_STEP.replace(r#""count":3"#, r#""count": 6"#))?
        .report()
        .to_json();
    let comparison =
        Comparison::of_json([("old", include_str!("data/report1.json")), ("new", &new)])?;
    assert_eq!(
        (comparison.cycles.before, comparison.groups[0].by),
        (2863, "operation")
    );
    let first = &comparison.groups[0].changes[0];
    assert_eq!(
        (&*first.name, first.cycles.before, first.cycles.after),
        ("add", 855, 2 * 855)
    );
    assert!(comparison.notes[0].contains("old is from an earlier quartile"));
    Ok(())
}

#[test]
fn a_file_that_is_no_report_is_named() -> Test {
    let folder = Folder::new();
    let good = json(1, 1)?;
    folder.write("good.json", &good);
    for (text, words) in [
        (EVERY_STEP, "quartile check"),
        (&good[..good.len() / 2], "EOF"),
        (
            &good.replace(r#""format": 1"#, r#""format": 2"#),
            "format 2",
        ),
        ("<!doctype html>", "not a report"),
    ] {
        folder.write("bad.json", text);
        folder.expect("compare good.json bad.json", 2, &["bad.json", words]);
    }
    folder.write("bad.json", [0xff, 0xfe, b'{', 0]);
    folder.expect("compare good.json bad.json", 2, &["bad.json", "UTF-8"]);
    Ok(())
}
