//! A pipe whose start can be read more than once, which format detection needs.

use std::io::{self, Read};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use crate::locked;

pub(super) struct Pipe {
    /// The bytes that were peeked at. The next reader gets them first.
    head: Vec<u8>,
    rest: Box<dyn Read + Send>,
    ended: bool,
}

pub(super) struct PipeReader {
    pipe: Arc<Mutex<Pipe>>,
    position: usize,
    peeking: bool,
    counter: Arc<AtomicU64>,
}

impl Pipe {
    pub fn new(rest: Box<dyn Read + Send>) -> Self {
        Self { head: Vec::new(), rest, ended: false }
    }
}

impl PipeReader {
    pub fn new(pipe: Arc<Mutex<Pipe>>, peeking: bool, counter: Arc<AtomicU64>) -> Self {
        Self { pipe, position: 0, peeking, counter }
    }
}

impl Read for PipeReader {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let mut pipe = locked(&self.pipe);
        let len = match pipe.head.get(self.position..) {
            Some(mut seen) if !seen.is_empty() => seen.read(into)?,
            _ if pipe.ended || into.is_empty() => 0,
            _ => {
                let len = loop {
                    match pipe.rest.read(into) {
                        Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                        read => break read?,
                    }
                };
                pipe.ended = len == 0;
                if self.peeking {
                    pipe.head.extend_from_slice(&into[..len]);
                } else {
                    pipe.head = Vec::new();
                }
                len
            }
        };
        self.position += len;
        self.counter.fetch_add(len as u64, Relaxed);
        Ok(len)
    }
}
