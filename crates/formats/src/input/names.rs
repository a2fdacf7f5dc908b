//! How the user refers to columns: by name or position, in lists, with double quotes where needed.

use std::collections::HashMap;

use keyjoin_runtime::error::{Result, bad_data, usage};
use keyjoin_runtime::words::{listed, quoted};
use keyjoin_storage::read::Part;

/// A reference to a column, as the user typed it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ColumnName {
    /// A name.
    Text(String),
    /// A position, counted from 1.
    Position(usize),
}

impl ColumnName {
    /// Parses a name or a position. An error message names the `option` that it came from.
    pub fn parse(typed: &str, option: &str) -> Result<Self> {
        let typed = typed.trim();
        if typed.is_empty() {
            return usage(format!("{option}: a column's name is missing"));
        } else if !typed.bytes().all(|byte| byte.is_ascii_digit()) {
            return Ok(Self::Text(unquoted(typed)));
        }
        match typed.parse() {
            Ok(position @ 1..) => Ok(Self::Position(position)),
            _ => usage(format!(
                "{option}: {typed} is no position, as those count from 1; if it is a name, write it as '\"{typed}\"'"
            )),
        }
    }

    /// The name, unless this is a position.
    pub fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }
}

/// A name without the double quotes around it.
pub fn unquoted(typed: &str) -> String {
    let typed = typed.trim();
    let inner = typed.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    inner.map_or_else(|| typed.to_owned(), |inner| inner.replace("\"\"", "\""))
}

/// Splits at each `separator` that is outside double quotes.
pub fn split<'a>(text: &'a str, separator: &str, option: &str) -> Result<Vec<&'a str>> {
    let (mut pieces, mut start, mut inside) = (Vec::new(), 0, false);
    for (at, character) in text.char_indices() {
        inside ^= character == '"';
        let here = text.get(at..at + separator.len());
        if !inside && at >= start && here.is_some_and(|here| here.eq_ignore_ascii_case(separator)) {
            pieces.push(&text[start..at]);
            start = at + separator.len();
        }
    }
    if inside {
        return usage(format!("{option}: a double quote is not closed in {}", quoted(text)));
    }
    pieces.push(&text[start..]);
    Ok(pieces)
}

/// Parses `a,b=c` into left and right names; a lone name stands for both.
pub fn pairs(text: &str, option: &str) -> Result<Vec<(ColumnName, ColumnName)>> {
    let pair = |item: &str| match split(item, "=", option)?[..] {
        [both] => Ok((ColumnName::parse(both, option)?, ColumnName::parse(both, option)?)),
        [left, right] => Ok((ColumnName::parse(left, option)?, ColumnName::parse(right, option)?)),
        _ => usage(format!(
            "{option}: {} has more than one `=`; put a name that holds one in double quotes",
            quoted(item)
        )),
    };
    split(text, ",", option)?.into_iter().map(pair).collect()
}

/// Whether two names are the same but for case and surrounding spaces.
pub fn alike(a: &str, b: &str) -> bool {
    a.trim().chars().flat_map(char::to_lowercase).eq(b.trim().chars().flat_map(char::to_lowercase))
}

/// The positions of `name` among `names`. If there is no exact match, the names that are [`alike`] count.
pub fn positions<T: AsRef<str>>(names: &[T], name: &str) -> Vec<usize> {
    let those = |same: fn(&str, &str) -> bool| -> Vec<usize> {
        (0..names.len()).filter(|&index| same(names[index].as_ref(), name)).collect()
    };
    Some(those(|a, b| a == b)).filter(|exact| !exact.is_empty()).unwrap_or_else(|| those(alike))
}

/// Finds each of the `wanted` columns among a part's `own` columns. Returns `None` if both are in the same order.
/// `first` is the name of the part that the wanted columns come from.
pub(crate) fn align(
    part: &Part,
    own: &[String],
    first: &str,
    wanted: &[String],
) -> Result<Option<Vec<usize>>> {
    if wanted == own {
        return Ok(None);
    }
    // Exact matches are made first, so that a loose match cannot take a column that another name matches exactly.
    let mut order = vec![None; wanted.len()];
    let mut unused: Vec<usize> = (0..own.len()).collect();
    for spelling in [str::to_owned, |name: &str| name.trim().to_lowercase()] as [fn(&str) -> String; 2] {
        let mut by_name: HashMap<String, Vec<usize>> = HashMap::new();
        unused
            .drain(..)
            .rev()
            .for_each(|index| by_name.entry(spelling(&own[index])).or_default().push(index));
        for (place, name) in order.iter_mut().zip(wanted).filter(|(place, _)| place.is_none()) {
            *place = by_name.get_mut(&spelling(name)).and_then(Vec::pop);
        }
        unused.extend(by_name.into_values().flatten());
        unused.sort_unstable();
    }
    match order.into_iter().collect::<Option<Vec<usize>>>() {
        Some(order) if unused.is_empty() => Ok(Some(order)),
        _ => bad_data(format!(
            "{}: its columns ({}) differ from those of {first} ({})",
            part.name(),
            listed(own),
            listed(wanted)
        )),
    }
}
