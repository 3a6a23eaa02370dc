//! Debug information: the objects that each method of a compiled frame has locked.

use super::blob::NmethodTables;
use super::scopes::Site;
use super::{Blob, Location, Method};
use crate::damage::{Damage, DamageKind, Decoded};
use crate::hotspot::encoding::Unsigned5;
use crate::profile::Process;
use crate::profile::arch::Register;
use crate::space::{Address, Budget};

/// What reading one value costs, in the budget's bytes.
const VALUE_BYTES: u64 = size_of::<Monitor>() as u64;

/// A `synchronized` method or block that compiled code is in, or is entering.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Monitor {
    pub object: Locked,
    /// The compiler has proved the lock needless, and the code does not take it.
    pub is_eliminated: bool,
}

/// Where the object of a monitor is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Locked {
    InFrame(Location),
    /// In this slot among the code's constants.
    Constant(Address),
    /// Nowhere, since it was never allocated. This constant is the mirror of its class.
    ScalarReplaced(Option<Address>),
    /// It is the receiver of a native method.
    Receiver,
    /// It is the mirror of a native method's class.
    Mirror,
}

/// The monitors at `pc` in `blob`, which is `method` compiled. There is a list for each
/// activation, and both those and their monitors come innermost first.
pub(crate) fn at(
    process: &Process,
    budget: &Budget,
    blob: &Blob,
    method: &Method,
    pc: Address,
) -> Decoded<Vec<Vec<Monitor>>> {
    if method.is_native {
        let object = if method.is_static { Locked::Mirror } else { Locked::Receiver };
        let monitor = method.is_synchronized.then_some(Monitor { object, is_eliminated: false });
        return Ok(vec![monitor.into_iter().collect()]);
    }
    let tables = blob.tables(process)?;
    let site = Site::read(process, budget, &tables, pc.since(blob.code))?;
    let mut reader = Reader { process, budget, tables: &tables, replaced: Vec::new() };
    if site.records.iter().any(|record| record.monitors != 0) {
        // These only give the class of an object that does not exist, which is worth no complaint.
        _ = reader.add_replaced(site.objects);
    }
    site.records.iter().map(|record| reader.monitors(record.monitors)).collect()
}

/// What a `ScopeValue` starts with.
#[derive(Clone, Copy, Debug)]
enum Value {
    At(Location),
    Constant(Address),
    /// The scalar-replaced object with this id.
    Object(u32),
    Other,
}

struct Reader<'a> {
    process: &'a Process,
    budget: &'a Budget,
    tables: &'a NmethodTables,
    /// The id of each scalar-replaced object so far, and the constant for its class.
    replaced: Vec<(u32, Address)>,
}

impl<'a> Reader<'a> {
    /// The length of the list at `offset` of the scopes, and its items. Offset 0 stands for none.
    fn list(&self, offset: u32) -> Decoded<(u32, Unsigned5<'a>)> {
        let bytes = self.process.space.run(self.tables.scopes + offset.into())?;
        let mut stream = Unsigned5::new(self.process, bytes);
        Ok((if offset == 0 { 0 } else { stream.read()? }, stream))
    }

    fn add_replaced(&mut self, offset: u32) -> Decoded<()> {
        let (count, mut stream) = self.list(offset)?;
        self.skip(&mut stream, count)
    }

    fn monitors(&mut self, offset: u32) -> Decoded<Vec<Monitor>> {
        let (count, mut stream) = self.list(offset)?;
        let mut monitors = Vec::new();
        for _ in 0..count {
            let _basic_lock = stream.read()?;
            let (value, parts) = self.value(&mut stream)?;
            self.skip(&mut stream, parts)?;
            let object = match value {
                Value::At(location) => Locked::InFrame(location),
                Value::Constant(slot) => Locked::Constant(slot),
                Value::Object(id) => {
                    self.budget.spend(self.replaced.len() as u64)?;
                    let known = self.replaced.iter().find(|known| known.0 == id);
                    Locked::ScalarReplaced(known.map(|known| known.1))
                }
                Value::Other => return Err(bad("a monitor has no object")),
            };
            monitors.push(Monitor { object, is_eliminated: stream.byte()? != 0 });
        }
        monitors.reverse();
        Ok(monitors)
    }

    /// Reads past `count` values, with the fields of the objects among them.
    fn skip(&mut self, stream: &mut Unsigned5<'_>, count: u32) -> Decoded<()> {
        let mut left = u64::from(count);
        while left > 0 {
            left = left - 1 + u64::from(self.value(stream)?.1);
        }
        Ok(())
    }

    /// The next value, and how many values follow as its fields.
    fn value(&mut self, stream: &mut Unsigned5<'_>) -> Decoded<(Value, u32)> {
        const OBJECT: u32 = 5;
        const BOX: u32 = 7;
        const MERGE: u32 = 9;
        self.budget.spend(VALUE_BYTES)?;
        let profile = &self.process.profile;
        match stream.read()? {
            OBJECT | BOX => {
                let id = stream.read()?;
                if profile.locking.has_root_flag {
                    stream.byte()?;
                }
                if let Value::Constant(mirror) = self.next_plain(stream)? {
                    self.replaced.push((id, mirror));
                }
                if profile.hotspot.value_objects.is_some() {
                    let _properties = self.next_plain(stream)?;
                }
                Ok((Value::Object(id), stream.read()?))
            }
            // One of several objects, as the path to here decides.
            MERGE => {
                let id = stream.read()?;
                let (_selector, _pointer) = (self.next_plain(stream)?, self.next_plain(stream)?);
                for _candidate in 0..stream.read()? {
                    self.next_plain(stream)?;
                }
                Ok((Value::Object(id), 0))
            }
            code => Ok((self.plain(code, stream)?, 0)),
        }
    }

    fn next_plain(&self, stream: &mut Unsigned5<'_>) -> Decoded<Value> {
        self.budget.spend(VALUE_BYTES)?;
        self.plain(stream.read()?, stream)
    }

    /// A value that has no parts.
    fn plain(&self, code: u32, stream: &mut Unsigned5<'_>) -> Decoded<Value> {
        const LOCATION: u32 = 0;
        const INT: u32 = 1;
        const OOP: u32 = 2;
        const LONG: u32 = 3;
        const DOUBLE: u32 = 4;
        const OBJECT_ID: u32 = 6;
        const MARKER: u32 = 8;
        Ok(match code {
            LOCATION => location(stream.read()?),
            OOP => {
                // Constants count from 1, and 0 is null.
                let slot = self.tables.oops.start.word(stream.read()?.into()) - 8;
                if self.tables.oops.contains(&slot) { Value::Constant(slot) } else { Value::Other }
            }
            OBJECT_ID => Value::Object(stream.read()?),
            INT => stream.read().map(|_| Value::Other)?,
            LONG | DOUBLE => stream.read().and(stream.read()).map(|_| Value::Other)?,
            MARKER => Value::Other,
            _ => return Err(bad(format!("a value is of kind {code}"))),
        })
    }
}

/// From the lowest bit: four of type, one for a register, and a register's or a 32-bit slot's number.
fn location(bits: u32) -> Value {
    match (bits >> 4 & 1, bits >> 5) {
        _ if bits == 0 => Value::Other,
        (0, slot) => Value::At(Location::Stack(4 * u64::from(slot))),
        (_, register) => Value::At(Location::Register(Register(register))),
    }
}

fn bad(message: impl Into<String>) -> Damage {
    DamageKind::BadFrame.because(message)
}
