//! Compressed cores, recognised by content and expanded into a sparse temporary file.

use std::borrow::Cow;
use std::io::{self, Read};

use zstd::zstd_safe::get_error_name;
use zstd::zstd_safe::zstd_sys::ZSTD_ErrorCode::ZSTD_error_memory_allocation;

use super::file::FileBytes;
use super::identify;
use super::sparse::{PIECE_BYTES, SparseCopy};
use crate::damage::{Damage, DamageKind, DamageLog};
use crate::error::Error;
use crate::limits::{DECOMPRESSED_ALLOWANCE, MAX_COMPRESSION_RATIO, MAX_COMPRESSION_WINDOW_LOG};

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

    fn reader(self, bytes: &[u8]) -> Result<Box<dyn Read + '_>, Error> {
        let no_memory = |_| Error::DecompressionMemory { format: self.name() };
        Ok(match self {
            Self::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(bytes)),
            Self::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(bytes).map_err(no_memory)?;
                decoder.window_log_max(MAX_COMPRESSION_WINDOW_LOG).map_err(no_memory)?;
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

    /// The damage that `error` stands for. Running out of memory says nothing against the data.
    fn breakage(self, error: &io::Error, position: u64) -> Result<Damage, Error> {
        // The zstd crate keeps nothing of an error but its name.
        let zstd_no_memory = get_error_name((ZSTD_error_memory_allocation as usize).wrapping_neg());
        if error.kind() == io::ErrorKind::OutOfMemory || error.to_string() == zstd_no_memory {
            return Err(Error::DecompressionMemory { format: self.name() });
        }
        Ok(DamageKind::Truncated.because(format!(
            "the {} data is cut or corrupt after {position} bytes ({error}); copy it again",
            self.name()
        )))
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

/// Up to `most` bytes from the start of what `head` holds, whether or not it is compressed.
pub(super) fn peek(head: &[u8], most: u64) -> Result<Cow<'_, [u8]>, Error> {
    let Some(format) = Format::of(head) else { return Ok(head.into()) };
    let mut start = Vec::new();
    match format.reader(head)?.take(most).read_to_end(&mut start) {
        Err(error) if start.is_empty() => Err(format.breakage(&error, 0)?.into()),
        _ => Ok(start.into()),
    }
}

/// Expands `file` if it is compressed. A stream that breaks off gives what came before the break.
pub(super) fn expand(file: FileBytes, log: &mut DamageLog) -> Result<FileBytes, Error> {
    let Some(format) = Format::of(&file) else { return Ok(file) };
    let limit = (file.len() as u64).saturating_mul(MAX_COMPRESSION_RATIO) + DECOMPRESSED_ALLOWANCE;
    let (mut reader, mut copy) = (format.reader(&file)?, SparseCopy::new()?);
    let mut piece = Vec::with_capacity(PIECE_BYTES);
    loop {
        piece.clear();
        let outcome = reader.by_ref().take(PIECE_BYTES as u64).read_to_end(&mut piece);
        if copy.len() == 0 && outcome.is_ok() {
            identify::require_core(&piece)?;
        }
        copy.append(&piece)?;
        match outcome {
            _ if copy.len() > limit => {
                return Err(Error::DecompressionLimit { format: format.name(), limit });
            }
            Ok(PIECE_BYTES) => {}
            Ok(_) => break,
            Err(error) => {
                log.record(format.breakage(&error, copy.len())?);
                break;
            }
        }
    }
    if copy.len() == 0 {
        return Err(Error::Damaged(log.clone()));
    }
    copy.map()
}
