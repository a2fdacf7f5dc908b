//! Detects compression, and decompresses.

use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use super::hadoop::{self, HadoopBlocks};

/// A kind of compression.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    /// gzip, of any number of members.
    Gzip,
    /// Zstandard.
    Zstd,
    /// bzip2.
    Bzip2,
    /// xz.
    Xz,
    /// zlib, which Hadoop names `.deflate`.
    Deflate,
    /// Snappy in Hadoop's blocks.
    HadoopSnappy,
    /// LZ4 in Hadoop's blocks.
    HadoopLz4,
    /// Snappy's own framing.
    SnappyFrames,
    /// LZ4's own framing.
    Lz4Frames,
}

const EXTENSIONS: [(&str, Codec); 10] = [
    ("gz", Codec::Gzip),
    ("gzip", Codec::Gzip),
    ("zst", Codec::Zstd),
    ("zstd", Codec::Zstd),
    ("bz2", Codec::Bzip2),
    ("xz", Codec::Xz),
    ("deflate", Codec::Deflate),
    ("snappy", Codec::HadoopSnappy),
    ("lz4", Codec::HadoopLz4),
    ("sz", Codec::SnappyFrames),
];

const MIB: u64 = 1 << 20;

impl Codec {
    /// How many of a file's first bytes [`Self::detect`] and [`Self::memory`] need.
    pub const HEAD: usize = 64;

    /// The codec that a name's last extension stands for.
    pub fn by_extension(path: &Path) -> Option<Self> {
        let extension = path.extension()?;
        EXTENSIONS.iter().find(|(name, _)| extension.eq_ignore_ascii_case(name)).map(|&(_, codec)| codec)
    }

    /// The codec of a file, by its first bytes or, for those that have no signature, by its name.
    pub fn detect(path: &Path, head: &[u8]) -> Option<Self> {
        match head {
            [] => None,
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            [b'B', b'Z', b'h', b'1'..=b'9', 0x31, 0x41, 0x59, 0x26, ..]
            | [b'B', b'Z', b'h', b'1'..=b'9', 0x17, 0x72, 0x45, 0x38, ..] => Some(Self::Bzip2),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Xz),
            [0x04, 0x22, 0x4d, 0x18, ..] => Some(Self::Lz4Frames),
            [0xff, 6, 0, 0, b's', b'N', b'a', b'P', b'p', b'Y', ..] => Some(Self::SnappyFrames),
            // Hadoop's codecs have no signature. A file that is too short to hold its signature was truncated, and
            // the decoder will say so.
            _ => Self::by_extension(path).filter(|codec| {
                matches!(codec, Self::Deflate | Self::HadoopSnappy | Self::HadoopLz4)
                    || (head.len() < 8 && matches!(head[0], 0x1f | 0x28 | b'B' | 0xfd))
            }),
        }
    }

    /// The memory that decoding takes, as far as the file's first bytes tell.
    pub fn memory(self, head: &[u8]) -> u64 {
        match (self, head) {
            // RFC 8878, 3.1.1.1: a frame of a single segment has its content's size in place of a window's.
            (Self::Zstd, [0x28, _, _, _, flags, window, ..]) if flags & 0x20 == 0 => {
                MIB + (1_u64 << (7 + (window >> 3))) * u64::from(8 + (window & 7))
            }
            (Self::Zstd, [0x28, ..]) => {
                MIB.saturating_add(zstd::zstd_safe::get_frame_content_size(head).ok().flatten().unwrap_or(0))
            }
            (Self::Xz, _) => MIB + xz_dictionary(head).unwrap_or(8 * MIB),
            (Self::Zstd | Self::Lz4Frames, _) => 9 * MIB,
            (Self::Bzip2, _) => 4 * MIB,
            _ => MIB,
        }
    }

    /// Decodes `stored`. Corrupt or truncated data is an error, as is data that needs more than `memory`.
    pub fn decoder(self, stored: Box<dyn Read + Send>, memory: u64) -> io::Result<Box<dyn Read + Send>> {
        let stored = BufReader::with_capacity(128 << 10, stored);
        let decoder: Box<dyn Read + Send> = match self {
            Self::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(stored)),
            Self::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(stored)?;
                decoder.window_log_max(memory.ilog2().clamp(10, 31))?;
                Box::new(decoder)
            }
            Self::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(stored)),
            Self::Xz => {
                let stream =
                    liblzma::stream::Stream::new_stream_decoder(memory, liblzma::stream::CONCATENATED)?;
                Box::new(liblzma::bufread::XzDecoder::new_stream(stored, stream))
            }
            Self::Deflate => Box::new(ZlibStreams { stored, state: flate2::Decompress::new(true) }),
            Self::HadoopSnappy => Box::new(HadoopBlocks::new(stored, hadoop::snappy, memory)),
            Self::HadoopLz4 => Box::new(HadoopBlocks::new(stored, hadoop::lz4, memory)),
            Self::SnappyFrames => Box::new(snap::read::FrameDecoder::new(stored)),
            Self::Lz4Frames => Box::new(Lz4Frames(lz4_flex::frame::FrameDecoder::new(Strict(stored)))),
        };
        Ok(Box::new(Explained(decoder)))
    }
}

