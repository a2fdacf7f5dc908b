//! Opens a text input: finds its format, and takes a sample.

use encoding_rs::{Encoding, UTF_8};
use keyjoin_kernel::Batch;
use keyjoin_kernel::scan::Window;
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::{Result, bad_data, usage};
use keyjoin_runtime::side::Side;
use keyjoin_runtime::words::quoted;
use keyjoin_storage::read::{Codec, Listing, Part};

use super::decode::{Text, look};
use super::{Reader, TextInput, delimited, json};
use crate::input::names::ColumnName;
use crate::input::open::Opened;
use crate::input::{InputKind, InputNotes, SizeSample, Source};
use crate::options::{Format, ReadOptions};

const SAMPLE_BYTES: usize = 64 << 10;

/// What a format makes of an input's first part.
pub(super) struct Detected {
    pub kind: InputKind,
    pub reader: Box<dyn Reader>,
    pub names: Vec<String>,
    pub named: bool,
    pub may_have_header: bool,
    pub warnings: Vec<String>,
    pub description: String,
}

/// What the user has said about an input.
#[derive(Clone)]
pub(super) struct Request {
    pub side: Side,
    pub options: ReadOptions,
    /// The format that the option or the file's name gives.
    pub format: Option<Format>,
    /// The names of its key, but for those that folders give.
    pub key_names: Vec<String>,
    /// Its key is given, and by positions alone.
    pub by_position: bool,
}

pub(super) fn sample_bytes(context: &Context) -> usize {
    context.overrides.sample_bytes.unwrap_or(SAMPLE_BYTES)
}

/// Opens text in the `format` that an option or its name gives, or else in the one that it seems to have.
pub(in crate::input) fn open(
    side: Side,
    listing: &Listing,
    options: &ReadOptions,
    format: Option<Format>,
    key: &[ColumnName],
    context: &mut Context,
) -> Result<Opened> {
    let encoding = options.encoding.as_deref().map_or(Ok(UTF_8), |label| encoding_named(label, side))?;
    let (index, mut text) = first_with_text(listing, encoding, context)?;
    let part = &listing.parts[index];
    let is_folder = |name: &&str| part.partitions().iter().any(|folder| folder.name == *name);
    let request = Request {
        side,
        options: options.clone(),
        format,
        key_names: key
            .iter()
            .filter_map(ColumnName::text)
            .filter(|name| !is_folder(name))
            .map(str::to_owned)
            .collect(),
        by_position: !key.is_empty() && key.iter().all(|name| name.text().is_none()),
    };
    if text.head.iter().take(2).any(|&byte| byte == 0) {
        let (name, encoding, option) = (part.name(), text.encoding.name(), side.option("encoding"));
        return bad_data(format!(
            "{name}:1: this is not text in {encoding}; if it is UTF-16, say {option} utf-16le or utf-16be"
        ));
    }
    let detected = match format {
        Some(Format::Json | Format::Jsonl) => json::detect(part, &mut text, &request, context)?,
        None if json::looks_like(&text.head) => json::detect(part, &mut text, &request, context)?,
        _ => delimited::detect(part, &mut text, &request, context)?,
    };
    let Detected { kind, reader, names, named, may_have_header, mut warnings, description } = detected;
    if text.encoding != UTF_8 && !text.had_mark && is_beyond_ascii_in_utf8(part, context)? {
        let (name, encoding, option) = (part.name(), text.encoding.name(), side.option("encoding"));
        warnings.push(format!(
            "{name}: it is read as {encoding}, but looks like UTF-8; if it is, say {option} utf-8"
        ));
    }
    let mut description = vec![description];
    description.extend((text.encoding != UTF_8).then(|| text.encoding.name().to_owned()));
    description.extend(text.codec.map(|codec| format!("compressed ({codec:?})")));
    let traits = InputNotes {
        description: description.join(", "),
        byte_order_mark: text.had_mark,
        may_have_header,
        warnings,
        ..InputNotes::default()
    };
    let mut input = TextInput { reader, encoding, sampled: Batch::default(), sampled_part: index };
    let mut sample = input.take_sample(part, text, context)?;
    sample.complete &= index + 1 == listing.parts.len();
    Ok(Opened { kind, names, named, sample, traits, source: Source::Text(Box::new(input)) })
}

