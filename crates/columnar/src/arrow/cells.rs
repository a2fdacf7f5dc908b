//! Collects the packed cells of one column, and turns them into an array.

use arrow_array::{Array, ArrayRef, BooleanArray, StringArray};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::Field;
use keyjoin_kernel::cell::unpack;
use keyjoin_kernel::key::{KeyRules, TimeRules};
use keyjoin_kernel::{Buffer, Span};

use super::{native, text};
use crate::error::Result;

/// Some cells of one column.
pub(crate) struct PackedCells {
    pub spans: Vec<Span>,
    is_typed: bool,
    /// The rows whose cell is text although the column has another type: a fill value, or the key of a right-only
    /// row.
    texts: Vec<usize>,
}

impl PackedCells {
    pub fn new(field: &Field) -> Self {
        Self { spans: Vec::new(), is_typed: !field.data_type().is_string(), texts: Vec::new() }
    }

    /// Adds the cell at the offset `at`, and moves `at` to the next cell.
    #[inline(always)]
    pub fn push(&mut self, rows: &[u8], at: &mut usize) {
        let (cell, is_native) = unpack(rows, *at, at).unwrap_or((Span::NULL, true));
        if self.is_typed && !is_native {
            self.texts.push(self.spans.len());
        }
        self.spans.push(cell);
    }

    /// Turns the cells into an array, and clears them. Text is converted to the column's type, and it is an error
    /// if that changes the value. Only the `fill` value may change.
    pub fn take_array(&mut self, field: &Field, rows: &Buffer, fill: Option<&str>) -> Result<ArrayRef> {
        let mut texts = vec![Span::NULL; if self.texts.is_empty() { 0 } else { self.spans.len() }];
        self.texts.drain(..).for_each(|row| std::mem::swap(&mut texts[row], &mut self.spans[row]));
        let natives = native::array(field.data_type(), rows.padded(), &self.spans)?;
        self.spans.clear();
        if texts.is_empty() {
            return Ok(natives);
        }
        let text = |cell: &Span| (*cell != Span::NULL).then(|| String::from_utf8_lossy(&rows[cell.range()]));
        let strings: StringArray = texts.iter().map(text).collect();
        let typed = cast_with_options(&strings, field.data_type(), &CastOptions::default());
        let typed = typed.unwrap_or_else(|_| arrow_array::new_null_array(field.data_type(), texts.len()));
        let (mut spelled, mut spellings) = (Buffer::default(), Vec::new());
        text::cells(field, &typed, &mut spelled, &mut spellings)?;
        for (row, cell) in texts.iter().enumerate().filter(|(_, cell)| **cell != Span::NULL) {
            let text = String::from_utf8_lossy(&rows[cell.range()]);
            // An empty key counts as null.
            let survives = typed.is_valid(row)
                && (Some(&*text) == fill || is_same_value(&text, &spelled[spellings[row].range()]));
            if !survives && !text.is_empty() {
                let (name, data_type) = (field.name(), field.data_type());
                return Err(format!("the column {name:?} is of type {data_type}, which cannot hold {text:?} unchanged; write CSV or JSON instead").into());
            }
        }
        let is_text: BooleanArray = texts.iter().map(|&cell| cell != Span::NULL).collect();
        Ok(arrow_select::zip::zip(&is_text, &typed, &natives)?)
    }
}

/// Whether a text and the spelling of what it was converted to are one value, as `7` and `7.0` are. The zeros of
/// `007` count as part of its value, since it is probably an id.
fn is_same_value(text: &str, converted: &[u8]) -> bool {
    let by_value = || {
        let rules = KeyRules { numeric: true, times: Some(TimeRules::default()), ..KeyRules::default() };
        rules.canonical(text)[..] == rules.canonical(&String::from_utf8_lossy(converted))[..]
    };
    text.as_bytes() == converted
        || (!matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..] | [b'+', ..]) && by_value())
}
