//! Compares the JSON scanner with `serde_json`, and with itself when the text is cut into chunks.
#![no_main]

use keyjoin_fuzz::{Reader, Row};
use keyjoin_kernel::scan::json::{Framing, JsonScanner};
use keyjoin_kernel::{Column, MAX_DEPTH, Path, Problem};
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

const NAMES: [&str; 3] = ["a", "b", "c"];

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [framing, flags, step, enough, text @ ..] = data else { return };
    let flag = |bit: u8| flags >> bit & 1 == 1;
    let framing = [Framing::Lines, Framing::Array, Framing::Sequence][usize::from(framing % 3)];
    let nested = Column { index: None, path: Some(Path { head: 1, steps: vec!["a".to_owned()] }) };
    let reader = Reader {
        scanner: &JsonScanner::new(framing, &NAMES.map(str::to_owned)),
        width: NAMES.len(),
        key: if flag(0) { vec![0.into(), nested] } else { vec![0.into()] },
        exact: flag(1),
        lenient: flag(2),
    };
    let found = reader.read(text, usize::from(*step) + 1, usize::from(*enough) + 1);

    let Some(records) = reference(text, framing) else {
        assert!(found.is_err() || (reader.lenient && !found.unwrap().rejects.is_empty()));
        return;
    };
    let table = match found {
        Err(Problem::TooDeep) => {
            return assert!(text.iter().filter(|byte| b"[{".contains(byte)).count() > MAX_DEPTH);
        }
        Err(Problem::RepeatedMember(_)) => {
            return assert!(records.iter().any(|record| key_values(&reader, record).is_none()));
        }
        found => found.unwrap(),
    };
    assert_eq!((table.rows.len(), table.rejects.len()), (records.len(), 0));
    for (row, record) in table.rows.iter().zip(records) {
        assert_eq!(row.offset, record.as_ptr() as usize - text.as_ptr() as usize);
        check(&reader, row, record);
    }
});

fn check(reader: &Reader, row: &Row, record: &str) {
    let parts = key_values(reader, record).expect("a repeated key is refused");
    if let Ok(parts) = parts.into_iter().map(text_of).collect::<Result<Vec<_>, _>>() {
        assert_eq!(row.key, reader.key_of(&parts.iter().map(Option::as_deref).collect::<Vec<_>>()));
    }
    let Some(values) = NAMES.iter().map(|name| member(record, name)).collect::<Option<Vec<_>>>() else {
        return assert!(row.lines.iter().all(Result::is_err));
    };
    let written: Vec<_> = values.iter().map(|value| value.map(on_one_line)).collect();
    for (column, value) in written.iter().enumerate() {
        assert_eq!(member(row.json(), &column.to_string()), Some(value.as_deref()));
    }
    serde_json::from_str::<&RawValue>(row.json()).unwrap();
    match written.iter().map(|value| text_of(value.as_deref())).collect::<Result<Vec<_>, _>>() {
        Ok(texts) => row.assert_delimited(&texts),
        // A string holds half of a surrogate pair, which delimited output cannot represent.
        Err(_) => assert!(row.lines[..3].iter().all(|line| matches!(line, Err(Problem::Unwritable(_))))),
    }
}

/// The text of each record, or `None` if the text is malformed.
fn reference(text: &[u8], framing: Framing) -> Option<Vec<&str>> {
    let text = str::from_utf8(text).ok()?;
    let records: Result<Vec<&RawValue>, _> = match framing {
        Framing::Lines => {
            let lines = text.split(['\n', '\r']).filter(|line| !line.trim_matches([' ', '\t']).is_empty());
            lines.map(serde_json::from_str).collect()
        }
        Framing::Array => serde_json::from_str(text),
        Framing::Sequence => serde_json::Deserializer::from_str(text).into_iter().collect(),
    };
    records.ok()?.into_iter().map(|record| record.get().starts_with('{').then_some(record.get())).collect()
}

/// The values of the key's columns, or `None` if the record has one of them twice.
fn key_values<'a>(reader: &Reader, record: &'a str) -> Option<Vec<Option<&'a str>>> {
    let value = |column: &Column| match column.path {
        None => member(record, "a"),
        Some(_) => member(member(record, "b")?.unwrap_or_default(), "a"),
    };
    reader.key.iter().map(value).collect()
}

/// The text of the member `name` of `value`. The result is `Some(None)` if `value` is not an object or lacks the
/// member, and `None` if it has the member twice.
fn member<'a>(value: &'a str, name: &str) -> Option<Option<&'a str>> {
    struct Named<'n>(&'n str);

    impl<'a> Visitor<'a> for Named<'_> {
        type Value = Vec<&'a str>;

        fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
            formatter.write_str("an object")
        }

        fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> Result<Self::Value, M::Error> {
            let mut values = Vec::new();
            while let Some((name, value)) = map.next_entry::<&RawValue, &RawValue>()? {
                if serde_json::from_str::<String>(name.get()).is_ok_and(|name| name == self.0) {
                    values.push(value.get());
                }
            }
            Ok(values)
        }
    }

    if !value.starts_with('{') {
        return Some(None);
    }
    let values = serde_json::Deserializer::from_str(value).deserialize_map(Named(name)).unwrap();
    (values.len() < 2).then(|| values.first().copied())
}

/// Decodes a JSON string, and returns `None` for null. Any other value is returned as it is written.
fn text_of(value: Option<&str>) -> serde_json::Result<Option<String>> {
    match value {
        None | Some("null") => Ok(None),
        Some(string) if string.starts_with('"') => serde_json::from_str(string),
        Some(other) => Ok(Some(other.to_owned())),
    }
}

fn on_one_line(value: &str) -> String {
    value.split(['\n', '\r']).map(str::trim_ascii_start).collect()
}
