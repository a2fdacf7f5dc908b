//! Compares the SIMD scanner with its scalar twin and with the `csv` crate.

use std::collections::HashSet;

use fastrand::Rng;
use fearless_simd::Level;

use super::twin::Twin;
use super::{DelimitedScanner, sample};
use crate::cell::{Delimiter, Dialect, Value};
use crate::scan::testing::{Feed, TestReading, levels, mutate, pick};
use crate::scan::{Scanner, Window};
use crate::{Batch, Buffer, Fault, MAX_COLUMNS, Problem};

const PAIRS: Twin =
    Twin { dialect: Dialect::csv(Delimiter::COMMA), width: 2, pad_rows: false, lenient: false };

fn scan(rules: Twin, level: Level, text: &[u8], feed: &Feed) -> Result<TestReading<Vec<String>>, Fault> {
    let scanner =
        DelimitedScanner { level, ..DelimitedScanner::new(rules.dialect, rules.width, rules.pad_rows) };
    let value = |batch: &Batch, row, column| {
        let cell = &batch.text[batch.grid_cell(row, column).range()];
        match batch.syntax.decode(cell.into(), &mut Buffer::default()) {
            Value::Text(text) => String::from_utf8(text.to_vec()).unwrap(),
            other => panic!("{other:?} in delimited text"),
        }
    };
    feed.read(&scanner, text, rules.lenient, |batch, row| {
        (0..rules.width).map(|column| value(batch, row, column)).collect()
    })
}

fn assert_like_twin(rules: Twin, text: &str, feeds: impl IntoIterator<Item = Feed>) {
    let expected = rules.read(text.as_bytes());
    for feed in feeds {
        for level in levels() {
            assert_eq!(
                scan(rules, level, text.as_bytes(), &feed),
                expected,
                "{text:?} {rules:?} {level:?} {feed:?}"
            );
        }
    }
}

fn random_rules(rng: &mut Rng) -> Twin {
    let delimiter = Delimiter::try_from(rng.choice(*b",,;\t|\x01").unwrap()).unwrap();
    let dialect = Dialect { spaced: rng.u8(..4) == 0, quoting: rng.u8(..6) != 0, ..Dialect::csv(delimiter) };
    Twin { dialect, width: rng.usize(1..6), pad_rows: rng.u8(..3) == 0, lenient: rng.bool() }
}

fn random_cell(rng: &mut Rng, dialect: Dialect) -> String {
    let delimiter = char::from(dialect.delimiter.byte()).to_string();
    let (kind, long) = (rng.u8(..10), "w".repeat(rng.usize(..70)));
    let mut some = |pieces: &[&str]| (0..rng.usize(..4)).map(|_| pick(rng, pieces)).collect::<String>();
    match kind {
        0..3 if dialect.quoting => {
            format!("\"{}\"", some(&["q", "\"\"", &delimiter, "\n", "\r\n", "\r", " ", &long]))
        }
        3 => format!("5{}", some(&["\"", "\"\"", " ", "in"])),
        4 => long,
        _ => some(&["a", "7", " ", "é", "键"]),
    }
}

/// Generates rows that follow `rules`. One text in three is then damaged.
fn random_text(rng: &mut Rng, rules: Twin) -> String {
    let delimiter = char::from(rules.dialect.delimiter.byte()).to_string();
    let between = if rules.dialect.spaced { format!("{delimiter} ") } else { delimiter.clone() };
    // Most files have one kind of line end and no odd rows, and the scanner has a quicker path for those.
    let line_ends = rng.choice([&["\n"][..], &["\r\n"], &["\r"], &["\n", "\r\n", "\r"]]).unwrap();
    let (has_odd_rows, mut text) = (rng.bool(), String::new());
    for _ in 0..rng.usize(1..8) {
        let is_odd = has_odd_rows && rng.u8(..3) == 0;
        let width = if is_odd && rng.bool() { rng.usize(1..=rules.width + 1) } else { rules.width };
        let cells: Vec<String> = match is_odd && rng.bool() {
            true => (0..width).map(|_| pick(rng, &["", "", "", "\"\"", "  "]).to_owned()).collect(),
            false => (0..width).map(|_| random_cell(rng, rules.dialect)).collect(),
        };
        text += &cells.join(&between);
        text += pick(rng, line_ends);
    }
    if rng.u8(..4) == 0 {
        text.pop();
    }
    for _ in 0..rng.usize(..6).saturating_sub(3) {
        text = mutate(rng, &text, &["\"", "\"", &delimiter, "\n", "\r", " ", "x"]);
    }
    text
}

