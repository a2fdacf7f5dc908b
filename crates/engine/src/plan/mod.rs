//! Resolves the options against the inputs' columns: which are the keys, and what each output row is made of.

mod columns;
mod custom;
mod format;
mod keys;
mod layout;
mod lookup;
mod parquet;
mod shuffle;
mod step;

use keyjoin_kernel::cell::Syntax;
use keyjoin_kernel::key::{EMPTY_KEY, KeyReader, TimeKind};
use keyjoin_kernel::render::Piece;
use keyjoin_kernel::table::{Keep, Shape};
use keyjoin_kernel::{Buffer, Column};

use self::columns::Columns;
pub(crate) use self::custom::CustomPlan;
pub(crate) use self::format::{OutputFormat, check_extension};
pub(crate) use self::layout::Layout;
use self::layout::{Layouts, Sides};
use self::lookup::Lookup;
pub(crate) use self::parquet::ParquetPlan;
pub(crate) use self::step::Step;
use crate::How;
use crate::budget::Budget;
use crate::context::Context;
use crate::error::Result;
use crate::input::Input;

pub(crate) struct Plan {
    pub how: How,
    pub left_keys: KeyReader,
    pub build: Build,
    /// The left and the right name of each part of the key, and of the as-of column.
    pub key_names: Vec<(String, String)>,
    pub time_names: Option<(String, String)>,
    pub main: OutputPlan,
    pub unmatched_left: Option<OutputPlan>,
    pub unmatched_right: Option<OutputPlan>,
    /// The name that each of the main output's columns from the right has there.
    pub right_names: Vec<String>,
    pub custom: Option<CustomPlan>,
}

/// How rows become a table's entries.
pub(crate) struct Build {
    pub keys: KeyReader,
    pub pieces: Vec<Piece>,
    /// The syntax of each piece.
    pub syntaxes: Vec<Syntax>,
    pub shape: Shape,
    pub keep: Keep,
    /// The fill, if the left's key may hold it. No right key may, or a missing value would match.
    pub refused_key: Option<Buffer>,
    /// About what share of a row's bytes an entry holds.
    pub share: f64,
}

/// One output's format and rows.
pub(crate) struct OutputPlan {
    pub format: OutputFormat,
    pub names: Vec<String>,
    /// Whether the names are worth a header.
    pub named: bool,
    /// The rows that come of the left input or, in a file of unmatched right rows, of the right.
    pub layout: Layout,
    /// The rows that have no left row, in a join that writes them.
    pub right_only: Option<Layout>,
    pub parquet: Option<ParquetPlan>,
}

/// The formats of a join's outputs.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub(crate) struct Formats {
    pub main: OutputFormat,
    pub unmatched_left: Option<OutputFormat>,
    pub unmatched_right: Option<OutputFormat>,
}

