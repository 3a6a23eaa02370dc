//! A Java method, as its `Method` and `ConstMethod` describe it.

use crate::hotspot::class::ClassId;
use crate::space::Address;

/// A Java method.
#[derive(Clone, Debug, PartialEq, Eq)]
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
    pub(super) is_synchronized: bool,
    pub(super) pool: Address,
    /// The flags that say which tables its `ConstMethod` carries.
    pub(super) tables: u64,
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

    /// Whether it is the native method in which `Object.wait` waits.
    pub(crate) fn is_object_wait(&self) -> bool {
        self.is_native && self.class == "java.lang.Object" && self.name.starts_with("wait")
    }

    /// Whether it is part of the code that the JDK generates to carry out a method handle.
    pub(crate) fn is_lambda_form(&self) -> bool {
        let in_package = self.class.strip_prefix("java.lang.invoke.");
        in_package.is_some_and(|name| name.starts_with("LambdaForm$") || name.ends_with("$Holder"))
    }
}
