//! Converts between the text of a cell and its value, in each format.

pub use crate::delimiter::Delimiter;
use crate::{Buffer, Problem, Span, Text, escape};

/// A kind of delimited text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Dialect {
    /// The character between cells.
    pub delimiter: Delimiter,
    /// A space that follows the delimiter belongs to the delimiter, as in `a, b`.
    pub spaced: bool,
    /// Cells may be quoted as in RFC 4180.
    pub quoting: bool,
    /// `\N` is null, as in Hive.
    pub nulls: bool,
}

impl Dialect {
    /// RFC 4180 with this delimiter.
    pub const fn csv(delimiter: Delimiter) -> Self {
        Self { delimiter, spaced: false, quoting: true, nulls: false }
    }

    /// Hive's text format with this delimiter.
    pub const fn hive(delimiter: Delimiter) -> Self {
        Self { delimiter, spaced: false, quoting: false, nulls: true }
    }

    /// Removes the delimiter's space, if there is one, from the start of a cell that follows a delimiter.
    #[inline(always)]
    pub(crate) fn unspaced(self, text: &[u8], cell: Span) -> Span {
        let space = u32::from(self.spaced && text[cell.range()].starts_with(b" "));
        Span { start: cell.start + space, len: cell.len - space }
    }
}

/// How cells are written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Syntax {
    /// As cells of delimited text.
    Delimited(Dialect),
    /// As JSON values.
    #[default]
    Json,
    /// As the value itself, without quotes or escapes. Only batches use this syntax.
    Raw,
    /// As bytes that only the output format understands. Only batches use this syntax.
    Native,
    /// As a length followed by the bytes. Output formats that are not text receive their cells this way. See
    /// [`unpack`].
    Packed,
}

/// The size in bytes of the length that precedes a packed cell.
pub const PACKED_LENGTH: usize = 4;

/// The length that marks a packed cell as null.
const PACKED_NULL: u32 = u32::MAX;

/// The bit of a packed length that marks [`Syntax::Native`] bytes.
pub const PACKED_NATIVE: u32 = 1 << 31;

/// Reads the packed cell at `at`, and sets `next` to the offset after it. Returns the span of the cell's bytes and
/// whether they are native, or `None` for a null.
#[inline(always)]
pub fn unpack(rows: &[u8], at: usize, next: &mut usize) -> Option<(Span, bool)> {
    let len = u32::from_le_bytes(*crate::buffer::block(rows, at));
    let cell = (len != PACKED_NULL)
        .then_some(Span { start: (at + PACKED_LENGTH) as u32, len: len & !PACKED_NATIVE });
    *next = cell.map_or(at + PACKED_LENGTH, |cell| cell.range().end);
    cell.map(|cell| (cell, len & PACKED_NATIVE != 0))
}

/// Returns the span of each string in a sequence of packed cells. No cell may be null or native.
#[inline(always)]
pub fn plain_strings(packed: &[u8]) -> impl Iterator<Item = Span> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let len = u32::from_le_bytes(*packed.get(at..)?.first_chunk()?);
        let string = Span { start: (at + PACKED_LENGTH) as u32, len };
        at = string.range().end;
        Some(string)
    })
}

const HIVE_NULL: &[u8] = b"\\N";

/// What a cell holds.
#[derive(Clone, Copy, Debug)]
pub enum Value<'a> {
    /// Null, or a member that a JSON record lacks.
    Null,
    /// A string. It is not valid UTF-8 if it comes from JSON that escapes only half of a surrogate pair.
    Text(Text<'a>),
    /// A JSON number, boolean, array or object, as written.
    Json(Text<'a>),
}

impl Syntax {
    /// Decodes a cell that a scanner has accepted. If the cell has escapes, its value is written to `scratch`.
    #[inline(always)]
    pub fn decode<'a>(self, cell: Text<'a>, scratch: &'a mut Buffer) -> Value<'a> {
        match (self, cell.bytes()) {
            (Self::Delimited(dialect), [b'"', .., b'"']) if dialect.quoting => {
                Value::Text(escape::undouble_quotes(cell.inside(), scratch))
            }
            (Self::Delimited(dialect), HIVE_NULL) if dialect.nulls => Value::Null,
            (Self::Delimited(_) | Self::Raw | Self::Native | Self::Packed, _) => Value::Text(cell),
            (Self::Json, [b'"', .., b'"']) => Value::Text(escape::unescape(cell.inside(), scratch)),
            (Self::Json, b"" | b"null") => Value::Null,
            (Self::Json, _) => Value::Json(cell),
        }
    }

    /// A close upper bound on the size of `value` when it is written as a cell.
    pub(crate) fn encoded_size(self, value: Value) -> usize {
        let (Value::Text(text) | Value::Json(text)) = value else { return 4 };
        let growth = |byte: &u8| match (self, value, byte) {
            (Self::Json, Value::Text(_), b'"' | b'\\' | b'\n' | b'\r' | b'\t')
            | (Self::Delimited(_), _, b'"') => 1,
            (Self::Json, Value::Text(_), ..b' ') => 5,
            _ => 0,
        };
        text.len() + 4 + text.iter().map(growth).sum::<usize>()
    }

    /// Appends `value` as a cell.
    #[inline(always)]
    pub fn encode(self, value: Value, out: &mut Buffer) -> Result<(), Problem> {
        match (self, value) {
            (Self::Json, Value::Null) => out.extend(b"null"),
            (Self::Json, Value::Json(text)) => escape::extend_on_one_line(out, &text),
            (Self::Json, Value::Text(text)) => escape::extend_string(out, text),
            (Self::Delimited(dialect), Value::Null) if dialect.nulls => out.extend(HIVE_NULL),
            (Self::Delimited(_), Value::Null) => {}
            (Self::Packed, Value::Null) => out.extend(&PACKED_NULL.to_le_bytes()),
            (Self::Raw | Self::Native, Value::Null) => {}
            (_, Value::Json(text)) if text.has_any(*b"\n\r") => return self.encode_on_one_line(text, out),
            (Self::Raw | Self::Native, Value::Text(text) | Value::Json(text)) => text.append_to(out),
            (Self::Packed, Value::Text(text) | Value::Json(text)) => {
                out.extend(&(text.len() as u32).to_le_bytes());
                text.append_to(out);
            }
            (Self::Delimited(dialect), Value::Text(text) | Value::Json(text)) => {
                if dialect.nulls && *text == *HIVE_NULL {
                    return Err(Problem::Unwritable("the text \\N"));
                } else if !dialect.quoting && text.has_any(*b"\n\r") {
                    return Err(Problem::Unwritable("a line break"));
                } else if !dialect.quoting && text.has_any([dialect.delimiter.byte()]) {
                    return Err(Problem::Unwritable("the delimiter"));
                } else if dialect.quoting && text.has_any([b'\n', b'\r', b'"', dialect.delimiter.byte()]) {
                    escape::extend_quoted(out, text);
                } else {
                    text.append_to(out);
                }
            }
        }
        Ok(())
    }

    #[cold]
    fn encode_on_one_line(self, json: Text, out: &mut Buffer) -> Result<(), Problem> {
        let mut line = Buffer::default();
        escape::extend_on_one_line(&mut line, &json);
        self.encode(Value::Text((&line).into()), out)
    }
}
