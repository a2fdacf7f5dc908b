//! Opens an input in the format that it turns out to have.

use std::path::Path;
use std::sync::LazyLock;

use keyjoin_runtime::budget::Budget;
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::{Result, bad_data};
use keyjoin_runtime::side::Side;
use keyjoin_runtime::words::counted;
use keyjoin_storage::read::{Codec, Listing, Part};

use super::names::ColumnName;
use super::text::{self, look};
use super::{
    InputKind, InputNotes, LearntFacts, OpenInput, ScanRange, Schema, SizeSample, Source, WatchedNames,
    parquet, spool,
};
use crate::options::{Format, ReadOptions};

/// The memory that planning takes for each column: its name, its lookups and its layouts.
const BYTES_PER_COLUMN: u64 = 700;

/// What a format makes of an input.
pub(super) struct Opened {
    pub kind: InputKind,
    pub names: Vec<String>,
    /// The names are the data's or the user's.
    pub named: bool,
    pub sample: SizeSample,
    pub traits: InputNotes,
    pub source: Source,
}

impl Format {
    /// The format that a name's extension stands for, looking past that of a compression.
    pub fn by_extension(path: &Path) -> Option<Self> {
        let path = if Codec::by_extension(path).is_some() { Path::new(path.file_stem()?) } else { path };
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "csv" => Some(Self::Csv),
            "tsv" | "tab" => Some(Self::Tsv),
            "jsonl" | "ndjson" => Some(Self::Jsonl),
            "json" => Some(Self::Json),
            "hive" => Some(Self::Hive),
            "parquet" | "parq" | "pq" => Some(Self::Parquet),
            "xlsx" | "xlsm" => Some(Self::Xlsx),
            _ => None,
        }
    }
}

/// The format by the option, else by a binary format's signature, else by the name.
fn format_of(listing: &Listing, options: &ReadOptions) -> Result<Option<Format>> {
    let Some(part) = listing.parts.iter().find(|part| part.size() != Some(0)) else { return Ok(None) };
    let (head, _) = look(part, part.peek()?, 8)?;
    let refuse = |what: &str, advice: &str| {
        bad_data(format!("{}: this is {what}, which cannot be read; {advice}", part.name()))
    };
    let unread = |what: &str| refuse(what, "convert it to Parquet or CSV");
    Ok(match head[..] {
        _ if options.format.is_some() => options.format,
        [b'P', b'A', b'R', b'1', 0x15 | 0x19, ..] => Some(Format::Parquet),
        [b'P', b'K', 3, 4, ..] => Some(Format::Xlsx),
        [0xd0, 0xcf, 0x11, 0xe0, ..] => {
            return refuse("an .xls workbook, or one with a password", "save it as .xlsx or CSV");
        }
        [b'O', b'b', b'j', 1, ..] => return unread("an Avro file"),
        [b'S', b'E', b'Q', 1..=6, ..] => {
            return refuse("a Hadoop sequence file", "pipe it in through hadoop fs -text");
        }
        [b'A', b'R', b'R', b'O', b'W', b'1', 0, 0] => return unread("an Arrow file"),
        _ if part.path().extension().is_some_and(|extension| extension == "orc") => {
            return unread("an ORC file");
        }
        _ => Format::by_extension(part.path()),
    })
}

/// Refuses parts whose names say that no one reader can read them all.
fn check_one_format(listing: &Listing, options: &ReadOptions) -> Result<()> {
    let family = |format: Format| match format {
        Format::Csv | Format::Tsv | Format::Hive => Format::Csv,
        Format::Json | Format::Jsonl => Format::Json,
        other => other,
    };
    let mut named =
        listing.parts.iter().filter_map(|part| Some((part, family(Format::by_extension(part.path())?))));
    match named.next().and_then(|(first, own)| Some((first, named.find(|(_, other)| *other != own)?.0))) {
        Some((first, other)) if options.format.is_none() => bad_data(format!(
            "{}: its name says another format than that of {}; choose files with a glob, such as '*.csv'",
            other.name(),
            first.name()
        )),
        _ => Ok(()),
    }
}

