//! Finds names and nested values in JSON text that has been scanned already.

use fearless_simd::{Level, Simd, dispatch};

use super::grammar::{Expected, Parser};
use crate::escape::unescape;
use crate::{Buffer, Fault, Problem, Span, Text};

/// The offset of the first member name at or after `from`, in text that has been scanned.
pub(crate) fn name_start(text: &[u8], from: usize) -> usize {
    from + memchr::memchr(b'"', &text[from..]).unwrap_or_default()
}

/// Decodes the first member name at or after `from`.
pub(crate) fn name_at(text: &Buffer, from: usize) -> String {
    let at = name_start(text, from);
    let end =
        dispatch!(Level::baseline(), simd => Parser::new(simd, text.padded(), text.len(), true).name(at));
    let inner = &text[at + 1..end.map_or(at + 1, |end| end - 1)];
    String::from_utf8_lossy(&unescape(inner.into(), &mut Buffer::default())).into_owned()
}

/// Follows the member names in `steps` through the nested objects of a scanned `value`. Returns the value at the end of
/// that path, or [`Span::NULL`] if there is none.
pub(crate) fn follow(text: &Buffer, value: Span, steps: &[String]) -> Result<Span, Fault> {
    dispatch!(Level::new(), simd => {
        let parser = Parser::new(simd, text.padded(), text.len(), true);
        let mut value = value;
        for step in steps {
            value = member_of(&parser, value, step)?;
        }
        Ok(value)
    })
}

#[inline(always)]
fn member_of<S: Simd>(parser: &Parser<S>, object: Span, wanted: &str) -> Result<Span, Fault> {
    let mut found = Span::NULL;
    if !parser.text[object.range()].starts_with(b"{") {
        return Ok(found);
    }
    let fault = |(at, expected): (usize, Expected)| expected.problem().at(at);
    let mut at = parser.skip_space(object.start as usize + 1);
    while at < object.range().end - 1 {
        let name_end = parser.name(at).map_err(fault)?;
        let value = parser.colon(name_end).map_err(fault)?;
        let end = parser.value(value, 1).map_err(fault)?;
        let name = Text::at(parser.padded, Span::new(at + 1, name_end - 1));
        // Only a name with escapes needs a buffer, and such names are rare.
        let is_escaped = name.has_any(*b"\\");
        if (!is_escaped && *name == *wanted.as_bytes())
            || (is_escaped && *unescape(name, &mut Buffer::default()) == *wanted.as_bytes())
        {
            if found != Span::NULL {
                return Err(Problem::RepeatedMember(wanted.to_owned()).at(at));
            }
            found = Span::new(value, end);
        }
        at = parser.skip_space(parser.skip_space(end) + 1);
    }
    Ok(found)
}