fn random_cases(seeds: std::ops::Range<u64>) -> impl Iterator<Item = (Twin, String)> {
    seeds.map(Rng::with_seed).map(|mut rng| {
        let rules = random_rules(&mut rng);
        (rules, random_text(&mut rng, rules))
    })
}

#[test]
fn agrees_with_its_twin_wherever_the_text_is_cut() {
    let mut problems = HashSet::new();
    for (rules, text) in random_cases(0..500) {
        assert_like_twin(rules, &text, Feed::every_way(text.len()));
        problems
            .extend(rules.read(text.as_bytes()).err().map(|fault| std::mem::discriminant(&fault.problem)));
    }
    assert_eq!(problems.len(), 3, "the texts must hold ragged rows and both faults of quoting");
}

#[test]
fn agrees_with_its_twin_on_lines_that_leave_quotes_open() {
    let lines = ["1\",\"b", "1\",\"b", "\",\"", "2,c", "", "3,\"\"", "\"\"x,y", "\"d\",e", "f\",g", "a,b,c"];
    for mut rng in (0..300).map(Rng::with_seed) {
        let (common, line_end) = (rng.usize(3..=lines.len()), pick(&mut rng, &["\n", "\r\n", "\r"]));
        let text: String =
            (0..rng.usize(..12)).map(|_| [pick(&mut rng, &lines[..common]), line_end].concat()).collect();
        assert_like_twin(Twin { lenient: true, ..PAIRS }, &text, Feed::every_way(text.len()));
    }
}

#[test]
fn agrees_with_its_twin_at_every_place_in_a_block() {
    for (rules, text) in random_cases(1000..1500) {
        let other_cells = char::from(rules.dialect.delimiter.byte()).to_string().repeat(rules.width - 1);
        for shift in 1..=64 {
            assert_like_twin(rules, &format!("{}{other_cells}\n{text}", "x".repeat(shift)), [Feed::whole()]);
        }
    }
}

#[test]
fn agrees_with_its_twin_on_text_that_is_mostly_marks() {
    let mut rng = Rng::with_seed(7);
    for _ in 0..4000 {
        let mut rules = random_rules(&mut rng);
        rules.dialect.delimiter = Delimiter::COMMA;
        let marks = [",", ",", ",", "\n", "\r", "\"", "a", " "];
        let marks = &marks[..rng.usize(4..=marks.len())];
        let text: String = (0..rng.usize(2..200)).map(|_| pick(&mut rng, marks)).collect();
        let cut =
            Feed { cuts: vec![rng.usize(1..text.len())], enough: rng.usize(1..200), overhang: rng.bool() };
        assert_like_twin(rules, &text, [Feed::whole(), cut]);
    }
}

#[test]
fn agrees_with_the_csv_crate_wherever_the_text_is_cut() {
    // The `csv` crate has no notion of blank rows, of a delimiter with a space, or of malformed text.
    let has_text = |cells: &Vec<String>| cells.iter().any(|cell| !cell.trim().is_empty());
    let mut compared = 0;
    for (rules, text) in random_cases(2000..2400) {
        let rules = Twin { lenient: false, ..rules };
        if rules.dialect.spaced || rules.read(text.as_bytes()).is_err() {
            continue;
        }
        let mut builder = csv::ReaderBuilder::new();
        builder
            .has_headers(false)
            .flexible(true)
            .delimiter(rules.dialect.delimiter.byte())
            .quoting(rules.dialect.quoting);
        let records = builder.from_reader(text.as_bytes()).into_records();
        let mut expected: Vec<Vec<String>> = records
            .map(|record| record.unwrap().iter().map(str::to_owned).collect())
            .filter(has_text)
            .collect();
        expected.iter_mut().for_each(|cells| cells.resize(rules.width, String::new()));
        for feed in Feed::every_way(text.len()) {
            for level in levels() {
                let records = scan(rules, level, text.as_bytes(), &feed).unwrap().records;
                let rows: Vec<_> = records.into_iter().map(|(_, cells)| cells).filter(has_text).collect();
                assert_eq!(rows, expected, "{text:?} {rules:?} {level:?} {feed:?}");
            }
        }
        compared += 1;
    }
    assert!(compared > 100, "only {compared} texts were well formed");
}

