//! How the summary looks on a terminal, and that data cannot take a terminal over.

use crate::folder::Folder;
use crate::terminal::{shown, timeless};

const NO_COLOR: &[(&str, &str)] = &[("NO_COLOR", "1")];
const JOIN: &str = "订单明细.csv shops.csv --on shop -o out.csv";

fn orders() -> Folder {
    Folder::new()
        .with("订单明细.csv", "order,shop\n1,s1\n2,北店\n3,北店\n4,\n5,s2\n")
        .with("shops.csv", "shop,town\ns1,Turku\ns2,Vaasa\n")
}

#[test]
fn the_summary_aligns_names_by_their_width() {
    let folder = orders();
    let text = timeless(&shown(folder.command(JOIN), 100, NO_COLOR));
    let wanted = r#"2 rows out of the inner join in _ s
  left   订单明细.csv  5 rows  40.0% matched  3 unmatched (1 with no key)
  right  shops.csv     2 rows   100% matched
  unmatched left keys: "北店" (2 rows)
  map-side: shops.csv fits in memory"#;
    assert!(text.starts_with(wanted) && text.lines().count() == 5, "{text}");
}

#[test]
fn no_color_takes_away_the_colours_and_nothing_else() {
    let folder = orders();
    let [coloured, plain] = [&[][..], NO_COLOR].map(|variables| shown(folder.command(JOIN), 100, variables));
    assert!(coloured.contains("\x1b[") && !plain.contains('\x1b'), "{coloured:?}\n{plain:?}");
    assert_eq!(timeless(&console::strip_ansi_codes(&coloured)), timeless(&plain));
}

#[test]
fn the_summary_and_the_warnings_fit_a_narrow_terminal() {
    let folder = orders();
    let text = shown(folder.command("订单明细.csv 订单明细.csv --on shop -o out.csv"), 50, NO_COLOR);
    assert!(text.contains("warning: many-to-many") && text.contains("--keep first"), "{text}");
    assert!(text.lines().all(|line| console::measure_text_width(line) <= 50), "{text}");
}

#[test]
fn the_summary_follows_the_rows_unless_quiet() {
    let (folder, rows) = (orders(), "order,shop,town\n1,s1,Turku\n5,s2,Vaasa\n");
    let show =
        |more| shown(folder.command(&format!("订单明细.csv shops.csv --on shop {more}")), 100, NO_COLOR);
    assert!(show("").starts_with(&format!("{rows}2 rows out")));
    assert_eq!(show("--quiet"), rows);
}

#[test]
fn control_characters_from_data_are_escaped_in_every_message() {
    // These would clear the screen, ring the bell, and start another sequence.
    const ODD: &str = "odd\x1b[2J\x07\u{9b}";
    const IN_JSON: &str = r"odd\u001b[2J\u0007\u009b";
    let files = [
        ("plain.csv", "k,v\n1,a\n".to_owned()),
        ("keys.csv", format!("k,v\n{ODD},a\n{ODD},b\n")),
        ("upper.csv", format!("k,v\n{},a\n", ODD.to_uppercase())),
        ("names.csv", format!("k,{ODD}\n1,a\n")),
        ("names.jsonl", format!("{{\"k\":1,\"{IN_JSON}\":\"two\\nlines\"}}\n")),
        ("parts/1.csv", "k,v\n1,a\n".to_owned()),
        ("parts/2.csv", format!("k,{ODD}\n1,a\n")),
        (&format!("ragged/{ODD}.csv"), "k,v\n1,a\n2,b,c\n".to_owned()),
        (&format!("{ODD}.csv"), "k,v\n1,a\n1,b\n".to_owned()),
    ];
    let folder = files.iter().fold(Folder::new(), |folder, (name, text)| folder.with(name, text));
    let mut failures = Vec::new();
    for (args, words) in [
        ("keys.csv plain.csv --on k", "nothing matched"),
        ("keys.csv plain.csv --on k --how left", "unmatched left keys"),
        ("keys.csv keys.csv --on k", "many-to-many"),
        ("keys.csv upper.csv --on k", "--ignore-case"),
        ("keys.csv upper.csv --on k --min-match 1%", "--min-match"),
        ("plain.csv keys.csv --on k --validate m:1", "keys.csv:3"),
        ("plain.csv keys.csv --asof k", "keys.csv:2"),
        ("names.csv plain.csv --on missing", "missing"),
        ("names.csv plain.csv", "--on"),
        ("names.csv names.jsonl --on k --explain", "columns"),
        ("names.jsonl plain.csv --on k --select missing", "missing"),
        ("parts plain.csv --on k", "2.csv"),
        ("ragged plain.csv --on k", ".csv:3"),
        ("plain.csv plain.csv --on k -o ragged/ --overwrite", "ragged"),
        (&format!("'{ODD}.csv' '{ODD}.csv' --on k"), "many-to-many"),
        (&format!("'{ODD}.csv' plain.csv --on k --validate 1:1"), ".csv:3"),
        (&format!("'{ODD}.tsv' plain.csv --on k"), ".tsv"),
    ] {
        let output = if args.contains(" -o ") { "" } else { "-o out.csv" };
        let text = shown(folder.command(&format!("{args} {output}")), 500, NO_COLOR);
        if !text.contains(words)
            || !text.contains("odd")
            || text.contains(|c: char| c.is_control() && c != '\n')
        {
            failures.push(format!("{args:?}: {text:?}"));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
