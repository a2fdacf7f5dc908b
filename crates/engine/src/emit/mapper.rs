//! Gives each left row, with its matches, to the user's mapper.

use keyjoin_formats::output::SinkWriter;
use keyjoin_runtime::budget::Budget;
use keyjoin_runtime::error::Result;

use super::emitter::{EmitBuffers, Emitter, MatchedRows};
use crate::custom::{Mapper, Out, Row};
use crate::plan::CustomPlan;

pub(crate) struct MapperEmitter<'a> {
    pub mapper: Mapper<'a>,
    pub plan: &'a CustomPlan<'a>,
    pub budget: &'a Budget,
}

impl Emitter for MapperEmitter<'_> {
    fn emit(&self, all: MatchedRows, buffers: &mut EmitBuffers, writer: &mut SinkWriter) -> Result<u64> {
        let (MatchedRows { batch, first, matches, store }, EmitBuffers { out, rows, rendered, .. }) =
            (all, buffers);
        let ([left, right], pieces) = (&self.plan.schemas, &self.plan.left.pieces);
        let mut write = |text: &[u8], end| writer.write(&[text], end);
        let (mut out, step) =
            (Out::new(out, left.syntax, &mut write, self.budget), pieces.rows_at_once(self.budget));
        for (first, matches) in (first as u32..).step_by(step).zip(matches.chunks(step)) {
            rows.splice(.., first..first + matches.len() as u32);
            pieces.render(batch, rows, rendered, self.budget.written_record)?;
            for (index, own) in matches.iter().enumerate() {
                let row = Row::new(left, [0, 1].map(|piece| rendered[piece].get(batch, index)));
                out.call(|out, failure| {
                    let matches = match own.as_list() {
                        Some(list) => right.rows(store.iter_list(list), failure),
                        None => {
                            right.lone_row(own.as_one().map(|offset| &store.entries()[offset..]), failure)
                        }
                    };
                    (self.mapper)(row, matches, out)
                })?;
            }
        }
        Ok(out.rows())
    }
}
