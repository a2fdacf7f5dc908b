//! Scans an input on all threads.
//!
//! A chunk starts anywhere, even inside quotes. Its thread guesses where the record that reaches into it
//! starts, and scans from there. Then it takes its turn at the seam, where the chunk before has left the text
//! of that record. If the guess agrees, the scan stands; if not, it is done again from what was left. Either
//! way a batch is certain before anyone visits it, and knows its first line and row.

use std::sync::Mutex;

use keyjoin_kernel::scan::{self, Reject, Window, line_end, next_line};
use keyjoin_kernel::{Batch, Buffer, Fault, Problem};
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::{Result, StepError};
use keyjoin_runtime::parallel::{Sequencer, Ticket, Turn, locked, share, unlocked};
use keyjoin_runtime::problem::describe;

use super::TextInput;
use super::chunks::{Chunk, Chunks};
use super::faults::Place;
use crate::input::{OpenInput, ScanCounts, ScanPass, ScannedBatch};

/// What each chunk leaves for the next.
#[derive(Default)]
struct Seam {
    /// From `taken` on, text that is in no batch yet.
    carry: Buffer,
    taken: usize,
    /// The carry is not worth scanning again until it is this long. Doubling keeps a long record linear.
    retry_at: usize,
    /// How much of this part's text is in batches.
    bytes: u64,
    first_line: u64,
    line: u64,
    batches: u64,
    scanned: ScanCounts,
}

impl Seam {
    fn pending(&self) -> &[u8] {
        &self.carry[self.taken..]
    }
}

/// A batch whose start is certain.
struct Certain {
    start: usize,
    scanned: scan::Scanned,
    /// The carry may hold more whole records.
    more: bool,
}

#[derive(Default)]
struct Worker<S> {
    batch: Batch,
    scratch: S,
}

struct Scan<'a, F> {
    input: &'a OpenInput,
    text: &'a TextInput,
    pass: ScanPass<'a>,
    /// The size of a chunk with its overlap.
    window: usize,
    seam: Sequencer<Seam>,
    /// The earliest batch in which quotes seem to have swallowed rows, with the file and line.
    swallowed_rows: Mutex<Option<(u64, (String, u64))>>,
    visit: F,
}

impl TextInput {
    pub fn scan<S: Default + Send>(
        &self,
        input: &OpenInput,
        pass: ScanPass,
        visit: &(impl Fn(&mut S, ScannedBatch) -> Result<()> + Sync),
    ) -> Result<ScanCounts> {
        let (budget, longest_row) = (&pass.context.budget, input.sample.longest_row);
        let threads = input.threads_for(budget.chunk(longest_row, pass.growth), pass.context);
        let size = budget.chunk(longest_row, pass.growth.max(budget.growth_for_input(input.text_bytes())));
        let overlap = (3 * longest_row).max(512).min(size);
        let scan = Scan {
            input,
            text: self,
            pass,
            window: size + overlap,
            seam: Sequencer::default(),
            swallowed_rows: Mutex::default(),
            visit,
        };
        let portion = pass.glance.unwrap_or(&input.portion);
        let mut chunks = Chunks::new(input, self, portion, pass.context, size, overlap);
        let next = |worker: &mut Worker<S>| chunks.next(&mut worker.batch.text);
        share(threads, next, |worker, mut chunk, ticket| {
            chunk.read(&mut worker.batch.text)?;
            scan.chunk(worker, &chunk, ticket)
        })?;
        let (seam, reach) = (scan.seam.into_inner(), &mut *locked(&portion.reach));
        (reach.end, reach.lines) = (seam.bytes, seam.line - seam.first_line);
        Ok(ScanCounts {
            swallowed_rows: unlocked(scan.swallowed_rows).map(|(_, place)| place),
            ..seam.scanned
        })
    }

    /// Searches the text without parsing it, in pieces that share `overlap` bytes. Returns whether `is_found` has
    /// held for any piece.
    pub fn search(
        &self,
        input: &OpenInput,
        overlap: usize,
        context: &Context,
        is_found: impl Fn(&[u8]) -> bool + Sync,
    ) -> Result<bool> {
        let size = context.budget.chunk(0, 1.0);
        let mut chunks = Chunks::new(input, self, &input.portion, context, size, overlap);
        let work = |(text, found): &mut (Buffer, bool), mut chunk: Chunk, ticket: Ticket| {
            chunk.read(text)?;
            *found = is_found(text);
            if *found { ticket.end_pool() } else { Ok(()) }
        };
        let threads = share(input.threads_for(size, context), |(text, _)| chunks.next(text), work)?;
        Ok(threads.iter().any(|&(_, found)| found))
    }
}

