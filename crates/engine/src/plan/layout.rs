//! Cuts the rows that a join writes into pieces, which come from the left and from the right in turn.
//!
//! ```text
//! 1,Ada   ,admin,  1230   \n        --replace 3=2
//! left    right    left   right
//! ```
//!
//! The delimiters between pieces and the row's end belong to the right's pieces. Those are rendered once and
//! stored in the table, while the left's pieces can mostly be copied from the input as they are.

use std::collections::HashMap;
use std::ops::Range;

use keyjoin_formats::input::OpenInput;
use keyjoin_kernel::cell::Syntax;
use keyjoin_kernel::key::{KeyColumn, KeyRules};
use keyjoin_kernel::render::{Item, Piece};
use keyjoin_kernel::splice::RowFrame;
use keyjoin_kernel::table::EntryShape;
use keyjoin_kernel::{Buffer, Column};

use super::catalog::InputColumn;
use super::chain::{Carried, ChainOutput};
use super::condition::{Condition, Term};
use super::join_plan::{Pieces, RowLayout};
use super::template::RowTemplate;
use super::typed::stand_in_keys;

/// Collects a row's pieces, and keeps left and right ones alternating.
#[derive(Default)]
struct LayoutBuilder {
    left: Pieces,
    right: Pieces,
    /// The text of each right piece for a row that matches nothing.
    blank: Vec<Buffer>,
    fallbacks: Vec<usize>,
    /// For each pair of pieces, whether it ends a piece of the entry that is handed on.
    ends_piece: Vec<bool>,
}

impl LayoutBuilder {
    fn push_left(&mut self, piece: Piece) {
        self.left.list.push(piece);
        self.right.list.push(Piece::default());
        self.blank.push(Buffer::default());
        self.ends_piece.push(false);
    }

    /// Makes sure that there is a last pair, and that more can be added to it.
    fn open_pair(&mut self) {
        if self.ends_piece.last() != Some(&false) {
            self.push_left(Piece::default());
        }
    }

    fn push_right(&mut self, piece: Piece, blank: &[u8]) {
        self.open_pair();
        if self.right.list.last().is_some_and(|last| !last.items.is_empty()) {
            self.push_left(Piece::default());
        }
        let last = self.blank.len() - 1;
        (self.right.list[last].items, self.right.list[last].syntax) = (piece.items, piece.syntax);
        self.blank[last].extend(blank);
    }

    /// Adds text that every row has.
    fn push_text(&mut self, text: &[u8]) {
        self.open_pair();
        let last = self.blank.len() - 1;
        let Piece { before, items, after, .. } = &mut self.right.list[last];
        if items.is_empty() { before } else { after }.extend(text);
        self.blank[last].extend(text);
    }

    fn end_entry_piece(&mut self) {
        self.open_pair();
        self.ends_piece.pop();
        self.ends_piece.push(true);
    }

    /// Ends a row of an output.
    fn finish_row(mut self, template: &RowTemplate) -> RowLayout {
        self.push_text(template.row_end);
        self.finish(RowFrame::new(template.syntax, template.row_end))
    }

    /// Ends a row that is handed on to the next join.
    fn finish_entry(mut self) -> RowLayout {
        let frame = RowFrame::of_entries(std::mem::take(&mut self.ends_piece));
        self.finish(frame)
    }

    fn finish(self, frame: RowFrame) -> RowLayout {
        let Self { left, right, blank, fallbacks, .. } = self;
        RowLayout { left, right, blank: EntryShape::constant_entry(&blank), fallbacks, frame }
    }
}

/// The layout of rows that are one piece of the scanned row.
pub(super) fn of_one_piece(piece: Piece, template: &RowTemplate) -> RowLayout {
    let mut layout = LayoutBuilder::default();
    layout.push_left(piece);
    layout.finish_row(template)
}

/// Makes the layouts of one join.
pub(super) struct JoinLayouts<'a> {
    /// The join's index. Its right side is input `join + 1`.
    pub join: usize,
    pub inputs: &'a [OpenInput],
    pub outputs: &'a [ChainOutput<'a>],
    pub conditions: &'a [Condition],
    /// What the join before has handed on, with the index of each piece. It is empty for the first join.
    pub incoming: HashMap<Carried, usize>,
}

