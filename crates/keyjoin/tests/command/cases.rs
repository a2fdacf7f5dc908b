//! Runs the cases in `tests/cases/`: a TOML file for each topic, and in it a table for each [`Case`].

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use crate::folder::{Ended, Folder, MODES};

macro_rules! topics {
    ($($topic:ident),*) => {
        $(#[test]
        fn $topic() {
            run_topic(stringify!($topic));
        })*

        #[test]
        fn every_file_is_a_topic() {
            let files = std::fs::read_dir(DIRECTORY).unwrap().count();
            assert_eq!(files, [$(stringify!($topic)),*].len(), "add the new file to `topics!`");
        }
    };
}

topics!(
    as_of,
    chained_keys,
    chains,
    checks,
    columns,
    command,
    dialects,
    directories,
    encodings,
    faults,
    formats,
    headers,
    json,
    keys,
    kinds,
    output_names,
    partitions,
    places,
    relaxed,
    replace,
    table_folders,
    times,
    warnings
);

const DIRECTORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases");

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    args: String,
    /// Run it as it is, and not under each of [`MODES`].
    #[serde(default)]
    once: bool,
    /// What the folder holds before the run, besides the files in the topic's table `shared`.
    #[serde(default)]
    files: BTreeMap<String, File>,
    #[serde(default)]
    stdin: String,
    #[serde(default)]
    status: i32,
    /// Standard output, compared cell by cell.
    csv: Option<String>,
    /// The delimiter of `csv`, if not a comma.
    delimiter: Option<char>,
    /// Standard output, compared but for the white space between tokens within a line.
    jsonl: Option<String>,
    /// Standard output, byte for byte.
    stdout: Option<String>,
    /// Words that standard output holds.
    #[serde(default)]
    prints: Vec<String>,
    /// Words that standard error holds.
    #[serde(default)]
    says: Vec<String>,
    /// Standard error is empty.
    #[serde(default)]
    silent: bool,
    /// Members that `report.json` holds.
    report: Option<Value>,
    /// Files after the run, byte for byte.
    #[serde(default)]
    leaves: BTreeMap<String, String>,
    /// Files that do not exist after the run.
    #[serde(default)]
    absent: Vec<String>,
}

#[derive(Deserialize)]
struct Topic {
    #[serde(default)]
    shared: BTreeMap<String, File>,
    #[serde(flatten)]
    cases: BTreeMap<String, Case>,
}

#[derive(Deserialize)]
#[serde(untagged, deny_unknown_fields)]
enum File {
    Text(String),
    Stored { text: String, encoding: Option<String>, codec: Option<String> },
}

impl File {
    fn bytes(&self) -> Vec<u8> {
        match self {
            Self::Text(text) => text.clone().into_bytes(),
            Self::Stored { text, encoding, codec } => {
                let bytes = encode(text, encoding.as_deref().unwrap_or("utf-8"));
                codec.as_deref().map(|codec| compress(&bytes, codec)).unwrap_or(bytes)
            }
        }
    }
}

fn encode(text: &str, encoding: &str) -> Vec<u8> {
    match encoding {
        "utf-16le" => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        "utf-16be" => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        label => encoding_rs::Encoding::for_label(label.as_bytes()).unwrap().encode(text).0.into_owned(),
    }
}

fn compress(bytes: &[u8], codec: &str) -> Vec<u8> {
    // Each encoder finishes its stream when it is dropped.
    let mut out = Vec::new();
    let mut encoder: Box<dyn Write> = match codec {
        "gzip" => Box::new(flate2::write::GzEncoder::new(&mut out, Default::default())),
        "gzip-members" => return bytes.chunks(5).flat_map(|chunk| compress(chunk, "gzip")).collect(),
        "gzip-cut-short" => return compress(bytes, "gzip").split_last_chunk::<12>().unwrap().0.to_vec(),
        "zlib" => Box::new(flate2::write::ZlibEncoder::new(&mut out, Default::default())),
        "bzip2" => Box::new(bzip2::write::BzEncoder::new(&mut out, Default::default())),
        "xz" => Box::new(liblzma::write::XzEncoder::new(&mut out, 1)),
        "zstd" => Box::new(zstd::Encoder::new(&mut out, 1).unwrap().auto_finish()),
        "hadoop-snappy" => return hadoop_blocks(bytes, |len| vec![len, (len - 1) << 2]),
        "hadoop-lz4" => return hadoop_blocks(bytes, |len| vec![len << 4]),
        _ => panic!("no codec is named {codec}"),
    };
    encoder.write_all(bytes).unwrap();
    drop(encoder);
    out
}

/// Hadoop's framing of short blocks, each stored as one literal after the codec's `prefix` for its length.
fn hadoop_blocks(bytes: &[u8], prefix: fn(u8) -> Vec<u8>) -> Vec<u8> {
    let block = |plain: &[u8]| {
        let stored = [&prefix(plain.len() as u8), plain].concat();
        [&(plain.len() as u32).to_be_bytes()[..], &(stored.len() as u32).to_be_bytes(), &stored].concat()
    };
    bytes.chunks(10).flat_map(block).collect()
}

