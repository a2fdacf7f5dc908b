//! A simple scanner that reads one byte at a time. Tests check that the SIMD scanner gives the same results.

use crate::cell::Dialect;
use crate::scan::Reject;
use crate::scan::testing::TestReading;
use crate::{Fault, Problem};

#[derive(Clone, Copy, Debug)]
pub struct Twin {
    pub dialect: Dialect,
    pub width: usize,
    pub pad_rows: bool,
    pub lenient: bool,
}

impl Twin {
    pub fn read(&self, text: &[u8]) -> Result<TestReading<Vec<String>>, Fault> {
        let mut reading = TestReading::default();
        let mut cursor = Cursor { text, at: 0, dialect: self.dialect };
        while cursor.peek().is_some() {
            let start = cursor.at;
            let fault = match cursor.row() {
                Ok(cells) if is_blank(&text[start..cursor.at], &cells) => {
                    reading.skipped += 1;
                    None
                }
                Ok(mut cells) if cells.len() == self.width || (cells.len() < self.width && self.pad_rows) => {
                    cells.resize(self.width, String::new());
                    reading.records.push((start, cells));
                    None
                }
                Ok(cells) => Some(Problem::Ragged { cells: cells.len(), width: self.width }.at(start)),
                Err(fault) => {
                    // Where the row ends cannot be known, so only its first line is set aside.
                    cursor.at = start;
                    cursor.pass_line();
                    Some(fault)
                }
            };
            match fault {
                Some(fault) if !self.lenient => return Err(fault),
                Some(Fault { problem, .. }) => {
                    reading.rejects.push(Reject { text: start..cursor.at, problem })
                }
                None => {}
            }
            cursor.pass_line_break();
        }
        cursor.at = 0;
        while cursor.peek().is_some() {
            cursor.pass_line();
            cursor.pass_line_break();
            reading.lines += 1;
        }
        Ok(reading)
    }
}

fn is_blank(row: &[u8], cells: &[String]) -> bool {
    cells.iter().all(String::is_empty) || row.iter().all(|byte| b" \t".contains(byte))
}

struct Cursor<'a> {
    text: &'a [u8],
    at: usize,
    dialect: Dialect,
}

impl Cursor<'_> {
    fn peek(&self) -> Option<u8> {
        self.text.get(self.at).copied()
    }

    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    fn at_line_end(&self) -> bool {
        matches!(self.peek(), None | Some(b'\r' | b'\n'))
    }

    fn at_cell_end(&self) -> bool {
        self.at_line_end() || self.peek() == Some(self.dialect.delimiter.byte())
    }

    fn pass_line(&mut self) {
        while !self.at_line_end() {
            self.at += 1;
        }
    }

    fn pass_line_break(&mut self) {
        self.eat(b'\r');
        self.eat(b'\n');
    }

    fn row(&mut self) -> Result<Vec<String>, Fault> {
        let mut cells = Vec::new();
        while cells.is_empty() || self.eat(self.dialect.delimiter.byte()) {
            let start = self.at;
            if self.dialect.spaced && !cells.is_empty() {
                self.eat(b' ');
            }
            let is_quoted = self.dialect.quoting && self.eat(b'"');
            let value =
                if is_quoted { self.quoted().map_err(|problem| problem.at(start))? } else { self.plain() };
            cells.push(String::from_utf8(value).unwrap());
        }
        Ok(cells)
    }

    fn plain(&mut self) -> Vec<u8> {
        let start = self.at;
        while !self.at_cell_end() {
            self.at += 1;
        }
        self.text[start..self.at].to_vec()
    }

    fn quoted(&mut self) -> Result<Vec<u8>, Problem> {
        let mut value = Vec::new();
        loop {
            let byte = self.peek().ok_or(Problem::UnclosedQuote)?;
            self.at += 1;
            if byte == b'"' && !self.eat(b'"') {
                return if self.at_cell_end() { Ok(value) } else { Err(Problem::TextAfterQuote) };
            }
            value.push(byte);
        }
    }
}
