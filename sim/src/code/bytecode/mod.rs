//! Bytecode for a method whose frame is to hold given kinds of local.
//!
//! The truth comes first, and the code is built to fit it: filler, then a history for each local,
//! then a loop around the places where a frame can stand.

mod assembler;
mod filler;
mod history;
mod minimal;
mod opcodes;

use assembler::{Assembler, Label};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{Parameter, Signature, Site};

/// What a local holds where its frame stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LocalKind {
    /// A reference on every path.
    Reference,
    /// A primitive.
    Int,
    /// A reference on some paths at most, so the collector ignores it.
    Dead,
}

/// What a method's bytecode must bring about.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Plan {
    pub signature: Signature,
    /// At least as many as the parameters fill.
    pub locals: Vec<LocalKind>,
    /// The expression stack under a callee's arguments, from the bottom: true for a reference.
    pub operands: Vec<bool>,
    pub monitors: usize,
    /// The source line of the places where a frame stands.
    pub line: Option<u16>,
    /// A dead local for the return address of subroutines. Without one there are none.
    pub return_address: Option<usize>,
    /// How many in a hundred runs of filler it has.
    pub filler: u32,
    pub seed: u64,
}

/// The code of a method.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Body {
    pub code: Vec<u8>,
    pub max_locals: u16,
    pub max_stack: u16,
    /// The exception table: start, end, handler, and the pool index of what it catches.
    pub handlers: Vec<[u16; 4]>,
    /// The line table: each bci at which a line starts, and that line.
    pub lines: Vec<(u16, u16)>,
    /// The bci of the call of each [`Signature`].
    pub calls: Vec<u16>,
    /// The bci at which a frame without a callee stands, having called the VM.
    pub stop: u16,
    /// A bit for each of the optional tables that lie around the exception table.
    pub extras: u8,
}

/// The kinds of member that bytecode refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Member {
    Field,
    Method,
    InterfaceMethod,
}

/// Gives bytecode its operands, from the constant pool of its class.
pub(crate) trait Linker {
    /// The index in the pool's cache of a member with this descriptor.
    fn member(&mut self, member: Member, descriptor: &str) -> u16;
    /// The pool index of a class.
    fn class(&mut self, name: &str) -> u16;
    /// The pool index of a long, or of an int.
    fn number(&mut self, is_long: bool) -> u16;
    /// The index of a string in the resolved references, if the class has one.
    fn string(&self) -> Option<u16>;
    /// The operand for a dynamic call site, if the class has one.
    fn call_site(&self) -> Option<u32>;
}

impl Body {
    /// The bci of `site`. A minimal method has one for all.
    pub fn bci(&self, site: Site) -> u16 {
        match site {
            Site::Call(signature) => self.calls.get(signature.index()).map_or(self.stop, |&it| it),
            Site::Stop => self.stop,
            Site::Elsewhere => 0,
        }
    }
}

/// A local, and whether it is a reference that is stored there.
type Store = (usize, bool);

struct Generator<'a> {
    plan: &'a Plan,
    code: Assembler<'a>,
    body: Body,
    rng: ChaCha8Rng,
    /// Whether each local holds a reference before its history, unless it holds nothing.
    holds: Vec<Option<bool>>,
    /// The stores behind the call sites: before the loop's back edge, and after it.
    in_loop: Vec<Store>,
    after_loop: Vec<Store>,
    /// Stores at the end of the method, between where they start and where they go back to.
    detours: Vec<(Label, Store, Label)>,
    /// How often a choice among so many has been made, for [`Self::turn`].
    turns: [usize; 17],
}

impl Plan {
    pub fn generate(&self, linker: &mut dyn Linker, has_flat_fields: bool) -> Body {
        let mut holds: Vec<_> = self.signature.slots().into_iter().map(Some).collect();
        holds.resize(self.locals.len(), None);
        let mut rng = ChaCha8Rng::seed_from_u64(self.seed);
        let generator = Generator {
            plan: self,
            code: Assembler::new(linker, has_flat_fields),
            body: Body::default(),
            turns: std::array::from_fn(|_| rng.random::<u8>().into()),
            rng,
            holds,
            in_loop: Vec::new(),
            after_loop: Vec::new(),
            detours: Vec::new(),
        };
        generator.run()
    }

    /// Asks `linker` for every member that any method can refer to.
    pub fn link_all(linker: &mut dyn Linker) {
        let mut code = Assembler::new(linker, false);
        filler::ANYWHERE.iter().chain(filler::OVERWRITING).for_each(|run| code.emit(run));
        for signature in Signature::all() {
            linker.member(Member::Method, signature.descriptor());
            linker.member(Member::InterfaceMethod, signature.descriptor());
        }
    }
}