fn run_topic(name: &str) {
    let text = std::fs::read_to_string(Path::new(DIRECTORY).join(format!("{name}.toml"))).unwrap();
    let topic: Topic = toml::from_str(&text).unwrap_or_else(|error| panic!("{name}.toml: {error}"));
    let failure =
        |(name, case): (&String, &Case)| Some(format!("[{name}] {}", case.run(&topic.shared).err()?));
    let failures: Vec<String> = topic.cases.iter().filter_map(failure).collect();
    assert!(failures.is_empty(), "{name}.toml:\n{}", failures.join("\n\n"));
}

fn require(holds: bool, complaint: impl Into<String>) -> Result<(), String> {
    if holds { Ok(()) } else { Err(complaint.into()) }
}

impl Case {
    fn run(&self, shared: &BTreeMap<String, File>) -> Result<(), String> {
        let has_output = self.csv.is_some() || self.jsonl.is_some() || self.stdout.is_some();
        let has_words = !self.prints.is_empty() || !self.says.is_empty();
        require(
            has_output || has_words || self.report.is_some() || !self.leaves.is_empty(),
            "expects nothing",
        )?;
        let mut first_stdout = None;
        for mode in &MODES[..if self.once { 1 } else { MODES.len() }] {
            let files = shared.iter().chain(&self.files);
            let folder = files.fold(Folder::new(), |folder, (name, file)| folder.with(name, file.bytes()));
            let args = format!("{} {mode}", self.args);
            let ended = folder.run_with_stdin(&args, &self.stdin);
            let is_same =
                self.status != 0 || *first_stdout.get_or_insert(ended.stdout.clone()) == ended.stdout;
            self.check_streams(&ended)
                .and_then(|()| self.check_files(&folder))
                .and(require(is_same, "the strategies disagree"))
                .map_err(|complaint| format!("keyjoin {args}\n  {complaint}\n  {ended:?}"))?;
        }
        Ok(())
    }

    fn check_streams(&self, Ended { status, stdout, stderr }: &Ended) -> Result<(), String> {
        require(*status == Some(self.status), format!("expected status {}", self.status))?;
        require(
            !stdout.ends_with("\r\n") && !stdout.starts_with('\u{feff}'),
            "expected LF and no byte-order mark",
        )?;
        require(!self.silent || stderr.is_empty(), "expected silence")?;
        let delimiter = self.delimiter.unwrap_or(',') as u8;
        if let Some(csv) = &self.csv {
            require(cells(stdout, delimiter) == cells(csv, delimiter), format!("expected {csv:?}"))?;
        }
        if let Some(jsonl) = &self.jsonl {
            require(tokens(stdout) == tokens(jsonl), format!("expected {jsonl:?}"))?;
        }
        if let Some(exact) = &self.stdout {
            require(stdout == exact, format!("expected {exact:?}"))?;
        }
        for (stream, phrases) in [(stdout, &self.prints), (stderr, &self.says)] {
            phrases
                .iter()
                .try_for_each(|words| require(stream.contains(words), format!("expected {words:?}")))?;
        }
        Ok(())
    }

    fn check_files(&self, folder: &Folder) -> Result<(), String> {
        let read = |name: &str| {
            std::fs::read_to_string(folder.path(name)).map_err(|error| format!("{name}: {error}"))
        };
        for (name, text) in &self.leaves {
            let found = read(name)?;
            require(found == *text, format!("{name} holds {found:?}"))?;
        }
        self.absent
            .iter()
            .try_for_each(|name| require(!folder.path(name).exists(), format!("{name} exists")))?;
        let Some(wanted) = &self.report else { return Ok(()) };
        let report = serde_json::from_str(&read("report.json")?).map_err(|error| error.to_string())?;
        require(includes(&report, wanted), format!("the report is {report}"))
    }
}

fn cells(text: &str, delimiter: u8) -> Vec<csv::StringRecord> {
    let mut builder = csv::ReaderBuilder::new();
    let reader = builder.has_headers(false).flexible(true).delimiter(delimiter).from_reader(text.as_bytes());
    reader.into_records().map(Result::unwrap).collect()
}

/// Each line of JSON without the white space outside its strings. Order, repeats and spellings remain.
fn tokens(text: &str) -> Vec<String> {
    let (mut in_string, mut escaped) = (false, false);
    let mut matters = |character: &char| {
        in_string ^= *character == '"' && !escaped;
        escaped = *character == '\\' && !escaped;
        in_string || !character.is_ascii_whitespace()
    };
    text.lines().map(|line| line.chars().filter(&mut matters).collect()).collect()
}

fn includes(found: &Value, wanted: &Value) -> bool {
    match (found, wanted) {
        (_, Value::Object(members)) => members.iter().all(|(name, value)| includes(&found[name], value)),
        (Value::Array(found), Value::Array(wanted)) => {
            found.len() == wanted.len()
                && found.iter().zip(wanted).all(|(found, wanted)| includes(found, wanted))
        }
        _ => found == wanted,
    }
}
