//! The output of an earlier join as the left input of the next. Nothing about it needs detecting.

use std::sync::Arc;

use keyjoin_kernel::Batch;
use keyjoin_kernel::scan::Scanner;
use keyjoin_kernel::scan::delimited::DelimitedScanner;
use keyjoin_kernel::scan::json::{Framing, JsonScanner};
use keyjoin_storage::read::Part;

use super::decode::Text;
use super::{Reader, Records, TextInput};
use crate::context::Context;
use crate::error::Result;
use crate::input::open::Opened;
use crate::input::{Kind, Sample, Source, Traits};

struct JoinedReader(Arc<dyn Scanner>);

impl Reader for JoinedReader {
    fn open(&self, _part: &Part, text: Text, _context: &Context) -> Result<Option<Records>> {
        Ok(Some(Records { text, start: 0, line: 1, skipped: 0, scanner: self.0.clone(), order: None }))
    }
}

pub(in crate::input) fn open_joined(kind: Kind, names: Vec<String>, sample: Sample) -> Opened {
    let scanner: Arc<dyn Scanner> = match kind {
        Kind::Delimited(dialect) => {
            Arc::new(DelimitedScanner::new(dialect, names.len(), false).keeping_blank_rows())
        }
        _ => Arc::new(JsonScanner::new(Framing::Lines, &names)),
    };
    let text = TextInput {
        reader: Box::new(JoinedReader(scanner)),
        encoding: None,
        sampled: Batch::default(),
        sampled_part: 0,
    };
    Opened {
        kind,
        names,
        named: true,
        sample,
        traits: Traits::default(),
        source: Source::Text(Box::new(text)),
    }
}
