//! Outputs that the data-driven cases cannot compare.

use std::fs::File;
use std::io::read_to_string;

use serde_json::{Value, json};

use crate::folder::{Folder, MODES};

fn folder() -> Folder {
    Folder::new().with("l.csv", "isbn,title\n11,Emma\n22,Ulysses\n").with("r.csv", "isbn,shelf\n22,B\n11,A\n")
}

#[test]
fn a_name_or_an_option_compresses() {
    let joined = "isbn,title,shelf\n11,Emma,A\n22,Ulysses,B\n";
    for (output, gzip, zstd) in [
        ("-o out.csv.EXT", "out.csv.gz", "out.csv.zst"),
        ("-o out --compress EXT", "out", "out"),
        ("-o out/ --compress EXT", "out/part-m-00000.csv.gz", "out/part-m-00000.csv.zst"),
    ] {
        let written = |extension: &str, name: &str| {
            let folder = folder();
            folder.run(&format!("l.csv r.csv --on isbn {}", output.replace("EXT", extension))).output();
            std::fs::read(folder.path(name)).unwrap()
        };
        assert_eq!(
            read_to_string(flate2::read::MultiGzDecoder::new(&written("gz", gzip)[..])).unwrap(),
            joined
        );
        assert_eq!(zstd::decode_all(&written("zst", zstd)[..]).unwrap(), joined.as_bytes());
    }
}

#[test]
fn json_output_is_one_array_however_many_rows_it_has() {
    let both = json!([{"isbn": "11", "title": "Emma", "shelf": "A"}, {"isbn": "22", "title": "Ulysses", "shelf": "B"}]);
    for mode in MODES {
        for (how, expected) in [("inner", &both), ("anti", &json!([]))] {
            let folder = folder();
            folder.run(&format!("l.csv r.csv --on isbn --how {how} -o out.json {mode}")).output();
            let found: Value = serde_json::from_reader(File::open(folder.path("out.json")).unwrap()).unwrap();
            assert_eq!(found, *expected);
        }
    }
}

#[test]
fn each_reject_is_written_once_with_its_place_and_text() {
    for mode in MODES {
        let folder = Folder::new()
            .with("l.csv", "isbn,title\n11,Emma\n22,\"Uly\"sses\n33,a,b\n44,Kim\n")
            .with("r.jsonl", "{\"isbn\":11}\n\n{\"isbn\":\n");
        let ended =
            folder.run(&format!("l.csv r.jsonl --on isbn --how full --rejects bad.jsonl --quiet {mode}"));
        assert_eq!(ended.output(), "isbn,title\n11,Emma\n44,Kim\n");
        let place_and_text = |line: &str| {
            let reject: Value = serde_json::from_str(line).unwrap();
            assert!(reject["reason"].as_str().is_some_and(|reason| !reason.is_empty()), "{reject}");
            format!(
                "{}:{} {}",
                reject["file"].as_str().unwrap(),
                reject["line"],
                reject["text"].as_str().unwrap()
            )
        };
        let mut rejects: Vec<String> = folder.read("bad.jsonl").lines().map(place_and_text).collect();
        rejects.sort();
        assert_eq!(rejects, ["l.csv:3 22,\"Uly\"sses", "l.csv:4 33,a,b", "r.jsonl:3 {\"isbn\":"], "{mode}");
    }
}

#[cfg(unix)]
#[test]
fn an_input_is_not_written_through_a_link() {
    let folder = folder();
    std::os::unix::fs::symlink("r.csv", folder.path("link.csv")).unwrap();
    folder.run("l.csv r.csv --on isbn -o link.csv").assert_failed(2, "r.csv");
    assert_eq!(folder.read("r.csv"), "isbn,shelf\n22,B\n11,A\n");
}
