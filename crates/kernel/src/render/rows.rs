//! Writes rows whose text cannot be used as it is, for example because the output has another syntax.
//!
//! The rows are written in small groups, called *tiles*, in two passes. The first pass goes column by column. It finds
//! the cells and narrows each to the bytes that can be copied. The second pass goes row by row. It copies those bytes,
//! and converts the few cells that need more than a copy.

use std::ops::Range;

use fearless_simd::Simd;

use super::steps::{CellSource, RenderStep, RenderSteps, SHORT_LABEL};
use super::transcode::{NEEDS_DECODING, RenderBuffer, Transcoder};
use super::{Item, unclosed_record};
use crate::batch::CellLayout;
use crate::buffer::block;
use crate::cell::{Syntax, Value};
use crate::{Batch, Buffer, Column, Fault, Problem, Span, escape};

/// About how many cells a tile has. Their spans and their text then fit in the L1 cache.
const TILE: usize = 1024;
/// A cell that is shorter than this, and has a short label, is written with fixed-size copies into `ROOM` bytes.
const SHORT_CELL: usize = 64;
const ROOM: usize = SHORT_LABEL + Transcoder::FRAME + SHORT_CELL + 8;

/// Stands for a cell that the first pass has not located. The second pass looks it up.
const NOT_LOCATED: Span = Span { start: u32::MAX, len: NEEDS_DECODING };

pub(super) struct CellWriter<'a, S> {
    pub simd: S,
    pub batch: &'a Batch,
    pub steps: &'a RenderSteps<'a>,
    pub target: Syntax,
    /// It is an error if escapes make a row longer than this many bytes.
    pub longest: usize,
}

