//! Scans a text input on all threads.
//!
//! A chunk can start anywhere, even inside quotes. Its thread guesses where the first record starts, and scans from
//! there. It then waits for its turn at the boundary, where the previous chunk has left its unfinished record. If
//! the guess agrees with that, the scan is kept. Otherwise the thread scans again from the true start. So a batch
//! is always verified, and has its line and row numbers, before it is visited.

use std::sync::Mutex;

use keyjoin_kernel::scan::{Reject, Window, line_end, next_line};
use keyjoin_kernel::{Batch, Buffer, Fault, Problem, scan};
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::{Result, StepError};
use keyjoin_runtime::parallel::{Sequencer, Ticket, Turn, locked, share, unlocked};
use keyjoin_runtime::problem::describe;

use super::chunks::{TextChunk, TextChunks};
use super::faults::FaultContext;
use super::reader::TextReader;
use crate::input::partitions::check_partitions;
use crate::input::pass::{ScanCounts, ScanPass, ScanWorker, ScannedBatch, VisitorFactory};
use crate::input::source::OpenInput;

/// The state that each chunk leaves for the next one.
#[derive(Default)]
struct ChunkBoundary {
    /// The text that is carried over to the next chunk. The bytes from `taken` on are not in any batch yet.
    carry: Buffer,
    taken: usize,
    /// The carry is not scanned again until it is this long. Doubling this length keeps the time for a long record
    /// linear.
    retry_at: usize,
    /// The number of bytes of this part that are in batches.
    bytes: u64,
    first_line: u64,
    line: u64,
    batches: u64,
    scanned: ScanCounts,
}

impl ChunkBoundary {
    fn pending(&self) -> &[u8] {
        &self.carry[self.taken..]
    }
}

/// A batch whose start is verified.
struct VerifiedBatch {
    start: usize,
    scanned: scan::Scanned,
    /// Whether the carry may hold more complete records.
    more: bool,
}

struct TextScan<'a, 'v> {
    input: &'a OpenInput,
    text: &'a TextReader,
    pass: ScanPass<'a>,
    /// The size of a chunk with its overlap.
    window: usize,
    boundary: Sequencer<ChunkBoundary>,
    /// The earliest batch in which a stray quote seems to have joined several rows into one, with the file and the
    /// line.
    swallowed_rows: Mutex<Option<(u64, (String, u64))>>,
    visitors: VisitorFactory<'v>,
}

/// Scans the records of an input, and gives each batch to a visitor.
pub(crate) fn scan_text(
    reader: &TextReader,
    input: &OpenInput,
    pass: ScanPass,
    visitors: VisitorFactory,
) -> Result<ScanCounts> {
    let (budget, longest_row) = (&pass.context.budget, input.sample.longest_row);
    let threads = input.threads_for(budget.chunk(longest_row, pass.growth), pass.context);
    let size = budget.chunk(longest_row, pass.growth.max(budget.growth_for_input(input.text_bytes())));
    let overlap = (3 * longest_row).max(512).min(size);
    let scan = TextScan {
        input,
        text: reader,
        pass,
        window: size + overlap,
        boundary: Sequencer::default(),
        swallowed_rows: Mutex::default(),
        visitors,
    };
    let range = pass.sample_of.unwrap_or(&input.range);
    let mut chunks = TextChunks::new(input, reader, range, pass.context, size, overlap);
    let next = |worker: &mut ScanWorker| chunks.next(&mut worker.batch.text);
    share(threads, next, |worker, mut chunk, ticket| {
        chunk.read(&mut worker.batch.text)?;
        scan.chunk(worker, &chunk, ticket)
    })?;
    let (boundary, ends) = (scan.boundary.into_inner(), &mut *locked(&range.ends));
    (ends.end, ends.lines) = (boundary.bytes, boundary.line - boundary.first_line);
    Ok(ScanCounts {
        swallowed_rows: unlocked(scan.swallowed_rows).map(|(_, place)| place),
        ..boundary.scanned
    })
}

/// Searches the text without parsing it, in chunks that overlap by `overlap` bytes. Returns whether `is_found` was
/// true for any chunk.
pub(crate) fn search_text(
    reader: &TextReader,
    input: &OpenInput,
    overlap: usize,
    context: &Context,
    is_found: impl Fn(&[u8]) -> bool + Sync,
) -> Result<bool> {
    let size = context.budget.chunk(0, 1.0);
    let mut chunks = TextChunks::new(input, reader, &input.range, context, size, overlap);
    let work = |(text, found): &mut (Buffer, bool), mut chunk: TextChunk, ticket: Ticket| {
        chunk.read(text)?;
        *found = is_found(text);
        if *found { ticket.end_pool() } else { Ok(()) }
    };
    let threads = share(input.threads_for(size, context), |(text, _)| chunks.next(text), work)?;
    Ok(threads.iter().any(|&(_, found)| found))
}

