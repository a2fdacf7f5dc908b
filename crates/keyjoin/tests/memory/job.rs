//! Runs a join inside a limit and with ample memory, and compares the two.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use tempfile::TempDir;

use crate::support::{Ended, MIB, Running, Text, keyjoin, repeat, write_table};

/// The least limit there is, in MiB.
pub const LIMIT: usize = 32;
/// Just under the longest record that the limit allows.
pub const LONGEST: usize = LIMIT * MIB / 8 - 64;
/// A limit under which nothing here spills.
const AMPLE: usize = 8192;

/// A directory of inputs.
pub struct Inputs(TempDir);

impl Inputs {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn table(
        &self,
        name: &str,
        header: &str,
        rows: usize,
        row: impl FnMut(&mut Text, usize) -> io::Result<()>,
    ) {
        write_table(&self.path(name), header, rows, row);
    }

    /// A CSV file of rows that all differ and are `width` bytes long, with the columns `k`, `n` and `v`.
    pub fn keyed(&self, name: &str, rows: usize, width: usize, key: impl Fn(usize) -> usize) {
        self.table(name, "k,n,v\n", rows, |text, row| {
            write!(text, "{:09},{row:09},", key(row))?;
            repeat(text, "v", width - 21)?;
            writeln!(text)
        });
    }

    /// Adds `NAME.gz`.
    pub fn gzip(&self, name: &str) {
        let file = File::create(self.path(&format!("{name}.gz"))).unwrap();
        let mut encoder = flate2::write::GzEncoder::new(file, flate2::Compression::fast());
        io::copy(&mut File::open(self.path(name)).unwrap(), &mut encoder).unwrap();
        encoder.finish().unwrap();
    }

    /// A join on `k`.
    pub fn join(&self, arguments: &str) -> Job<'_> {
        Job {
            inputs: self,
            arguments: format!("{arguments} --on k --temp-dir ."),
            limit: LIMIT,
            threads: 4,
            wrapper: &[],
            piped: None,
            pause: Duration::ZERO,
        }
    }

    pub fn digest(&self, name: &str) -> Digest {
        Digest::of(File::open(self.path(name)).unwrap(), Duration::ZERO)
    }

    /// The strategy in `report.json`.
    pub fn strategy(&self) -> String {
        let report: serde_json::Value =
            serde_json::from_slice(&fs::read(self.path("report.json")).unwrap()).unwrap();
        report["strategy"].as_str().unwrap().to_owned()
    }
}

/// Each number below `count` once, in a scattered order.
pub fn scattered(count: usize) -> impl Fn(usize) -> usize {
    const PRIME: u64 = 1_000_000_007;
    move |row| (row as u64 * PRIME % count as u64) as usize
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Digest {
    pub lines: usize,
    bytes: usize,
    checksum: u32,
}

impl Digest {
    fn of(mut output: impl Read, pause: Duration) -> Self {
        let (mut digest, mut checksum, mut block) = (Self::default(), flate2::Crc::new(), vec![0; 64 << 10]);
        while let len @ 1.. = output.read(&mut block).unwrap() {
            checksum.update(&block[..len]);
            digest.lines += memchr::memchr_iter(b'\n', &block[..len]).count();
            digest.bytes += len;
            std::thread::sleep(pause);
        }
        Self { checksum: checksum.sum(), ..digest }
    }
}

pub struct Job<'a> {
    pub inputs: &'a Inputs,
    pub arguments: String,
    /// In MiB.
    pub limit: usize,
    pub threads: usize,
    pub wrapper: &'a [&'a str],
    /// The input that comes through a pipe as `-`.
    pub piped: Option<&'a str>,
    /// How long the output's reader rests after each block.
    pub pause: Duration,
}

impl Job<'_> {
    /// Runs it with `memory` as its only word on memory.
    pub fn run(&self, memory: &str) -> (Ended, Digest) {
        let arguments = format!("{} --threads {} {memory}", self.arguments, self.threads);
        let mut command = keyjoin(self.inputs.0.path(), self.wrapper, &arguments);
        let mut running = Running::start(command.stdin(Stdio::piped()).stdout(Stdio::piped()));
        let (mut input, output, pause) = (running.stdin(), running.stdout(), self.pause);
        let piped = self.piped.map(|name| File::open(self.inputs.path(name)).unwrap());
        std::thread::scope(|scope| {
            // A run that fails stops reading, and its status says so.
            scope.spawn(move || piped.map(|mut file| io::copy(&mut file, &mut input)));
            let digest = scope.spawn(move || Digest::of(output, pause));
            (running.finish(), digest.join().unwrap())
        })
    }

    /// Runs it inside its limit, whether or not it succeeds.
    #[track_caller]
    pub fn bounded(&self) -> (Ended, Digest) {
        let (ended, digest) = self.run(&format!("--memory {}M", self.limit));
        let peak = ended.peak as f64 / MIB as f64;
        println!("peak {peak:5.1} of {} MiB: {}", self.limit, self.arguments);
        assert!((1..=self.limit * MIB).contains(&ended.peak), "the peak was {peak:.1} MiB: {ended}");
        (ended, digest)
    }

    /// The output with ample memory, which has this many lines.
    #[track_caller]
    pub fn reference(&self, lines: usize) -> Digest {
        let unhindered =
            Job { arguments: self.arguments.clone(), wrapper: &[], pause: Duration::ZERO, ..*self };
        let (ended, digest) = unhindered.run(&format!("--memory {AMPLE}M"));
        ended.assert_success();
        assert_eq!(digest.lines, lines, "{ended}");
        digest
    }

    /// It stays inside its limit, and writes this.
    #[track_caller]
    pub fn assert_writes(&self, wanted: &Digest) {
        let (ended, digest) = self.bounded();
        ended.assert_success();
        assert_eq!(digest, *wanted, "{ended}");
    }

    /// It stays inside its limit, and writes the same `lines`, counting any header, as with ample memory.
    #[track_caller]
    pub fn check(&self, lines: usize) {
        self.assert_writes(&self.reference(lines));
    }
}
