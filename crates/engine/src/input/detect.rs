//! Opens an input: finds its format, and takes a sample.

use std::path::Path;

use encoding_rs::{Encoding, UTF_8};
use keyjoin_kernel::scan::Window;
use keyjoin_storage::read::{Codec, Listing, Part};

use super::names::Name;
use super::text::{Text, look};
use super::{Input, Kind, Reader, Sample, Schema, Side, Watch, delimited, json};
use crate::context::Context;
use crate::error::{Result, bad_data, usage};
use crate::words::{counted, quoted};
use crate::{Format, ReadOptions};

const SAMPLE_BYTES: usize = 64 << 10;

/// What a format makes of an input's first part.
pub(super) struct Detected {
    pub kind: Kind,
    pub reader: Box<dyn Reader>,
    pub names: Vec<String>,
    pub named: bool,
    pub may_have_header: bool,
    pub title_rows: u64,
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

impl Format {
    /// The format that a name's extension stands for, looking past that of a compression.
    pub(crate) fn by_extension(path: &Path) -> Option<Self> {
        let path = if Codec::by_extension(path).is_some() { Path::new(path.file_stem()?) } else { path };
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "csv" => Some(Self::Csv),
            "tsv" | "tab" => Some(Self::Tsv),
            "jsonl" | "ndjson" => Some(Self::Jsonl),
            "json" => Some(Self::Json),
            "hive" => Some(Self::Hive),
            _ => None,
        }
    }
}

impl Input {
    pub fn open(
        side: Side,
        listing: Listing,
        options: &ReadOptions,
        key: &[Name],
        context: &mut Context,
    ) -> Result<Self> {
        let encoding = match &options.encoding {
            Some(label) => encoding_named(label, side)?,
            None => UTF_8,
        };
        let (index, mut text) = first_with_text(&listing, encoding, context)?;
        let part = &listing.parts[index];
        let folders = part.partitions();
        let key_names = key
            .iter()
            .filter_map(Name::text)
            .filter(|name| folders.iter().all(|folder| folder.name != *name));
        let request = Request {
            side,
            options: options.clone(),
            format: options.format.or_else(|| Format::by_extension(part.path())),
            key_names: key_names.map(str::to_owned).collect(),
            by_position: !key.is_empty() && key.iter().all(|name| name.text().is_none()),
        };
        if text.head.iter().take(2).any(|&byte| byte == 0) || text.head.starts_with(b"PK\x03\x04") {
            return bad_data(format!(
                "{}:1: this is not text in {}; if it is UTF-16, say {} utf-16le or utf-16be",
                part.name(),
                text.encoding.name(),
                side.option("encoding")
            ));
        }
        let detected = match request.format {
            Some(Format::Json | Format::Jsonl) => json::detect(part, &mut text, &request, context)?,
            None if json::looks_like(&text.head) => json::detect(part, &mut text, &request, context)?,
            _ => delimited::detect(part, &mut text, &request, context)?,
        };
        let mut description = vec![detected.description];
        description.extend((text.encoding != UTF_8).then(|| text.encoding.name().to_owned()));
        description.extend(text.codec.map(|codec| format!("compressed ({codec:?})")));
        description.extend((listing.parts.len() > 1).then(|| counted(listing.parts.len() as u64, "file")));
        let mut input = Self {
            side,
            kind: detected.kind,
            schema: Schema { named: detected.named, ..Schema::default() },
            sample: Sample::default(),
            description: description.join(", "),
            had_byte_order_mark: text.had_mark,
            may_have_header: detected.may_have_header,
            title_rows: detected.title_rows,
            watch: Watch::default(),
            expansion: if text.codec.is_some() { 4 } else { 1 },
            encoding,
            reader: detected.reader,
            sampled_part: index,
            listing,
        };
        input.set_columns(detected.names);
        input.take_sample(text, context)?;
        Ok(input)
    }

    /// Scans the head of a part. A fault in it is left for the real scan to report.
    pub(super) fn take_sample(&mut self, text: Text, context: &Context) -> Result<()> {
        let index = self.sampled_part;
        let part = &self.listing.parts[index];
        let is_last_part = index + 1 == self.listing.parts.len();
        self.sample = Sample { complete: is_last_part, ..Sample::default() };
        if let Some(records) = self.reader.open(part, text, context)? {
            let Sample { batch, .. } = &mut self.sample;
            batch.text = records.text.head;
            let window = Window::whole(batch.text.len(), records.text.complete);
            let window = Window { start: records.start, enough: SAMPLE_BYTES, lenient: true, ..window };
            let scanned = records.scanner.scan(batch, window);
            let end = scanned.as_ref().map_or_else(|fault| fault.at, |scanned| scanned.end);
            let starts = (0..batch.rows()).map(|row| batch.offset(row));
            let lengths =
                starts.clone().zip(starts.skip(1).chain([end])).map(|(start, end)| end.saturating_sub(start));
            self.sample.longest_row = lengths.max().unwrap_or(batch.text.len());
            self.sample.bytes = end - records.start;
            self.sample.complete &= records.text.complete
                && scanned.is_ok_and(|scanned| !scanned.stopped_early && scanned.rejects.is_empty());
            let origins = self.origins(part, records.order.as_deref())?;
            self.sample.batch.arrange(&origins);
        }
        // The sample may reach further than the text that the names were taken from.
        let has_new_names = self.sample.batch.unknown_names().next().is_some();
        self.schema.sampled = self.is_json() && (!self.sample.complete || has_new_names);
        Ok(())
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
        let mut text = Text::open(part, part.peek()?, encoding, context.budget.decoder)?;
        text.grow(part, context.strain.sample_bytes.unwrap_or(SAMPLE_BYTES))?;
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
        budget.set_aside(needed, || format!("{}: decompressing it", part.name()))?;
        budget.decoder = budget.decoder.max(needed + (budget.memory / 8) as u64);
    }
    Ok(())
}
