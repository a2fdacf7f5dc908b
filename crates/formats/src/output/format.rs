//! The format of an output.

use std::path::Path;
use std::sync::Arc;

use keyjoin_kernel::cell::{Delimiter, Dialect, Syntax};
use keyjoin_runtime::error::{Result, usage};
use keyjoin_runtime::words;
use keyjoin_storage::read::Codec;
use keyjoin_storage::write::{Compression, Target};

use crate::input::description::InputKind;
use crate::input::source::OpenInput;
use crate::options::output::{BatchConsumer, Destination, OutputOptions};
use crate::options::read::Format;

/// How an output is written.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct OutputFormat {
    /// The file format.
    pub format: Format,
    /// How the join must write each cell for this format.
    pub syntax: Syntax,
    /// The compression of a text file, or of the pages of a Parquet file.
    pub compression: Option<Compression>,
    /// Whether the file starts with a byte-order mark.
    pub byte_order_mark: bool,
    /// Whether each file starts with the names of the columns.
    pub header: bool,
    /// Whether rows carry all their cells, so that they can be written without access to the left input's files.
    pub self_contained: bool,
    /// The consumer of record batches, if the rows go there instead of to a Parquet file.
    #[serde(skip)]
    pub consumer: Option<Arc<dyn BatchConsumer>>,
}

impl OutputFormat {
    /// Takes the format from the options, or else from the target's name, or else from the `model` input.
    pub fn new(options: &OutputOptions, target: &Target, model: &OpenInput) -> Result<Self> {
        let path = match &options.destination {
            Destination::Writer(writer) => Some(Path::new(writer.name())),
            other => other.path().filter(|_| !target.is_directory()),
        };
        // `--to` overrules the name.
        path.filter(|_| options.format.is_none()).map_or(Ok(()), check_extension)?;
        let consumer = if let Destination::Batches(consumer) = &options.destination {
            Some(consumer.clone())
        } else {
            None
        };
        let named = consumer
            .as_ref()
            .map(|_| Format::Parquet)
            .or(options.format)
            .or_else(|| Format::by_extension(path?));
        let own = if let InputKind::Delimited(dialect) = model.kind { Some(dialect.delimiter) } else { None };
        let format = named.unwrap_or(match model.kind {
            InputKind::Delimited(Dialect { nulls: true, .. }) => Format::Hive,
            InputKind::Delimited(Dialect { delimiter: Delimiter::TAB, .. }) => Format::Tsv,
            InputKind::Delimited(_) | InputKind::Joined => Format::Csv,
            InputKind::JsonLines => Format::Jsonl,
            InputKind::JsonArray => Format::Json,
            InputKind::Parquet => Format::Parquet,
        });
        let given = options.delimiter.map(Delimiter::try_from).transpose();
        let given = given.or_else(|why| usage(format!("--output-delimiter: {why}")))?;
        let delimiter = |usual: Delimiter| {
            let kept = own.filter(|own| {
                named.is_none()
                    || (format == Format::Csv && ![Delimiter::TAB, Delimiter::CONTROL_A].contains(own))
            });
            given.or(kept).unwrap_or(usual)
        };
        let syntax = match format {
            Format::Csv => Syntax::Delimited(Dialect::csv(delimiter(Delimiter::COMMA))),
            Format::Tsv => Syntax::Delimited(Dialect::csv(delimiter(Delimiter::TAB))),
            Format::Hive => Syntax::Delimited(Dialect::hive(delimiter(Delimiter::CONTROL_A))),
            _ if options.delimiter.is_some() => {
                return usage("--output-delimiter needs delimited output; add --to csv");
            }
            Format::Jsonl | Format::Json => Syntax::Json,
            Format::Parquet => Syntax::Packed,
            Format::Xlsx => {
                return usage(format!(
                    "{}: a workbook cannot be written; a .csv file opens in any spreadsheet",
                    target.name()
                ));
            }
        };
        if format == Format::Parquet && path.and_then(Codec::by_extension).is_some() {
            return usage(format!(
                "{}: Parquet compresses its own pages; name a .parquet file, and choose the codec with --compress",
                target.name()
            ));
        } else if format == Format::Parquet && target.is_terminal() {
            return usage("Parquet is not for a terminal; name a file with -o, or say --to csv");
        }
        let is_csv = matches!(format, Format::Csv | Format::Tsv);
        Ok(Self {
            format,
            syntax,
            compression: compression(options, path, target)?,
            byte_order_mark: is_csv
                && model.notes.byte_order_mark
                && !target.is_stream()
                && !target.is_directory(),
            header: is_csv && !options.no_header,
            self_contained: consumer.is_some(),
            consumer,
        })
    }

