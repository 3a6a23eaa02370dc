//! Reads methods, and remembers them: stacks repeat a few call sites many times.

use std::borrow::Cow;
use std::sync::Arc;

use super::bytecode::{invoke, renumber};
use super::lines::LineTable;
use super::liveness::{Handler, Liveness, Locals, parameters};
use super::memo::Memo;
use super::{Call, Method, Scope, call_site};
use crate::damage::{Damage, DamageKind, Decoded};
use crate::hotspot::Classes;
use crate::hotspot::class::Class;
use crate::limits::{ANALYSIS_ALLOWANCE, CODE_ALLOWANCE};
use crate::profile::{Process, SourceFile};
use crate::space::{Address, Budget};

const ACC_STATIC: u16 = 0x0008;
const ACC_SYNCHRONIZED: u16 = 0x0020;
const ACC_NATIVE: u16 = 0x0100;
const ANNOTATIONS: [&str; 4] =
    ["method_annotations", "parameter_annotations", "type_annotations", "default_annotations"];

/// The methods that have been asked for so far.
#[derive(Debug)]
pub(crate) struct Methods {
    process: Arc<Process>,
    classes: Arc<Classes>,
    /// Spent only on what is not remembered yet.
    budget: Budget,
    analysis: Budget,
    /// These three are by method.
    methods: Memo<Address, Method>,
    liveness: Memo<Address, Liveness>,
    lines: Memo<Address, LineTable>,
    /// These two are by method and bytecode index.
    locals: Memo<(Address, u32), Locals>,
    calls: Memo<(Address, u32), Call>,
}

impl Methods {
    pub(in crate::hotspot) fn new(process: Arc<Process>, classes: Arc<Classes>) -> Self {
        Self {
            budget: process.space.budget("methods", CODE_ALLOWANCE),
            analysis: process.space.budget("bytecode to analyse", ANALYSIS_ALLOWANCE),
            process,
            classes,
            liveness: Memo::default(),
            methods: Memo::default(),
            locals: Memo::default(),
            calls: Memo::default(),
            lines: Memo::default(),
        }
    }

    /// Whether the `ConstMethod` of `method` carries `table`.
    fn has(&self, method: &Method, table: &str) -> Decoded<bool> {
        Ok(method.tables
            & self.process.constant(&format!("ConstMethodFlags::_misc_has_{table}"))?
            != 0)
    }

    /// The method whose `Method` is at `address`.
    pub(crate) fn at(&self, address: Address) -> Decoded<Arc<Method>> {
        self.methods.get(address, || {
            let method = self.read_method(address);
            method.map_err(|damage| damage.context(format_args!("{address} is no method")))
        })
    }

    fn read_method(&self, address: Address) -> Decoded<Method> {
        let (process, space) = (&self.process, &self.process.space);
        self.budget.spend(size_of::<Method>() as u64)?;
        let constant = space.pointer(address + process.offset("Method::_constMethod")?)?;
        let short = |field| -> Decoded<u16> { Ok(space.u16(constant + process.offset(field)?)?) };
        let pool = space.pointer(constant + process.offset("ConstMethod::_constants")?)?;
        let holder = space.pointer(pool + process.offset("ConstantPool::_pool_holder")?)?;
        let class = self.classes.at(holder).ok_or_else(|| {
            DamageKind::BadFrame.because(format!("its holder {holder} is no loaded class"))
        })?;
        self.budget.spend(class.name.len() as u64)?;
        let access = space.u16(address + process.offset("Method::_access_flags")?)?;
        let is_native = access & ACC_NATIVE != 0;
        let parameter_words = short("ConstMethod::_size_of_parameters")?;
        let words = space.u32(constant + process.offset("ConstMethod::_constMethod_size")?)?;
        Ok(Method {
            class: class.name.clone(),
            name: self.pool_text(pool, short("ConstMethod::_name_index")?)?,
            descriptor: self.pool_text(pool, short("ConstMethod::_signature_index")?)?,
            source_file: self.source_file(class, pool)?,
            is_native,
            class_id: class.id,
            address,
            parameter_words,
            local_words: match is_native {
                true => parameter_words,
                false => short("ConstMethod::_max_locals")?,
            },
            is_static: access & ACC_STATIC != 0,
            is_synchronized: access & ACC_SYNCHRONIZED != 0,
            pool,
            tables: process.number(constant, "ConstMethod::_flags._flags")?,
            code: constant + process.size_of("ConstMethod")?,
            code_bytes: short("ConstMethod::_code_size")?,
            end: constant.word(words.into()),
        })
    }

    fn pool_text(&self, pool: Address, index: u16) -> Decoded<String> {
        let slot = (pool + self.process.size_of("ConstantPool")?).word(index.into());
        let text =
            self.classes.symbols().text(&self.process.space, self.process.space.pointer(slot)?)?;
        self.budget.spend(text.len() as u64)?;
        Ok(text)
    }

