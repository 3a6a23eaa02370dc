//! What a JVM keeps for the tools that watch it: its command line, and its performance counters.

use super::elf::Append;
use super::memory::BLOCK;
use super::process::Process;

const MAIN_CLASS: &str = "Main";
const PERF_MAGIC: u32 = u32::from_le_bytes([0xca, 0xfe, 0xc0, 0xc0]);

/// The value of a performance counter.
enum Counter {
    Events(usize),
    Text(&'static str),
}

impl Process<'_> {
    /// No decoder of heaps reads these, so tables that are cut down may lack them.
    pub(super) fn write_management(&mut self) {
        if self.tables.has("Arguments::_jvm_args_array") {
            self.write_arguments();
        }
        if self.tables.has("PerfMemory::_prologue") {
            self.write_counters();
        }
    }

    fn write_arguments(&mut self) {
        let arguments = ["-XX:+UseZGC".to_owned(), format!("-Xmx{}", self.heap.max_capacity)];
        let arguments = arguments.map(|text| self.new_bytes(Vec::new().c_string(&text)));
        let (array, command) = (self.new_words(&arguments), self.library.string(MAIN_CLASS));
        self.set_static("Arguments::_jvm_args_array", array);
        self.set_static("Arguments::_num_jvm_args", arguments.len() as u64);
        self.set_static("Arguments::_java_command", command);
    }

    /// They are in the C heap, as with `-XX:+PerfDisableSharedMem`.
    fn write_counters(&mut self) {
        let counters = [
            ("java.threads.live", Counter::Events(self.heap.threads.len())),
            ("java.cls.loadedClasses", Counter::Events(self.heap.classes.len())),
            ("java.property.java.vm.name", Counter::Text("OpenJDK 64-Bit Server VM")),
            ("sun.rt.javaCommand", Counter::Text(MAIN_CLASS)),
        ];
        let (start, first) = (self.c_heap.take(BLOCK), self.tables.size("PerfDataPrologue"));
        let top = counters
            .iter()
            .fold(start + first, |entry, (name, value)| self.write_counter(entry, name, value));
        for (member, value) in [
            ("magic", PERF_MAGIC.into()),
            ("byte_order", 1),
            ("major_version", 2),
            ("accessible", 1),
            ("used", top - start),
            ("entry_offset", first),
            ("num_entries", counters.len() as u64),
        ] {
            self.set(start, &format!("PerfDataPrologue::{member}"), value);
        }
        for (member, value) in [
            ("_start", start),
            ("_end", start + BLOCK),
            ("_top", top),
            ("_capacity", BLOCK),
            ("_prologue", start),
            ("_initialized", 1),
        ] {
            self.set_static(&format!("PerfMemory::{member}"), value);
        }
    }

    /// Writes a `PerfDataEntry` with its name and value, and gives its end.
    fn write_counter(&mut self, entry: u64, name: &str, value: &Counter) -> u64 {
        const CONSTANT: u64 = 1;
        const VARIABLE: u64 = 3;
        let (ty, units, variability, bytes) = match *value {
            Counter::Events(count) => {
                (b'J', "Events", VARIABLE, (count as u64).to_le_bytes().into())
            }
            Counter::Text(text) => (b'B', "String", CONSTANT, Vec::new().c_string(text).clone()),
        };
        let name_offset = self.tables.size("PerfDataEntry");
        let data_offset = (name_offset + name.len() as u64 + 1).next_multiple_of(8);
        let length = (data_offset + bytes.len() as u64).next_multiple_of(8);
        self.memory.put(entry + name_offset, name.as_bytes());
        self.memory.put(entry + data_offset, &bytes);
        for (member, value) in [
            ("entry_length", length),
            ("name_offset", name_offset),
            ("vector_length", if ty == b'B' { bytes.len() as u64 } else { 0 }),
            ("data_type", ty.into()),
            // Only these are a supported interface.
            ("flags", name.starts_with("java.").into()),
            ("data_units", self.tables.int(&format!("PerfData::U_{units}")) as u64),
            ("data_variability", variability),
            ("data_offset", data_offset),
        ] {
            self.set(entry, &format!("PerfDataEntry::{member}"), value);
        }
        entry + length
    }
}
