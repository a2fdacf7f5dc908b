//! Compares the JSON scanner with `serde_json`.

use std::collections::BTreeMap;

use fastrand::Rng;
use fearless_simd::Level;
use serde_json::value::RawValue;

use super::{Framing, JsonScanner};
use crate::escape::{extend_string, unescape};
use crate::json::{follow, name_at};
use crate::scan::count_lines;
use crate::scan::testing::{Feed, TestReading, levels, mutate, pick};
use crate::{Buffer, Fault, MAX_DEPTH, Problem, Span};

const FRAMINGS: [Framing; 3] = [Framing::Lines, Framing::Array, Framing::Sequence];
const COLUMNS: [&str; 4] = ["id", "name", "é\"", LONG];
const LONG: &str = "a name that is longer than the widest vector, which has 64 bytes, ends in a";

/// A record's text, and each member's column and value as written.
type Record = (String, BTreeMap<String, (Option<usize>, String)>);

fn scan(
    framing: Framing,
    level: Level,
    text: &str,
    lenient: bool,
    feed: &Feed,
) -> Result<TestReading<Record>, Fault> {
    let scanner = JsonScanner { level, ..JsonScanner::new(framing, &COLUMNS.map(str::to_owned)) };
    feed.read(&scanner, text.as_bytes(), lenient, |batch, row| {
        let members = batch.objects.members(row).iter().map(|member| {
            let column = Some(member.column as usize).filter(|&column| column < COLUMNS.len());
            (name_at(&batch.text, member.lead as usize), (column, text[member.value.range()].to_owned()))
        });
        (text[batch.objects.records[row].0.range()].to_owned(), members.collect())
    })
}

/// The record that `serde_json` reads from one value, if that value is an object.
fn record(value: &RawValue) -> Option<Record> {
    let members: BTreeMap<String, &RawValue> = serde_json::from_str(value.get()).ok()?;
    let members = members.into_iter().map(|(name, value)| {
        let column = COLUMNS.iter().position(|column| *column == name);
        (name, (column, value.get().to_owned()))
    });
    Some((value.get().to_owned(), members.collect()))
}

fn lines(text: &str) -> Vec<String> {
    text.replace("\r\n", "\n").replace('\r', "\n").lines().map(str::to_owned).collect()
}

fn is_blank(line: &str) -> bool {
    line.trim_matches([' ', '\t']).is_empty()
}

fn record_in(line: &str) -> Option<Record> {
    record(serde_json::from_str(line).ok()?)
}

/// The records that `serde_json` reads from a text, if the text is valid.
fn records(framing: Framing, text: &str) -> Option<Vec<Record>> {
    match framing {
        Framing::Lines => {
            lines(text).iter().filter(|line| !is_blank(line)).map(|line| record_in(line)).collect()
        }
        Framing::Array => {
            serde_json::from_str::<Vec<&RawValue>>(text).ok()?.into_iter().map(record).collect()
        }
        Framing::Sequence => {
            serde_json::Deserializer::from_str(text).into_iter().map(|value| record(value.ok()?)).collect()
        }
    }
}

fn without_offsets(reading: TestReading<Record>) -> Vec<Record> {
    reading.records.into_iter().map(|(_, record)| record).collect()
}

struct Writer {
    rng: Rng,
    spaces: &'static [&'static str],
}

impl Writer {
    fn space(&mut self) -> &'static str {
        if self.rng.u8(..4) == 0 { pick(&mut self.rng, self.spaces) } else { "" }
    }

    fn string(&mut self) -> String {
        let long = "s".repeat(self.rng.usize(..40));
        let pieces = [
            "a",
            "键",
            "🦀",
            "},{",
            "\u{7f}",
            &long,
            r#"\""#,
            r"\\",
            r"\/",
            r"\b\f",
            r"\n\r\t",
            r"\u0000",
            r"\u00E9",
            r"\u952e",
            r"\ud83e\udd80",
        ];
        format!("\"{}\"", (0..self.rng.usize(..4)).map(|_| pick(&mut self.rng, &pieces)).collect::<String>())
    }

    fn list(&mut self, mut item: impl FnMut(&mut Self) -> String) -> String {
        let count = self.rng.usize(..4);
        let items: Vec<String> =
            (0..count).map(|_| [self.space(), &item(self), self.space()].concat()).collect();
        items.join(",") + self.space()
    }

    fn value(&mut self, depth: usize) -> String {
        match self.rng.u8(..if depth < 3 { 8 } else { 6 }) {
            0..2 => self.string(),
            2 => pick(&mut self.rng, &["true", "false", "null"]).to_owned(),
            3 => "9".repeat(self.rng.usize(1..70)),
            4..6 => {
                [&["", "-"][..], &["0", "10", "7"], &["", ".0", ".250"], &["", "", "e3", "E+01", "e-999"]]
                    .map(|choices| pick(&mut self.rng, choices))
                    .concat()
            }
            6 => format!("[{}]", self.list(|writer| writer.value(depth + 1))),
            _ => self.object(depth + 1),
        }
    }

    fn object(&mut self, depth: usize) -> String {
        let names = ["id", "name", r"n\u0061me", "names", r#"é\""#, LONG, &LONG.replace("in a", "in b"), ""];
        let members = self.list(|writer| {
            let name = pick(&mut writer.rng, &names);
            format!("\"{name}\"{}:{}{}", writer.space(), writer.space(), writer.value(depth))
        });
        format!("{{{members}}}")
    }
}

