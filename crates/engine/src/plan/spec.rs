//! The options of one join, parsed and checked without looking at any input.

use keyjoin_formats::input::names::{self, ColumnName};
use keyjoin_kernel::key::{OrdinalKind, Tolerance};
use keyjoin_runtime::error::{Result, usage};
use keyjoin_runtime::side::Side;
use keyjoin_runtime::words::quoted;

use crate::options::{How, Options, Right};

/// One join as the user has specified it. A run has one for each right input.
#[derive(Clone)]
pub struct JoinSpec<'a> {
    /// The options of the whole run.
    pub options: &'a Options,
    /// The right input, with the options that apply to it alone.
    pub right: &'a Right,
    /// The left and the right name of each column that must be equal.
    pub(super) keys: Vec<(ColumnName, ColumnName)>,
    /// The left and the right name of the time column, in an as-of join.
    pub(super) as_of: Option<(ColumnName, ColumnName)>,
    pub(super) tolerance: Option<Tolerance>,
}

impl<'a> JoinSpec<'a> {
    /// Returns the joins of a run, in order.
    pub fn all(options: &'a Options) -> Result<Vec<Self>> {
        let any_as_of = options.rights.iter().any(|right| right.as_of.is_some());
        if options.rights.is_empty() {
            return usage("a right input is missing");
        } else if !any_as_of && (options.direction.is_some() || options.tolerance.is_some()) {
            return usage("--direction and --tolerance need --asof");
        }
        options.rights.iter().map(|right| Self::new(options, right)).collect()
    }

    fn new(options: &'a Options, right: &'a Right) -> Result<Self> {
        let keys = right.on.as_deref().map_or(Ok(Vec::new()), |on| names::pairs(on, "--on"))?;
        let mut times = right.as_of.as_deref().map_or(Ok(Vec::new()), |time| names::pairs(time, "--asof"))?;
        let as_of = times.pop();
        if !times.is_empty() {
            return usage("--asof takes one column; name the others with --on");
        } else if as_of.is_some() && !matches!(right.how, How::Inner | How::Left) {
            return usage("--asof makes inner and left joins only");
        } else if as_of.is_some() && (options.keep.is_some() || options.validate.is_some()) {
            return usage("--asof chooses one right row by its time, so --keep and --validate do not apply");
        }
        let tolerance = options.tolerance.as_deref().map(|text| match Tolerance::parse(text) {
            Some(tolerance) => Ok(tolerance),
            None => usage(format!(
                "--tolerance: {} is neither a number nor a duration such as 5m, 1h30m or 2d",
                quoted(text)
            )),
        });
        Ok(Self { options, right, keys, as_of, tolerance: tolerance.transpose()? })
    }

    /// The columns of one side that rows are matched on. They help a reader to find an input's header.
    pub fn key_names(&self, side: Side) -> Vec<ColumnName> {
        let own = |(left, right): &(ColumnName, ColumnName)| {
            if side == Side::Left { left.clone() } else { right.clone() }
        };
        self.keys.iter().chain(&self.as_of).map(own).collect()
    }

    /// The side that the input with some index is on, and the names of its key in the first join that reads it.
    pub fn side_and_key(specs: &[Self], input: usize) -> (Side, Vec<ColumnName>) {
        let side = if input == 0 { Side::Left } else { Side::Right };
        (side, specs[input.saturating_sub(1)].key_names(side))
    }

    /// Checks that the tolerance suits the as-of column, whose kind is known only once a value has been read.
    pub fn check_tolerance(&self, kind: Option<OrdinalKind>) -> Result<()> {
        match (self.tolerance.filter(|tolerance| tolerance.distance > 0), kind) {
            (Some(tolerance), Some(OrdinalKind::Number)) if !tolerance.is_number => {
                usage("--asof's column holds numbers, so --tolerance must be a plain number in their unit")
            }
            (Some(tolerance), Some(kind)) if tolerance.is_number && kind != OrdinalKind::Number => {
                usage("--asof's column holds times, so --tolerance needs a unit, as in 30s, 5m or 2d")
            }
            _ => Ok(()),
        }
    }
}
