//! Large inputs with stray quotes, and JSON whose records share no names.

use crate::folder::{Folder, MODES};

#[test]
fn quotes_that_swallow_rows_are_noticed_anywhere() {
    let mut lines: Vec<String> = (0..60_000).map(|row| format!("{row},item {row}\n")).collect();
    // A real cell of two lines comes first. It does not look like rows.
    lines[500] = "500,\"two\nlines\"\n".to_owned();
    for row in [30_000, 50_000] {
        (lines[row], lines[row + 2]) = (format!("{row},\"big\n"), format!("{},disk 5\"\n", row + 2));
    }
    let folder = Folder::new()
        .with("items.csv", format!("id,name\n{}", lines.concat()))
        .with("few.csv", "id,n\n1,2\n");
    for (inputs, side) in [("items.csv few.csv", "left"), ("few.csv items.csv", "right")] {
        for mode in MODES {
            let ended = folder.run(&format!("{inputs} --on id --how full {mode}"));
            let warning = format!(
                "keyjoin: warning: items.csv:30003: a quoted cell spans lines that each look like a row; if quotes \
                 are plain text, say --{side}-no-quotes\n"
            );
            assert_eq!((ended.status, ended.stderr), (Some(0), warning), "{mode}");
        }
    }
}

#[test]
fn each_line_that_leaves_a_quote_open_is_rejected() {
    let lines = "1\",a,\"b\n2,c,d\n".repeat(20_000);
    let folder = Folder::new().with("l.csv", format!("id,a,b\n3,e,f\n{lines}")).with("r.csv", "id,n\n2,x\n");
    let ended = folder.run("l.csv r.csv --on id --rejects bad.jsonl");
    assert_eq!(ended.status, Some(0), "{}", ended.stderr);
    assert_eq!(ended.stdout, format!("id,a,b,n\n{}", "2,c,d,x\n".repeat(20_000)));
    assert_eq!(folder.read("bad.jsonl").lines().count(), 20_000);
}

#[test]
fn sparse_json_rows_that_cannot_match_are_not_spelled_out() {
    let records: String = (0..5000).map(|row| format!("{{\"id\":{row},\"m{row}\":1}}\n")).collect();
    let folder = Folder::new().with("l.csv", "id,a\n0,x\n").with("r.jsonl", records);
    assert!(
        folder.run("l.csv r.jsonl --on id --explain").output().contains("only rows of r.jsonl with its keys")
    );
    assert!(
        folder
            .run("l.csv r.jsonl --on id")
            .output()
            .ends_with(&format!("m4999\n0,x,1{}\n", ",".repeat(4999)))
    );
}