impl<F> Scan<'_, F> {
    fn chunk<S: Default>(&self, worker: &mut Worker<S>, chunk: &Chunk, ticket: Ticket) -> Result<()>
    where
        F: Fn(&mut S, ScannedBatch) -> Result<()>,
    {
        let (batch, scanner) = (&mut worker.batch, &chunk.of.scanner);
        let end = batch.text.len();
        let is_first = chunk.opens && chunk.of.passed == 0;
        let guess = if chunk.opens { Some(0) } else { scanner.guess_start(batch, chunk.overlap) };
        let attempt = guess
            .map(|start| (start, scanner.scan(batch, self.window(start, end, is_first, chunk.is_last()))));

        let mut seam = self.seam.wait(ticket)?;
        if chunk.opens {
            *seam = Seam {
                bytes: chunk.of.passed,
                first_line: chunk.of.first_line,
                line: chunk.of.first_line,
                batches: seam.batches,
                scanned: std::mem::take(&mut seam.scanned),
                ..Seam::default()
            };
            seam.scanned.skipped += chunk.of.skipped;
        }
        let mut next = match attempt {
            Some((start, scanned))
                if start + seam.pending().len() == chunk.overlap && (seam.bytes == 0) == is_first =>
            {
                let scanned =
                    scanned.map_err(|fault| self.error(chunk, seam.line, &batch.text, start, fault))?;
                seam.carry.clear();
                seam.carry.extend(&batch.text[scanned.end..end]);
                (seam.taken, seam.retry_at) = (0, 0);
                Some(Certain { start, more: scanned.stopped_early, scanned })
            }
            _ => {
                seam.carry.extend(&batch.text[chunk.overlap..end]);
                self.scan_carry(&mut seam, chunk, batch)?
            }
        };
        while let Some(certain) = next {
            // Long records are visited one at a time, since the memory limit allows for one.
            let is_long = certain.scanned.end > 4 * self.window;
            if !certain.more && !is_long {
                return self.visit(worker, chunk, ticket, seam, &certain, true).map(drop);
            }
            seam = self.visit(worker, chunk, ticket, seam, &certain, false)?.expect("the turn was kept");
            if is_long {
                *worker = Worker::default();
            }
            next = if certain.more { self.scan_carry(&mut seam, chunk, &mut worker.batch)? } else { None };
        }
        seam.pass();
        Ok(())
    }

    fn window(&self, start: usize, end: usize, first: bool, last: bool) -> Window {
        Window { start, end, enough: self.window, first, last, lenient: self.pass.context.lenient }
    }

    /// Takes the next batch from the carry, unless that holds no whole record yet.
    fn scan_carry(&self, seam: &mut Seam, chunk: &Chunk, batch: &mut Batch) -> Result<Option<Certain>> {
        // With room for a CRLF.
        let limit = self.pass.context.budget.record + 2;
        let pending = seam.pending().len();
        if pending < seam.retry_at && !chunk.closes {
            return Ok(None);
        }
        let mut len = self.window.max(seam.retry_at);
        let scanned = loop {
            len = len.min(pending).min(limit);
            batch.text.clear();
            batch.text.extend(&seam.pending()[..len]);
            let window = self.window(0, len, seam.bytes == 0, chunk.is_last() && len == pending);
            let scanned = chunk.of.scanner.scan(batch, window);
            let scanned = scanned.map_err(|fault| self.error(chunk, seam.line, &batch.text, 0, fault))?;
            if scanned.end > 0 || window.last {
                break scanned;
            } else if len == limit {
                break self.past_limit(seam, chunk, batch)?;
            } else if len == pending {
                seam.retry_at = (2 * len).min(limit);
                if len > 4 * self.window {
                    *batch = Batch::default();
                }
                return Ok(None);
            }
            len *= 2;
        };
        let more = scanned.stopped_early || len < pending;
        (seam.taken, seam.retry_at) = (seam.taken + scanned.end, 0);
        if seam.taken >= seam.pending().len() {
            (seam.carry, seam.taken) = (Buffer::from(seam.pending()), 0);
        }
        Ok(Some(Certain { start: 0, scanned, more }))
    }

    /// Refuses the record that fills `batch`, or sets its first line aside if an unclosed quote is to blame.
    fn past_limit(&self, seam: &Seam, chunk: &Chunk, batch: &mut Batch) -> Result<scan::Scanned> {
        let strict = Window { lenient: false, ..self.window(0, batch.text.len(), seam.bytes == 0, true) };
        let problem = chunk.of.scanner.find_records(batch, strict).err().map(|fault| fault.problem);
        let (context, too_long) = (self.pass.context, || {
            self.place(chunk, seam.line, &batch.text).too_long(0, &self.pass.context.budget)
        });
        let (Some(Problem::UnclosedQuote), Some(end), true) =
            (problem, next_line(&batch.text, 0), context.lenient)
        else {
            return Err(too_long());
        };
        let inside = chunk.of.start + seam.bytes + batch.text.len() as u64;
        let problem =
            self.text.quoting_problem(self.input, chunk.of.part, inside, context)?.ok_or_else(too_long)?;
        let rejects = vec![Reject { text: 0..line_end(&batch.text, 0), problem }];
        Ok(scan::Scanned { end, stopped_early: true, lines: 1, skipped: 0, rejects })
    }

    /// Counts a batch at the seam and visits it, after passing the turn on if `pass`.
    fn visit<'t, S>(
        &self,
        worker: &mut Worker<S>,
        chunk: &Chunk,
        ticket: Ticket,
        mut seam: Turn<'t, Seam>,
        Certain { start, scanned, .. }: &Certain,
        pass: bool,
    ) -> Result<Option<Turn<'t, Seam>>>
    where
        F: Fn(&mut S, ScannedBatch) -> Result<()>,
    {
        let Worker { batch, scratch } = worker;
        let (line, first_row, ticket) = (seam.line, seam.scanned.rows, ticket.renumbered(seam.batches));
        let batch_number = seam.batches;
        if let Some(rejects) = self.pass.rejects {
            let (mut at, mut line) = (*start, line);
            for reject in &scanned.rejects {
                line += scan::count_lines(&batch.text[std::mem::replace(&mut at, reject.text.start)..at]);
                let reason = describe(&reject.problem, chunk.of.encoding.name());
                rejects.add(chunk.of.part.path(), line, &reason, &batch.text[reject.text.clone()])?;
            }
        }
        seam.bytes += (scanned.end - start) as u64;
        seam.line += scanned.lines;
        seam.batches += 1;
        seam.scanned.rows += batch.rows() as u64;
        seam.scanned.rejected += scanned.rejects.len() as u64;
        seam.scanned.skipped += scanned.skipped;
        let kept = if pass {
            seam.pass();
            None
        } else {
            Some(seam)
        };
        // Most batches have no record of several lines, and need no further look.
        if scanned.lines > (batch.rows() + scanned.rejects.len()) as u64 + scanned.skipped
            && self.may_have_stray_quotes()
            && let Some(at) = chunk.of.scanner.find_swallowed_rows(batch)
        {
            let place = (chunk.of.part.name(), line + scan::count_lines(&batch.text[*start..at]));
            let earliest = &mut *locked(&self.swallowed_rows);
            *earliest = earliest.take().into_iter().chain([(batch_number, place)]).min();
        }
        if self.pass.glance.is_none() && self.input.watch.is_tripped_by(batch) {
            return Err(StepError::LateName(self.input.side));
        }
        batch.arrange(&chunk.of.origins);
        let place_of = |batch: &Batch, row: usize| {
            format!(
                "{}:{}",
                chunk.of.part.name(),
                line + scan::count_lines(&batch.text[*start..batch.offset(row)])
            )
        };
        let visit = ScannedBatch { batch, first_row, ticket, place_of: &place_of };
        match self.input.check_partitions(chunk.of.part, visit).and_then(|visit| (self.visit)(scratch, visit))
        {
            Err(StepError::Fault(fault)) => {
                Err(self.error(chunk, line, &batch.text[..scanned.end], *start, fault))
            }
            visited => visited.map(|()| kept),
        }
    }

    /// Text that keyjoin wrote itself, from a workbook or an earlier join, is quoted correctly.
    fn may_have_stray_quotes(&self) -> bool {
        self.input.findings.workbook_columns.is_none()
    }

    fn place<'p>(&self, chunk: &'p Chunk, line: u64, text: &'p [u8]) -> Place<'p> {
        Place { part: chunk.of.part, side: self.input.side, encoding: chunk.of.encoding, line, text }
    }

    /// The error for a fault in a text whose `line` starts at `start`.
    fn error(&self, chunk: &Chunk, line: u64, text: &[u8], start: usize, fault: Fault) -> StepError {
        self.place(chunk, line, &text[start..]).error(&Fault { at: fault.at.saturating_sub(start), ..fault })
    }
}
