//! A Java method, as its `Method` and `ConstMethod` describe it.

use std::borrow::Cow;
use std::sync::Arc;

use super::liveness::Handler;
use crate::damage::{DamageKind, Decoded};
use crate::hotspot::Runtime;
use crate::hotspot::class::{Class, ClassId};
use crate::space::Address;

const ACC_STATIC: u16 = 0x0008;
const ACC_NATIVE: u16 = 0x0100;

/// The flags that say which tables a `ConstMethod` carries.
pub(super) mod has {
    pub const LINES: u16 = 0x001;
    pub const CHECKED_EXCEPTIONS: u16 = 0x002;
    pub const HANDLERS: u16 = 0x008;
    pub const GENERIC_SIGNATURE: u16 = 0x010;
    pub const PARAMETER_NAMES: u16 = 0x020;
    /// One bit for each kind of annotations.
    pub const ANNOTATIONS: u16 = 0x780;
}

/// A Java method.
#[derive(Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Method {
    /// The name of its class, as `jcmd` spells it.
    pub class: String,
    /// Its name.
    pub name: String,
    /// Its parameter and result types, such as `(IJ)V`.
    pub descriptor: String,
    /// The source file that its class names.
    pub source_file: Option<String>,
    /// Whether it is `native`.
    pub is_native: bool,
    pub(crate) class_id: ClassId,
    pub(crate) address: Address,
    /// Words of arguments, with the receiver.
    pub(crate) parameter_words: u16,
    /// Words of locals, arguments included.
    pub(crate) local_words: u16,
    pub(super) is_static: bool,
    pub(super) tables: u16,
    pub(super) code: Address,
    pub(super) code_bytes: u16,
    /// Where its `ConstMethod` ends. The tables lie between the bytecode and here.
    pub(super) end: Address,
}

impl Method {
    /// The index of the bytecode at `pointer`.
    pub(crate) fn bci_of(&self, pointer: Address) -> Option<u32> {
        u32::try_from(pointer.since(self.code)).ok().filter(|&bci| bci < self.code_bytes.into())
    }

    /// Whether it is part of the code that the JDK generates to carry out a method handle.
    pub(crate) fn is_lambda_form(&self) -> bool {
        let in_package = self.class.strip_prefix("java.lang.invoke.");
        in_package.is_some_and(|name| name.starts_with("LambdaForm$") || name.ends_with("$Holder"))
    }
}

impl Runtime {
    /// The method whose `Method` is at `address`.
    pub(crate) fn method(&self, address: Address) -> Decoded<Arc<Method>> {
        self.code.methods.get(address, || {
            let method = self.read_method(address);
            method.map_err(|damage| damage.context(format_args!("{address} is no method")))
        })
    }

    fn read_method(&self, address: Address) -> Decoded<Method> {
        let (vm, space) = (&self.vm, &self.vm.space);
        self.code.budget.spend(size_of::<Method>() as u64)?;
        let constant = space.pointer(address + vm.offset("Method::_constMethod")?)?;
        let short = |field| -> Decoded<u16> { Ok(space.u16(constant + vm.offset(field)?)?) };
        let pool = space.pointer(constant + vm.offset("ConstMethod::_constants")?)?;
        let holder = space.pointer(pool + vm.offset("ConstantPool::_pool_holder")?)?;
        let class = self.classes.at(holder).ok_or_else(|| {
            DamageKind::BadFrame.because(format!("its holder {holder} is no loaded class"))
        })?;
        self.code.budget.spend(class.name.len() as u64)?;
        let access = space.u16(address + vm.offset("Method::_access_flags")?)?;
        let is_native = access & ACC_NATIVE != 0;
        let parameter_words = short("ConstMethod::_size_of_parameters")?;
        let words = space.u32(constant + vm.offset("ConstMethod::_constMethod_size")?)?;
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
            tables: short(vm.either(&["ConstMethod::_flags._flags", "ConstMethod::_flags"]))?,
            code: constant + vm.size_of("ConstMethod")?,
            code_bytes: short("ConstMethod::_code_size")?,
            end: constant.word(words.into()),
        })
    }

    fn pool_text(&self, pool: Address, index: u16) -> Decoded<String> {
        let slot = (pool + self.vm.size_of("ConstantPool")?).word(index.into());
        let text = self.symbols.text(&self.vm.space, self.vm.space.pointer(slot)?)?;
        self.code.budget.spend(text.len() as u64)?;
        Ok(text)
    }

    fn source_file(&self, class: &Class, pool: Address) -> Decoded<Option<String>> {
        const IN_CLASS: &str = "InstanceKlass::_source_file_name_index";
        let field = match self.vm.either(&["ConstantPool::_source_file_name_index", IN_CLASS]) {
            IN_CLASS => class.address + self.vm.offset(IN_CLASS)?,
            in_pool => pool + self.vm.offset(in_pool)?,
        };
        match self.vm.space.u16(field)? {
            0 => Ok(None),
            index => self.pool_text(pool, index).map(Some),
        }
    }

    pub(super) fn bytecode(&self, method: &Method) -> Decoded<Cow<'_, [u8]>> {
        self.metered_bytes(method.code, method.code_bytes.into())
    }

    /// The exception table. Tables are stacked from the end of the `ConstMethod` backwards, each
    /// with its length last.
    pub(super) fn handlers(&self, method: &Method) -> Decoded<Vec<Handler>> {
        const HANDLER_BYTES: u64 = 8;
        if method.tables & has::HANDLERS == 0 {
            return Ok(Vec::new());
        }
        let start_of_table = |end: Address, row_bytes: u64| -> Decoded<Address> {
            Ok(end - 2 - row_bytes * u64::from(self.vm.space.u16(end - 2)?))
        };
        let mut end = method.end - 8 * u64::from((method.tables & has::ANNOTATIONS).count_ones());
        if method.tables & has::GENERIC_SIGNATURE != 0 {
            end = end - 2;
        }
        for (table, row_bytes) in [(has::PARAMETER_NAMES, 4), (has::CHECKED_EXCEPTIONS, 2)] {
            if method.tables & table != 0 {
                end = start_of_table(end, row_bytes)?;
            }
        }
        let start = start_of_table(end, HANDLER_BYTES)?;
        let rows = self.metered_bytes(start, (end - 2).since(start))?;
        let handler = |row: u64| {
            let column = |index: u32| usize::from((row >> (16 * index)) as u16);
            Handler { covers: column(0)..column(1), start: column(2), catches_all: column(3) == 0 }
        };
        Ok(crate::space::words(&rows).map(handler).collect())
    }

    /// Bytes of a table whose length the core gave.
    pub(super) fn metered_bytes(&self, at: Address, len: u64) -> Decoded<Cow<'_, [u8]>> {
        let bytes = self.vm.space.bytes(at, len)?;
        self.code.budget.spend(len)?;
        Ok(bytes)
    }
}