fn random_text(framing: Framing, seed: u64) -> String {
    let spaces: &[&str] =
        if framing == Framing::Lines { &[" ", "\t "] } else { &[" ", "\t", "\n  ", "\r\n", "\r"] };
    let mut writer = Writer { rng: Rng::with_seed(seed), spaces };
    if framing == Framing::Array {
        return format!("{}[{}]{}", writer.space(), writer.list(|writer| writer.object(1)), writer.space());
    }
    let mut text = String::new();
    for _ in 0..writer.rng.usize(1..5) {
        text +=
            pick(&mut writer.rng, if text.is_empty() { &["", "\n"] } else { &["\n", "\r\n", "\r", "\n \n"] });
        text += &[writer.space(), &writer.object(1), writer.space()].concat();
    }
    text + pick(&mut writer.rng, &["", "\n", "\r\n"])
}

fn damaged_text(framing: Framing, seed: u64) -> String {
    let marks =
        ["\"", "\\", "{", "}", "[", "]", ",", ":", "0", "-", ".", "e", "u", "x", " ", "\n", "\r", "\t", "\0"];
    mutate(&mut Rng::with_seed(!seed), &random_text(framing, seed), &marks)
}

/// Ends a sequence with a line end. Its last record is complete without one, so whether the last line is counted would
/// depend on where the text is cut. That is harmless, because no later line number depends on it.
fn with_countable_lines(framing: Framing, text: String) -> String {
    if framing == Framing::Sequence { text + "\n" } else { text }
}

#[test]
fn reads_valid_text_as_serde_does_wherever_it_is_cut() {
    for (framing, seed) in (0..240).map(|seed| (FRAMINGS[seed % 3], seed as u64)) {
        let text = with_countable_lines(framing, random_text(framing, seed));
        let (expected, lines) = (records(framing, &text).unwrap(), lines(&text));
        let blank = lines.iter().filter(|line| framing == Framing::Lines && is_blank(line)).count();
        for feed in Feed::every_way(text.len()) {
            for level in levels() {
                let reading = scan(framing, level, &text, false, &feed).unwrap();
                let found = (reading.lines as usize, reading.skipped as usize, without_offsets(reading));
                assert_eq!(found, (lines.len(), blank, expected.clone()), "{text:?} {level:?} {feed:?}");
            }
        }
    }
}

#[test]
fn accepts_just_the_damaged_text_that_serde_does() {
    let mut refused = 0;
    for (framing, seed) in (0..15_000).map(|seed| (FRAMINGS[seed % 3], seed as u64)) {
        let text = damaged_text(framing, seed);
        let expected = records(framing, &text);
        for level in levels() {
            let found = scan(framing, level, &text, false, &Feed::whole()).ok().map(without_offsets);
            assert_eq!(found, expected, "{text:?} {framing:?} {level:?}");
        }
        refused += usize::from(expected.is_none());
    }
    assert!((3000..12_000).contains(&refused), "{refused} texts were invalid");
}

#[test]
fn finds_the_same_fault_wherever_the_text_is_cut() {
    for (framing, seed) in (0..450).map(|seed| (FRAMINGS[seed % 3], seed as u64)) {
        let (text, lenient) = (with_countable_lines(framing, damaged_text(framing, seed)), seed % 2 == 0);
        let whole = scan(framing, Level::new(), &text, lenient, &Feed::whole());
        for (feed, level) in Feed::every_way(text.len()).zip(levels().into_iter().cycle()) {
            assert_eq!(scan(framing, level, &text, lenient, &feed), whole, "{text:?} {level:?} {feed:?}");
        }
    }
}

