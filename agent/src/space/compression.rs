//! Compressed cores, recognised by content and expanded into a sparse temporary file.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};

use super::file::FileBytes;
use super::identify;
use crate::damage::{DamageKind, DamageLog};
use crate::error::Error;
use crate::limits::{DECOMPRESSED_ALLOWANCE, MAX_COMPRESSION_RATIO, MAX_COMPRESSION_WINDOW_LOG};

const BUFFER_BYTES: usize = 256 << 10;
/// Blocks of zeros this large become holes.
const HOLE_BYTES: usize = 4096;

#[derive(Clone, Copy, Debug)]
enum Format {
    Gzip,
    Zstd,
    Lz4,
    Xz,
}

impl Format {
    fn of(bytes: &[u8]) -> Option<Self> {
        match bytes {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            // pzstd opens with a skippable frame.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            [0x04, 0x22, 0x4d, 0x18, ..] | [0x02, 0x21, 0x4c, 0x18, ..] => Some(Self::Lz4),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Xz),
            _ => None,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Gzip => "gzip",
            Self::Zstd => "zstd",
            Self::Lz4 => "lz4",
            Self::Xz => "xz",
        }
    }

    fn reader(self, bytes: &[u8]) -> io::Result<Box<dyn Read + '_>> {
        Ok(match self {
            Self::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(bytes)),
            Self::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(bytes)?;
                decoder.window_log_max(MAX_COMPRESSION_WINDOW_LOG)?;
                Box::new(decoder)
            }
            Self::Lz4 => Box::new(Lz4Frames(lz4_flex::frame::FrameDecoder::new(bytes))),
            Self::Xz => Box::new(lzma_rust2::XzReader::new_mem_limit(
                bytes,
                true,
                1 << (MAX_COMPRESSION_WINDOW_LOG - 10),
            )),
        })
    }
}

/// Reads on past the end of a frame, where the decoder alone reports the end of the data.
struct Lz4Frames<'a>(lz4_flex::frame::FrameDecoder<&'a [u8]>);

impl Read for Lz4Frames<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let unread = self.0.get_ref().len();
            let count = self.0.read(buffer)?;
            if count > 0 || self.0.get_ref().len() == unread {
                return Ok(count);
            }
        }
    }
}

/// Expands `file` if it is compressed. A stream that breaks off gives what came before the break.
pub(super) fn expand(file: FileBytes, log: &mut DamageLog) -> Result<FileBytes, Error> {
    let Some(format) = Format::of(&file) else { return Ok(file) };
    let limit = (file.len() as u64).saturating_mul(MAX_COMPRESSION_RATIO) + DECOMPRESSED_ALLOWANCE;
    let no_room = |source| {
        Error::io(
            "expand the core (set TMPDIR to use another folder) in",
            std::env::temp_dir(),
            source,
        )
    };
    let mut reader = format.reader(&file).map_err(no_room)?;
    let mut output = tempfile::tempfile().map_err(no_room)?;
    let mut buffer = Vec::with_capacity(BUFFER_BYTES);
    let mut total = 0;
    loop {
        buffer.clear();
        let outcome = reader.by_ref().take(BUFFER_BYTES as u64).read_to_end(&mut buffer);
        if total == 0 && outcome.is_ok() {
            identify::require_core(&buffer)?;
        }
        write_sparse(&mut output, total, &buffer).map_err(no_room)?;
        total += buffer.len() as u64;
        match outcome {
            _ if total > limit => {
                return Err(Error::DecompressionLimit { format: format.name(), limit });
            }
            Ok(BUFFER_BYTES) => {}
            Ok(_) => break,
            Err(error) => {
                log.record(DamageKind::Truncated.because(format!(
                    "the {} data is cut or corrupt after {total} bytes ({error}); copy it again",
                    format.name()
                )));
                break;
            }
        }
    }
    if total == 0 {
        return Err(Error::Damaged(log.clone()));
    }
    output.set_len(total).and_then(|()| FileBytes::map(&output)).map_err(no_room)
}

fn write_sparse(output: &mut File, mut position: u64, bytes: &[u8]) -> io::Result<()> {
    let is_data: Vec<bool> = bytes.chunks(HOLE_BYTES).map(|block| !super::is_zero(block)).collect();
    let mut rest = bytes;
    for blocks in is_data.chunk_by(|a, b| a == b) {
        let (run, after) = rest.split_at(rest.len().min(blocks.len() * HOLE_BYTES));
        if blocks[0] {
            output.seek(SeekFrom::Start(position))?;
            output.write_all(run)?;
        }
        position += run.len() as u64;
        rest = after;
    }
    Ok(())
}
