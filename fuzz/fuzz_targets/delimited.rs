//! Compares the delimited scanner with the `csv` crate, and with itself when the text is cut into chunks.
#![no_main]

use std::collections::BTreeMap;

use keyjoin_fuzz::{Reader, read_csv};
use keyjoin_kernel::cell::Dialect;
use keyjoin_kernel::scan::delimited::DelimitedScanner;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [shape, flags, step, enough, text @ ..] = data else { return };
    let flag = |bit: u8| flags >> bit & 1 == 1;
    let (delimiter, width) = (b",\t;\x01"[usize::from(shape % 4)], usize::from(shape / 4 % 4) + 1);
    let dialect = Dialect {
        delimiter: delimiter.try_into().unwrap(),
        spaced: flag(0),
        quoting: !flag(1),
        nulls: flag(1) && flag(2),
    };
    let (pad_rows, key) = (flag(3), if flag(4) { vec![width - 1, 0] } else { vec![width - 1] });
    let reader = Reader {
        scanner: &DelimitedScanner::new(dialect, width, pad_rows),
        width,
        key: key.iter().map(|&column| column.into()).collect(),
        exact: flag(5),
        lenient: flag(6),
    };
    let found = reader.read(text, usize::from(*step) + 1, usize::from(*enough) + 1);

    let fits = |row: &Vec<_>| row.len() == width || (pad_rows && row.len() < width);
    let Some(rows) = reference(text, dialect).filter(|rows| rows.iter().all(fits)) else {
        assert!(found.is_err() || (reader.lenient && !found.unwrap().rejects.is_empty()));
        return;
    };
    let table = found.unwrap();
    assert_eq!((table.rows.len(), table.rejects.len()), (rows.len(), 0));
    for (row, mut values) in table.rows.iter().zip(rows) {
        values.resize(width, Some(String::new()));
        let parts: Vec<_> = key.iter().map(|&column| values[column].as_deref()).collect();
        assert_eq!(row.key, reader.key_of(&parts));
        row.assert_delimited(&values);
        let members: BTreeMap<usize, Option<String>> = serde_json::from_str(row.json()).unwrap();
        assert_eq!(members.into_values().collect::<Vec<_>>(), values);
    }
});

/// The values of the rows that are not blank, or `None` if the text is malformed.
fn reference(text: &[u8], dialect: Dialect) -> Option<Vec<Vec<Option<String>>>> {
    str::from_utf8(text).ok()?;
    let (mut rest, mut rows) = (text, Vec::new());
    while !rest.is_empty() {
        let (line, len) = first_line(rest, dialect)?;
        let is_spaces = rest[..len].iter().all(|byte| b" \t".contains(byte));
        rows.extend(read_csv(&line, dialect).into_iter().filter(|_| !is_spaces));
        rest = rest.get(len + 1..).unwrap_or_default();
    }
    rows.retain(|row| !row.iter().all(String::is_empty));
    let value = |cell: String| (!dialect.nulls || cell != "\\N").then_some(cell);
    Some(rows.into_iter().map(|row| row.into_iter().map(value).collect()).collect())
}

/// Returns the first record without the spaces that belong to its delimiters, and the record's original length. Returns
/// `None` for bad quoting, which must be detected here because the `csv` crate accepts it.
fn first_line(text: &[u8], dialect: Dialect) -> Option<(Vec<u8>, usize)> {
    let ends_cell =
        |at: usize| text.get(at).is_none_or(|byte| [b'\n', b'\r', dialect.delimiter.byte()].contains(byte));
    let (mut line, mut at) = (Vec::new(), 0);
    loop {
        let start = at;
        while dialect.quoting && text.get(at) == Some(&b'"') {
            at += 2 + text[at + 1..].iter().position(|&byte| byte == b'"')?;
        }
        if at > start && !ends_cell(at) {
            return None;
        }
        at = (at..).find(|&at| ends_cell(at))?;
        line.extend(&text[start..at]);
        if text.get(at) != Some(&dialect.delimiter.byte()) {
            return Some((line, at));
        }
        line.push(dialect.delimiter.byte());
        at += 1 + usize::from(dialect.spaced && text.get(at + 1) == Some(&b' '));
    }
}
