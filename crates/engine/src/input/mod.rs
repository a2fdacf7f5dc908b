//! One side of a join: its parts, their format and columns, and a parallel scan of their records.

mod chunks;
mod delimited;
mod detect;
mod faults;
mod json;
pub(crate) mod names;
mod scan;
mod survey;
mod text;

use std::sync::Arc;

use keyjoin_kernel::cell::Dialect;
use keyjoin_kernel::scan::Scanner;
use keyjoin_kernel::{Batch, Origin};
use keyjoin_storage::read::{Listing, Part};

pub(crate) use self::scan::{Pass, Scanned, Visit};
pub(crate) use self::survey::Watch;
use self::text::Text;
use crate::context::Context;
use crate::error::{Result, bad_data};
use crate::words::listed;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    Left,
    Right,
}

impl Side {
    pub fn name(self) -> &'static str {
        if self == Self::Left { "left" } else { "right" }
    }

    /// This side's form of an input option.
    pub fn option(self, name: &str) -> String {
        format!("--{}-{name}", self.name())
    }
}

/// What an input turned out to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Delimited(Dialect),
    JsonLines,
    JsonArray,
}

/// An input's columns.
#[derive(Clone, Debug, Default)]
pub(crate) struct Schema {
    /// The files' own columns, then those of the `key=value` folders above them.
    pub names: Vec<String>,
    /// How many are the files' own.
    pub own: usize,
    /// The names are the data's or the user's, not made up.
    pub named: bool,
    /// JSON whose later records may have other members.
    pub sampled: bool,
}

/// The first records of an input.
#[derive(Debug, Default)]
pub(crate) struct Sample {
    pub batch: Batch,
    /// The bytes that they take.
    pub bytes: usize,
    pub longest_row: usize,
    /// They are all the records there are.
    pub complete: bool,
}

impl Sample {
    pub fn row_bytes(&self) -> f64 {
        self.bytes.max(1) as f64 / self.batch.rows().max(1) as f64
    }
}

/// How the parts of one input are read. A format implements this, and the join sees only batches.
trait Reader: Send + Sync {
    /// Opens a part at its first record; none if it has nothing.
    fn open(&self, part: &Part, text: Text, context: &Context) -> Result<Option<Records>>;

    /// Replaces the files' own columns, which only a format with a sampled schema allows.
    fn learn(&mut self, _names: &[String]) {}
}

/// A part that is ready to scan.
struct Records {
    text: Text,
    /// Where in the text's head the records start, and on which line.
    start: usize,
    line: u64,
    /// Blank and title rows before them.
    skipped: u64,
    scanner: Arc<dyn Scanner>,
    /// The part's own index of each of the table's columns, if they differ.
    order: Option<Vec<usize>>,
}

pub(crate) struct Input {
    pub side: Side,
    pub listing: Listing,
    pub kind: Kind,
    pub schema: Schema,
    pub sample: Sample,
    /// How it is read, in words.
    pub description: String,
    pub had_byte_order_mark: bool,
    /// Its first row was taken for data for want of any sign.
    pub may_have_header: bool,
    /// Title rows above the first part's header.
    pub title_rows: u64,
    /// The names that must not turn up late.
    pub watch: Watch,
    /// About how many bytes of text one stored byte gives.
    expansion: u64,
    sampled_part: usize,
    encoding: &'static encoding_rs::Encoding,
    reader: Box<dyn Reader>,
}

impl Input {
    pub fn name(&self) -> &str {
        &self.listing.name
    }

    pub fn is_json(&self) -> bool {
        matches!(self.kind, Kind::JsonLines | Kind::JsonArray)
    }

    /// The bytes stored; none for a pipe.
    pub fn stored_bytes(&self) -> Option<u64> {
        self.listing.parts.iter().map(Part::size).sum()
    }

    /// About how much text it holds; none for a long pipe.
    pub fn text_bytes(&self) -> Option<u64> {
        let estimate = || Some(self.stored_bytes()? * self.expansion);
        if self.sample.complete { Some(self.sample.bytes as u64) } else { estimate() }
    }

    /// About how many rows it holds; none for a long pipe.
    pub fn estimated_rows(&self) -> Option<u64> {
        Some((self.text_bytes()? as f64 / self.sample.row_bytes()) as u64)
    }

    /// Makes sure that it can be scanned more than once.
    pub fn allow_rescans(&mut self, context: &Context) -> Result<()> {
        if self.stored_bytes().is_none() {
            context.progress.begin(format!("copying {}", self.name()), None);
        }
        Ok(self.listing.parts.iter_mut().try_for_each(|part| part.spool(&context.temp))?)
    }

    /// Sets the files' own columns. A folder adds a column unless the files have one of that name.
    fn set_columns(&mut self, own: Vec<String>) {
        self.schema.own = own.len();
        self.schema.names = own;
        for partition in self.listing.parts[0].partitions() {
            if !self.schema.names.contains(&partition.name) {
                self.schema.names.push(partition.name.clone());
            }
        }
    }

    /// Where a part has each of the table's columns; nothing if it has just those, in order.
    fn origins(&self, part: &Part, order: Option<&[usize]>) -> Result<Vec<Origin>> {
        let first = &self.listing.parts[0];
        let folders =
            |part: &Part| part.partitions().iter().map(|folder| folder.name.clone()).collect::<Vec<_>>();
        if folders(part) != folders(first) {
            let (these, those) = (listed(&folders(part)), listed(&folders(first)));
            return bad_data(format!(
                "{}: its key=value folders ({these}) differ from those of {} ({those})",
                part.name(),
                first.name()
            ));
        }
        let Schema { names, own, .. } = &self.schema;
        if order.is_none() && *own == names.len() {
            return Ok(Vec::new());
        }
        let constant = |name: &String| {
            let value = part
                .partitions()
                .iter()
                .rfind(|folder| folder.name == *name)
                .and_then(|folder| folder.value.clone());
            Origin::Constant(serde_json::Value::from(value).to_string().into_bytes())
        };
        let own_origins = (0..*own).map(|column| Origin::Own(order.map_or(column, |order| order[column])));
        Ok(own_origins.chain(names[*own..].iter().map(constant)).collect())
    }
}
