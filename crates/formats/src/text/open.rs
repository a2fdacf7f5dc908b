//! Opens a text input: finds its format, and takes a sample.

use encoding_rs::{Encoding, UTF_8};
use keyjoin_kernel::Batch;
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::{Result, bad_data, usage};
use keyjoin_runtime::side::Side;
use keyjoin_runtime::words::quoted;
use keyjoin_storage::read::{Codec, Listing, Part};

use super::decode::{PartText, peek_start};
use super::format::{DetectFormat, DetectedFormat, TextSettings};
use super::reader::TextReader;
use super::source::{SAMPLE_BYTES, TextSource, sample_bytes};
use crate::input::description::InputNotes;
use crate::input::names::ColumnName;
use crate::input::source::OpenedSource;
use crate::options::read::{Format, ReadOptions};

/// Opens a text input. `format` is what an option or the file's name says, and `detect` examines the text itself.
pub(crate) fn open_text(
    side: Side,
    listing: &Listing,
    options: &ReadOptions,
    format: Option<Format>,
    detect: DetectFormat,
    key: &[ColumnName],
    context: &mut Context,
) -> Result<OpenedSource<TextSource>> {
    let encoding = options.encoding.as_deref().map_or(Ok(UTF_8), |label| encoding_named(label, side))?;
    let (index, mut text) = first_with_text(listing, encoding, context)?;
    let part = &listing.parts[index];
    let is_folder = |name: &&str| part.partitions().iter().any(|folder| folder.name == *name);
    let settings = TextSettings {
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
    let detected = detect(part, &mut text, &settings, context)?;
    let DetectedFormat { kind, format, names, named, may_have_header, mut warnings, description } = detected;
    if text.encoding != UTF_8 && !text.had_mark && is_beyond_ascii_in_utf8(part, context)? {
        let (name, encoding, option) = (part.name(), text.encoding.name(), side.option("encoding"));
        warnings.push(format!(
            "{name}: it is read as {encoding}, but looks like UTF-8; if it is, say {option} utf-8"
        ));
    }
    let mut description = vec![description];
    description.extend((text.encoding != UTF_8).then(|| text.encoding.name().to_owned()));
    description.extend(text.codec.map(|codec| format!("compressed ({codec:?})")));
    let notes = InputNotes {
        description: description.join(", "),
        byte_order_mark: text.had_mark,
        may_have_header,
        warnings,
        ..InputNotes::default()
    };
    let mut source = TextSource {
        reader: TextReader { format, encoding },
        sampled: Batch::default(),
        sampled_part: index,
    };
    let mut sample = source.take_sample(part, text, context)?;
    sample.complete &= index + 1 == listing.parts.len();
    Ok(OpenedSource { kind, names, named, sample, notes, source })
}

/// Whether the part starts with valid UTF-8 that is not all ASCII. Text in another encoding hardly ever does.
fn is_beyond_ascii_in_utf8(part: &Part, context: &Context) -> Result<bool> {
    let mut text = PartText::open(part, part.peek()?, UTF_8, &context.budget)?;
    text.grow(part, SAMPLE_BYTES)?;
    Ok(!text.head.is_ascii()
        && std::str::from_utf8(&text.head).err().is_none_or(|error| error.error_len().is_none()))
}

fn encoding_named(label: &str, side: Side) -> Result<&'static Encoding> {
    // Python and Windows spell some names differently from the WHATWG standard.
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

/// Returns the first part that is not blank. If all are blank, it prefers one that has some bytes.
fn first_with_text(
    listing: &Listing,
    encoding: &'static Encoding,
    context: &mut Context,
) -> Result<(usize, PartText)> {
    let mut blank = None;
    for (index, part) in listing.parts.iter().enumerate() {
        reserve_decoder(part, blank.is_none(), context)?;
        let mut text = PartText::open(part, part.peek()?, encoding, &context.budget)?;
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

/// Takes the memory for decompressing an input from the budget. Later parts and frames may need more than the first
/// one, and may then use the memory that is set aside for a long record.
fn reserve_decoder(part: &Part, first: bool, context: &mut Context) -> Result<()> {
    let (head, _) = peek_start(part, part.peek()?, Codec::HEAD)?;
    let needed = Codec::detect(part.path(), &head).map_or(0, |codec| codec.memory(&head));
    let budget = &mut context.budget;
    if first || needed > budget.decoder {
        budget.reserve(needed, || format!("{}: decompressing it", part.name()));
        budget.decoder = budget.decoder.max(needed + (budget.memory / 8) as u64);
    }
    Ok(())
}
