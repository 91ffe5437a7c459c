//! Reports, pinned so that a changed figure shows in review. `INSTA_UPDATE=always cargo test` rewrites them.

use crate::Test;
use crate::program_files::{EVERY_STEP, plan};

#[test]
fn the_report_summary_and_trace_are_as_pinned() -> Test {
    let plan = plan(EVERY_STEP)?;
    insta::assert_snapshot!("report", plan.report().to_json());
    insta::assert_snapshot!("summary", format!("{:#}", plan.report()));
    insta::assert_snapshot!("trace", plan.trace());
    Ok(())
}

#[test]
fn names_from_the_program_stay_text() -> Test {
    let plan = plan(&EVERY_STEP.replace("swapped", r#"</script><!--\u001b[2J\"\n"#))?;
    let html = plan.html();
    assert_eq!(
        (html.matches("</script>").count(), html.contains("<!--")),
        (2, false)
    );
    assert!(!format!("{:#}", plan.report()).contains('\x1b'));
    let trace: serde_json::Value = serde_json::from_str(&plan.trace()).unwrap();
    assert!(
        trace["traceEvents"]
            .as_array()
            .unwrap()
            .iter()
            .any(|event| event["name"].as_str().unwrap().contains("</script>"))
    );
    Ok(())
}
