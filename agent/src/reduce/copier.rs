//! Copies from the original to the image, one named member at a time.
//!
//! Nothing here fails. What the original lacks stays absent, and a member that this release lacks
//! is skipped, so a damaged structure is copied as far as a decoder could read it.

use rustc_hash::FxHashSet;

use super::image::Image;
use super::members::{Kind, Member, Members};
use crate::damage::DamageLog;
use crate::hotspot::lists::ListWalker;
use crate::profile::Process;
use crate::space::{Address, Budget};

/// No address of a process has more bits.
const ADDRESS_BITS: u32 = 48;

pub(super) struct Copier<'a> {
    pub process: &'a Process,
    pub image: Image,
    members: &'a Members,
    /// The classes that are left out. A pointer to one becomes null.
    dropped: FxHashSet<Address>,
    is_damaged: bool,
    budget: Budget,
}

/// One of HotSpot's linked lists.
#[derive(Debug)]
pub(super) struct List {
    head: Address,
    /// The offset of the link in a node.
    next: u64,
    pub nodes: Vec<Address>,
    /// What the last link holds: null, unless the list is broken.
    end: Address,
}

/// Reads lists whose nodes have their link at one offset.
pub(super) struct Lists<'a> {
    process: &'a Process,
    walker: ListWalker<'a>,
    next: u64,
}

impl<'a> Lists<'a> {
    pub(super) fn by(process: &'a Process, link: &str) -> Option<Self> {
        let next = process.offset(link).ok()?;
        Some(Self { process, walker: ListWalker::new(&process.space, "nodes", next), next })
    }

    /// The list whose first node is named at `head`.
    pub(super) fn at(&mut self, head: Address) -> List {
        let nodes = self.walker.walk(head, &mut DamageLog::default());
        let last_link = nodes.last().map_or(head, |&last| last + self.next);
        let end = self.process.space.pointer(last_link).unwrap_or_default();
        List { head, next: self.next, nodes, end }
    }
}

impl List {
    /// The nodes without which a broken list would not break where it does.
    pub(super) fn break_points(&self) -> impl Iterator<Item = Address> {
        let points = self.nodes.last().copied().into_iter().chain([self.end]);
        points.filter(|_| !self.end.is_null())
    }
}

impl<'a> Copier<'a> {
    pub(super) fn new(
        process: &'a Process,
        members: &'a Members,
        image: Image,
        dropped: FxHashSet<Address>,
        is_damaged: bool,
    ) -> Self {
        let budget = process.space.listing_budget("structures to copy");
        Self { process, image, members, dropped, is_damaged, budget }
    }

    /// Takes `bytes` of work that the core has sized, unless there has been too much.
    pub(super) fn afford(&self, bytes: u64) -> Option<()> {
        self.budget.spend(bytes).ok()
    }

    /// Copies the `len` bytes at `at`, if they are all there.
    pub(super) fn bytes(&mut self, at: Address, len: u64) -> Option<()> {
        self.process.space.require(at, len).ok()?;
        self.afford(len)?;
        self.image.copy(&self.process.space, at, len);
        Some(())
    }

    /// Copies a number, and gives it.
    pub(super) fn number(&mut self, at: Address, width: u64) -> Option<u64> {
        let value = self.process.space.unsigned(at, width).ok()?;
        self.image.put_number(at, width, value);
        Some(value)
    }

    /// The address of the member `name` of the structure at `owner`.
    pub(super) fn place(&self, owner: Address, name: &str) -> Option<Address> {
        Some(owner + self.process.offset(name).ok()?)
    }

    /// Copies a member of `width` bytes, and gives it.
    pub(super) fn member(&mut self, owner: Address, name: &str, width: u64) -> Option<u64> {
        self.number(self.place(owner, name)?, width)
    }

    /// Copies a member whose width depends on the release.
    pub(super) fn integer(&mut self, owner: Address, name: &str) -> Option<u64> {
        self.member(owner, name, self.process.width(name))
    }

    /// Copies a member that is a pointer, and gives it unless it is null.
    pub(super) fn pointer(&mut self, owner: Address, name: &str) -> Option<Address> {
        Address(self.member(owner, name, 8)?).non_null()
    }

    /// Copies those of these members that the release has.
    pub(super) fn each(&mut self, owner: Address, members: &[(&str, u64)]) {
        for &(name, width) in members {
            self.member(owner, name, width);
        }
    }

    /// Gives a member another value.
    pub(super) fn set(&mut self, owner: Address, name: &str, width: u64, value: u64) {
        if let Some(at) = self.place(owner, name) {
            self.image.put_number(at, width, value);
        }
    }

    /// Copies the exported numbers and addresses of the structure of the type `ty` at `at`.
    pub(super) fn structure(&mut self, at: Address, ty: &'static str) {
        self.image.hold(at, self.process.size_of(ty).unwrap_or_default());
        self.exported(at, &self.members.of(ty));
    }

    /// Copies the exported static members.
    pub(super) fn statics(&mut self) {
        self.exported(Address::NULL, &self.members.statics);
    }

    fn exported(&mut self, base: Address, members: &[Member]) {
        for &(offset, kind) in members {
            if let Kind::Number(width) = kind {
                self.number(base + offset, width);
                continue;
            }
            let Ok(target) = self.process.space.pointer(base + offset) else { continue };
            // In a sound core, what is no address is a member that the VM has yet to set.
            let is_kept = target.0 >> ADDRESS_BITS == 0 || self.is_damaged;
            if is_kept && !self.dropped.contains(&target) {
                self.image.put_word(base + offset, target.0);
                if kind == Kind::Handle && !target.is_null() {
                    self.image.hold(target, 8);
                }
            }
        }
    }

    /// Copies an `Array<T>` of indexes or packed numbers, and gives its length.
    pub(super) fn array(&mut self, at: Address, element_bytes: u64) -> Option<u64> {
        /// No class file has a larger table.
        const MAX_BYTES: u64 = 4 << 20;
        let length = self.number(at, 4)?;
        self.bytes(at + 4, Some(length * element_bytes).filter(|&bytes| bytes <= MAX_BYTES)?)?;
        Some(length)
    }

    /// Links those nodes of `list` that are kept.
    pub(super) fn relink(&mut self, list: &List, is_kept: impl Fn(Address) -> bool) {
        let mut link = list.head;
        for &node in list.nodes.iter().filter(|&&node| is_kept(node)) {
            self.image.put_word(link, node.0);
            link = node + list.next;
        }
        self.image.put_word(link, list.end.0);
    }
}
