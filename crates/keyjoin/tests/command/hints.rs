//! Hints come from samples of the keys, and must still be the same on every run.

use crate::folder::Folder;

#[test]
fn hints_do_not_depend_on_threads_or_strategy() {
    // Far more keys than the samples hold, of which one in ten has leading zeros.
    let key = |row: u32| if row.is_multiple_of(10) { format!("{row:08}") } else { format!("x{row}") };
    let left: String = (0..150_000).map(|row| format!("{},a\n", key(row))).collect();
    let right: String = (0..150_000).rev().map(|row| format!("{row},b\n")).collect();
    let folder = Folder::new().with("l.csv", format!("k,a\n{left}")).with("r.csv", format!("k,b\n{right}"));
    let findings = |options: &str| {
        let ended = folder.run(&format!("l.csv r.csv --on k -o out.csv --report report.json {options}"));
        assert_eq!(ended.status, Some(0), "{}", ended.stderr);
        let report: serde_json::Value = serde_json::from_str(&folder.read("report.json")).unwrap();
        (report["warnings"].to_string(), report["left"]["commonest_unmatched"].clone())
    };
    let first = findings("--threads 1");
    assert!(first.0.contains("--numeric"), "{first:?}");
    for options in ["--threads 2", "--threads 7", "--threads 7", "--strategy reduce-side", "--memory 32M"] {
        assert_eq!(findings(options), first, "{options}");
    }
}