/// Tells the budget what the input's most demanding file will need. Opening an input looks only at its first files,
/// and these others are read only if an error has to name a memory limit.
pub fn expect_later_files(listing: &Listing, budget: &mut Budget) {
    let named = |is_wanted: fn(&Path) -> bool| -> Vec<Part> {
        listing.parts.iter().filter(|part| part.size().is_some() && is_wanted(part.path())).cloned().collect()
    };
    let workbooks = named(|path| Format::by_extension(path) == Some(Format::Xlsx));
    // The other codecs need the same memory for every file.
    let compressed = named(|path| matches!(Codec::by_extension(path), Some(Codec::Zstd | Codec::Xz)));
    let (first, joins) =
        (listing.parts.first().filter(|part| part.size().is_some()).cloned(), budget.joins as u64);
    let decoder = |part: &Part| {
        let (head, _) = look(part, part.peek().ok()?, Codec::HEAD).ok()?;
        Some(Codec::detect(part.path(), &head)?.memory(&head))
    };
    let needed = LazyLock::new(move || {
        // A decoder may take what the first file's does, and an eighth of the limit more.
        let largest = compressed.iter().filter_map(decoder).max().unwrap_or(0);
        let excess = largest.saturating_sub(first.as_ref().and_then(decoder).unwrap_or(0));
        workbooks.iter().filter_map(text::workbook_memory).fold(excess.saturating_mul(8) / joins, u64::max)
    });
    budget.expect(move |_| *needed);
}

impl OpenInput {
    /// Opens an input whose `key` helps to find its header. Its decoder's memory is taken from the budget.
    pub fn open(
        side: Side,
        mut listing: Listing,
        options: &ReadOptions,
        key: &[ColumnName],
        context: &mut Context,
    ) -> Result<Self> {
        let format = format_of(&listing, options)?;
        check_one_format(&listing, options)?;
        if let Some(Format::Parquet | Format::Xlsx) = format {
            spool(&mut listing, context)?;
        }
        let mut workbook_columns = None;
        let opened = match format {
            Some(Format::Parquet) => parquet::open(&listing, context)?,
            Some(Format::Xlsx) => {
                let (opened, columns) = text::open_workbook(side, &mut listing, options, key, context)?;
                workbook_columns = Some(columns);
                opened
            }
            _ => text::open(side, &listing, options, format, key, context)?,
        };
        let mut input = Self::new(side, listing, opened);
        input.findings.workbook_columns = workbook_columns;
        context.budget.reserve(input.schema.names.len() as u64 * BYTES_PER_COLUMN, || input.planning());
        Ok(input)
    }

    /// Takes what names, lookups and layouts need for `count` more columns from the budget.
    pub(super) fn reserve_for_columns(&self, count: usize, context: &mut Context) -> Result<()> {
        context.budget.require(count as u64 * BYTES_PER_COLUMN, || self.planning())
    }

    fn planning(&self) -> String {
        format!("{}: planning for its {}", self.name(), counted(self.schema.names.len() as u64, "column"))
    }

    pub(super) fn new(
        side: Side,
        listing: Listing,
        Opened { kind, names, named, sample, mut traits, source }: Opened,
    ) -> Self {
        if listing.parts.len() > 1 {
            traits.description += &format!(", {}", counted(listing.parts.len() as u64, "file"));
        }
        let mut input = Self {
            side,
            portion: ScanRange::new(0..listing.parts.len(), None),
            findings: LearntFacts::default(),
            listing,
            kind,
            schema: Schema::default(),
            sample,
            traits,
            watch: WatchedNames::default(),
            source,
        };
        input.schema.named = named;
        input.schema.sampled = input.is_json() && !sample.complete;
        input.set_columns(names);
        input
    }
}