impl JoinLayouts<'_> {
    /// The layout of the rows of an output that have a left row.
    pub fn rows(&self, output: usize) -> RowLayout {
        let (template, mut layout) = (&self.outputs[output].template, LayoutBuilder::default());
        self.push_columns(&mut layout, output, 0..template.columns.list.len());
        layout.finish_row(template)
    }

    /// The piece that writes a whole row of an output for a right row that has no left row.
    pub fn right_only_piece(&self, template: &RowTemplate, columns: Range<usize>) -> Piece {
        let keys = self.conditions[self.join].keys().map(|term| (term.left.clone(), term.right.clone()));
        let keys: Vec<_> = match template.syntax {
            Syntax::Packed => keys.map(|(left, right)| stand_in_keys(&left, &right, self.inputs)).collect(),
            _ => keys.map(|(left, right)| (left, right.column)).collect(),
        };
        template.right_only_piece(columns, self.join + 1, &keys)
    }

    /// The layout of the rows with a left row that this join hands on.
    pub fn handed_on(&self, outgoing: &[Carried]) -> RowLayout {
        let mut layout = LayoutBuilder::default();
        for carried in outgoing {
            match *carried {
                Carried::Columns { output, ref columns } => {
                    self.push_columns(&mut layout, output, columns.clone())
                }
                Carried::Fallback { output, column } => layout.push_left(self.fallback_piece(output, column)),
                Carried::Key { join, term } => {
                    let term = &self.conditions[join].terms[term];
                    if term.left.input == self.join + 1 {
                        let piece = layout.right.derive(carried_key(term, &term.left));
                        layout.push_right(piece, b"");
                    } else {
                        let piece = self.incoming_piece(carried);
                        let piece =
                            piece.unwrap_or_else(|| layout.left.derive(carried_key(term, &term.left)));
                        layout.push_left(piece);
                    }
                }
            }
            layout.end_entry_piece();
        }
        layout.finish_entry()
    }

    /// The layout of the rows without a left row that this join hands on.
    pub fn right_only_handed_on(&self, outgoing: &[Carried]) -> RowLayout {
        let mut layout = LayoutBuilder::default();
        for carried in outgoing {
            let piece = match *carried {
                Carried::Columns { output, ref columns } => {
                    self.right_only_piece(&self.outputs[output].template, columns.clone())
                }
                Carried::Fallback { output, column } => {
                    self.outputs[output].template.missing_fallback_piece(column)
                }
                Carried::Key { join, term } => {
                    let term = &self.conditions[join].terms[term];
                    let own = Some(&term.left).filter(|left| left.input == self.join + 1);
                    let source = own.or_else(|| self.conditions[self.join].stand_in(&term.left));
                    source.map_or_else(Piece::default, |source| layout.left.derive(carried_key(term, source)))
                }
            };
            layout.push_left(piece);
            layout.end_entry_piece();
        }
        layout.finish_entry()
    }

    /// How the left column of one of this join's terms is read.
    pub fn left_key(&self, term: usize) -> KeyColumn {
        let own = &self.conditions[self.join].terms[term];
        let key = own.key_column(&own.left);
        let Some(&piece) = self.incoming.get(&Carried::Key { join: self.join, term }) else { return key };
        // A carried key is canonical already. `numeric` leaves it so, and tells messages how to spell it.
        let KeyRules { match_empty, numeric, .. } = key.rules;
        let rules = KeyRules { exact: true, match_empty, numeric, ..KeyRules::default() };
        KeyColumn { column: Column::of_piece(piece), rules }
    }

    fn incoming_piece(&self, carried: &Carried) -> Option<Piece> {
        let items = vec![Item::ready_piece(*self.incoming.get(carried)?)];
        Some(Piece { items, ..Piece::default() })
    }

    fn fallback_piece(&self, output: usize, column: usize) -> Piece {
        self.incoming_piece(&Carried::Fallback { output, column })
            .unwrap_or_else(|| self.outputs[output].template.fallback_piece(column))
    }

    /// Adds the pieces of some neighbouring columns of an output.
    fn push_columns(&self, layout: &mut LayoutBuilder, output: usize, columns: Range<usize>) {
        let template = &self.outputs[output].template;
        let list = &template.columns.list[columns.clone()];
        let is_right = |input: usize| input == self.join + 1;
        // A JSON record is copied even if its sample showed no members.
        if self.join == 0
            && template.columns.keeps_record_order
            && list.first().is_none_or(|first| is_right(first.source.input))
        {
            layout.push_left(template.first_piece(0..0, 0));
        }
        // A column with a fallback ends its run, since a left piece must follow it.
        let runs = list.chunk_by(|a, b| {
            is_right(a.source.input) == is_right(b.source.input)
                && !(is_right(a.source.input) && a.fallback.is_some())
        });
        let mut start = columns.start;
        for run in runs {
            let (own, last) = (start..start + run.len(), &run[run.len() - 1]);
            if start > columns.start {
                layout.push_text(&template.delimiter());
            }
            start = own.end;
            if !is_right(last.source.input) {
                let piece = self.incoming_piece(&Carried::Columns { output, columns: own.clone() });
                layout.push_left(piece.unwrap_or_else(|| template.first_piece(own, 0)));
                continue;
            }
            layout.push_right(template.right_piece(own.clone()), &template.blank(own));
            if last.fallback.is_some() {
                layout.fallbacks.push(layout.left.list.len());
                layout.push_left(self.fallback_piece(output, start - 1));
            }
        }
    }
}

/// How a key is computed for a later join. An empty key stays empty, so that the later join can treat it like the
/// key of a row that is missing altogether.
fn carried_key(term: &Term, source: &InputColumn) -> KeyColumn {
    let mut key = term.key_column(source);
    key.rules.match_empty = false;
    key
}