    fn source_file(&self, class: &Class, pool: Address) -> Decoded<Option<String>> {
        let field = match self.process.profile.hotspot.source_file {
            SourceFile::InClass => {
                class.address + self.process.offset("InstanceKlass::_source_file_name_index")?
            }
            SourceFile::InPool => {
                pool + self.process.offset("ConstantPool::_source_file_name_index")?
            }
        };
        match self.process.space.u16(field)? {
            0 => Ok(None),
            index => self.pool_text(pool, index).map(Some),
        }
    }

    fn bytecode(&self, method: &Method) -> Decoded<Cow<'_, [u8]>> {
        self.process.space.metered(&self.budget, method.code, method.code_bytes.into())
    }

    /// The exception table. Tables are stacked from the end of the `ConstMethod` backwards, each
    /// with its length last.
    fn handlers(&self, method: &Method) -> Decoded<Vec<Handler>> {
        const HANDLER_BYTES: u64 = 8;
        if !self.has(method, "exception_table")? {
            return Ok(Vec::new());
        }
        let start_of_table = |end: Address, row_bytes: u64| -> Decoded<Address> {
            Ok(end - 2 - row_bytes * u64::from(self.process.space.u16(end - 2)?))
        };
        let mut end = method.end;
        for (table, bytes) in
            ANNOTATIONS.map(|table| (table, 8)).into_iter().chain([("generic_signature", 2)])
        {
            if self.has(method, table)? {
                end = end - bytes;
            }
        }
        for (table, row_bytes) in [("method_parameters", 4), ("checked_exceptions", 2)] {
            if self.has(method, table)? {
                end = start_of_table(end, row_bytes)?;
            }
        }
        let start = start_of_table(end, HANDLER_BYTES)?;
        let rows = self.process.space.metered(&self.budget, start, (end - 2).since(start))?;
        let handler = |row: u64| {
            let column = |index: u32| usize::from((row >> (16 * index)) as u16);
            Handler { covers: column(0)..column(1), start: column(2), catches_all: column(3) == 0 }
        };
        Ok(crate::space::words(&rows).map(handler).collect())
    }

    /// What the locals of `method` hold at `bci`.
    pub(crate) fn locals(&self, method: &Method, bci: u32) -> Decoded<Arc<Locals>> {
        self.locals.get((method.address, bci), || {
            self.budget.spend(method.local_words.into())?;
            Ok(match method.is_native {
                true => Locals::Known(self.locals_on_entry(method)?),
                false => self.liveness(method)?.at(bci as usize),
            })
        })
    }

    fn locals_on_entry(&self, method: &Method) -> Decoded<Vec<bool>> {
        self.budget.spend(method.descriptor.len() as u64)?;
        let mut locals = parameters(&method.descriptor, method.is_static);
        locals.resize(method.local_words.into(), false);
        Ok(locals)
    }

    /// A method that is too much work is no damage: its locals are judged by value.
    fn liveness(&self, method: &Method) -> Decoded<Arc<Liveness>> {
        self.liveness.get(method.address, || {
            let (mut code, handlers) = (self.bytecode(method)?.to_vec(), self.handlers(method)?);
            renumber(&mut code, self.process.profile.hotspot.added_bytecodes);
            let may_spend = |steps: usize| self.analysis.spend(steps as u64).is_ok();
            let on_entry = self.locals_on_entry(method)?;
            Liveness::analyse(&code, &handlers, &on_entry, &may_spend)
        })
    }

    /// The call that `scope` is at.
    pub(crate) fn call(&self, Scope { method, bci }: &Scope) -> Decoded<Arc<Call>> {
        let bci = bci.ok_or_else(no_call)?;
        self.calls.get((method.address, bci), || self.read_call(method, bci))
    }

    fn read_call(&self, method: &Method, bci: u32) -> Decoded<Call> {
        let (process, pool) = (&self.process, method.pool);
        let mut code = process.space.bytes(method.code + bci.into(), 5)?.to_vec();
        renumber(&mut code[..1], process.profile.hotspot.added_bytecodes);
        let invoke = invoke(&code).ok_or_else(no_call)?;
        let halves = |index: u16| -> Decoded<[u16; 2]> {
            let slot = (pool + process.size_of("ConstantPool")?).word(index.into());
            Ok([process.space.u16(slot)?, process.space.u16(slot + 2)?])
        };
        let [_, name_and_type] = halves(call_site::pool_index(process, pool, invoke)?)?;
        let [name, descriptor] = halves(name_and_type)?.map(|index| self.pool_text(pool, index));
        Call::new(invoke, &name?, &descriptor?)
    }

    /// The line of the bytecode at `bci`, if `method` has a line table.
    pub(crate) fn line(&self, method: &Method, bci: u32) -> Decoded<Option<u32>> {
        let table = self.lines.get(method.address, || {
            if !self.has(method, "linenumber_table")? {
                return Ok(LineTable::default());
            }
            let (space, start) = (&self.process.space, method.code + method.code_bytes.into());
            let bytes = space.metered(&self.budget, start, method.end.since(start))?;
            LineTable::read(&self.process, &bytes)
        });
        Ok(table?.line(bci))
    }
}

fn no_call() -> Damage {
    DamageKind::BadFrame.because("its bytecode is no call")
}
