//! Writes the right rows that matched nothing, in a second scan. So they cost no memory, and keep their order.

use keyjoin_kernel::table::{Fate, Found};

use super::emit::{self, Route};
use super::{Join, Outcome, check_rescan};
use crate::context::Context;
use crate::error::Result;
use crate::input::{Input, Pass, Visit};

#[derive(Default)]
struct Scratch<S> {
    own: S,
    fates: Vec<Fate>,
    main: emit::Scratch,
}

impl Join<'_> {
    /// `judge` fills its last argument, which has a place for each of the batch's rows, with their fates.
    pub(super) fn write_unmatched_right<S: Default + Send>(
        &self,
        right: &Input,
        outcome: &mut Outcome,
        context: &Context,
        judge: impl Fn(&mut S, &mut Visit, &mut [Fate]) -> Result<()> + Sync,
    ) -> Result<()> {
        let Some(layout) =
            self.plan.right_only.as_ref().filter(|_| outcome.census.tally.matched < outcome.right.rows)
        else {
            return Ok(());
        };
        let route = Route::new(layout, self.sink, !self.options.unordered, &context.budget);
        let pass = Pass::new(context, "writing the unmatched rows of");
        let scanned = right.scan(pass, |Scratch { own, fates, main }: &mut Scratch<S>, mut visit| {
            fates.clear();
            fates.resize(visit.batch.rows(), Fate::LeftOver);
            judge(own, &mut visit, fates)?;
            let mut writer = route.begin(visit.ticket, main);
            writer.write(
                visit.batch,
                0,
                fates.iter().map(|&fate| (Found::NOTHING, fate == Fate::LeftOver)),
                &(),
            )?;
            writer.finish()
        })?;
        outcome.rows_out += route.rows_out();
        check_rescan(right, outcome.right, scanned)
    }
}
