//! Tables in memory, and their text.

use std::fs;
use std::path::Path;

use fastrand::Rng;
use keyjoin_engine::options::{How, Options, Right};
use keyjoin_formats::options::{Format, Source};
use keyjoin_runtime::progress::Progress;

use crate::compare::Reading;

#[derive(Clone, Debug, PartialEq)]
pub enum Cell {
    Text(String),
    /// A JSON value other than a string or null, as written.
    Json(String),
    Null,
    /// The text of `--fill`. It is written, but as a key it is null.
    Filled(String),
    /// A joined cell that came from a right input. As a later key, it obeys that input's options.
    FromRight(Box<Cell>, Reading),
}

impl Cell {
    /// What it is in CSV.
    pub fn text(&self) -> &str {
        match self {
            Self::Text(text) | Self::Json(text) | Self::Filled(text) => text,
            Self::Null => "",
            Self::FromRight(cell, _) => cell.text(),
        }
    }

    /// Its text as a key, and the options for reading that. `usual` are those of its side's first input.
    pub fn as_key<'a>(&'a self, usual: &'a Reading) -> (&'a str, &'a Reading) {
        match self {
            Self::Filled(_) => ("", usual),
            Self::FromRight(cell, own) => (cell.text(), own),
            _ => (self.text(), usual),
        }
    }

    fn is_null(&self) -> bool {
        if let Self::FromRight(cell, _) = self { cell.is_null() } else { *self == Self::Null }
    }

    fn json(&self) -> String {
        match self {
            Self::FromRight(cell, _) => cell.json(),
            Self::Text(text) | Self::Filled(text) => serde_json::to_string(text).unwrap(),
            Self::Json(json) => json.clone(),
            Self::Null => "null".to_owned(),
        }
    }
}

/// Names and cells. A JSON row has its own order, and may lack some.
#[derive(Clone, Debug, Default)]
pub struct Row(pub Vec<(String, Cell)>);

impl Row {
    pub fn get(&self, name: &str) -> Option<&Cell> {
        self.0.iter().find(|(own, _)| own == name).map(|(_, cell)| cell)
    }

    pub fn text(&self, name: &str) -> &str {
        self.get(name).map_or("", Cell::text)
    }

    pub fn json(&self) -> String {
        let members: Vec<String> =
            self.0.iter().map(|(name, cell)| format!("\"{name}\":{}", cell.json())).collect();
        format!("{{{}}}", members.join(","))
    }

    /// The row as Parquet holds it when it is made from text: a string or null in every column.
    pub fn as_strings(&self, names: &[String]) -> Self {
        let cell = |name| match self.get(name).filter(|cell| !cell.is_null()) {
            None => Cell::Null,
            Some(cell) => Cell::Text(cell.text().to_owned()),
        };
        Self(names.iter().map(|name| (name.clone(), cell(name))).collect())
    }
}

/// Rewrites a table that has a column `name` in another format, by an anti join with no rows.
pub fn convert(from: &Path, name: &str, to: &Path, format: Format) {
    let folder = tempfile::tempdir().unwrap();
    let nothing = folder.path().join("nothing.csv");
    fs::write(&nothing, "nothing\n").unwrap();
    let (source, on) = (Source::Path(nothing), Some(format!("{name}=nothing")));
    let rights = vec![Right { source, on, how: How::Anti, ..Right::default() }];
    let mut options = Options {
        left: Source::Path(from.into()),
        rights,
        threads: Some(1),
        memory: Some(64 << 20),
        ..Options::default()
    };
    options.output.destination = keyjoin_formats::options::Destination::Path(folder.path().join("converted"));
    options.output.format = Some(format);
    keyjoin_engine::run_locally(&options, &Progress::default())
        .unwrap_or_else(|error| panic!("{from:?}: {error}"));
    fs::copy(options.output.destination.path().unwrap(), to).unwrap();
}

#[derive(Clone, Debug)]
pub struct Table {
    pub format: Format,
    pub names: Vec<String>,
    pub rows: Vec<Row>,
}

impl Table {
    /// Saves the table as one file or as a directory of parts, and returns how many blank lines it got.
    pub fn save(&self, path: &Path, rng: &mut Rng) -> u64 {
        let mut blank_lines = 0;
        if rng.u8(..3) > 0 {
            self.write(path, &self.names, &self.rows, &mut blank_lines, rng);
            return blank_lines;
        }
        fs::create_dir(path).unwrap();
        fs::write(path.join("_SUCCESS"), "").unwrap();
        let (mut names, mut rest) = (self.names.clone(), &self.rows[..]);
        for number in 0.. {
            let rows = rest.split_off(..rng.usize(1..=1 + self.rows.len() / 2).min(rest.len())).unwrap();
            self.write(&path.join(format!("part-{number:04}")), &names, rows, &mut blank_lines, rng);
            if rest.is_empty() {
                break;
            } else if rng.bool() {
                fs::write(path.join(format!("part-{number:04}-empty")), "").unwrap();
                rng.shuffle(&mut names);
            }
        }
        blank_lines
    }

    fn write(&self, path: &Path, names: &[String], rows: &[Row], blank_lines: &mut u64, rng: &mut Rng) {
        if self.format != Format::Parquet {
            return fs::write(path, self.text(names, rows, blank_lines, rng)).unwrap();
        }
        // JSON has nulls, but only CSV has columns without rows.
        let lines: String = rows.iter().map(|row| row.as_strings(names).json() + "\n").collect();
        fs::write(path, if rows.is_empty() { names.join(",") } else { lines }).unwrap();
        convert(path, &names[0], path, Format::Parquet);
    }

    fn text(&self, names: &[String], rows: &[Row], blank_lines: &mut u64, rng: &mut Rng) -> String {
        let is_csv = self.format == Format::Csv;
        let mut lines = Vec::from_iter(is_csv.then(|| names.join(",")));
        for row in rows {
            let cell = |name: &String| match row.text(name) {
                text if text.contains([',', '"', '\n', '\r']) || rng.u8(..8) == 0 => {
                    format!("\"{}\"", text.replace('"', "\"\""))
                }
                text => text.to_owned(),
            };
            lines.push(if is_csv {
                names.iter().map(cell).collect::<Vec<_>>().join(",")
            } else {
                row.json()
            });
            if rng.u8(..20) == 0 {
                lines.push(" ".to_owned());
                *blank_lines += 1;
            }
        }
        let line_end = rng.choice(["\n", "\n", "\r\n", "\r"]).unwrap();
        lines.join(line_end) + if rng.bool() { line_end } else { "" }
    }
}
