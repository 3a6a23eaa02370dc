//! Symbols: which texts stay, and what `--rename` makes of them.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::copier::Copier;
use crate::hotspot::class::split_address;
use crate::hotspot::encoding::Symbols;
use crate::space::Address;

/// The packages whose classes are never renamed. Decoders know some of them by name.
const JDK_PACKAGES: [&str; 5] = ["java/", "javax/", "jdk/", "sun/", "com/sun/"];
/// A pointer that damage has led into text gives a longer one: two letters make its length.
const MAX_NAME_BYTES: usize = 8000;

/// What a symbol is used as. Where it has several uses, the last of these counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    /// A string constant, or anything else that the agent does not know to be a name.
    Other,
    SourceFile,
    /// The name of a field or method, in a class of the JDK's.
    JdkMember,
    Member,
    Descriptor,
    Class,
}

/// Whether the internal name `class` is in a package of the JDK's.
pub(super) fn is_in_jdk(class: &str) -> bool {
    JDK_PACKAGES.iter().any(|package| class.starts_with(package))
}

/// The new names. They outlast one reduction, so that all the steps of a shrink agree.
#[derive(Debug, Default)]
pub(super) struct Aliases(RefCell<FxHashMap<(char, String), String>>);

/// Writes the symbols of one reduced core.
pub(super) struct Names<'a> {
    symbols: Symbols,
    aliases: Option<&'a Aliases>,
    /// The symbols that the original does not have, by text.
    made: FxHashMap<String, Address>,
    /// Every text that has been written.
    pub texts: BTreeSet<String>,
    /// The old name for each new one.
    pub originals: BTreeMap<String, String>,
}

impl<'a> Names<'a> {
    /// Names are replaced if there are `aliases`.
    pub(super) fn new(symbols: Symbols, aliases: Option<&'a Aliases>) -> Self {
        let (made, texts, originals) = Default::default();
        Self { symbols, aliases, made, texts, originals }
    }

    /// Fills `slot`, which points to a symbol in the original.
    pub(super) fn copy(
        &mut self,
        copier: &mut Copier<'_>,
        slot: Address,
        role: Role,
    ) -> Option<()> {
        let (process, space) = (copier.process, &copier.process.space);
        // JDK 11 sets the lowest bit where an anonymous class has an object in a string's place.
        let symbol = Address(space.u64(slot).ok()? & !1);
        let body = symbol + process.offset("Symbol::_body").ok()?;
        let Ok(text) = self.symbols.text(space, symbol) else {
            // It stays unreadable: absent, or with zeros for its text.
            copier.number(slot, 8);
            let length = copier.member(symbol, "Symbol::_length", 2)?;
            copier.image.hold(body, length);
            return None;
        };
        copier.afford(text.len() as u64)?;
        let new = self.spelling(&text, role);
        let at = if new == text && role != Role::Other {
            let length = copier.member(symbol, "Symbol::_length", 2)?;
            copier.image.hold(symbol, body.since(symbol));
            copier.bytes(body, length).map(|()| symbol)?
        } else {
            *self.made.entry(new.clone()).or_insert_with(|| {
                let bytes = cesu8::to_java_cesu8(&new);
                let at = copier.image.allocate(body.since(symbol) + bytes.len() as u64);
                copier.set(at, "Symbol::_length", 2, bytes.len() as u64);
                copier.image.put(at + body.since(symbol), &bytes);
                at
            })
        };
        copier.image.put_word(slot, at.0);
        self.texts.extend(Some(new).filter(|text| !text.is_empty()));
        Some(())
    }

    fn spelling(&mut self, text: &str, role: Role) -> String {
        match role {
            Role::Other => String::new(),
            _ if text.is_empty() => String::new(),
            // A script's class may name its file by a whole path.
            Role::SourceFile => {
                self.alias('F', text.rsplit(['/', '\\']).next().unwrap_or_default())
            }
            _ if text.len() > MAX_NAME_BYTES && role != Role::Descriptor => "?".to_owned(),
            Role::JdkMember => text.to_owned(),
            Role::Member if matches!(text, "<init>" | "<clinit>") => text.to_owned(),
            Role::Member => self.alias('m', text),
            Role::Class if !text.starts_with('[') => self.class(text),
            Role::Class | Role::Descriptor => self.descriptor(text).unwrap_or_else(|| "?".into()),
        }
    }

    fn class(&mut self, name: &str) -> String {
        let stem = split_address(name).map_or(name, |(stem, _)| stem);
        if is_in_jdk(name) { name.to_owned() } else { self.alias('C', stem) + &name[stem.len()..] }
    }

    /// `None` if `text` is no descriptor.
    fn descriptor(&mut self, mut text: &str) -> Option<String> {
        let mut new = String::new();
        while let Some(letter) = text.chars().next() {
            text = &text[letter.len_utf8()..];
            new.push(letter);
            if letter == 'L' {
                let (class, rest) = text.split_once(';')?;
                new += &(self.class(class) + ";");
                text = rest;
            } else if !"()[VZCFDBSIJ".contains(letter) {
                return None;
            }
        }
        Some(new)
    }

    fn alias(&mut self, letter: char, name: &str) -> String {
        let Some(Aliases(aliases)) = self.aliases else { return name.to_owned() };
        let mut aliases = aliases.borrow_mut();
        let number = aliases.len() + 1;
        let alias =
            aliases.entry((letter, name.to_owned())).or_insert_with(|| format!("{letter}{number}"));
        self.originals.insert(alias.clone(), name.replace('/', "."));
        alias.clone()
    }
}
