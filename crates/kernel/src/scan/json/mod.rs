//! Scans JSON objects: it validates each object and records the positions of its members.

mod leads;
#[cfg(test)]
mod tests;

use fearless_simd::{Level, Simd, dispatch};
use rapidhash::RapidHashMap;

use self::leads::{Lead, Leads};
use super::{Reject, Scanned, Scanner, Window, count_lines, is_line_end, line_end, next_line, past_line_end};
use crate::batch::{CellLayout, Member, Objects};
use crate::cell::Syntax;
use crate::escape::unescape;
use crate::json::{Expected, ParseResult, Parser, Stops};
use crate::{Batch, Buffer, Fault, MAX_COLUMNS, Problem, Span, Text};

/// How the objects of a file are separated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Framing {
    /// JSON Lines: each object is on its own line.
    Lines,
    /// The objects are the elements of one array.
    Array,
    /// The objects follow each other, and each may span several lines, as `jq` prints them.
    Sequence,
}

/// Scans JSON objects whose members are a table's columns.
#[derive(Debug)]
pub struct JsonScanner {
    framing: Framing,
    columns: RapidHashMap<Box<[u8]>, u32>,
    level: Level,
}

/// The state that a scan keeps from one record to the next.
struct JsonScanState {
    leads: Leads,
    scratch: Buffer,
}

impl JsonScanner {
    /// Creates a scanner for the columns with these names. Other members are allowed, and [`Batch::unknown_names`]
    /// lists them.
    pub fn new(framing: Framing, names: &[String]) -> Self {
        let columns = names.iter().map(|name| name.as_bytes().into()).zip(0..).collect();
        Self { framing, columns, level: Level::new() }
    }

    /// Reads from the start of an object, or from the end of a member, up to the next member's value. Returns that
    /// member's column and the start of its value. If no member follows, it returns `None` and the object's end.
    #[inline(always)]
    fn next_member<S: Simd>(
        &self,
        parser: &Parser<S>,
        from: usize,
        is_first: bool,
        scratch: &mut Buffer,
    ) -> ParseResult<(Option<u32>, usize)> {
        let at =
            parser.skip_space(if is_first { parser.expect(from, b'{', Expected::Object)? } else { from });
        let name = match parser.byte(at) {
            b'}' => return Ok((None, at + 1)),
            _ if is_first => at,
            _ => parser.skip_space(parser.expect(at, b',', Expected::CommaOrBrace)?),
        };
        let end = parser.name(name)?;
        let name = unescape(Text::at(parser.padded, Span::new(name + 1, end - 1)), scratch).bytes();
        let column =
            self.columns.get(name).or_else(|| self.columns.get(String::from_utf8_lossy(name).as_bytes()));
        Ok((Some(column.copied().unwrap_or(Member::UNKNOWN)), parser.colon(end)?))
    }

    /// Reads the object at `start` into `objects.members`, and returns its end.
    #[inline(always)]
    fn object<S: Simd>(
        &self,
        parser: &Parser<S>,
        start: usize,
        objects: &mut Objects,
        memory: &mut JsonScanState,
    ) -> ParseResult {
        let (mut at, mut lead) = (start, memory.leads.first());
        for _ in 0..MAX_COLUMNS {
            let (column, value) = match lead.find(parser.simd, parser.padded, at, parser.text.len()) {
                Some((column, end)) => (column, parser.skip_space(end)),
                None => match self.next_member(parser, at, at == start, &mut memory.scratch)? {
                    (None, end) => return Ok(end),
                    (Some(column), value) => {
                        *lead = Lead::new(parser.padded, at..value, column);
                        objects.has_unknown |= column == Member::UNKNOWN;
                        (column, value)
                    }
                },
            };
            let end = parser.value(value, 1)?;
            objects.members.push(Member { column, lead: at as u32, value: Span::new(value, end) });
            (at, lead) = (end, memory.leads.after(column));
        }
        parser
            .expect(parser.skip_space(at), b'}', Expected::FewerMembers)
            .map_err(|(at, expected)| (if at < parser.text.len() { start } else { at }, expected))
    }