impl<S: Simd> CellWriter<'_, S> {
    /// Appends the rows to `out`, and replaces `spans` with their positions there.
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
            self.run_outlined(
                #[inline(always)]
                || self.find_cells(rows, &mut tile),
            );
            self.run_outlined(
                #[inline(always)]
                || self.assemble(rows, &tile, out, spans),
            )?;
        }
        Ok(())
    }

    /// Runs a loop in a function that is not inlined, so that the loop can use all the registers.
    #[inline(never)]
    fn run_outlined<R>(&self, work: impl FnOnce() -> R) -> R {
        self.simd.vectorize(work)
    }

    /// Writes all these rows as one run of text, if only their delimiter must change. Otherwise it returns false.
    #[inline(always)]
    fn redelimit_all(&self, rows: &[u32], out: &mut Buffer, spans: &mut [Span]) -> bool {
        let [
            RenderStep {
                source: CellSource::Redelimited(run), transcoder, before: Span { len: 0, .. }, ..
            },
        ] = &self.steps.list[..]
        else {
            return false;
        };
        let (grid, start) = (&self.batch.grid, out.len() as u32);
        grid.fill_runs(rows.iter().map(|&row| row as usize), run.start as usize, run.end as usize - 1, spans);
        let (all, wanted) =
            (grid.around(rows), spans.iter().map(|span| span.len as usize + 2).sum::<usize>());
        // Any other rows that lie between these rows are copied too, which is too wasteful if there are many.
        if all.len as usize > 3 * wanted
            || transcoder.redelimit(self.simd, self.batch.text.padded(), all, out).is_some()
        {
            return false;
        }
        spans.iter_mut().for_each(|span| span.start = span.start - all.start + start);
        true
    }

    /// The first pass: stores each step's cell for each row in `tile`, step by step. The tile must start as all nulls.
    #[inline(always)]
    fn find_cells(&self, rows: &[u32], tile: &mut [Span]) {
        let (batch, text, RenderSteps { list, step_of_column, .. }) =
            (self.batch, self.batch.text.padded(), self.steps);
        if !step_of_column.is_empty() {
            for (index, &row) in rows.iter().enumerate() {
                for member in batch.objects.members(row as usize) {
                    let Some(&step) = step_of_column.get(member.column as usize) else { continue };
                    let Some(cell) = tile.get_mut(step as usize * rows.len() + index) else { continue };
                    // A member that occurs twice becomes `NOT_LOCATED`, so that the later lookup reports the error.
                    *cell = if *cell == Span::NULL { member.value } else { NOT_LOCATED };
                }
            }
        }
        // Checking the whole rows of a grid for special bytes once is faster than checking each cell.
        let mut plain_grid = None;
        for (index, (step, cells)) in (0..).zip(list.iter().zip(tile.chunks_exact_mut(rows.len()))) {
            let (numbers, rows) = (rows, rows.iter().map(|&row| row as usize));
            match (&step.source, batch.layout) {
                (&CellSource::Own(own), CellLayout::Objects) if step_of_column[own as usize] == index => {}
                (&CellSource::Own(own), CellLayout::Columns) => batch.own_cells(rows, own as usize, cells),
                (&CellSource::Own(own), CellLayout::Grid) => {
                    batch.own_cells(rows, own as usize, cells);
                    if *plain_grid.get_or_insert_with(
                        #[inline(always)]
                        || step.transcoder.are_plain(self.simd, text, batch.grid.around(numbers)),
                    ) {
                        continue;
                    }
                }
                (CellSource::Run(run), _) => {
                    batch.grid.fill_runs(rows, run.start as usize, run.end as usize - 1, cells);
                    continue;
                }
                (CellSource::Fixed(cell), _) => cells.fill(*cell),
                _ => {
                    cells.fill(NOT_LOCATED);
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
                // An `NEEDS_DECODING` cell and a long label both make the length look large, so one comparison rules out all
                // the slow cases.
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

    /// Writes a cell of any kind. It is not inlined, so that the loop over short cells needs few registers.
    #[inline(never)]
    fn write_any(
        &self,
        step: &RenderStep,
        row: usize,
        cell: Span,
        out: &mut RenderBuffer,
    ) -> Result<(), Fault> {
        let batch = self.batch;
        if cell.len < NEEDS_DECODING {
            out.bytes.extend_from(self.steps.prefixes.padded(), step.before);
            step.transcoder.append(batch.text.padded(), cell, &mut out.bytes);
            return Ok(());
        }
        let place = |problem: Problem| problem.at(batch.offset(row));
        let was_found = cell != NOT_LOCATED;
        let cell = match step.source {
            _ if was_found => Some(Span { len: cell.len - NEEDS_DECODING, ..cell }),
            CellSource::Own(own) => Some(batch.own_cell(row, own as usize)?),
            CellSource::Item(Item::Cell(_, column)) => Some(batch.cell(row, column)?),
            _ => None,
        };
        // From JSON to JSON, a member that the record lacks is left out, and so is its label.
        if cell == Some(Span::NULL) && step.transcoder.is_json_to_json() {
            return Ok(());
        }
        out.bytes.extend_from(self.steps.prefixes.padded(), step.before);
        if let (Some(cell), true) = (cell, was_found) {
            return step.transcoder.convert(batch.text.padded(), cell, out).map_err(place);
        }
        self.simd.vectorize(
            #[inline(always)]
            || {
                let (text, transcoder) = (batch.text.padded(), &step.transcoder);
                match (cell, &step.source) {
                    (Some(cell), _) => transcoder.write(self.simd, text, cell, out).map_err(place)?,
                    (_, CellSource::Redelimited(run)) => self
                        .redelimit(transcoder, row, run.start as usize..run.end as usize, out)
                        .map_err(place)?,
                    (_, CellSource::Item(Item::Constant(bytes))) => out.bytes.extend_buffer(bytes),
                    (_, CellSource::Item(Item::Nested(_, cells, closing))) => {
                        self.nested(row, cells, closing, out)?
                    }
                    (_, CellSource::Item(Item::Members(labels))) => {
                        for member in batch.objects.members(row) {
                            if let Some(Some(label)) = labels.get(member.column as usize) {
                                out.bytes.extend_buffer(label);
                                transcoder.write(self.simd, text, member.value, out).map_err(place)?;
                            }
                        }
                    }
                    (_, CellSource::Item(Item::Record)) => {
                        escape::extend_on_one_line(&mut out.bytes, &text[unclosed_record(batch, row).range()])
                    }
                    _ => unreachable!("every other source has a cell"),
                }
                Ok(())
            },
        )
    }

    /// Writes some columns of a row with the output's delimiter. Cells are copied in runs, and only a cell that needs
    /// more than a new delimiter is converted by itself.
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
