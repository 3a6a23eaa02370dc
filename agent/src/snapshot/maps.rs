//! The mappings of a process, from `/proc/PID/smaps` or `maps`.

use std::ops::Range;

use nix::sys::stat::makedev;

/// Identifies a file by device and inode.
pub(super) type FileId = (u64, u64);

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Mapping {
    pub addresses: Range<u64>,
    pub readable: bool,
    pub writable: bool,
    pub executable: bool,
    pub shared: bool,
    /// Position of the first byte in the mapped file.
    pub offset: u64,
    pub file: FileId,
    /// A path, a label such as `[stack]`, or nothing.
    pub name: Vec<u8>,
    /// Whether any page is resident or swapped out.
    pub touched: bool,
    /// Whether any page is the process's own copy, and so may differ from the file.
    pub modified: bool,
    /// Device memory, or memory that the process asked to keep out of cores.
    pub excluded: bool,
}

impl Mapping {
    pub fn size(&self) -> u64 {
        self.addresses.end - self.addresses.start
    }

    pub fn has_file(&self) -> bool {
        self.name.starts_with(b"/")
    }

    /// Whether no name leads to the file, as with a memfd, so that only the core can keep it.
    pub fn is_unlinked(&self) -> bool {
        !self.has_file() || self.name.ends_with(b" (deleted)")
    }
}

pub(super) fn parse(smaps: &[u8]) -> Vec<Mapping> {
    let mut mappings: Vec<Mapping> = Vec::new();
    for line in smaps.split(|&byte| byte == b'\n') {
        // Attributes start with a capital, and addresses are in lower case.
        if !line.first().is_some_and(u8::is_ascii_uppercase) {
            mappings.extend(parse_heading(line));
        } else if let Some(mapping) = mappings.last_mut() {
            apply_attribute(mapping, line);
        }
    }
    mappings
}

fn parse_heading(line: &[u8]) -> Option<Mapping> {
    let mut columns = line.splitn(6, |&byte| byte == b' ');
    let mut column = || str::from_utf8(columns.next()?).ok();
    let hex = |digits| u64::from_str_radix(digits, 16).ok();
    let (start, end) = column()?.split_once('-')?;
    let permissions = column()?;
    let offset = hex(column()?)?;
    let (major, minor) = column()?.split_once(':')?;
    let inode = column()?.parse().ok()?;
    Some(Mapping {
        addresses: hex(start)?..hex(end)?,
        readable: permissions.contains('r'),
        writable: permissions.contains('w'),
        executable: permissions.contains('x'),
        shared: permissions.contains('s'),
        offset,
        file: (makedev(hex(major)?, hex(minor)?), inode),
        name: columns.next().unwrap_or_default().trim_ascii_start().to_vec(),
        ..Mapping::default()
    })
}

fn apply_attribute(mapping: &mut Mapping, line: &[u8]) {
    let mut words = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    match words.next() {
        Some(b"Rss:") => mapping.touched |= words.next() != Some(b"0"),
        Some(b"Anonymous:" | b"Swap:" | b"Private_Hugetlb:" | b"Shared_Hugetlb:") => {
            mapping.modified |= words.next() != Some(b"0");
            mapping.touched |= mapping.modified;
        }
        Some(b"VmFlags:") => {
            mapping.excluded = words.any(|flag| matches!(flag, b"dd" | b"io" | b"pf"));
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn reads_odd_names_and_the_attributes_that_matter() {
        let mappings = parse(
            b"1000-3000 r-xp 00002000 fe:01 42     /a b/\xff.so\nRss:  0 kB\nSwap: 4 kB\n\
              a000-b000 rw-s 00000000 00:01 7   /memfd:java_heap (deleted)\nVmFlags: rd dd\n\
              c000-d000 ---p 00000000 00:00 0 \nRss:  0 kB\nVmFlags: mr nr\n",
        );
        let [library, heap, reserved] = &mappings[..] else { panic!("{mappings:?}") };
        assert_eq!((library.offset, &library.name[..]), (0x2000, &b"/a b/\xff.so"[..]));
        assert!(
            library.touched && library.modified && library.executable && !library.is_unlinked()
        );
        assert!(heap.shared && heap.is_unlinked() && heap.excluded);
        assert!(!reserved.readable && !reserved.touched && !reserved.has_file());
    }
}
