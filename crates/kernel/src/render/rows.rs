//! Writes rows whose cells must be respelled, a tile of them at a time.
//!
//! First each column's cells are found, and narrowed to the bytes that can be copied. Then the rows are put
//! together from those, and the few cells that need more are converted as they come.

use std::ops::Range;

use fearless_simd::Simd;

use super::steps::{SHORT_LABEL, Source, Step, Steps};
use super::transcode::{RenderBuffer, Transcoder, UNUSUAL};
use super::{Item, open_record};
use crate::batch::HeldIn;
use crate::buffer::block;
use crate::cell::{Syntax, Value};
use crate::{Batch, Buffer, Column, Fault, Problem, Span, escape};

/// About how many cells a tile has, which stay in the nearest cache with their text.
const TILE: usize = 1024;
/// A cell that is shorter, after a short label, is written by copies of a fixed size into this much room.
const SHORT_CELL: usize = 64;
const ROOM: usize = SHORT_LABEL + Transcoder::FRAME + SHORT_CELL + 8;

/// A cell that has yet to be looked for.
const UNKNOWN: Span = Span { start: u32::MAX, len: UNUSUAL };

pub(super) struct RowWriter<'a, S> {
    pub simd: S,
    pub batch: &'a Batch,
    pub steps: &'a Steps<'a>,
    pub target: Syntax,
    /// Escapes may add to a row until it has this many bytes.
    pub longest: usize,
}

