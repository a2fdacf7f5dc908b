//! The left side streams past a table of the whole right side.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use keyjoin_kernel::key::Keys;
use keyjoin_kernel::table::{Found, Table};

use super::left_rows::{self, LeftRows};
use super::load::Sizes;
use super::{Join, Outcome};
use crate::context::Context;
use crate::error::Result;
use crate::input::{Input, Pass};

#[derive(Default)]
struct Scratch {
    keys: Keys,
    found: Vec<Found>,
    rows: left_rows::Scratch,
}

impl Join<'_> {
    pub(super) fn map_side(
        &self,
        table: &Table,
        sizes: Sizes,
        left: &Input,
        right: &Input,
        outcome: &mut Outcome,
        context: &Context,
    ) -> Result<()> {
        let (left_rows, empty_keys) = (LeftRows::new(self, context), AtomicU64::new(0));
        let pass =
            Pass { growth: self.growth(left, sizes, table.keys()), ..self.first_pass(context, "joining") };
        let scanned = left.scan(pass, |Scratch { keys, found, rows }: &mut Scratch, visit| {
            self.plan.left_keys.read(visit.batch, keys)?;
            empty_keys.fetch_add(keys.empty(), Relaxed);
            table.probe(visit.batch.text.padded(), &keys.spans, &keys.hashes, found);
            let mut rows = left_rows.begin(&visit, rows);
            rows.take(visit.batch, 0, found, table)?;
            rows.finish()
        })?;
        left_rows.finish(scanned, empty_keys.into_inner(), outcome);
        outcome.census.add_table(table, &context.hasher, context.budget.threads)?;

        self.write_unmatched_right(right, outcome, context, |keys: &mut Keys, visit, fates| {
            self.plan.right_keys.read(visit.batch, keys)?;
            table.judge(
                visit.batch.text.padded(),
                &keys.spans,
                &keys.hashes,
                |row| visit.first_row + row as u64,
                fates,
            );
            Ok(())
        })
    }
}