/// Text in another encoding is hardly ever valid UTF-8 by chance.
fn is_beyond_ascii_in_utf8(part: &Part, context: &Context) -> Result<bool> {
    let mut text = Text::open(part, part.peek()?, UTF_8, &context.budget)?;
    text.grow(part, SAMPLE_BYTES)?;
    Ok(!text.head.is_ascii()
        && std::str::from_utf8(&text.head).err().is_none_or(|error| error.error_len().is_none()))
}

impl TextInput {
    /// Scans the head of a part. A fault in it is left for the real scan to report.
    pub(super) fn take_sample(&mut self, part: &Part, text: Text, context: &Context) -> Result<SizeSample> {
        let expansion = if text.codec.is_some() { 4.0 } else { 1.0 };
        let Some(records) = self.reader.open(part, text, context)? else {
            return Ok(SizeSample { complete: true, expansion, ..SizeSample::default() });
        };
        let mut batch = Batch::default();
        batch.text = records.text.head;
        let window = Window::whole(batch.text.len(), records.text.complete);
        let scanned = records
            .scanner
            .scan(&mut batch, Window { start: records.start, enough: SAMPLE_BYTES, lenient: true, ..window });
        let end = scanned.as_ref().map_or_else(|fault| fault.at, |scanned| scanned.end);
        let starts = (0..batch.rows()).map(|row| batch.offset(row));
        let lengths =
            starts.clone().zip(starts.skip(1).chain([end])).map(|(start, end)| end.saturating_sub(start));
        let sample = SizeSample {
            rows: batch.rows() as u64,
            bytes: (end - records.start) as u64,
            longest_row: lengths.max().unwrap_or(batch.text.len()),
            // The sample may reach further than the text that JSON's names were taken from.
            complete: records.text.complete
                && batch.unknown_names().next().is_none()
                && scanned.is_ok_and(|scanned| !scanned.stopped_early && scanned.rejects.is_empty()),
            expansion,
        };
        // A head that has grown for a long record is not worth its memory.
        self.sampled = if batch.text.len() > 2 * SAMPLE_BYTES { Batch::default() } else { batch };
        Ok(sample)
    }
}

fn encoding_named(label: &str, side: Side) -> Result<&'static Encoding> {
    // Python's and Windows' spellings of names that the standard has in another.
    let standard = match label.to_ascii_lowercase().replace('_', "-").as_str() {
        "latin-1" => "latin1".to_owned(),
        "cp936" => "gbk".to_owned(),
        "cp932" | "shiftjis" => "shift_jis".to_owned(),
        "utf16" | "utf16le" | "utf-16-le" => "utf-16le".to_owned(),
        "utf16be" | "utf-16-be" => "utf-16be".to_owned(),
        "utf-8-sig" => "utf-8".to_owned(),
        other => other.to_owned(),
    };
    let known = |label: &str| Encoding::for_label_no_replacement(label.as_bytes());
    known(label).or_else(|| known(&standard)).map_or_else(
        || {
            usage(format!(
                "{}: {} is not known; try gbk, shift_jis, latin1 or utf-16le",
                side.option("encoding"),
                quoted(label)
            ))
        },
        Ok,
    )
}

/// The first part that is not blank, or failing that the first that has any bytes.
fn first_with_text(
    listing: &Listing,
    encoding: &'static Encoding,
    context: &mut Context,
) -> Result<(usize, Text)> {
    let mut blank = None;
    for (index, part) in listing.parts.iter().enumerate() {
        reserve_decoder(part, blank.is_none(), context)?;
        let mut text = Text::open(part, part.peek()?, encoding, &context.budget)?;
        text.grow(part, sample_bytes(context))?;
        if !(text.complete && text.head.trim_ascii().is_empty()) {
            return Ok((index, text));
        } else if blank.is_none() || !text.head.is_empty() {
            blank = Some((index, text));
        }
    }
    match blank {
        Some((index, text)) if !text.head.is_empty() || listing.parts.len() > 1 => Ok((index, text)),
        _ => bad_data(format!("{}: the input is empty", listing.name)),
    }
}

/// Makes room for the decompression of an input. Later parts and frames may need more than the first says,
/// and get the room of a long record for that.
fn reserve_decoder(part: &Part, first: bool, context: &mut Context) -> Result<()> {
    let (head, _) = look(part, part.peek()?, Codec::HEAD)?;
    let needed = Codec::detect(part.path(), &head).map_or(0, |codec| codec.memory(&head));
    let budget = &mut context.budget;
    if first || needed > budget.decoder {
        budget.reserve(needed, || format!("{}: decompressing it", part.name()));
        budget.decoder = budget.decoder.max(needed + (budget.memory / 8) as u64);
    }
    Ok(())
}
