//! Parses the values of options. An error is advice on what to give instead.

use keyjoin_engine::options::{How, Keep, Strategy, Validate};
use keyjoin_formats::options::Format;
use keyjoin_kernel::matcher::Direction;
use keyjoin_storage::write::Compression;

/// The words that an option takes, and what each stands for.
#[derive(Clone, Copy)]
pub struct Choices<T: 'static>(&'static [(&'static str, T)]);

impl<T: Copy> Choices<T> {
    pub fn words(self) -> impl Iterator<Item = &'static str> {
        self.0.iter().map(|(word, _)| *word)
    }

    pub fn find(self, typed: &str) -> Option<T> {
        self.0.iter().find(|(word, _)| *word == typed).map(|(_, value)| *value)
    }
}

pub const HOW: Choices<How> = Choices(&[
    ("inner", How::Inner),
    ("left", How::Left),
    ("right", How::Right),
    ("full", How::Full),
    ("outer", How::Full),
    ("semi", How::Semi),
    ("anti", How::Anti),
]);

pub const KEEP: Choices<Keep> = Choices(&[("first", Keep::First), ("last", Keep::Last)]);

pub const INPUT_FORMAT: Choices<Format> = Choices(&[
    ("csv", Format::Csv),
    ("tsv", Format::Tsv),
    ("jsonl", Format::Jsonl),
    ("json", Format::Json),
    ("hive", Format::Hive),
    ("parquet", Format::Parquet),
    ("xlsx", Format::Xlsx),
]);

/// All input formats but the last, `xlsx`, which can be read but not written.
pub const OUTPUT_FORMAT: Choices<Format> = Choices(INPUT_FORMAT.0.split_last().unwrap().1);

pub const DIRECTION: Choices<Direction> = Choices(&[
    ("backward", Direction::Backward),
    ("forward", Direction::Forward),
    ("nearest", Direction::Nearest),
]);

pub const VALIDATE: Choices<Validate> =
    Choices(&[("1:1", Validate::OneToOne), ("m:1", Validate::ManyToOne), ("1:m", Validate::OneToMany)]);

pub const COMPRESSION: Choices<Compression> = Choices(&[
    ("gzip", Compression::Gzip),
    ("gz", Compression::Gzip),
    ("zstd", Compression::Zstd),
    ("zst", Compression::Zstd),
]);

pub const STRATEGY: Choices<Option<Strategy>> = Choices(&[
    ("auto", None),
    ("map-side", Some(Strategy::MapSide)),
    ("reduce-side", Some(Strategy::ReduceSide)),
]);

/// Parses a share such as `99%` or `0.99` into a percentage. A number above 1 is a percentage even without `%`.
pub fn percentage(typed: &str) -> Result<f64, &'static str> {
    let number =
        typed.trim_end_matches('%').parse::<f64>().ok().filter(|number| (0.0..=100.0).contains(number));
    let is_fraction = !typed.ends_with('%') && number.is_some_and(|number| number <= 1.0);
    // Parsing the text with an exponent moves the decimal point exactly. Multiplying by 100 could round.
    if is_fraction { format!("{typed}e2").parse().ok() } else { number }
        .ok_or("give a share such as 99% or 0.99")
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

/// Checks that the text starts like one of Spark's kinds of master. Spark checks the rest.
pub fn master(typed: &str) -> Result<String, &'static str> {
    let is_known = ["yarn", "local", "spark://", "k8s://"].iter().any(|start| typed.starts_with(start));
    is_known.then(|| typed.to_owned()).ok_or("give yarn, spark://HOST:PORT, k8s://… or 'local[*]'")
}

pub fn setting(typed: &str) -> Result<(String, String), &'static str> {
    let (key, value) =
        typed.split_once('=').ok_or("give a name and a value, such as spark.executor.instances=20")?;
    Ok((key.to_owned(), value.to_owned()))
}