    /// Reads one record, one blank line or the end of the array, starting at `from`. Returns the record's span, if it
    /// read a record, and the offset at which to continue.
    #[inline(always)]
    fn record<S: Simd>(
        &self,
        parser: &Parser<S>,
        from: usize,
        window: Window,
        objects: &mut Objects,
        memory: &mut JsonScanState,
    ) -> ParseResult<(Option<Span>, usize)> {
        let len = parser.text.len();
        let mut at = parser.skip_space(from);
        match self.framing {
            Framing::Lines if is_line_end(parser.byte(at)) => {
                return Ok((None, past_line_end(parser.text, at)));
            }
            Framing::Sequence if at == len => return Ok((None, len)),
            Framing::Array => {
                let first = window.first && from == window.start;
                if first {
                    at = parser.skip_space(parser.expect(at, b'[', Expected::Object)?);
                }
                if parser.byte(at) == b']' {
                    let end = parser.skip_space(at + 1);
                    return if end == len && window.last {
                        Ok((None, len))
                    } else {
                        Err((end, Expected::End))
                    };
                }
                if !first {
                    at = parser.skip_space(parser.expect(at, b',', Expected::CommaOrBracket)?);
                }
            }
            Framing::Lines | Framing::Sequence => {}
        }
        let end = self.object(parser, at, objects, memory)?;
        let mut next = end;
        if self.framing == Framing::Lines {
            next = parser.skip_space(end);
            if !is_line_end(parser.byte(next)) {
                return Err((next, Expected::LineEnd));
            }
            next = past_line_end(parser.text, next);
        }
        Ok((Some(Span::new(at, end)), next))
    }

    #[inline(always)]
    fn records<S: Simd>(
        &self,
        simd: S,
        text: &Buffer,
        window: Window,
        objects: &mut Objects,
        bitmaps: &mut Vec<[u8; 8]>,
    ) -> Result<Scanned, Fault> {
        let lines = self.framing == Framing::Lines;
        let mut parser = Parser::new(simd, text.padded(), window.end, !lines);
        let likely_end = window.end.min(window.start.saturating_add(window.enough));
        parser.stops = Stops::of(simd, text.padded(), window.start..likely_end, bitmaps);
        let mut scanned = Scanned { end: window.start, ..Scanned::default() };
        let mut memory = JsonScanState { leads: Leads::new(), scratch: Buffer::default() };
        // An array is not finished until its closing bracket has been read.
        let mut open = self.framing == Framing::Array;
        while scanned.end < window.end || open {
            if scanned.end - window.start + 64 * scanned.rejects.len() > window.enough {
                scanned.stopped_early = true;
                break;
            }
            let first_member = objects.members.len();
            match self.record(&parser, scanned.end, window, objects, &mut memory) {
                Ok((Some(record), next)) => {
                    objects.records.push((record, Span::new(first_member, objects.members.len())));
                    scanned.end = next;
                }
                Ok((None, next)) => {
                    scanned.skipped += u64::from(lines);
                    (scanned.end, open) = (next, false);
                }
                Err((at, expected)) => {
                    objects.members.truncate(first_member);
                    let problem = expected.problem();
                    if at >= window.end && !window.last {
                        break;
                    } else if !(window.lenient && lines && matches!(problem, Problem::InvalidJson(_))) {
                        return Err(problem.at(at.min(window.end.saturating_sub(1)).max(window.start)));
                    }
                    let Some(next) = next_line(parser.text, at) else { break };
                    scanned.rejects.push(Reject { text: scanned.end..line_end(parser.text, at), problem });
                    scanned.end = next;
                }
            }
        }
        scanned.lines = if lines {
            (objects.records.len() + scanned.rejects.len()) as u64 + scanned.skipped
        } else {
            count_lines(&text[window.start..scanned.end])
        };
        Ok(scanned)
    }
}

impl Scanner for JsonScanner {
    fn find_records(&self, batch: &mut Batch, window: Window) -> Result<Scanned, Fault> {
        batch.reset(Syntax::Json, CellLayout::Objects);
        batch.objects.multiline = self.framing != Framing::Lines;
        let scanned = dispatch!(self.level, simd => self.records(simd, &batch.text, window, &mut batch.objects, &mut batch.bitmaps));
        batch.rows = batch.objects.records.len();
        scanned
    }

    fn next_boundary(&self, text: &[u8], from: usize) -> Option<usize> {
        let between: &[u8] = match self.framing {
            Framing::Lines => return next_line(text, from),
            Framing::Array => b",",
            Framing::Sequence => b"",
        };
        memchr::memchr_iter(b'}', &text[from..]).map(|brace| from + brace + 1).find(|&end| {
            let after = text[end..].trim_ascii_start().strip_prefix(between);
            after.is_some_and(|after| after.trim_ascii_start().starts_with(b"{"))
        })
    }
}