impl Generator<'_> {
    fn run(mut self) -> Body {
        /// What the filler and the arguments of a call need at most.
        const WORKING_STACK: usize = 16;
        let plan = self.plan;
        self.other_line();
        self.fill();
        for (local, &kind) in plan.locals.iter().enumerate() {
            // A long stretch of padding would make the method longer, and no harder.
            let is_padding = kind == LocalKind::Dead && self.holds[local].is_none();
            if !(is_padding && (16..250).contains(&local) || plan.return_address == Some(local)) {
                self.settle(local, kind);
            }
        }
        self.other_line();
        self.write_loop();
        self.code.emit("return");
        self.other_line();
        self.write_detours();
        let end = self.code.bci();
        self.body.lines.retain(|&(bci, _)| bci < end);
        Body {
            code: self.code.finish(),
            max_locals: plan.locals.len() as u16,
            max_stack: (plan.operands.len() + WORKING_STACK) as u16,
            extras: self.rng.random(),
            ..self.body
        }
    }

    fn fill(&mut self) {
        let scratch = filler::SCRATCH_LOCALS;
        let overwrites = self.plan.locals.len() >= scratch && self.chance(self.plan.filler);
        let overwriting = filler::OVERWRITING.iter().filter(|_| overwrites);
        for run in filler::ANYWHERE.iter().chain(overwriting) {
            if self.chance(self.plan.filler) {
                self.code.emit(run);
            }
        }
        if overwrites {
            (0..scratch).for_each(|local| self.store(local, false));
            self.holds[..scratch].fill(Some(false));
        }
    }

    fn write_loop(&mut self) {
        let (plan, head) = (self.plan, self.code.label());
        self.code.bind(head);
        (0..plan.monitors).for_each(|_| self.code.emit("aconst_null monitorenter"));
        for &is_reference in &plan.operands {
            self.code.emit(if is_reference { "aconst_null" } else { "iconst_1" });
        }
        self.code.emit("nop");
        self.body.stop = self.code.bci();
        self.body.lines.extend(plan.line.map(|line| (self.body.stop, line)));
        self.code.emit("new class:java/lang/Object pop");
        Signature::all().for_each(|signature| self.write_call(signature));
        self.other_line();
        plan.operands.iter().for_each(|_| self.code.emit("pop"));
        (0..plan.monitors).for_each(|_| self.code.emit("aconst_null monitorexit"));
        for (local, is_reference) in std::mem::take(&mut self.in_loop) {
            self.store(local, is_reference);
        }
        let condition = self.next_of(filler::CONDITIONS);
        self.code.branch(condition, head);
        for (local, is_reference) in std::mem::take(&mut self.after_loop) {
            self.store(local, is_reference);
        }
    }

    fn write_call(&mut self, signature: Signature) {
        for parameter in signature.parameters() {
            self.code.emit(match parameter {
                Parameter::Reference => "aconst_null",
                Parameter::Int => "iconst_0",
                Parameter::Long => "lconst_0",
                Parameter::Float => "fconst_0",
                Parameter::Double => "dconst_0",
            });
        }
        self.body.calls.push(self.code.bci());
        let (descriptor, slots) = (signature.descriptor(), signature.slots().len());
        let invoke = match signature.is_static() {
            true => "invokestatic",
            false => self.any(&["invokevirtual", "invokespecial", "invokeinterface"]),
        };
        self.code.emit(&match invoke {
            "invokeinterface" => format!("{invoke} interface:{descriptor} {slots} 0"),
            _ => format!("{invoke} method:{descriptor}"),
        });
        self.code.emit(if descriptor.ends_with('V') { "" } else { "pop" });
    }

    /// Starts a line before or after that of the call sites.
    fn other_line(&mut self) {
        let Some(line) = self.plan.line else { return };
        let (step, bci) = (self.any(&[-40, -1, 1, 2, 300]), self.code.bci());
        self.body.lines.pop_if(|(last, _)| *last == bci);
        self.body.lines.push((bci, line.checked_add_signed(step).unwrap_or(line ^ 1)));
    }

    fn below(&mut self, bound: usize) -> usize {
        self.rng.random_range(0..bound as u32) as usize
    }

    fn chance(&mut self, percent: u32) -> bool {
        self.rng.random_range(0..100) < percent
    }

    fn any<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    /// A number below `bound`. They come in turn, so that a method with enough locals has them all.
    fn turn(&mut self, bound: usize) -> usize {
        self.turns[bound] += 1;
        self.turns[bound] % bound
    }

    fn next_of<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.turn(items.len())]
    }
}

#[cfg(test)]
mod tests;
