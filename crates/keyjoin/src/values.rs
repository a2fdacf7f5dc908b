//! Parsers of the options' values.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use keyjoin_engine::{Compression, Format, How, Keep, Strategy};

/// One of some words, each standing for a value.
fn word<T: Copy + Send + Sync + 'static>(
    words: &'static [(&'static str, T)],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(words.iter().map(|(word, _)| word))
        .map(|typed| words.iter().find(|(word, _)| *word == typed).expect("clap has checked it").1)
}

pub fn how() -> impl TypedValueParser<Value = How> {
    use How::*;
    word(&[
        ("inner", Inner),
        ("left", Left),
        ("right", Right),
        ("full", Full),
        ("semi", Semi),
        ("anti", Anti),
    ])
}

pub fn keep() -> impl TypedValueParser<Value = Keep> {
    word(&[("first", Keep::First), ("last", Keep::Last)])
}

pub fn format() -> impl TypedValueParser<Value = Format> {
    use Format::*;
    word(&[("csv", Csv), ("tsv", Tsv), ("jsonl", Jsonl), ("json", Json), ("hive", Hive)])
}

pub fn compression() -> impl TypedValueParser<Value = Compression> {
    use Compression::*;
    word(&[("gzip", Gzip), ("gz", Gzip), ("zstd", Zstd), ("zst", Zstd)])
}

pub fn strategy() -> impl TypedValueParser<Value = Option<Strategy>> {
    word(&[
        ("auto", None),
        ("map-side", Some(Strategy::MapSide)),
        ("reduce-side", Some(Strategy::ReduceSide)),
    ])
}

pub fn delimiter(typed: &str) -> Result<u8, &'static str> {
    let byte = match typed.as_bytes() {
        b"tab" | b"\\t" => Some(b'\t'),
        b"\\001" | b"\\u0001" | b"^A" => Some(1),
        [b'\\', b'x', _, _] => u8::from_str_radix(&typed[2..], 16).ok(),
        [byte] => Some(*byte),
        _ => None,
    };
    byte.filter(|byte| byte.is_ascii() && !b"\"\n\r".contains(byte))
        .ok_or("give one ASCII character other than a quote or a line end, or tab, or a code such as \\x01")
}

pub fn size(typed: &str) -> Result<u64, &'static str> {
    let typed = typed.trim().to_ascii_lowercase();
    let number = typed.trim_end_matches(|character: char| character.is_ascii_alphabetic());
    let power = match typed[number.len()..].trim_end_matches("ib").trim_end_matches('b') {
        "" => Some(0),
        unit => ["k", "m", "g", "t"].iter().position(|known| *known == unit).map(|index| index as i32 + 1),
    };
    let number = number.trim().parse::<f64>().ok().filter(|number| *number >= 0.0);
    number
        .zip(power)
        .map(|(number, power)| (number * 1024_f64.powi(power)) as u64)
        .ok_or("give a size such as 256M or 2G")
}
