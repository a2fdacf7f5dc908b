//! The user's mapper or reducer, and the options that a join must have to run it.

use keyjoin_formats::options::Destination;
use keyjoin_runtime::error::{Result, usage};

use super::out::{CallResult, Out};
use super::row::{Key, Row, Rows};
use crate::options::{How, Options};

pub(crate) type Mapper<'a> = &'a (dyn Fn(Row, Rows, &mut Out) -> CallResult + Sync);
pub(crate) type Reducer<'a> = &'a (dyn Fn(Key, Rows, Rows, &mut Out) -> CallResult + Sync);

/// A mapper or a reducer. Several threads call it at once.
#[derive(Clone, Copy)]
pub enum Logic<'a> {
    /// A mapper, which is called for each left row with its matches.
    Map(Mapper<'a>),
    /// A reducer, which is called for each key with its left rows and its right rows.
    Reduce(Reducer<'a>),
}

/// The user's logic, with the header of its output.
#[derive(Clone, Copy)]
pub struct Custom<'a> {
    /// The mapper or the reducer.
    pub logic: Logic<'a>,
    /// The names of the columns that it writes. If this is empty, the output has no header.
    pub header: &'a [String],
}

impl Logic<'_> {
    /// Checks the `given` options, and returns those of a join that gives the logic every column of every left row.
    pub(crate) fn options(self, given: &Options) -> Result<Options> {
        let [right] = &given.rights[..] else { return usage("a mapper or a reducer takes one right input") };
        let columns = &given.columns;
        let chooses_rows = given.keep.is_some() || right.as_of.is_some();
        let has_checks =
            given.validate.is_some() || right.unmatched_left.is_some() || right.unmatched_right.is_some();
        if given.cluster.is_some() {
            return usage("a mapper or a reducer runs on this machine, not on a cluster");
        } else if let Destination::Batches(_) = given.output.destination {
            return usage("a mapper or a reducer writes lines, not record batches");
        } else if right.how != How::default()
            || [&columns.select, &columns.replace, &columns.fill, &columns.indicator]
                .iter()
                .any(|option| option.is_some())
        {
            return usage(
                "a mapper or a reducer chooses its own rows and columns, so how, select, replace, fill and indicator do not apply",
            );
        } else if matches!(self, Self::Reduce(_))
            && (chooses_rows || has_checks || given.strategy == Some(crate::options::Strategy::MapSide))
        {
            return usage(
                "a reducer runs reduce-side and sees all rows, so keep, as-of, validate and files of unmatched rows do not apply",
            );
        }
        let mut options = given.clone();
        options.rights[0].how = How::Left;
        Ok(options)
    }
}