#[test]
fn blames_or_sets_aside_the_lines_that_serde_refuses() {
    for seed in 0..3000 {
        let text = damaged_text(Framing::Lines, seed);
        let lines = lines(&text);
        let is_bad = |line: &String| !is_blank(line) && record_in(line).is_none();
        let fault = scan(Framing::Lines, Level::new(), &text, false, &Feed::whole()).err();
        let blamed = fault.map(|fault| count_lines(&text.as_bytes()[..fault.at]) as usize);
        assert_eq!(blamed, lines.iter().position(is_bad), "{text:?}");

        let reading = scan(Framing::Lines, Level::new(), &text, true, &Feed::whole()).unwrap();
        let set_aside: Vec<&str> = reading.rejects.iter().map(|reject| &text[reject.text.clone()]).collect();
        assert_eq!(set_aside, lines.iter().filter(|line| is_bad(line)).collect::<Vec<_>>(), "{text:?}");
        assert_eq!(reading.lines as usize, lines.len(), "{text:?}");
        assert_eq!(
            without_offsets(reading),
            lines.iter().filter_map(|line| record_in(line)).collect::<Vec<_>>()
        );
    }
}

#[test]
fn nesting_stops_at_the_limit_even_when_lenient() {
    for framing in FRAMINGS {
        for (open, close) in [("[", "]"), ("{\"a\":", "}")] {
            for depth in [MAX_DEPTH, MAX_DEPTH + 1, 100_000] {
                let record = format!("{{\"a\":{}1{}}}", open.repeat(depth - 1), close.repeat(depth - 1));
                let text = if framing == Framing::Array { format!("[{record}]") } else { record };
                let found = scan(framing, Level::new(), &text, true, &Feed::whole());
                let found = found.map(|reading| reading.records.len()).map_err(|fault| fault.problem);
                assert_eq!(found, if depth > MAX_DEPTH { Err(Problem::TooDeep) } else { Ok(1) }, "{depth}");
            }
        }
    }
}

#[test]
fn escapes_are_read_and_written_as_serde_does() {
    let mut writer = Writer { rng: Rng::with_seed(1), spaces: &[] };
    for _ in 0..2000 {
        let (json, mut scratch, mut written) = (writer.string(), Buffer::default(), Buffer::default());
        let value: String = serde_json::from_str(&json).unwrap();
        assert_eq!(
            unescape(json[1..json.len() - 1].into(), &mut scratch).bytes(),
            value.as_bytes(),
            "{json}"
        );
        extend_string(&mut written, value.as_bytes());
        assert_eq!(serde_json::from_slice::<String>(&written).unwrap(), value);
    }
}

#[test]
fn halves_of_surrogate_pairs_stay_distinct() {
    let texts =
        [r"\ud83e", r"\ud83f", r"\udd80", r"\udd80\ud83e", r"\ud83e\u0041", r"\ud83e\udd80", r"\ufffd"];
    let values = texts.map(|text| unescape(text.into(), &mut Buffer::default()).to_vec());
    assert_eq!(values.iter().collect::<std::collections::HashSet<_>>().len(), texts.len());
    assert!(values[4].ends_with(b"A"));
}

#[test]
fn a_path_leads_through_objects_only() {
    let json = r#"{"x":{"b":0}, "\u0061" : {"b": [1, 2], "c":{"d":null}, "e":1, "e":2}, "s":"{\"b\":3}"}"#;
    let at = |path: &str| {
        let steps: Vec<String> = path.split('.').map(str::to_owned).collect();
        let found = follow(&Buffer::from(json.as_bytes()), Span::new(0, json.len()), &steps);
        found
            .map(|span| (span != crate::Span::NULL).then(|| &json[span.range()]))
            .map_err(|fault| fault.problem)
    };
    assert_eq!(at("a.b"), Ok(Some("[1, 2]")));
    assert_eq!(at("a.c.d"), Ok(Some("null")));
    for nowhere in ["b", "a.d", "a.b.0", "s.b", "a.c.d.e"] {
        assert_eq!(at(nowhere), Ok(None), "{nowhere}");
    }
    assert_eq!(at("a.e"), Err(Problem::RepeatedMember("e".to_owned())));
}