impl Plan {
    /// Plans a join. It tells the inputs which columns it reads and which late names would make it wrong, and
    /// takes the memory that their formats need from the budget.
    pub fn new(
        step: &Step,
        formats: Formats,
        left: &mut Input,
        right: &mut Input,
        context: &mut Context,
    ) -> Result<Self> {
        let (how, mut budget) = (step.right.how, context.budget.clone());
        let (mut left, mut right) = (Lookup::new(left, context), Lookup::new(right, context));
        let keys = keys::resolve(step, &mut left, &mut right, context.hasher)?;
        let pairs: Vec<(Column, Column)> =
            keys.left.columns.iter().cloned().zip(keys.right.columns.iter().cloned()).collect();
        let columns = columns::choose(&step.columns, how, &formats.main, &pairs, &mut left, &mut right)?;
        let sides = Sides { left: left.input, right: right.input };
        parquet::require_memory(&columns, [&keys.left, &keys.right], &formats, sides, &mut budget)?;
        let main = OutputPlan::new(
            &columns,
            formats.main,
            sides,
            how,
            step.columns.fill.as_deref(),
            &pairs,
            &mut budget,
        )?;
        let mut as_read = |format: Option<OutputFormat>, lookup: &mut Lookup| {
            let plan = format.map(|format| {
                let columns = columns::as_read(&format, lookup);
                let sides = Sides { left: lookup.input, right: lookup.input };
                OutputPlan::new(&columns, format, sides, How::Anti, None, &[], &mut budget)
            });
            plan.transpose()
        };
        let (unmatched_left, unmatched_right) =
            (as_read(formats.unmatched_left, &mut left)?, as_read(formats.unmatched_right, &mut right)?);
        let numbered = main.right_only.is_some() || unmatched_right.is_some() || step.time.is_some();
        let right_names = &right.input.schema.names;
        let may_be_filled = keys
            .left
            .columns
            .iter()
            .flat_map(Column::sources)
            .any(|column| left.input.schema.filled.get(column) == Some(&true));
        let refused_key = step
            .columns
            .fill
            .as_ref()
            .filter(|_| may_be_filled)
            .map(|fill| keys.left.rules.canonical(fill.trim()));
        let mut plan = Self {
            custom: None,
            how,
            left_keys: keys.left,
            build: Build {
                keys: keys.right,
                pieces: main.layout.right.clone(),
                syntaxes: vec![main.layout.syntax; main.layout.right.len()],
                shape: Shape { pieces: main.layout.right.len(), numbered, timed: step.time.is_some() },
                keep: keys.keep,
                refused_key: refused_key.filter(|key| !key.is_empty() && key[..] != [EMPTY_KEY]),
                share: ((columns.right().count() + pairs.len()) as f64 / right_names.len().max(1) as f64)
                    .min(1.0),
            },
            key_names: keys.names,
            time_names: keys.time_names,
            right_names: columns
                .right()
                .filter_map(|output| right_names.get(output.column.index?).cloned())
                .collect(),
            main,
            unmatched_left,
            unmatched_right,
        };
        if let Some(custom) = step.custom {
            plan.customise(custom, left.input, right.input, context)?;
        }
        let left_layouts = [Some(&plan.main), plan.unmatched_left.as_ref()]
            .into_iter()
            .flatten()
            .map(|output| &output.layout);
        left.finish(
            columns_read(&plan.left_keys, left_layouts.flat_map(|layout| &layout.left)),
            &mut budget,
        )?;
        let right_pieces = plan.right_layouts().flat_map(|layout| &layout.left).chain(&plan.build.pieces);
        right.finish(columns_read(&plan.build.keys, right_pieces), &mut budget)?;
        context.budget = budget;
        Ok(plan)
    }

    /// The layouts of rows that a second scan of the right input writes.
    fn right_layouts(&self) -> impl Iterator<Item = &Layout> {
        self.main.right_only.iter().chain(self.unmatched_right.as_ref().map(|output| &output.layout))
    }

    /// What the as-of columns have turned out to hold, in an as-of join.
    pub fn time_kind(&self) -> Option<TimeKind> {
        self.left_keys.time.as_ref()?.kind.get().copied()
    }

    /// Takes the kind that another process has found for theirs.
    pub fn expect_times(&self, kind: Option<TimeKind>) {
        self.left_keys.time.as_ref().zip(kind).inspect(|(time, kind)| _ = time.kind.set(*kind));
    }

    /// Whether the right input is read a second time, for its unmatched rows.
    pub fn rescans_right(&self) -> bool {
        self.right_layouts().next().is_some()
    }
}

fn columns_read<'a>(keys: &KeyReader, pieces: impl Iterator<Item = &'a Piece>) -> Vec<usize> {
    keys.all_columns().flat_map(Column::sources).chain(pieces.flat_map(Piece::columns)).collect()
}

impl Build {
    /// A table of an input's keys alone.
    pub fn of_keys(keys: &KeyReader) -> Self {
        let keys = KeyReader { time: None, ..keys.clone() };
        Self {
            keys,
            pieces: Vec::new(),
            syntaxes: Vec::new(),
            shape: Shape::bare(0),
            keep: Keep::Any,
            refused_key: None,
            share: 0.25,
        }
    }
}

impl OutputPlan {
    fn new(
        columns: &Columns,
        format: OutputFormat,
        sides: Sides,
        how: How,
        fill: Option<&str>,
        keys: &[(Column, Column)],
        budget: &mut Budget,
    ) -> Result<Self> {
        let layouts = Layouts::new(&format, fill, sides)?;
        let parquet = (format.syntax == Syntax::Packed)
            .then(|| ParquetPlan::new(columns, sides, how, fill, format.self_contained, budget));
        let (layout, right_only) = match &parquet {
            None => (layouts.joined(columns), layouts.right_only(columns, keys, false)),
            Some(parquet) => {
                let [with_left, without] = parquet.packed(columns, sides);
                (
                    layouts.joined(&with_left),
                    layouts.right_only(&without, &parquet::packed_keys(keys, sides), parquet.left.is_some()),
                )
            }
        };
        Ok(Self {
            names: columns.list.iter().map(|column| column.name.clone()).collect(),
            named: sides.left.schema.named || sides.right.schema.named || columns.renamed,
            right_only: how.keeps_right().then_some(right_only),
            format,
            layout,
            parquet,
        })
    }
}
