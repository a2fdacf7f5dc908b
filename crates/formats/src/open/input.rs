//! Opens an input in the format that it turns out to have.

use std::path::Path;
use std::sync::LazyLock;

use keyjoin_runtime::budget::Budget;
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::{Result, bad_data};
use keyjoin_runtime::side::Side;
use keyjoin_storage::read::{Codec, Listing, Part};

use crate::delimited::read::detect_delimited;
use crate::input::facts::LearntFacts;
use crate::input::names::ColumnName;
use crate::input::source::{BYTES_PER_COLUMN, OpenInput, spool};
use crate::json::read::{detect_json, looks_like_json};
use crate::options::read::{Format, ReadOptions};
use crate::parquet::source::open_parquet;
use crate::text::decode::{PartText, peek_start};
use crate::text::format::{DetectedFormat, TextSettings};
use crate::text::open::open_text;
use crate::workbook::open::{open_sheets, open_workbook, workbook_memory};

/// Takes the format from the option, or else from a binary format's signature, or else from the file's name.
fn format_of(listing: &Listing, options: &ReadOptions) -> Result<Option<Format>> {
    let Some(part) = listing.parts.iter().find(|part| part.size() != Some(0)) else { return Ok(None) };
    let (head, _) = peek_start(part, part.peek()?, 8)?;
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

/// Fails if the names of the parts show formats that cannot be read together, such as CSV and Parquet.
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

/// Opens an input. The names of its `key` help to find the header. The memory for its decoder is taken from the budget.
pub fn open_input(
    side: Side,
    mut listing: Listing,
    options: &ReadOptions,
    key: &[ColumnName],
    context: &mut Context,
) -> Result<OpenInput> {
    let format = format_of(&listing, options)?;
    check_one_format(&listing, options)?;
    // These formats are read from their end, which a pipe does not allow.
    if let Some(Format::Parquet | Format::Xlsx) = format {
        spool(&mut listing, context)?;
    }
    let input = match format {
        Some(Format::Parquet) => {
            let opened = open_parquet(&listing, context)?;
            OpenInput::new(side, listing, opened)
        }
        Some(Format::Xlsx) => {
            let (opened, columns) = open_workbook(side, &mut listing, options, key, context)?;
            let mut input = OpenInput::new(side, listing, opened);
            input.learnt_facts.workbook_columns = Some(columns);
            input
        }
        _ => {
            let opened = open_text(side, &listing, options, format, detect_text, key, context)?;
            OpenInput::new(side, listing, opened)
        }
    };
    context.budget.reserve(input.schema.names.len() as u64 * BYTES_PER_COLUMN, || input.planning());
    Ok(input)
}

/// Opens an input that another process has opened before. `listing` has at least the parts that
/// [`OpenInput::parts_needed_to_open`] named there.
pub fn reopen_input(
    side: Side,
    listing: Listing,
    (options, key): (&ReadOptions, &[ColumnName]),
    facts: &LearntFacts,
    context: &mut Context,
) -> Result<OpenInput> {
    let mut input = if facts.workbook_columns.is_some() {
        let opened = open_sheets(side, &listing, options, key, context)?;
        OpenInput::new(side, listing, opened)
    } else {
        open_input(side, listing, options, key, context)?
    };
    facts.names.clone().map_or(Ok(()), |names| input.learn(names, context))?;
    input.learnt_facts = facts.clone();
    Ok(input)
}

/// Chooses among the text formats.
fn detect_text(
    part: &Part,
    text: &mut PartText,
    settings: &TextSettings,
    context: &Context,
) -> Result<DetectedFormat> {
    match settings.format {
        Some(Format::Json | Format::Jsonl) => detect_json(part, text, settings, context),
        None if looks_like_json(&text.head) => detect_json(part, text, settings, context),
        _ => detect_delimited(part, text, settings, context),
    }
}

/// Tells the budget how to find the memory that the input's most demanding file needs. Opening an input looks only
/// at its first files. The other files are examined only if an error has to name a memory limit.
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
        let (head, _) = peek_start(part, part.peek().ok()?, Codec::HEAD).ok()?;
        Some(Codec::detect(part.path(), &head)?.memory(&head))
    };
    let needed = LazyLock::new(move || {
        // A decoder may use as much memory as the first file's decoder, plus an eighth of the limit.
        let largest = compressed.iter().filter_map(decoder).max().unwrap_or(0);
        let excess = largest.saturating_sub(first.as_ref().and_then(decoder).unwrap_or(0));
        workbooks.iter().filter_map(workbook_memory).fold(excess.saturating_mul(8) / joins, u64::max)
    });
    budget.expect(move |_| *needed);
}
