//! Every bound on what a core may claim, each well above anything a real JVM writes.
//!
//! Most counts need no entry here, because they are checked against the bytes that the file holds.
//! But segments may share file bytes, so a small file can map gigabytes; the `*_ALLOWANCE` limits
//! say how far past the file's size the work may go.

/// Pieces of damage kept of each kind.
pub(crate) const MAX_DAMAGE_LISTED: usize = 1000;

/// How many times its size a compressed core may expand, beyond [`DECOMPRESSED_ALLOWANCE`].
/// Cores of idle JVMs expand about a hundredfold.
pub(crate) const MAX_COMPRESSION_RATIO: u64 = 1000;
/// Bytes that any compressed core may expand to.
pub(crate) const DECOMPRESSED_ALLOWANCE: u64 = 256 << 20;
/// Log2 of the window or dictionary that a decompressor may ask for: the most that `zstd --long`
/// and `xz` can use. Only as much of it is touched as the data expands to.
pub(crate) const MAX_COMPRESSION_WINDOW_LOG: u32 = 31;

/// Mappings tried as libjvm.so when the core has no list of files. A JVM loads a few dozen.
pub(crate) const MAX_LIBRARY_CANDIDATES: usize = 256;
/// Entries in libjvm.so's dynamic array or symbol table. It has about 500 symbols.
pub(crate) const MAX_DYNAMIC_ENTRIES: u64 = 50_000;
/// Bytes of libjvm.so's data that are searched for roots. It has about 2 MiB.
pub(crate) const MAX_LIBRARY_DATA: u64 = 32 << 20;
/// Rows in a vmStructs or flags table. The largest has about 1,500.
pub(crate) const MAX_TABLE_ROWS: u64 = 20_000;
/// Bytes in a name or version string of the VM. The longest has about 200.
pub(crate) const MAX_C_STRING: usize = 1024;
/// Bytes in a type that vmStructs describes. The largest has about 30 KiB.
pub(crate) const MAX_TYPE_SIZE: u64 = 1 << 20;

/// NUMA partitions. Linux supports 1,024 nodes.
pub(crate) const MAX_PARTITIONS: u32 = 1024;
/// Slots in a granule map: 16 TiB of heap, in a reservation of twice that.
pub(crate) const MAX_GRANULES: u64 = 1 << 24;
/// Slots that one forwarding lookup reads. Tables are at most half full, so a few dozen are rare.
pub(crate) const MAX_PROBES: u64 = 1024;
/// Bytes of forwarding tables, and of live maps.
pub(crate) const TABLE_ALLOWANCE: u64 = 16 << 20;

/// OopStorages. There are about 15.
pub(crate) const MAX_STORAGES: u64 = 64;
/// Characters kept of the name of a thread, loader or module.
pub(crate) const MAX_NAME_CHARS: usize = 1024;
/// Bytes in an instance whose shape is listed. One class can declare 512 KiB of fields.
pub(crate) const MAX_INSTANCE_BYTES: u32 = 16 << 20;
/// Bytes of class names, field names and oop maps.
pub(crate) const METADATA_ALLOWANCE: u64 = 16 << 20;
/// Bytes of reachable objects. The trace does not read primitive arrays, so these cost it little.
pub(crate) const HEAP_ALLOWANCE: u64 = 64 << 30;
/// Bytes of objects in a heap dump, which must write them all.
pub(crate) const DUMP_ALLOWANCE: u64 = 512 << 20;
/// Bytes of reference slots in reachable objects.
pub(crate) const REFERENCE_ALLOWANCE: u64 = 128 << 20;
/// Bytes of bitmaps for visited objects.
pub(crate) const BITMAP_ALLOWANCE: u64 = 64 << 20;
/// Bytes of a list of class shapes or constant pools, which repeats names and inherited fields.
pub(crate) const LISTING_ALLOWANCE: u64 = 32 << 20;
/// Further bytes of such a list, for each byte of the core.
pub(crate) const LISTING_RATIO: u64 = 8;

/// Heaps of the code cache. There are at most 3.
pub(crate) const MAX_CODE_HEAPS: u32 = 16;
/// Bytes of methods and of compiled code's tables.
pub(crate) const CODE_ALLOWANCE: u64 = 32 << 20;
/// Steps in the analysis of bytecode. A method of 64 KiB, all of it `try` blocks, takes 12 million.
pub(crate) const ANALYSIS_ALLOWANCE: u64 = 64 << 20;
/// Registers by HotSpot's numbering, which counts 32-bit parts. x86-64 has about 600.
pub(crate) const MAX_REGISTERS: u32 = 4096;
/// Bytes of threads, their stacks and their handles.
pub(crate) const STACK_ALLOWANCE: u64 = 4 << 20;
/// Instructions that are followed to find the way out of one function. A large compiled method has
/// more, but an oop map is never far.
pub(crate) const MAX_INSTRUCTIONS_AHEAD: usize = 50_000;
/// Words among libjvm.so's variables that are tried as the id of a fatal error. It has about 2 MiB.
pub(crate) const MAX_ERROR_CANDIDATES: usize = 1 << 18;
/// Frames of stubs, C functions and signal handlers above a running thread's Java frames.
pub(crate) const MAX_INTERRUPTED_FRAMES: usize = 256;
/// Bytes of a stack that are searched for a signal frame. The JVM's own handler uses about 30 KiB.
pub(crate) const MAX_HANDLER_BYTES: u64 = 1 << 20;
/// Bytes of work in following those instructions. After that, frames are marked as missing.
pub(crate) const LOOKAHEAD_ALLOWANCE: u64 = 64 << 20;
/// Objects that are checked around each one that a running thread may hold.
pub(crate) const MAX_VETTED_OBJECTS: usize = 4096;
/// Bytes of such objects. Any others are taken on trust.
pub(crate) const VETTING_ALLOWANCE: u64 = 32 << 20;

/// Flat fields within flat fields. The JVM flattens at most 1 KiB, and each level but a bare
/// wrapper adds a byte.
pub(crate) const MAX_FLAT_NESTING: u32 = 1024;