/// The dictionary size in the first block header (the .xz format, 3.1 and 5.3.1), if LZMA2 is its one filter.
fn xz_dictionary(head: &[u8]) -> Option<u64> {
    let [_size, flags, rest @ ..] = head.get(12..)? else { return None };
    let mut rest = rest.iter();
    for _optional_size in 0..(flags & 0xc0).count_ones() {
        rest.find(|&byte| byte & 0x80 == 0)?;
    }
    match rest.as_slice() {
        [0x21, 1, bits @ 0..=40, ..] => Some(u64::from(2 | bits & 1) << (bits / 2 + 11)),
        _ => None,
    }
}

/// Rewords a decoder's errors so that they say that the compressed data is at fault.
struct Explained(Box<dyn Read + Send>);

impl Read for Explained {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.0.read(into).map_err(|error| match error.to_string() {
            _ if error.raw_os_error().is_some() => error,
            said if said.contains("memory") => {
                io::Error::other(format!("decompressing it needs a larger --memory ({said})"))
            }
            said => io::Error::other(format!("the compressed data is truncated or corrupt ({said})")),
        })
    }
}

/// zlib streams one after another, as Hadoop leaves them when a file is appended to.
struct ZlibStreams<R> {
    stored: R,
    state: flate2::Decompress,
}

impl<R: BufRead> Read for ZlibStreams<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        loop {
            let stored = self.stored.fill_buf()?;
            let (ended, taken, given) = (stored.is_empty(), self.state.total_in(), self.state.total_out());
            if into.is_empty() || (ended && taken == 0) {
                return Ok(0);
            }
            let status = self.state.decompress(stored, into, flate2::FlushDecompress::None)?;
            self.stored.consume((self.state.total_in() - taken) as usize);
            let len = (self.state.total_out() - given) as usize;
            if status == flate2::Status::StreamEnd {
                self.state.reset(true);
            } else if ended && len == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            if len > 0 {
                return Ok(len);
            }
        }
    }
}

/// Reads concatenated LZ4 frames. The library's decoder reports the end of the data after each frame.
struct Lz4Frames<R: Read>(lz4_flex::frame::FrameDecoder<Strict<R>>);

impl<R: BufRead> Read for Lz4Frames<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        loop {
            let len = self.0.read(into)?;
            if len > 0 || into.is_empty() || self.0.get_mut().0.fill_buf()?.is_empty() {
                return Ok(len);
            }
        }
    }
}

/// Turns the end of the data into an error. The LZ4 decoder would accept a file that is cut off between two blocks.
struct Strict<R>(R);

impl<R: Read> Read for Strict<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        match self.0.read(into)? {
            0 if !into.is_empty() => Err(io::Error::other("the frame has no end")),
            len => Ok(len),
        }
    }
}
