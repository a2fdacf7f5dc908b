//! Resolves the options against the inputs' columns: which are the keys, and what each output row is made of.

mod columns;
mod format;
mod layout;
mod lookup;

use keyjoin_kernel::key::{KeyReader, KeyRules};
use keyjoin_kernel::table::{self, Shape};

pub(crate) use self::format::OutputFormat;
pub(crate) use self::layout::Layout;
use self::layout::Layouts;
use self::lookup::Lookup;
use crate::context::Context;
use crate::error::Result;
use crate::input::Input;
use crate::input::names::Name;
use crate::{How, Keep, Options};

pub(crate) struct Plan {
    pub how: How,
    pub keep: table::Keep,
    pub left_keys: KeyReader,
    pub right_keys: KeyReader,
    /// The left and the right name of each part of the key.
    pub key_names: Vec<(String, String)>,
    pub format: OutputFormat,
    pub names: Vec<String>,
    /// Whether the names are worth a header.
    pub named: bool,
    /// Rows that have a left row.
    pub layout: Layout,
    /// Rows that have none, in a join that writes them.
    pub right_only: Option<Layout>,
    /// About what share of a right row's bytes a table must hold.
    pub right_share: f64,
}

impl Plan {
    /// Plans a join on `keys`, and tells the inputs which late names would make the plan wrong.
    pub fn new(
        options: &Options,
        keys: &[(Name, Name)],
        format: OutputFormat,
        left: &mut Input,
        right: &mut Input,
        context: &Context,
    ) -> Result<Self> {
        let how = options.right.how;
        let (mut left, mut right) = (Lookup::new(left, context), Lookup::new(right, context));
        let (mut key_pairs, mut key_names) = (Vec::new(), Vec::new());
        for (left_name, right_name) in keys {
            let (left_key, right_key) = (left.find(left_name)?, right.find(right_name)?);
            key_pairs.push((left_key.column, right_key.column));
            key_names.push((left_key.name, right_key.name));
        }
        let columns =
            columns::choose(&options.columns, how, format.syntax, &key_pairs, &mut left, &mut right)?;
        let layouts =
            Layouts::new(&columns, &format, options.columns.fill.as_deref(), left.input, right.input)?;
        let reader =
            |columns| KeyReader { columns, rules: KeyRules { exact: options.exact }, hasher: context.hasher };
        let (left_columns, right_columns) = key_pairs.iter().cloned().unzip();
        let right_columns_held = columns.right().count() + keys.len();
        let plan = Self {
            how,
            keep: match (options.keep, how) {
                (Some(Keep::First), _) => table::Keep::First,
                (Some(Keep::Last), _) => table::Keep::Last,
                (None, How::Semi | How::Anti) => table::Keep::Any,
                (None, _) => table::Keep::All,
            },
            left_keys: reader(left_columns),
            right_keys: reader(right_columns),
            key_names,
            named: left.input.schema.named || right.input.schema.named || columns.renamed,
            layout: layouts.joined(),
            right_only: how.keeps_right().then(|| layouts.right_only(&key_pairs)),
            right_share: (right_columns_held as f64 / right.input.schema.names.len().max(1) as f64).min(1.0),
            names: columns.list.iter().map(|column| column.name.clone()).collect(),
            format,
        };
        left.finish()?;
        right.finish()?;
        Ok(plan)
    }

    /// Whether the right input is read a second time, for its unmatched rows.
    pub fn rescans_right(&self) -> bool {
        self.right_only.is_some()
    }

    /// The shape of the right side's entries.
    pub fn shape(&self) -> Shape {
        Shape { pieces: self.layout.right.len(), numbered: self.rescans_right() }
    }
}

impl How {
    pub(crate) fn keeps_right(self) -> bool {
        matches!(self, Self::Right | Self::Full)
    }

    pub(crate) fn keeps_unmatched_left(self) -> bool {
        matches!(self, Self::Left | Self::Full | Self::Anti)
    }

    pub(crate) fn writes_right_columns(self) -> bool {
        !matches!(self, Self::Semi | Self::Anti)
    }
}
