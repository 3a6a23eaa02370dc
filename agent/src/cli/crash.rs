//! A crash, as `summary` and `threads` show it.

use std::io::{self, Write};

use serde::Serialize;
use zgc_agent::{Address, Crash, Printable};

#[derive(Serialize)]
struct Row<'a> {
    signal: Option<String>,
    signal_number: Option<u32>,
    address: Option<Address>,
    sender: Option<u32>,
    pc: Option<Address>,
    message: Option<&'a str>,
    source: Option<&'a str>,
    os_id: Option<u32>,
    thread: Option<&'a str>,
}

pub fn serialize<S: serde::Serializer>(
    crash: &Option<Crash>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let row = crash.as_ref().map(|crash| Row {
        signal: crash.signal.map(|signal| signal.to_string()),
        signal_number: crash.signal.map(|signal| signal.number),
        address: crash.signal.and_then(|signal| signal.address),
        sender: crash.signal.and_then(|signal| signal.sender),
        pc: crash.pc,
        message: crash.message.as_deref(),
        source: crash.source.as_deref(),
        os_id: crash.os_id,
        thread: crash.thread.as_deref(),
    });
    row.serialize(serializer)
}

pub fn write(out: &mut dyn Write, crash: &Crash) -> io::Result<()> {
    writeln!(out, "{}", Printable(&crash.to_string()))
}
