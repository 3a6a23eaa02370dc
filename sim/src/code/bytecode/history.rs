//! The ways in which a local comes to hold what it does where its frame stands.
//!
//! Each is written so that its outcome is plain from its shape. Nothing here analyses bytecode.

use super::filler::{CONDITIONS, EXITS, SWITCHES};
use super::{Generator, LocalKind};

/// Whether a store writes a reference.
const REFERENCE: bool = true;
const PRIMITIVE: bool = false;

/// A call that can throw, for an exception handler to cover.
const MAY_THROW: &str = "invokestatic method:()V";

impl Generator<'_> {
    /// Appends code after which `local` is of `kind`, and no lower local has changed its kind.
    pub(super) fn settle(&mut self, local: usize, kind: LocalKind) {
        match kind {
            LocalKind::Reference => self.settle_reference(local),
            LocalKind::Int => self.settle_primitive(local),
            LocalKind::Dead => self.settle_dead(local),
        }
    }

    fn settle_reference(&mut self, local: usize) {
        if self.is_untouched(local, Some(REFERENCE)) {
            return;
        }
        self.store(local, PRIMITIVE);
        match self.turn(7) {
            0 => self.store(local, REFERENCE),
            1 => self.branches(local, [REFERENCE, REFERENCE]),
            2 => self.switch(local, false),
            3 => self.detour(local, REFERENCE),
            4 => {
                // The path that overwrites it leaves the method.
                self.store(local, REFERENCE);
                self.perhaps(|this| {
                    this.store(local, PRIMITIVE);
                    let exit = this.next_of(EXITS);
                    this.code.emit(exit);
                });
            }
            5 => {
                // The calls on either side of the handler's range would spoil it.
                self.code.emit(MAY_THROW);
                self.store(local, REFERENCE);
                let body = |this: &mut Self| this.code.emit(MAY_THROW);
                let after = |this: &mut Self| {
                    this.store(local, PRIMITIVE);
                    this.code.emit(MAY_THROW);
                    this.store(local, REFERENCE);
                };
                self.guard(body, after, |_| ());
            }
            _ => {
                self.store(local, REFERENCE);
                self.in_loop.extend([(local, PRIMITIVE), (local, REFERENCE)]);
                self.after_loop.push((local, PRIMITIVE));
            }
        }
    }

    fn settle_primitive(&mut self, local: usize) {
        if self.is_untouched(local, Some(PRIMITIVE)) {
            return;
        }
        self.store(local, REFERENCE);
        let follows_primitive = local > 0 && self.plan.locals[local - 1] == LocalKind::Int;
        match self.turn(3) {
            0 => self.store(local, PRIMITIVE),
            1 => self.detour(local, PRIMITIVE),
            // It is the upper half of a long or a double.
            _ if follows_primitive => self.store_two_words(local - 1),
            _ if local + 1 < self.plan.locals.len() => {
                self.store_two_words(local);
                self.holds[local + 1] = Some(PRIMITIVE);
            }
            _ => self.store(local, PRIMITIVE),
        }
        self.after_loop.push((local, REFERENCE));
    }

    fn settle_dead(&mut self, local: usize) {
        if self.is_untouched(local, None) {
            return self.after_loop.push((local, REFERENCE));
        }
        match self.turn(7) {
            0 => self.branches(local, [REFERENCE, PRIMITIVE]),
            1 => self.branches(local, [PRIMITIVE, REFERENCE]),
            2 => self.switch(local, true),
            3 => {
                // Only the loop's back edge spoils it.
                self.store(local, REFERENCE);
                self.in_loop.push((local, PRIMITIVE));
            }
            4 => {
                // An exception skips the store.
                self.store(local, PRIMITIVE);
                let body = |this: &mut Self| {
                    this.code.emit(MAY_THROW);
                    this.store(local, REFERENCE);
                };
                self.guard(body, |_| (), |_| ());
            }
            5 => {
                self.store(local, REFERENCE);
                let handler = |this: &mut Self| this.store(local, PRIMITIVE);
                self.guard(|this| this.code.emit(MAY_THROW), |_| (), handler);
            }
            _ => {
                if self.holds[local] == Some(REFERENCE) {
                    self.store(local, PRIMITIVE);
                }
                self.perhaps(|this| this.store(local, REFERENCE));
            }
        }
    }

    /// Whether `local` is left with the parameter, or the nothing, that it started with.
    fn is_untouched(&mut self, local: usize, wanted: Option<bool>) -> bool {
        self.holds[local] == wanted && self.chance(if wanted.is_some() { 60 } else { 10 })
    }

    pub(super) fn store(&mut self, local: usize, is_reference: bool) {
        let (push, store) = match is_reference {
            true => ("aconst_null", "astore"),
            false => self.any(&[("iconst_0", "istore"), ("fconst_1", "fstore")]),
        };
        self.code.emit(push);
        self.code.access(store, local);
    }

    fn store_two_words(&mut self, local: usize) {
        let (push, store) = self.any(&[("lconst_0", "lstore"), ("dconst_1", "dstore")]);
        self.code.emit(push);
        self.code.access(store, local);
    }

    /// Appends code that a condition may skip.
    pub(super) fn perhaps(&mut self, code: impl FnOnce(&mut Self)) {
        let (end, condition) = (self.code.label(), self.next_of(CONDITIONS));
        self.code.branch(condition, end);
        code(self);
        self.code.bind(end);
    }

    /// An `if` and its `else`, with a store in each.
    fn branches(&mut self, local: usize, [first, second]: [bool; 2]) {
        let end = self.code.label();
        self.perhaps(|this| {
            this.store(local, first);
            this.code.branch("goto", end);
        });
        self.store(local, second);
        self.code.bind(end);
    }

    /// A switch whose arms all store a reference, or all but one. The store right after it is never
    /// reached.
    fn switch(&mut self, local: usize, is_spoilt: bool) {
        let arms: Vec<_> = (0..2 + self.below(4)).map(|_| self.code.label()).collect();
        let spoiler = is_spoilt.then(|| self.below(arms.len()));
        let (end, name) = (self.code.label(), self.next_of(SWITCHES));
        self.code.emit("iconst_0");
        self.code.switch(name, arms[0], &arms[1..]);
        self.store(local, is_spoilt);
        self.code.branch("goto", end);
        for (index, &arm) in arms.iter().enumerate() {
            self.code.bind(arm);
            self.store(local, spoiler != Some(index));
            self.code.branch("goto", end);
        }
        self.code.bind(end);
    }

    /// A store that lies behind the call sites, and runs before them.
    fn detour(&mut self, local: usize, is_reference: bool) {
        let (there, back) = (self.code.label(), self.code.label());
        let jumps: &[_] = if self.plan.return_address.is_some() {
            &["jsr", "jsr_w"]
        } else {
            &["goto", "goto_w"]
        };
        let jump = self.next_of(jumps);
        self.code.branch(jump, there);
        self.code.bind(back);
        self.detours.push((there, (local, is_reference), back));
    }

    pub(super) fn write_detours(&mut self) {
        for (there, (local, is_reference), back) in std::mem::take(&mut self.detours) {
            self.code.bind(there);
            if let Some(link) = self.plan.return_address {
                self.code.access("astore", link);
            }
            self.store(local, is_reference);
            match self.plan.return_address {
                Some(link) => self.code.access("ret", link),
                None => self.code.branch("goto_w", back),
            }
        }
    }

    /// A `try` around `body`, then `after` outside its range. The handler joins them at the end.
    fn guard(
        &mut self,
        body: impl FnOnce(&mut Self),
        after: impl FnOnce(&mut Self),
        handler: impl FnOnce(&mut Self),
    ) {
        let (start, join) = (self.code.bci(), self.code.label());
        body(self);
        let end = self.code.bci();
        after(self);
        self.code.branch("goto", join);
        let caught = if self.chance(50) { self.code.linker.class("java/lang/Error") } else { 0 };
        self.body.handlers.push([start, end, self.code.bci(), caught]);
        self.code.emit("pop");
        handler(self);
        self.code.bind(join);
    }
}
