//! Scans the right side into a table, and into partitions on disk from the moment that the table is full.

use keyjoin_kernel::Buffer;
use keyjoin_kernel::key::{KeyFilter, Keys};
use keyjoin_kernel::render::Rendered;
use keyjoin_kernel::table::{Loaded, Loader, NewEntries, Region};

use super::reduce::{Partition, Partitioner};
use super::{Forecast, Join, region};
use crate::context::Context;
use crate::error::Result;
use crate::input::{Input, Scanned};
use crate::parallel::Turnstile;
use crate::{Error, Strategy};

/// The right side's rows.
pub(super) enum Right {
    Table(Region, Loaded),
    Partitions(Vec<Partition>),
}

/// How large the entries are.
#[derive(Clone, Copy, Default)]
pub(super) struct Sizes {
    pub rows: u64,
    pub bytes: u64,
    pub largest: usize,
}

impl Sizes {
    pub fn mean(self) -> usize {
        (self.bytes / self.rows.max(1)) as usize
    }
}

pub(super) struct LoadedRight {
    pub right: Right,
    pub scanned: Scanned,
    pub empty_keys: u64,
    pub sizes: Sizes,
    pub first_key: Option<Buffer>,
}

/// What the batches add to, in order.
struct Store<'r> {
    loader: Loader<'r>,
    /// Takes every row after the first that the table had no room for.
    overflow: Option<Partitioner>,
    empty_keys: u64,
    sizes: Sizes,
    first_key: Option<Buffer>,
}

#[derive(Default)]
struct Scratch {
    keys: Keys,
    rows: Vec<u32>,
    rendered: Vec<Rendered>,
    entries: Buffer,
}

impl Join<'_> {
    pub(super) fn load(
        &self,
        input: &Input,
        filter: Option<&KeyFilter>,
        forecast: &Forecast,
        context: &Context,
    ) -> Result<LoadedRight> {
        let (plan, budget) = (self.plan, &context.budget);
        let (pieces, shape) = (&plan.layout.right, plan.shape());
        let starts_in_memory = forecast.strategy == Strategy::MapSide;
        let mut region = region(if starts_in_memory { budget.table } else { 0 })?;
        let partitioner = || Partitioner::for_table_of(forecast.table_bytes, shape, context);
        let store = Turnstile::new(Store {
            loader: Loader::new(&mut region),
            overflow: if starts_in_memory { None } else { Some(partitioner()?) },
            empty_keys: 0,
            sizes: Sizes::default(),
            first_key: None,
        });
        let overhead: usize = pieces.iter().map(|piece| piece.overhead() + 16).sum();
        let step = (budget.step() / overhead).max(1);
        let spilling = std::sync::atomic::AtomicBool::new(!starts_in_memory);

        let scanned = input.scan(self.first_pass(context, "loading"), |scratch: &mut Scratch, visit| {
            let Scratch { keys, rows, rendered, entries } = scratch;
            plan.right_keys.read(visit.batch, keys)?;
            let batch = &*visit.batch;
            let empty_keys = keys.select(rows, |hash| filter.is_none_or(|filter| filter.may_hold(hash)));
            rendered.resize_with(pieces.len(), Rendered::default);
            let mut turn = None;
            let steps = rows.len().div_ceil(step).max(1);
            for index in 0..steps {
                let rows = &rows[index * step..rows.len().min((index + 1) * step)];
                for (rendered, piece) in rendered.iter_mut().zip(pieces) {
                    rendered.render(batch, rows, piece, plan.layout.syntax)?;
                }
                let first_number = shape.numbered.then_some(visit.first_row);
                let new = NewEntries { batch, keys, rows, pieces, rendered, first_number };
                let (bytes, largest) = (new.size(), new.largest());
                // Encoding before the turn keeps the turn short.
                let encoded = spilling.load(std::sync::atomic::Ordering::Relaxed);
                if encoded {
                    new.write_to(entries);
                }

                let mut store = turn.take().map_or_else(|| store.wait(visit.ticket), Ok)?;
                let Sizes { rows: all_rows, bytes: all_bytes, largest: largest_so_far } = store.sizes;
                store.sizes = Sizes {
                    rows: all_rows + rows.len() as u64,
                    bytes: all_bytes + bytes as u64,
                    largest: largest_so_far.max(largest),
                };
                let in_table = store.overflow.is_none() && !rows.is_empty();
                let reserved = if in_table { store.loader.reserve(bytes, rows.len()) } else { None };
                if in_table && reserved.is_none() {
                    if self.options.strategy == Some(Strategy::MapSide) {
                        let reason = Forecast::too_large(input, budget);
                        return Err(Error::Memory(format!(
                            "{reason}; raise --memory, or drop --strategy map-side"
                        ))
                        .into());
                    }
                    store.overflow = Some(partitioner()?);
                    spilling.store(true, std::sync::atomic::Ordering::Relaxed);
                }
                if let Some(partitioner) = &mut store.overflow {
                    if !encoded {
                        new.write_to(entries);
                    }
                    partitioner.add(entries.padded(), entries.len())?;
                }
                if index + 1 < steps {
                    turn = Some(store);
                } else {
                    store.empty_keys += empty_keys;
                    if visit.first_row == 0 && input.may_have_header {
                        store.first_key =
                            keys.spans.first().map(|key| Buffer::from(&batch.text[key.range()]));
                    }
                    store.pass();
                }
                if let Some(reserved) = reserved {
                    reserved.write(&new);
                }
            }
            Ok(())
        })?;

        let Store { loader, overflow, empty_keys, sizes, first_key } = store.into_inner();
        let loaded = loader.finish();
        let right = match overflow {
            None => Right::Table(region, loaded),
            Some(later) => Right::Partitions(later.finish_after(loaded.blocks(&region))?),
        };
        Ok(LoadedRight { right, scanned, empty_keys, sizes, first_key })
    }
}
