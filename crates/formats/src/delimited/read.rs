//! Detects the dialect and the columns of delimited text, and opens each part at its first record.

use std::sync::Arc;

use keyjoin_kernel::cell::Dialect;
use keyjoin_kernel::scan::delimited::DelimitedScanner;
use keyjoin_kernel::scan::{Scanner, count_lines};
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::{Result, bad_data, usage};
use keyjoin_runtime::words;
use keyjoin_runtime::words::counted;
use keyjoin_storage::read::Part;

use super::header::{Preamble, preamble};
use crate::input::description::InputKind;
use crate::input::names;
use crate::input::names::align;
use crate::options::read::Format;
use crate::text::decode::PartText;
use crate::text::format::{DetectedFormat, PartRecords, TextFormat, TextSettings};

struct DelimitedFormat {
    settings: TextSettings,
    first_part: String,
    first: Preamble,
    /// The text before the first part's records. Most other parts start with the same text, and need no detection.
    first_text: Vec<u8>,
    scanner: Arc<dyn Scanner>,
}

pub(crate) fn detect_delimited(
    part: &Part,
    text: &mut PartText,
    settings: &TextSettings,
    context: &Context,
) -> Result<DetectedFormat> {
    let given = match &settings.options.columns {
        Some(list) => {
            Some(names::split(list, ",", "--columns")?.into_iter().map(names::unquoted).collect::<Vec<_>>())
        }
        None => None,
    };
    let Some(first) = preamble(part, text, settings, given.as_deref(), context)? else {
        let skipped =
            settings.options.skip.map_or_else(String::new, |lines| format!(" after --skip {lines}"));
        return bad_data(format!(
            "{}: the input is empty{skipped}, so its columns are not known",
            part.name()
        ));
    };
    if let Some(given) = given.as_ref().filter(|given| given.len() != first.width) {
        let (names, cells) = (counted(given.len() as u64, "name"), counted(first.width as u64, "cell"));
        return usage(format!(
            "{} gives {names}, but the rows of {} have {cells}",
            settings.side.option("columns"),
            part.name()
        ));
    }
    let named = given.is_some() || first.header.is_some();
    let numbered = || (1..=first.width).map(|position| format!("column{position}")).collect();
    let names = given.or_else(|| first.header.clone()).unwrap_or_else(numbered);
    let Dialect { delimiter, spaced, quoting, nulls } = first.dialect;
    let description = format!(
        "{}, delimiter {}{}{}, {}",
        if nulls { "Hive text" } else { "CSV" },
        words::delimiter(delimiter.byte()),
        if spaced { " and a space" } else { "" },
        if quoting || nulls { "" } else { ", no quoting" },
        if first.header.is_some() { "header" } else { "no header" },
    );
    let mut settings = settings.clone();
    settings.options.header = Some(first.header.is_some());
    Ok(DetectedFormat {
        kind: InputKind::Delimited(first.dialect),
        names,
        named,
        may_have_header: first.may_have_header,
        warnings: first.warnings.clone(),
        description,
        format: Box::new(DelimitedFormat {
            scanner: Arc::new(DelimitedScanner::new(first.dialect, first.width, settings.options.pad_rows)),
            settings,
            first_part: part.name(),
            first_text: text.head[..first.end].to_vec(),
            first,
        }),
    })
}

impl TextFormat for DelimitedFormat {
    fn open(&self, part: &Part, mut text: PartText, context: &Context) -> Result<Option<PartRecords>> {
        let named = self
            .settings
            .format
            .zip(Format::by_extension(part.path()))
            .filter(|_| self.settings.options.format.is_none());
        if self.first.header.is_none()
            && self.settings.options.delimiter.is_none()
            && named.is_some_and(|(first, own)| first != own && first != Format::Xlsx)
        {
            return bad_data(format!(
                "{}: its name says another format than that of {}, and it has no header to tell by",
                part.name(),
                self.first_part
            ));
        }
        text.grow(part, self.first_text.len() + 1)?;
        let records = |text: PartText, start: usize, skipped, scanner, order| {
            let line = 1 + count_lines(&text.head[..start]);
            Ok(Some(PartRecords { text, start, line, skipped, scanner, order }))
        };
        let end = self.first_text.len();
        let splits_crlf = self.first_text.ends_with(b"\r") && text.head.get(end) == Some(&b'\n');
        if text.head.starts_with(&self.first_text) && !splits_crlf {
            return records(text, end, self.first.skipped, self.scanner.clone(), None);
        }
        let Some(wanted) = &self.first.header else {
            let start = text.skip_lines(part, self.settings.options.skip.unwrap_or(0), context)?;
            return records(text, start, 0, self.scanner.clone(), None);
        };
        text.grow(part, 16 << 10)?;
        let Some(own) = preamble(part, &mut text, &self.settings, None, context)? else { return Ok(None) };
        let order = align(part, own.header.as_deref().unwrap_or_default(), &self.first_part, wanted)?;
        let scanner = Arc::new(DelimitedScanner::new(own.dialect, own.width, self.settings.options.pad_rows));
        records(text, own.end, own.skipped, scanner, order)
    }
}
