//! What another process needs, beside an input's first files, to open it with the same outcome.

use keyjoin_kernel::Path;
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::Result;
use keyjoin_runtime::side::Side;
use keyjoin_storage::read::Listing;
use serde::{Deserialize, Serialize};

use super::names::ColumnName;
use super::{OpenInput, Source, text};
use crate::options::ReadOptions;

/// What has been found out by reading more of an input than its start.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LearntFacts {
    /// What its columns hold, if its parts are workbooks' sheets that were written out as CSV.
    pub(super) workbook_columns: Option<Vec<text::WorkbookColumn>>,
    /// All the names of its JSON.
    pub(super) names: Option<Vec<String>>,
    /// Paths that were searched for, and whether any record has each.
    pub(super) paths: Vec<(Path, bool)>,
}

impl OpenInput {
    /// Opening goes by this many of its first parts, and by one more if that is given.
    pub fn telling_parts(&self) -> (usize, Option<usize>) {
        let (first, largest) = match &self.source {
            Source::Text(text) => (text.sampled_part, None),
            Source::Parquet(parquet) => parquet.files.telling_parts(),
            Source::Shuffled(_) | Source::Joined(_) => (0, None),
        };
        // The part after the first tells that there are several.
        ((first + 2).min(self.listing.parts.len()), largest)
    }

    /// Opens an input again, of which `listing` has the telling parts.
    pub fn reopen(
        side: Side,
        listing: Listing,
        (options, key): (&ReadOptions, &[ColumnName]),
        findings: &LearntFacts,
        context: &mut Context,
    ) -> Result<Self> {
        let mut input = if findings.workbook_columns.is_some() {
            let opened = text::open_sheets(side, &listing, options, key, context)?;
            Self::new(side, listing, opened)
        } else {
            Self::open(side, listing, options, key, context)?
        };
        findings.names.clone().map_or(Ok(()), |names| input.learn(names, context))?;
        Ok(Self { findings: findings.clone(), ..input })
    }
}