    /// The bytes that end each row.
    pub fn row_end(&self) -> &'static [u8] {
        match self.format {
            Format::Jsonl => b"}\n",
            Format::Json => b"},\n",
            Format::Csv | Format::Tsv | Format::Hive => b"\n",
            Format::Parquet | Format::Xlsx => b"",
        }
    }

    /// The extension for the files in an output directory.
    pub fn extension(&self) -> String {
        let format = format!("{:?}", self.format).to_lowercase();
        // Parquet compresses its pages, and its name does not change.
        self.compression
            .filter(|_| self.format != Format::Parquet)
            .map_or_else(|| format.clone(), |compression| format!("{format}.{}", compression.extension()))
    }

    /// A description for the user.
    pub fn describe(&self) -> String {
        match self.syntax {
            Syntax::Delimited(dialect) => {
                format!("{}, delimiter {}", self.extension(), words::delimiter(dialect.delimiter.byte()))
            }
            _ => self.extension(),
        }
    }
}

/// Extensions of well-known formats that keyjoin does not write.
const UNWRITTEN_EXTENSIONS: &str = "\
    xls xlsx xlsm xlsb ods numbers \
    sqlite sqlite3 db db3 duckdb ddb mdb accdb dbf \
    orc avro arrow arrows feather ipc lance h5 hdf5 nc npy npz pkl pickle msgpack bson \
    rds rda rdata sav dta sas7bdat xpt \
    geojson gpkg shp xml html htm yaml yml toml pdf doc docx \
    zip tar tgz 7z rar";

/// Refuses an output whose name, such as `out.sqlite` or `out.xml.gz`, promises a format that it would not have.
pub fn check_extension(path: &Path) -> Result<()> {
    let plain = path.file_stem().filter(|_| Codec::by_extension(path).is_some()).map_or(path, Path::new);
    let extension = plain.extension().unwrap_or_default();
    let Some(known) = UNWRITTEN_EXTENSIONS.split(' ').find(|known| extension.eq_ignore_ascii_case(known))
    else {
        return Ok(());
    };
    let name = words::printable(&path.to_string_lossy());
    usage(match known {
        "xls" | "xlsx" | "xlsm" | "xlsb" | "ods" | "numbers" => {
            format!("{name}: a workbook cannot be written; a .csv file opens in any spreadsheet")
        }
        _ => format!("{name}: the .{known} format cannot be written; name a .csv, .jsonl or .parquet file"),
    })
}

/// The compression that the name or `--compress` asks for. They must agree.
fn compression(options: &OutputOptions, path: Option<&Path>, target: &Target) -> Result<Option<Compression>> {
    let by_name = match path.and_then(Codec::by_extension) {
        None => None,
        Some(Codec::Gzip) => Some(Compression::Gzip),
        Some(Codec::Zstd) => Some(Compression::Zstd),
        Some(_) => return usage(format!("{}: output can be compressed as .gz or .zst only", target.name())),
    };
    if by_name.is_some() && options.compression.is_some_and(|chosen| Some(chosen) != by_name) {
        return usage(format!("{}: its name and --compress disagree", target.name()));
    }
    Ok(options.compression.or(by_name))
}