impl<S: Simd> RowWriter<'_, S> {
    /// Appends the rows to `out`, and replaces `spans` with where they are.
    #[inline(always)]
    pub fn write(&self, rows: &[u32], out: &mut RenderBuffer, spans: &mut Vec<Span>) -> Result<(), Fault> {
        let width = self.steps.list.len();
        let (height, mut tile) = ((TILE / width.max(1)).max(1), Vec::new());
        spans.resize(rows.len(), Span::NULL);
        for (rows, spans) in rows.chunks(height).zip(spans.chunks_mut(height)) {
            if self.redelimit_all(rows, &mut out.bytes, spans) {
                continue;
            }
            tile.clear();
            tile.resize(width * rows.len(), Span::NULL);
            self.apart(
                #[inline(always)]
                || self.find_cells(rows, &mut tile),
            );
            self.apart(
                #[inline(always)]
                || self.assemble(rows, &tile, out, spans),
            )?;
        }
        Ok(())
    }

    /// Runs a loop as a function of its own, in which it has the registers to itself.
    #[inline(never)]
    fn apart<R>(&self, work: impl FnOnce() -> R) -> R {
        self.simd.vectorize(work)
    }

    /// Writes rows that need nothing but another delimiter, as one run of text. False if some need more.
    #[inline(always)]
    fn redelimit_all(&self, rows: &[u32], out: &mut Buffer, spans: &mut [Span]) -> bool {
        let [Step { source: Source::Redelimited(run), transcoder, before: Span { len: 0, .. }, .. }] =
            &self.steps.list[..]
        else {
            return false;
        };
        let (grid, start) = (&self.batch.grid, out.len() as u32);
        grid.fill_runs(rows.iter().map(|&row| row as usize), run.start as usize, run.end as usize - 1, spans);
        let (all, wanted) =
            (grid.around(rows), spans.iter().map(|span| span.len as usize + 2).sum::<usize>());
        // What lies between them is copied too, and must not be much.
        if all.len as usize > 3 * wanted
            || transcoder.redelimit(self.simd, self.batch.text.padded(), all, out).is_some()
        {
            return false;
        }
        spans.iter_mut().for_each(|span| span.start = span.start - all.start + start);
        true
    }

    /// Fills a tile of nulls with each step's cell of each row, one step after another.
    #[inline(always)]
    fn find_cells(&self, rows: &[u32], tile: &mut [Span]) {
        let (batch, text, Steps { list, of_member, .. }) = (self.batch, self.batch.text.padded(), self.steps);
        if !of_member.is_empty() {
            for (index, &row) in rows.iter().enumerate() {
                for member in batch.objects.members(row as usize) {
                    let Some(&step) = of_member.get(member.column as usize) else { continue };
                    let Some(cell) = tile.get_mut(step as usize * rows.len() + index) else { continue };
                    // Looking for a member that repeats gives the fault.
                    *cell = if *cell == Span::NULL { member.value } else { UNKNOWN };
                }
            }
        }
        // One look at a grid's whole rows is quicker than one at each cell.
        let mut plain_grid = None;
        for (index, (step, cells)) in (0..).zip(list.iter().zip(tile.chunks_exact_mut(rows.len()))) {
            let (numbers, rows) = (rows, rows.iter().map(|&row| row as usize));
            match (&step.source, batch.held_in) {
                (&Source::Own(own), HeldIn::Objects) if of_member[own as usize] == index => {}
                (&Source::Own(own), HeldIn::Columns) => batch.own_cells(rows, own as usize, cells),
                (&Source::Own(own), HeldIn::Grid) => {
                    batch.own_cells(rows, own as usize, cells);
                    if *plain_grid.get_or_insert_with(
                        #[inline(always)]
                        || step.transcoder.are_plain(self.simd, text, batch.grid.around(numbers)),
                    ) {
                        continue;
                    }
                }
                (Source::Run(run), _) => {
                    batch.grid.fill_runs(rows, run.start as usize, run.end as usize - 1, cells);
                    continue;
                }
                (Source::Fixed(cell), _) => cells.fill(*cell),
                _ => {
                    cells.fill(UNKNOWN);
                    continue;
                }
            }
            step.transcoder.narrow(self.simd, text, cells);
        }
    }

    #[inline(always)]
    fn assemble(
        &self,
        rows: &[u32],
        tile: &[Span],
        out: &mut RenderBuffer,
        spans: &mut [Span],
    ) -> Result<(), Fault> {
        let (text, steps) = (self.batch.text.padded(), &self.steps.list[..]);
        let mut end = out.bytes.len();
        let mut bytes = out.bytes.padded_mut();
        for (index, span) in spans.iter_mut().enumerate() {
            let (start, mut in_tile) = (end, index);
            for step in steps {
                let cell = tile[in_tile];
                in_tile += rows.len();
                // An unusual cell looks long, so that one test serves for both.
                if cell.len | step.if_long_label < SHORT_CELL as u32
                    && let Some(room) = bytes.get_mut(end..).and_then(<[u8]>::first_chunk_mut::<ROOM>)
                {
                    room[..SHORT_LABEL].copy_from_slice(&step.short_label);
                    let (at, text) = (
                        step.before.len as usize % SHORT_LABEL,
                        block::<SHORT_CELL>(text, cell.start as usize),
                    );
                    end += step.transcoder.copy(room, at, text, Span::new(0, cell.len as usize % SHORT_CELL));
                    continue;
                }
                std::hint::cold_path();
                out.bytes.set_len(end);
                out.most = start.saturating_add(self.longest);
                self.write_any(step, rows[index] as usize, cell, out)?;
                end = out.bytes.len();
                out.bytes.make_room(end + ROOM);
                bytes = out.bytes.padded_mut();
            }
            *span = Span::new(start, end);
        }
        out.bytes.set_len(end);
        Ok(())
    }

    /// Writes any cell. It is kept apart from the loop over short ones, which then needs few registers.
    #[inline(never)]
    fn write_any(&self, step: &Step, row: usize, cell: Span, out: &mut RenderBuffer) -> Result<(), Fault> {
        let batch = self.batch;
        if cell.len < UNUSUAL {
            out.bytes.extend_from(self.steps.glue.padded(), step.before);
            step.transcoder.append(batch.text.padded(), cell, &mut out.bytes);
            return Ok(());
        }
        let place = |problem: Problem| problem.at(batch.offset(row));
        let was_found = cell != UNKNOWN;
        let cell = match step.source {
            _ if was_found => Some(Span { len: cell.len - UNUSUAL, ..cell }),
            Source::Own(own) => Some(batch.own_cell(row, own as usize)?),
            Source::Item(Item::Cell(_, column)) => Some(batch.cell(row, column)?),
            _ => None,
        };
        // In JSON, an absent member stays absent.
        if cell == Some(Span::NULL) && step.transcoder.is_json_to_json() {
            return Ok(());
        }
        out.bytes.extend_from(self.steps.glue.padded(), step.before);
        if let (Some(cell), true) = (cell, was_found) {
            return step.transcoder.convert(batch.text.padded(), cell, out).map_err(place);
        }
        self.simd.vectorize(
            #[inline(always)]
            || {
                let (text, transcoder) = (batch.text.padded(), &step.transcoder);
                match (cell, &step.source) {
                    (Some(cell), _) => transcoder.write(self.simd, text, cell, out).map_err(place)?,
                    (_, Source::Redelimited(run)) => self
                        .redelimit(transcoder, row, run.start as usize..run.end as usize, out)
                        .map_err(place)?,
                    (_, Source::Item(Item::Constant(bytes))) => out.bytes.extend_buffer(bytes),
                    (_, Source::Item(Item::Nested(_, cells, closing))) => {
                        self.nested(row, cells, closing, out)?
                    }
                    (_, Source::Item(Item::Members(labels))) => {
                        for member in batch.objects.members(row) {
                            if let Some(Some(label)) = labels.get(member.column as usize) {
                                out.bytes.extend_buffer(label);
                                transcoder.write(self.simd, text, member.value, out).map_err(place)?;
                            }
                        }
                    }
                    (_, Source::Item(Item::Record)) => {
                        escape::extend_on_one_line(&mut out.bytes, &text[open_record(batch, row).range()])
                    }
                    _ => unreachable!("every other source has a cell"),
                }
                Ok(())
            },
        )
    }

    /// Cells go many at a time, up to one that needs more than a new delimiter.
    #[inline(always)]
    fn redelimit(
        &self,
        transcoder: &Transcoder,
        row: usize,
        columns: Range<usize>,
        out: &mut RenderBuffer,
    ) -> Result<(), Problem> {
        let (grid, text, mut column) = (&self.batch.grid, self.batch.text.padded(), columns.start);
        loop {
            let (rest, start) = (grid.run(row, column, columns.end - 1), out.bytes.len());
            let Some(stop) = transcoder.redelimit(self.simd, text, rest, &mut out.bytes) else {
                return Ok(());
            };
            while grid.run(row, column, column).range().end <= stop {
                column += 1;
            }
            let cell = grid.run(row, column, column);
            out.bytes.set_len(start + (cell.start - rest.start) as usize);
            transcoder.write(self.simd, text, cell, out)?;
            column += 1;
            if column == columns.end {
                return Ok(());
            }
            out.bytes.push(transcoder.delimiter);
        }
    }

    fn nested(
        &self,
        row: usize,
        cells: &[(Buffer, Column)],
        closing: &Buffer,
        out: &mut RenderBuffer,
    ) -> Result<(), Fault> {
        let place = |problem: Problem| problem.at(self.batch.offset(row));
        let mut object = RenderBuffer { most: out.most, ..RenderBuffer::default() };
        for (opening, column) in cells {
            object.bytes.extend(opening);
            let transcoder = Transcoder::new(self.batch.syntax_of(column), Syntax::Json);
            let cell = self.batch.cell(row, column)?;
            transcoder.write(self.simd, self.batch.text.padded(), cell, &mut object).map_err(place)?;
        }
        object.bytes.extend(closing);
        self.target.encode(Value::Json((&object.bytes).into()), &mut out.bytes).map_err(place)
    }
}
