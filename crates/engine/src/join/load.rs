//! Scans an input into a table, and into partitions on disk from the moment that the table is full.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use keyjoin_kernel::Buffer;
use keyjoin_kernel::key::{KeyFilter, Keys, PART_END};
use keyjoin_kernel::render::Rendered;
use keyjoin_kernel::table::{Loaded, Loader, NewEntries, Region, Reserved};

use super::reduce::{Partition, Partitioner};
use super::region;
use super::sample::Sampler;
use super::strategy::{estimated_table, is_hopeless, too_large};
use crate::error::{Result, usage};
use crate::input::{Input, Pass, Scanned, Visit};
use crate::parallel::Turnstile;
use crate::plan::Build;
use crate::{Error, Strategy};

/// How to load an input.
pub(super) struct Loading<'a> {
    pub build: &'a Build,
    pub pass: Pass<'a>,
    /// Where rows go at first, and whether the user has said so.
    pub strategy: Strategy,
    pub forced: bool,
    /// Rows that it does not hold are dropped.
    pub filter: Option<&'a KeyFilter>,
    pub sampler: Option<&'a Sampler>,
}

/// Where an input's rows are.
pub(super) enum Stored {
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

pub(super) struct LoadedInput {
    pub stored: Stored,
    pub scanned: Scanned,
    pub empty_keys: u64,
    pub sizes: Sizes,
    /// The key of the first row, if that may be a header.
    pub first_key: Option<Buffer>,
}

/// What the batches add to, in order.
struct Store<'r> {
    loader: Loader<'r>,
    /// Takes every row from the first that the table had no room for.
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

impl<'a> Loading<'a> {
    pub fn unforced(build: &'a Build, input: &Input, pass: Pass<'a>) -> Self {
        let strategy = if is_hopeless(build, input, &pass.context.budget) {
            Strategy::ReduceSide
        } else {
            Strategy::MapSide
        };
        Self { build, pass, strategy, forced: false, filter: None, sampler: None }
    }

    pub fn run(&self, input: &Input) -> Result<LoadedInput> {
        let spilling = AtomicBool::new(self.strategy == Strategy::ReduceSide);
        let mut region = region(if spilling.load(Relaxed) { 0 } else { self.pass.context.budget.table })?;
        let store = Turnstile::new(Store {
            loader: Loader::new(&mut region, self.build.shape),
            overflow: spilling.load(Relaxed).then(|| self.partitioner(input)).transpose()?,
            empty_keys: 0,
            sizes: Sizes::default(),
            first_key: None,
        });
        let scanned = input
            .scan(self.pass, |scratch, visit| self.add_batch(input, &store, &spilling, scratch, visit))?;
        let Store { loader, overflow, empty_keys, sizes, first_key } = store.into_inner();
        let loaded = loader.finish();
        let stored = match overflow {
            None => Stored::Table(region, loaded),
            Some(later) => Stored::Partitions(later.finish_after(loaded.blocks(&region))?),
        };
        Ok(LoadedInput { stored, scanned, empty_keys, sizes, first_key })
    }

    fn partitioner(&self, input: &Input) -> Result<Partitioner> {
        Partitioner::for_table_of(estimated_table(self.build, input), self.build.shape, self.pass.context)
    }

    fn add_batch(
        &self,
        input: &Input,
        store: &Turnstile<Store>,
        spilling: &AtomicBool,
        scratch: &mut Scratch,
        visit: Visit,
    ) -> Result<()> {
        let (Scratch { keys, rows, rendered, entries }, Build { pieces, shape, syntax, .. }) =
            (scratch, self.build);
        self.build.keys.read(visit.batch, keys)?;
        let batch = &*visit.batch;
        if let Some(fill) = &self.build.refused_key
            && let Some(row) = keys.spans.iter().position(|key| {
                batch.text[key.range()].split(|&byte| byte == PART_END).any(|part| *part == fill[..])
            })
        {
            let place = (visit.place_of)(batch, row);
            return usage(format!(
                "{place}: this key is the text of --fill, so cells filled by an earlier join would match it; choose another --fill"
            ));
        }
        self.sampler.inspect(|sampler| sampler.offer(&batch.text, keys, |_| true));
        let empty_keys = keys.select(rows, |hash| self.filter.is_none_or(|filter| filter.may_hold(hash)));
        rendered.resize_with(pieces.len(), Rendered::default);
        let overhead: usize = 1 + pieces.iter().map(|piece| piece.overhead() + 16).sum::<usize>();
        let step = (self.pass.context.budget.step() / overhead).max(1);
        let (steps, mut turn) = (rows.len().div_ceil(step).max(1), None);
        for index in 0..steps {
            let rows = &rows[index * step..rows.len().min((index + 1) * step)];
            for (rendered, piece) in rendered.iter_mut().zip(pieces) {
                rendered.render(batch, rows, piece, *syntax, self.pass.context.budget.written_record)?;
            }
            let new = NewEntries {
                batch,
                keys,
                rows,
                pieces,
                rendered,
                shape: *shape,
                first_number: visit.first_row,
            };
            let sizes = Sizes { rows: rows.len() as u64, bytes: new.size() as u64, largest: new.largest() };
            // Encoding before the turn keeps the turn short.
            entries.clear();
            if spilling.load(Relaxed) {
                new.write_to(entries);
            }
            let mut store = turn.take().map_or_else(|| store.wait(visit.ticket), Ok)?;
            let reserved = self.place(input, &mut store, sizes)?;
            if let Some(partitioner) = &mut store.overflow {
                if entries.is_empty() {
                    spilling.store(true, Relaxed);
                    new.write_to(entries);
                }
                partitioner.add(entries.padded(), entries.len())?;
            }
            if index + 1 < steps {
                turn = Some(store);
            } else {
                store.empty_keys += empty_keys;
                if visit.first_row == 0 && input.traits.may_have_header {
                    store.first_key = keys.spans.first().map(|key| Buffer::from(&batch.text[key.range()]));
                }
                store.pass();
            }
            if let Some(reserved) = reserved {
                reserved.write(&new);
            }
        }
        Ok(())
    }

    /// Reserves room in the table for some entries, or starts the overflow that takes them instead.
    fn place<'r>(&self, input: &Input, store: &mut Store<'r>, new: Sizes) -> Result<Option<Reserved<'r>>> {
        let old = store.sizes;
        store.sizes = Sizes {
            rows: old.rows + new.rows,
            bytes: old.bytes + new.bytes,
            largest: old.largest.max(new.largest),
        };
        if store.overflow.is_some() || new.rows == 0 {
            return Ok(None);
        }
        let reserved = store.loader.reserve(new.bytes as usize, new.rows as usize);
        if reserved.is_none() && self.forced {
            let reason = too_large(input, &self.pass.context.budget);
            return Err(
                Error::Memory(format!("{reason}; raise --memory, or drop --strategy map-side")).into()
            );
        } else if reserved.is_none() {
            store.overflow = Some(self.partitioner(input)?);
        }
        Ok(reserved)
    }
}
