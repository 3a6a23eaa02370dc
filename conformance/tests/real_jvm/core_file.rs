//! A core that a test changes in place.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

const PT_NOTE: u64 = 4;
const NT_PRSTATUS: u64 = 1;
/// These two are in an `NT_PRSTATUS` note.
pub const THREAD_ID: u64 = 32;
pub const REGISTERS: u64 = 112;

pub struct CoreFile {
    pub file: File,
    /// The type, file offset, address and stored size of each.
    segments: Vec<[u64; 4]>,
}

impl CoreFile {
    pub fn open(path: &Path) -> Self {
        let file = File::options().read(true).write(true).open(path).unwrap();
        let core = Self { file, segments: Vec::new() };
        let headers = (0..core.word(56) & 0xffff).map(|index| core.word(32) + 56 * index);
        let segment =
            |at| [core.int(at), core.word(at + 8), core.word(at + 16), core.word(at + 32)];
        Self { segments: headers.map(segment).collect(), ..core }
    }

    fn word(&self, offset: u64) -> u64 {
        let mut bytes = [0; 8];
        self.file.read_exact_at(&mut bytes, offset).unwrap();
        u64::from_le_bytes(bytes)
    }

    pub fn int(&self, offset: u64) -> u64 {
        self.word(offset) & 0xffff_ffff
    }

    fn offset_of(&self, address: u64) -> u64 {
        let holds = |[_, _, start, size]: &&[u64; 4]| (*start..start + size).contains(&address);
        let [_, offset, start, _] = self.segments.iter().find(holds).unwrap();
        offset + address - start
    }

    /// The word of the process's memory at `address`.
    pub fn read(&self, address: u64) -> u64 {
        self.word(self.offset_of(address))
    }

    /// Overwrites the process's memory at `address`.
    pub fn write(&self, address: u64, bytes: &[u8]) {
        self.file.write_all_at(bytes, self.offset_of(address)).unwrap();
    }

    /// The file offset of each thread's `NT_PRSTATUS`.
    pub fn statuses(&self) -> Vec<u64> {
        let &[_, start, _, size] = self.segments.iter().find(|it| it[0] == PT_NOTE).unwrap();
        let (mut at, mut found) = (start, Vec::new());
        while at < start + size {
            let [name, body, kind] = [0, 4, 8].map(|field| self.int(at + field));
            at += 12 + name.next_multiple_of(4);
            found.extend((kind == NT_PRSTATUS).then_some(at));
            at += body.next_multiple_of(4);
        }
        found
    }
}