impl<'v> TextScan<'_, 'v> {
    fn chunk(&self, worker: &mut ScanWorker<'v>, chunk: &TextChunk, ticket: Ticket) -> Result<()> {
        let (batch, scanner) = (&mut worker.batch, &chunk.of.scanner);
        let end = batch.text.len();
        let is_first = chunk.opens && chunk.of.passed == 0;
        let guess = if chunk.opens { Some(0) } else { scanner.guess_start(batch, chunk.overlap) };
        let attempt = guess
            .map(|start| (start, scanner.scan(batch, self.window(start, end, is_first, chunk.is_last()))));

        let mut boundary = self.boundary.wait(ticket)?;
        if chunk.opens {
            *boundary = ChunkBoundary {
                bytes: chunk.of.passed,
                first_line: chunk.of.first_line,
                line: chunk.of.first_line,
                batches: boundary.batches,
                scanned: std::mem::take(&mut boundary.scanned),
                ..ChunkBoundary::default()
            };
            boundary.scanned.skipped += chunk.of.skipped;
        }
        let mut next = match attempt {
            Some((start, scanned))
                if start + boundary.pending().len() == chunk.overlap && (boundary.bytes == 0) == is_first =>
            {
                let scanned =
                    scanned.map_err(|fault| self.error(chunk, boundary.line, &batch.text, start, fault))?;
                boundary.carry.clear();
                boundary.carry.extend(&batch.text[scanned.end..end]);
                (boundary.taken, boundary.retry_at) = (0, 0);
                Some(VerifiedBatch { start, more: scanned.stopped_early, scanned })
            }
            _ => {
                boundary.carry.extend(&batch.text[chunk.overlap..end]);
                self.scan_carry(&mut boundary, chunk, batch)?
            }
        };
        while let Some(verified) = next {
            // Long records are visited one at a time, since the memory limit has room for only one.
            let is_long = verified.scanned.end > 4 * self.window;
            if !verified.more && !is_long {
                return self.visit(worker, chunk, ticket, boundary, &verified, true).map(drop);
            }
            boundary =
                self.visit(worker, chunk, ticket, boundary, &verified, false)?.expect("the turn was kept");
            if is_long {
                *worker = ScanWorker::default();
            }
            next =
                if verified.more { self.scan_carry(&mut boundary, chunk, &mut worker.batch)? } else { None };
        }
        boundary.pass();
        Ok(())
    }

    fn window(&self, start: usize, end: usize, first: bool, last: bool) -> Window {
        Window { start, end, enough: self.window, first, last, lenient: self.pass.context.lenient }
    }

    /// Takes the next batch from the carry. Returns `None` if the carry has no complete record yet.
    fn scan_carry(
        &self,
        boundary: &mut ChunkBoundary,
        chunk: &TextChunk,
        batch: &mut Batch,
    ) -> Result<Option<VerifiedBatch>> {
        // The two extra bytes are for a CRLF.
        let limit = self.pass.context.budget.record + 2;
        let pending = boundary.pending().len();
        if pending < boundary.retry_at && !chunk.closes {
            return Ok(None);
        }
        let mut len = self.window.max(boundary.retry_at);
        let scanned = loop {
            len = len.min(pending).min(limit);
            batch.text.clear();
            batch.text.extend(&boundary.pending()[..len]);
            let window = self.window(0, len, boundary.bytes == 0, chunk.is_last() && len == pending);
            let scanned = chunk.of.scanner.scan(batch, window);
            let scanned = scanned.map_err(|fault| self.error(chunk, boundary.line, &batch.text, 0, fault))?;
            if scanned.end > 0 || window.last {
                break scanned;
            } else if len == limit {
                break self.past_limit(boundary, chunk, batch)?;
            } else if len == pending {
                boundary.retry_at = (2 * len).min(limit);
                if len > 4 * self.window {
                    *batch = Batch::default();
                }
                return Ok(None);
            }
            len *= 2;
        };
        let more = scanned.stopped_early || len < pending;
        (boundary.taken, boundary.retry_at) = (boundary.taken + scanned.end, 0);
        if boundary.taken >= boundary.pending().len() {
            (boundary.carry, boundary.taken) = (Buffer::from(boundary.pending()), 0);
        }
        Ok(Some(VerifiedBatch { start: 0, scanned, more }))
    }

    /// Handles a record that is longer than the limit. If an unclosed quote is the cause and malformed rows are
    /// being set aside, its first line is rejected. Otherwise this is an error.
    fn past_limit(
        &self,
        boundary: &ChunkBoundary,
        chunk: &TextChunk,
        batch: &mut Batch,
    ) -> Result<scan::Scanned> {
        let strict = Window { lenient: false, ..self.window(0, batch.text.len(), boundary.bytes == 0, true) };
        let problem = chunk.of.scanner.find_records(batch, strict).err().map(|fault| fault.problem);
        let (context, too_long) = (self.pass.context, || {
            self.place(chunk, boundary.line, &batch.text).too_long(0, &self.pass.context.budget)
        });
        let (Some(Problem::UnclosedQuote), Some(end), true) =
            (problem, next_line(&batch.text, 0), context.lenient)
        else {
            return Err(too_long());
        };
        let inside = chunk.of.start + boundary.bytes + batch.text.len() as u64;
        let problem =
            self.text.quoting_problem(self.input, chunk.of.part, inside, context)?.ok_or_else(too_long)?;
        let rejects = vec![Reject { text: 0..line_end(&batch.text, 0), problem }];
        Ok(scan::Scanned { end, stopped_early: true, lines: 1, skipped: 0, rejects })
    }

    /// Adds a batch to the boundary's counts, and visits it. If `pass` is true, the turn is passed on before the
    /// visit. Otherwise the turn is returned.
    fn visit<'t>(
        &self,
        worker: &mut ScanWorker<'v>,
        chunk: &TextChunk,
        ticket: Ticket,
        mut boundary: Turn<'t, ChunkBoundary>,
        VerifiedBatch { start, scanned, .. }: &VerifiedBatch,
        pass: bool,
    ) -> Result<Option<Turn<'t, ChunkBoundary>>> {
        let ScanWorker { batch, visitor } = worker;
        let (line, first_row, ticket) =
            (boundary.line, boundary.scanned.rows, ticket.renumbered(boundary.batches));
        let batch_number = boundary.batches;
        if let Some(rejects) = self.pass.rejects {
            let (mut at, mut line) = (*start, line);
            for reject in &scanned.rejects {
                line += scan::count_lines(&batch.text[std::mem::replace(&mut at, reject.text.start)..at]);
                let reason = describe(&reject.problem, chunk.of.encoding.name());
                rejects.add(chunk.of.part.path(), line, &reason, &batch.text[reject.text.clone()])?;
            }
        }
        boundary.bytes += (scanned.end - start) as u64;
        boundary.line += scanned.lines;
        boundary.batches += 1;
        boundary.scanned.rows += batch.rows() as u64;
        boundary.scanned.rejected += scanned.rejects.len() as u64;
        boundary.scanned.skipped += scanned.skipped;
        let kept = if pass {
            boundary.pass();
            None
        } else {
            Some(boundary)
        };
        // Most batches have no record that spans several lines, so they need no check for stray quotes.
        if scanned.lines > (batch.rows() + scanned.rejects.len()) as u64 + scanned.skipped
            && self.may_have_stray_quotes()
            && let Some(at) = chunk.of.scanner.find_swallowed_rows(batch)
        {
            let place = (chunk.of.part.name(), line + scan::count_lines(&batch.text[*start..at]));
            let earliest = &mut *locked(&self.swallowed_rows);
            *earliest = earliest.take().into_iter().chain([(batch_number, place)]).min();
        }
        if self.pass.sample_of.is_none() && self.input.watch.is_tripped_by(batch) {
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
        match check_partitions(self.input, chunk.of.part, visit)
            .and_then(|visit| visitor.visit(self.visitors, visit))
        {
            Err(StepError::Fault(fault)) => {
                Err(self.error(chunk, line, &batch.text[..scanned.end], *start, fault))
            }
            visited => visited.map(|()| kept),
        }
    }

    /// The CSV that keyjoin has written from a workbook is always quoted correctly.
    fn may_have_stray_quotes(&self) -> bool {
        self.input.learnt_facts.workbook_columns.is_none()
    }

    fn place<'p>(&self, chunk: &'p TextChunk, line: u64, text: &'p [u8]) -> FaultContext<'p> {
        FaultContext { part: chunk.of.part, side: self.input.side, encoding: chunk.of.encoding, line, text }
    }

    /// The error for a fault in `text`. The line with the number `line` starts at the offset `start`.
    fn error(&self, chunk: &TextChunk, line: u64, text: &[u8], start: usize, fault: Fault) -> StepError {
        self.place(chunk, line, &text[start..]).error(&Fault { at: fault.at.saturating_sub(start), ..fault })
    }
}
