//! Writes the right rows that matched nothing, in a second scan. So they cost no memory, and keep their order.

use keyjoin_kernel::table::{Fate, Found};

use super::emit::{self, Wanted};
use super::{Join, Work, check_rescan};
use crate::error::Result;
use crate::input::{Pass, Visit};

#[derive(Default)]
struct Scratch<S> {
    own: S,
    fates: Vec<Fate>,
    found: Vec<Found>,
    routes: [emit::Scratch; 2],
}

impl Join<'_> {
    /// `judge` fills its last argument, which has a place for each of the batch's rows, with their fates.
    pub(super) fn write_unmatched_right<S: Default + Send>(
        &self,
        Work { right, context, outcome, .. }: Work,
        judge: impl Fn(&mut S, &mut Visit, &mut [Fate]) -> Result<()> + Sync,
    ) -> Result<()> {
        if !self.plan.rescans_right() || outcome.census.matched == outcome.right.rows {
            return Ok(());
        }
        let main = self.plan.main.right_only.as_ref().map(|layout| self.route(layout, self.sink, context));
        let aside = self
            .plan
            .unmatched_right
            .as_ref()
            .zip(self.unmatched_right)
            .map(|(plan, sink)| self.route(&plan.layout, sink, context));
        let pass = Pass::new(context, "writing the unmatched rows of");
        let scanned =
            right.scan(pass, |Scratch { own, fates, found, routes }: &mut Scratch<S>, mut visit| {
                fates.clear();
                fates.resize(visit.batch.rows(), Fate::LeftOver);
                judge(own, &mut visit, fates)?;
                // A row that `--keep` has set aside counts as unmatched, but the join does not write it.
                for ((route, takes_set_aside), scratch) in
                    [(&main, false), (&aside, true)].into_iter().zip(routes)
                {
                    let Some(route) = route else { continue };
                    let is_written =
                        |fate: Fate| fate == Fate::LeftOver || (fate == Fate::SetAside && takes_set_aside);
                    found.clear();
                    found.extend(
                        fates
                            .iter()
                            .map(|&fate| if is_written(fate) { Found::NOTHING } else { Found::one(0) }),
                    );
                    let mut writer = route.begin(visit.ticket, scratch);
                    writer.write(visit.batch, 0, found, Wanted::Unmatched, &())?;
                    writer.finish()?;
                }
                Ok(())
            })?;
        outcome.rows_out += main.map_or(0, |route| route.rows_out());
        check_rescan(right, &outcome.right, &scanned)
    }
}
