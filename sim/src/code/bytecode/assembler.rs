//! Turns mnemonics into bytecode as it lies in a running JVM, with its operands rewritten.

use rustc_hash::FxHashMap;

use super::{Linker, Member, opcodes};

/// A place in the code, which may still lie ahead.
#[derive(Clone, Copy, Debug)]
pub(super) struct Label(usize);

/// A branch's offset, to be filled in.
struct Fixup {
    at: usize,
    bytes: usize,
    /// The bci that the offset counts from.
    from: usize,
    target: Label,
}

pub(super) struct Assembler<'a> {
    code: Vec<u8>,
    labels: Vec<usize>,
    fixups: Vec<Fixup>,
    opcodes: &'static FxHashMap<&'static str, u8>,
    pub linker: &'a mut dyn Linker,
}

impl<'a> Assembler<'a> {
    pub fn new(linker: &'a mut dyn Linker, has_flat_fields: bool) -> Self {
        let opcodes = opcodes::numbers(has_flat_fields);
        Self { code: Vec::new(), labels: Vec::new(), fixups: Vec::new(), opcodes, linker }
    }

    pub fn bci(&self) -> u16 {
        self.code.len() as u16
    }

    /// Appends instructions, unless the release or the class lacks something that they need.
    ///
    /// A word of `text` is a mnemonic, a byte in decimal, or one of the operands of
    /// [`Self::operand`].
    pub fn emit(&mut self, text: &str) {
        let start = self.code.len();
        for word in text.split_whitespace() {
            match self.opcodes.get(word).copied().or_else(|| word.parse().ok()) {
                Some(byte) => self.code.push(byte),
                None => match self.operand(word) {
                    Some(bytes) => self.code.extend(bytes),
                    None => return self.code.truncate(start),
                },
            }
        }
    }

    /// The rewriter leaves indexes into the pool big-endian, and makes those into the cache and
    /// into the resolved references little-endian.
    fn operand(&mut self, word: &str) -> Option<Vec<u8>> {
        let short = |index: u16| Some(vec![u8::try_from(index).ok()?]);
        let (kind, descriptor) = word.split_once(':').unwrap_or((word, ""));
        let member = match kind {
            "field" => Member::Field,
            "method" => Member::Method,
            "interface" => Member::InterfaceMethod,
            "class" => return Some(self.linker.class(descriptor).to_be_bytes().into()),
            "int" => return short(self.linker.number(false)),
            "int_w" => return Some(self.linker.number(false).to_be_bytes().into()),
            "long_w" => return Some(self.linker.number(true).to_be_bytes().into()),
            "string" => return short(self.linker.string()?),
            "string_w" => return Some(self.linker.string()?.to_le_bytes().into()),
            "call_site" => return Some(self.linker.call_site()?.to_le_bytes().into()),
            _ => {
                assert!(opcodes::numbers(true).contains_key(word), "no bytecode is called {word}");
                return None;
            }
        };
        Some(self.linker.member(member, descriptor).to_le_bytes().into())
    }

    /// Appends a load, a store or a `ret` in its shortest form.
    pub fn access(&mut self, name: &str, local: usize) {
        match (local as u16).to_be_bytes() {
            [0, 0..4] if name != "ret" => self.emit(&format!("{name}_{local}")),
            [0, low] => self.emit(&format!("{name} {low}")),
            [high, low] => self.emit(&format!("wide {name} {high} {low}")),
        }
    }

    pub fn label(&mut self) -> Label {
        self.labels.push(0);
        Label(self.labels.len() - 1)
    }

    pub fn bind(&mut self, label: Label) {
        self.labels[label.0] = self.code.len();
    }

    /// Appends `text`, whose last word is a branch, and the offset of `target`.
    pub fn branch(&mut self, text: &str, target: Label) {
        self.emit(text);
        self.offset(self.code.len() - 1, if text.ends_with("_w") { 4 } else { 2 }, target);
    }

    /// Appends a switch of the kind `name`, with its padding.
    pub fn switch(&mut self, name: &str, default: Label, cases: &[Label]) {
        const FIRST_KEY: i32 = -2;
        let from = self.code.len();
        self.emit(name);
        self.code.resize(self.code.len().next_multiple_of(4), 0);
        self.offset(from, 4, default);
        let (is_table, count) = (name == "tableswitch", cases.len() as i32);
        let header = if is_table { vec![FIRST_KEY, FIRST_KEY + count - 1] } else { vec![count] };
        self.code.extend(header.into_iter().flat_map(i32::to_be_bytes));
        for (key, &case) in (FIRST_KEY..).step_by(77).zip(cases) {
            if !is_table {
                self.code.extend(key.to_be_bytes());
            }
            self.offset(from, 4, case);
        }
    }

    fn offset(&mut self, from: usize, bytes: usize, target: Label) {
        self.fixups.push(Fixup { at: self.code.len(), bytes, from, target });
        self.code.resize(self.code.len() + bytes, 0);
    }

    pub fn finish(mut self) -> Vec<u8> {
        for Fixup { at, bytes, from, target } in self.fixups {
            let offset = self.labels[target.0] as i32 - from as i32;
            assert!(bytes == 4 || i16::try_from(offset).is_ok(), "the limits keep methods short");
            self.code[at..at + bytes].copy_from_slice(&offset.to_be_bytes()[4 - bytes..]);
        }
        self.code
    }
}
