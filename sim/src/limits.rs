//! The most that a scenario or a truth file may ask for. Past these, the refusal is immediate.

/// Bytes in a scenario file.
pub const SCENARIO_BYTES: usize = 16 << 20;
/// Operations in a scenario.
pub const OPERATIONS: usize = 100_000;
/// Objects that its operations ask for, in all.
pub const OBJECTS: u64 = 100_000_000;
/// Reference fields and elements in those objects.
pub const REFERENCES: u64 = 400_000_000;
/// Elements in an array, as in Java.
pub const ARRAY_LENGTH: u32 = i32::MAX as u32 - 2;
/// Root slots ever made.
pub const ROOTS: usize = 1_000_000;
/// Classes in a heap.
pub const CLASSES: usize = 20_000;
/// Fields in a class, inherited ones too.
pub const FIELDS: usize = 4000;
/// Bytes in the flat fields that one class declares, as `-XX:FlatteningBudget` allows.
pub const FLAT_BYTES: u32 = 1024;
/// Constants added to a class's pool.
pub const CONSTANTS: u32 = 2000;
/// Methods in a class.
pub const METHODS: usize = 4000;
/// Compiled methods ever made.
pub const NMETHODS: usize = 10_000;
/// Virtual threads in a heap.
pub const VIRTUAL_THREADS: usize = 10_000;
/// Threads in a heap.
pub const THREADS: usize = 1000;
/// Locals, operands and monitors in a frame.
pub const FRAME_SLOTS: usize = 200;
/// Bytes in the name of a class, field, method, loader or thread.
pub const NAME_BYTES: usize = 1000;
/// Fixtures in a trace.
pub const TRACE_STEPS: usize = 1000;
/// Bytes that any one item of a truth file, such as a class, may decode to.
pub const TRUTH_ITEM_BYTES: usize = 64 << 20;