#[test]
fn a_sample_has_the_rows_that_a_scan_has() {
    for (rules, text) in random_cases(3000..4000) {
        let (rules, text) = (Twin { lenient: false, pad_rows: false, ..rules }, text + "\n");
        let (rows, fault) = sample(&Buffer::from(text.as_bytes()), 0, true, rules.dialect, 100, usize::MAX);
        let rows: Vec<_> = rows.into_iter().map(|row| (row.start, row.cells)).collect();
        match rules.read(text.as_bytes()) {
            Ok(reading) => assert_eq!((rows, fault), (reading.records, None), "{text:?}"),
            Err(Fault { at, problem: Problem::Ragged { cells, .. } }) => {
                assert!(rows.iter().any(|row| (row.0, row.1.len()) == (at, cells)), "{text:?}");
            }
            Err(expected) => assert_eq!(fault, Some(expected), "{text:?}"),
        }
    }
}

#[test]
fn a_quoting_fault_costs_one_line() {
    let text = b"1,\"open\r\n2,b\r\n\r\n3,\"c\"\r\n";
    let reading = scan(Twin { lenient: true, ..PAIRS }, Level::new(), text, &Feed::whole()).unwrap();
    let rows: Vec<String> = reading.records.iter().map(|(_, cells)| cells.join("|")).collect();
    assert_eq!(rows, ["2|b", "3|c"]);
    assert_eq!(
        reading.rejects.iter().map(|reject| &text[reject.text.clone()]).collect::<Vec<_>>(),
        [b"1,\"open"]
    );
    assert_eq!((reading.lines, reading.skipped), (4, 1));
}

#[test]
fn bytes_that_are_not_utf8_are_a_fault_wherever_the_text_is_cut() {
    let text = b"1,\xe9\x94\xae\n2,caf\xe9\n3,c\n";
    for feed in Feed::every_way(text.len()) {
        assert_eq!(scan(PAIRS, Level::new(), text, &feed), Err(Problem::NotUtf8.at(11)), "{feed:?}");
    }
}

#[test]
fn an_endless_row_is_a_fault_even_when_lenient() {
    let text = ",".repeat(2 * MAX_COLUMNS);
    let fault =
        scan(Twin { lenient: true, ..PAIRS }, Level::new(), text.as_bytes(), &Feed::whole()).unwrap_err();
    assert_eq!(fault.problem, Problem::TooManyColumns);
}

#[test]
fn a_guess_sees_through_a_quoted_line_break() {
    let (scanner, mut batch) = (DelimitedScanner::new(PAIRS.dialect, 2, false), Batch::default());
    batch.text = Buffer::from(&b"ail\nof a cell\"\n1,\"a\nb\"\n2,\"c\nd"[..]);
    let (end, start) = (batch.text.len(), batch.text.len() - "2,\"c\nd".len());
    assert_eq!(scanner.guess_start(&mut batch, end), Some(start));
    assert_eq!(scanner.scan(&mut batch, Window { start, ..Window::whole(end, false) }).unwrap().end, start);
}

#[test]
fn a_guess_finds_its_way_out_of_a_cell_of_many_lines() {
    let (scanner, mut batch) = (DelimitedScanner::new(PAIRS.dialect, 2, false), Batch::default());
    let lines = "a line with \"\"quotes\"\"\n".repeat(1000);
    let (whole, unfinished) = (format!("{lines}end\"\n1,\"{lines}\"\n"), format!("2,\"{lines}"));
    batch.text = Buffer::from([&whole[..], &unfinished].concat().as_bytes());
    assert_eq!(scanner.guess_start(&mut batch, whole.len() + unfinished.len()), Some(whole.len()));
}
