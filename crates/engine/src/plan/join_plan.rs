//! The plan of one join: everything that running it needs to know.

use std::sync::Arc;

use keyjoin_formats::entries::JoinedRows;
use keyjoin_formats::input::ScanPlan;
use keyjoin_formats::open::SinkPlan;
use keyjoin_kernel::key::{KeyColumn, KeyReader, OrdinalKind, OrdinalReader};
use keyjoin_kernel::matcher::{Equality, Matcher, Selection};
use keyjoin_kernel::render::{Item, Piece, Rendered};
use keyjoin_kernel::splice::RowFrame;
use keyjoin_kernel::table::EntryShape;
use keyjoin_kernel::{Batch, Buffer, Column, Fault};
use keyjoin_runtime::budget::Budget;

use super::spec::JoinSpec;
use crate::custom::{Logic, RowSchema};
use crate::options::How;

/// The plan of one join.
pub struct JoinPlan<'a> {
    /// The options that it was made from.
    pub spec: JoinSpec<'a>,
    /// Which rows it writes.
    pub how: How,
    /// What rows are matched on, in words.
    pub condition: String,
    /// Some part of the key is binary, so no option can make more keys equal.
    pub has_binary_key: bool,
    /// Reads the keys of the left rows, which probe the table.
    pub left_keys: KeyReader,
    /// Makes the table's entries of the right rows.
    pub build: EntryPlan,
    /// The joined rows: the run's output, or the rows that are handed on to the next join.
    pub main: OutputPlan,
    /// The file of left rows that matched nothing.
    pub unmatched_left: Option<OutputPlan>,
    /// The file of right rows that matched nothing.
    pub unmatched_right: Option<OutputPlan>,
    /// The user's own logic, if that writes the main output.
    pub custom: Option<CustomPlan<'a>>,
    /// What the left rows are, if an earlier join hands them on.
    pub joined_left: Option<JoinedRows>,
    /// What scans of the left and the right input must provide.
    pub scans: [ScanPlan; 2],
    /// The join's memory, without what its formats need.
    pub budget: Budget,
}

impl JoinPlan<'_> {
    /// Whether the right input is read a second time, to write its unmatched rows.
    pub fn rescans_right(&self) -> bool {
        self.main.right_only.is_some() || self.unmatched_right.is_some()
    }

    /// Whether rows are also compared by order, as in an as-of join.
    pub fn has_ordinals(&self) -> bool {
        !self.left_keys.ordinals.columns.is_empty()
    }

    /// The kind of the ordinals that have been read, such as the times of an as-of join.
    pub fn ordinal_kind(&self) -> Option<OrdinalKind> {
        self.left_keys.ordinals.kind.get().copied()
    }

    /// Requires all ordinals to be of the kind that another process has found.
    pub fn expect_ordinals(&self, kind: Option<OrdinalKind>) {
        kind.inspect(|&kind| _ = self.left_keys.ordinals.kind.set(kind));
    }
}

/// The pieces that are rendered for each row of one input.
#[derive(Clone, Default)]
pub struct Pieces {
    /// The pieces, in order.
    pub list: Vec<Piece>,
    /// The columns that must be computed before the pieces are rendered, each with its number in the batch.
    pub derived: Vec<KeyColumn>,
}

impl Pieces {
    /// Returns a piece that writes the canonical form of a key.
    pub(super) fn derive(&mut self, key: KeyColumn) -> Piece {
        self.derived.push(key);
        Piece { items: vec![Item::Derived(self.derived.len() - 1)], ..Piece::default() }
    }

    /// Computes the derived columns of a batch.
    pub fn prepare(&self, batch: &mut Batch) -> Result<(), Fault> {
        self.derived.iter().enumerate().try_for_each(|(index, key)| key.derive(batch, index))
    }

    /// Renders each piece for some rows of a prepared batch. No row may grow past `longest` bytes.
    pub fn render(
        &self,
        batch: &Batch,
        rows: &[u32],
        rendered: &mut Vec<Rendered>,
        longest: usize,
    ) -> Result<(), Fault> {
        rendered.resize_with(self.list.len(), Rendered::default);
        rendered
            .iter_mut()
            .zip(&self.list)
            .try_for_each(|(own, piece)| own.render(batch, rows, piece, longest))
    }

    /// About how many bytes a row's rendered pieces take, beyond the row's own text.
    pub fn overhead(&self) -> usize {
        self.list.iter().map(|piece| piece.overhead() + 16).sum()
    }

    /// How many rows a thread may render at once.
    pub fn rows_at_once(&self, budget: &Budget) -> usize {
        (budget.step() / (1 + self.overhead())).max(1)
    }

    /// The input's columns that the pieces read.
    pub(super) fn columns(&self) -> impl Iterator<Item = usize> {
        let derived = self.derived.iter().map(|key| &key.column).flat_map(Column::sources);
        self.list.iter().flat_map(Piece::columns).chain(derived)
    }
}

/// How an input's rows become entries, for a table, a partition or a shuffle.
#[derive(Clone)]
pub struct EntryPlan {
    /// Reads each entry's key and ordinals.
    pub keys: KeyReader,
    /// The text that each entry holds.
    pub pieces: Pieces,
    /// Each entry holds its row's number. One that has ordinals always does.
    pub numbered: bool,
    /// The matcher that a table of these entries is probed with.
    pub matcher: Arc<dyn Matcher>,
    /// The estimated size of an entry, as a multiple of its row's size in the input.
    pub size_ratio: f64,
}

impl EntryPlan {
    /// Entries that hold a row's key and ordinals, and no text.
    pub fn of_keys(keys: &KeyReader) -> Self {
        let matcher = Arc::new(Equality(Selection::Any));
        Self { keys: keys.clone(), pieces: Pieces::default(), numbered: false, matcher, size_ratio: 0.25 }
    }

    /// Entries that hold a row's key alone.
    pub fn of_equal_keys(keys: &KeyReader) -> Self {
        Self::of_keys(&KeyReader { ordinals: OrdinalReader::default(), ..keys.clone() })
    }

    /// The shape of the entries.
    pub fn shape(&self) -> EntryShape {
        let ordinals = self.keys.ordinals.columns.len();
        EntryShape { pieces: self.pieces.list.len(), numbered: self.numbered || ordinals > 0, ordinals }
    }
}

/// How the rows of one scan are spliced.
pub struct RowLayout {
    /// The pieces from the scanned row.
    pub left: Pieces,
    /// The pieces from the row that it matches. Each follows the left piece that has the same index.
    pub right: Pieces,
    /// The entry that stands in for the match of a row that has none.
    pub blank: Buffer,
    /// The indexes of the left pieces that are written only for a row that matches nothing.
    pub fallbacks: Vec<usize>,
    /// What a row needs beyond its pieces.
    pub frame: RowFrame,
}

/// One of a join's outputs.
pub struct OutputPlan {
    /// The format that it is written in.
    pub sink: SinkPlan,
    /// The rows that come from a scan of the left input or, in a file of unmatched right rows, of the right.
    pub rows: RowLayout,
    /// The rows that have no left row, in a join that writes them.
    pub right_only: Option<RowLayout>,
}

/// What a mapper or a reducer needs. Each of its rows has two pieces: its cells, and its line in the output's format.
pub struct CustomPlan<'a> {
    pub(crate) logic: Logic<'a>,
    /// How the left rows are rendered. The right rows are the join's own entries.
    pub(crate) left: EntryPlan,
    pub(crate) schemas: [RowSchema; 2],
}
