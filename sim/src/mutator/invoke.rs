//! Frames of every kind: what their slots hold decides their bytecode and their nmethod.

use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};

use super::frames::Content;
use super::{Mutator, Refusal, Result};
use crate::code::{
    Compilation, Compiler, LocalKind, Plan, Role, Signature, Stub, scope_of_monitor,
};
use crate::heap::{
    ClassId, CodeState, Entry, FrameKind, MethodId, MethodKind, Nmethod, NmethodId, ObjectId,
    RootKind, SlotRole,
};

use crate::limits;

/// What runs a method.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Tier {
    /// The interpreter.
    #[default]
    Interpreted,
    /// Code from the quick compiler.
    C1,
    /// Code from the optimising compiler, which also keeps references in the frame pointer and in
    /// vector registers.
    C2,
    /// A native method, called through a compiled wrapper.
    Native,
    /// A native method, called by the interpreter.
    InterpretedNative,
}

/// A frame to push. [`Invocation`](crate::scenario::Invocation) describes the fields.
#[derive(Clone, Debug)]
pub(crate) struct Invoke<'a> {
    pub class: ClassId,
    pub method: &'a str,
    pub line: Option<u16>,
    pub tier: Tier,
    pub entry: Entry,
    pub signature: Signature,
    pub objects: Objects,
    pub enters: Option<ObjectId>,
    pub inlined: Vec<ClassId>,
    pub polls: bool,
    pub is_large: bool,
    pub has_subroutines: bool,
    pub depth: u32,
    pub seed: u64,
}

/// The objects that a frame and its code mention.
#[derive(Clone, Debug, Default)]
pub(crate) struct Objects {
    pub locals: Vec<ObjectId>,
    pub dead: Vec<ObjectId>,
    pub ints: Vec<ObjectId>,
    pub operands: Vec<ObjectId>,
    pub monitors: Vec<ObjectId>,
    pub derived: Vec<ObjectId>,
    pub spilled: Vec<ObjectId>,
    pub constants: Vec<ObjectId>,
    pub embedded: Vec<ObjectId>,
}

type Contents = Vec<(SlotRole, Content)>;

impl<'a> Invoke<'a> {
    /// An interpreted frame that holds nothing.
    pub(super) fn new(class: ClassId, method: &'a str, signature: Signature) -> Self {
        Self {
            class,
            method,
            line: None,
            tier: Tier::Interpreted,
            entry: Entry::Java,
            signature,
            objects: Objects::default(),
            enters: None,
            inlined: Vec::new(),
            polls: false,
            is_large: false,
            has_subroutines: false,
            depth: 1,
            seed: 0,
        }
    }
}

impl Objects {
    fn count(&self) -> usize {
        let Self { locals, dead, ints, operands, monitors, derived, spilled, constants, embedded } =
            self;
        let lists = [locals, dead, ints, operands, monitors, derived, spilled, constants, embedded];
        lists.iter().map(|list| list.len()).sum()
    }

    /// Those in references that have no part of their own to play in an interpreted frame.
    fn in_locals(&self) -> impl Iterator<Item = ObjectId> + '_ {
        self.locals.iter().chain(&self.derived).chain(&self.spilled).copied()
    }
}

impl Mutator {
    pub fn invoke(&mut self, thread: usize, mut call: Invoke) -> Result<()> {
        self.check_frame_limit(call.objects.count() + call.inlined.len(), call.depth as usize)?;
        if self.heap.nmethods.len() >= limits::NMETHODS {
            let message = format!("a heap has at most {} compiled methods", limits::NMETHODS);
            return Err(Refusal::Invalid(message));
        }
        self.run_on(thread);
        call.entry = self.entry_for(thread, call.entry);
        if call.entry == Entry::Java && self.top_method(thread) == Some(MethodKind::Minimal) {
            call.signature = Signature::EMPTY;
        }
        let is_native = matches!(call.tier, Tier::Native | Tier::InterpretedNative);
        let entered = call.enters.filter(|&it| !is_native && !self.heap.has_locked_header(it));
        let contended = entered.filter(|&object| !self.can_lock(thread, object));
        if is_native && !call.objects.monitors.is_empty() {
            call.objects.monitors = Vec::from_iter(self.lock_of_native(&call));
        }
        call.objects.monitors.extend(entered);
        call.objects.monitors.retain(|&object| self.can_lock(thread, object));
        let taken = call.objects.monitors.clone();
        call.objects.monitors.extend(contended);
        let rng = &mut ChaCha8Rng::seed_from_u64(call.seed);
        let (kind, method, contents) = match call.tier {
            Tier::Interpreted => self.interpreted(&call, rng),
            Tier::C1 => self.compiled(&call, Compiler::C1, rng),
            Tier::C2 => self.compiled(&call, Compiler::C2, rng),
            Tier::Native | Tier::InterpretedNative => self.native(&call),
        }?;
        // A method that is blocked does not get to call itself.
        for _ in 0..if contended.is_some() { 1 } else { call.depth } {
            self.push(thread, kind, method, call.entry, &contents);
            taken.iter().for_each(|&object| self.lock(thread, object));
            call.entry = self.entry_for(thread, Entry::Java);
        }
        contended.into_iter().for_each(|object| self.contend(thread, object));
        Ok(())
    }

    /// What a native method locks if it is `synchronized`: its class, or its receiver.
    fn lock_of_native(&self, call: &Invoke) -> Option<ObjectId> {
        match call.signature.is_static() {
            true => self.mirror_of(call.class),
            false => call.objects.in_locals().next().filter(|&it| self.heap.has_identity(it)),
        }
    }

    fn interpreted(
        &mut self,
        call: &Invoke,
        rng: &mut ChaCha8Rng,
    ) -> Result<(FrameKind, MethodId, Contents)> {
        /// Locals from here on need `wide`.
        const NARROW_LOCALS: usize = 256;
        const UNUSED: (LocalKind, Content) = (LocalKind::Dead, Content::Number(0));
        let objects = &call.objects;
        let look_alike = |kind| move |&object| (kind, Content::LookAlike(object));
        let mut locals: Vec<_> = (objects.in_locals())
            .map(|object| (LocalKind::Reference, Content::Reference(object)))
            .chain(objects.dead.iter().map(look_alike(LocalKind::Dead)))
            .chain(objects.ints.iter().map(look_alike(LocalKind::Int)))
            .chain([(LocalKind::Reference, Content::Null)])
            .collect();
        locals.resize(locals.len().max(call.signature.slots().len()), UNUSED);
        locals.shuffle(rng);
        if call.is_large {
            let half = locals.len() / 2;
            locals.splice(half..half, [UNUSED; NARROW_LOCALS]);
        }
        let return_address = call.has_subroutines.then_some(locals.len());
        locals.extend(return_address.map(|_| UNUSED));
        let mut operands: Vec<_> =
            objects.operands.iter().copied().map(Content::Reference).collect();
        if rng.random() {
            operands.insert(0, Content::Number(1));
        }
        let plan = Plan {
            signature: call.signature,
            locals: locals.iter().map(|&(kind, _)| kind).collect(),
            operands: operands.iter().map(|it| matches!(it, Content::Reference(_))).collect(),
            monitors: objects.monitors.len(),
            line: call.line,
            return_address,
            filler: if call.is_large { 100 } else { 25 },
            seed: rng.random(),
        };
        let method = self.generate(call.class, call.method, &plan)?;
        let contents = [self.mirror_slot(call.class)]
            .into_iter()
            .chain(locals.into_iter().map(|(_, content)| (SlotRole::Local, content)))
            .chain(operands.into_iter().map(|content| (SlotRole::Operand, content)))
            .chain(monitors(objects));
        Ok((FrameKind::Interpreted, method, contents.collect()))
    }

    fn compiled(
        &mut self,
        call: &Invoke,
        compiler: Compiler,
        rng: &mut ChaCha8Rng,
    ) -> Result<(FrameKind, MethodId, Contents)> {
        let objects = &call.objects;
        let local = |role, content| vec![(role, (SlotRole::Local, content))];
        let spilled = if compiler == Compiler::C2 { Role::Spilled } else { Role::Reference };
        let references = objects.locals.iter().chain(&objects.operands);
        let junk = objects.dead.iter().chain(&objects.ints);
        let mut groups: Vec<_> = (references
            .map(|&it| local(Role::Reference, Content::Reference(it))))
        .chain(objects.spilled.iter().map(|&it| local(spilled, Content::Reference(it))))
        .chain(junk.map(|&it| local(Role::Junk, Content::LookAlike(it))))
        .collect();
        for &base in &objects.derived {
            let offset = (self.heap.size_of(self.heap.type_of(base)) / 2).min(24);
            let derived = local(Role::Derived, Content::Derived(offset));
            groups.push([local(Role::Reference, Content::Reference(base)), derived].concat());
        }
        groups.shuffle(rng);
        // It comes last, so that it leaves the frame pointer and the arguments' places to the others.
        groups.push(local(Role::Reference, Content::Null));
        let values =
            groups.concat().into_iter().chain(monitors(objects).map(|it| (Role::Monitor, it)));
        let (roles, contents): (Vec<_>, Contents) = values.unzip();
        let stub = match (call.polls, compiler) {
            (true, _) => Stub::Safepoint,
            (false, Compiler::C1) => Stub::C1Runtime,
            (false, _) => Stub::C2Runtime,
        };
        let references = objects.in_locals().count() + objects.operands.len();
        let monitors_at = |level| {
            let (monitors, scopes) = (objects.monitors.len(), 1 + call.inlined.len());
            (0..monitors).filter(|&it| scope_of_monitor(it, monitors, scopes) == level).count()
        };
        let mut plan = Plan {
            signature: call.signature,
            locals: vec![LocalKind::Reference; references.max(call.signature.slots().len())],
            monitors: monitors_at(0),
            line: call.line,
            seed: rng.random(),
            ..Plan::default()
        };
        let method = self.generate(call.class, call.method, &plan)?;
        let mut inlined = Vec::new();
        for (&class, level) in call.inlined.iter().zip(1..) {
            let line = call.line.map(|line| line.saturating_add(level));
            plan = Plan { line, monitors: monitors_at(level.into()), ..Plan::default() };
            inlined.push(self.generate(class, &format!("inlined{level}"), &plan)?);
        }
        let variety = rng.random::<u8>().into();
        let compilation =
            Compilation::new(self.heap.arch, compiler, call.signature, stub, &roles, variety);
        Ok((self.install(call, method, inlined, compilation), method, contents))
    }

    /// A native method's frame holds its parameters, its mirror if it is static, and its lock.
    fn native(&mut self, call: &Invoke) -> Result<(FrameKind, MethodId, Contents)> {
        let (objects, signature) = (&call.objects, call.signature);
        let is_synchronized = !objects.monitors.is_empty();
        let method = self.native_method(call.class, call.method, signature, is_synchronized)?;
        let (mut references, mut primitives) = (objects.in_locals(), objects.ints.iter().copied());
        let parameters = signature.slots().into_iter().map(|is_reference| match is_reference {
            true => references.next().map(Content::Reference),
            false => primitives.next().map(Content::LookAlike),
        });
        let parameters = parameters.map(|it| (SlotRole::Local, it.unwrap_or(Content::Number(0))));
        let is_interpreted = call.tier == Tier::InterpretedNative;
        let mirrors = usize::from(is_interpreted) + usize::from(signature.is_static());
        let mut contents = vec![self.mirror_slot(call.class); mirrors];
        contents.extend(parameters.chain(monitors(objects)));
        if is_interpreted {
            return Ok((FrameKind::Interpreted, method, contents));
        }
        let roles = contents.iter().map(|slot| match slot {
            (SlotRole::Monitor, _) => Role::Monitor,
            (_, Content::Reference(_)) => Role::Reference,
            _ => Role::Junk,
        });
        let mut roles: Vec<_> = roles.collect();
        if is_synchronized {
            // What it locks has come in a register, and so has the lowest of the wrapper's slots.
            roles[0] = Role::Spilled;
        }
        let compilation = Compilation::new(
            self.heap.arch,
            Compiler::Wrapper,
            signature,
            Stub::C2Runtime,
            &roles,
            0,
        );
        Ok((self.install(call, method, Vec::new(), compilation), method, contents))
    }

    /// Adds an nmethod to the code cache, and gives the kind of its frames.
    pub(super) fn install(
        &mut self,
        call: &Invoke,
        method: MethodId,
        inlined: Vec<MethodId>,
        compilation: Compilation,
    ) -> FrameKind {
        let [constants, embedded] = [&call.objects.constants, &call.objects.embedded]
            .map(|objects| objects.iter().map(|&it| self.new_root(RootKind::Code, it)).collect());
        self.heap.nmethods.push(Nmethod {
            method,
            inlined,
            compilation,
            constants,
            embedded,
            colour: self.heap.colours.good(),
            is_large: call.is_large,
            state: CodeState::InUse,
        });
        FrameKind::Compiled { code: NmethodId(self.heap.nmethods.len() - 1), deoptimised: false }
    }
}

fn monitors(objects: &Objects) -> impl Iterator<Item = (SlotRole, Content)> + '_ {
    objects.monitors.iter().map(|&object| (SlotRole::Monitor, Content::Reference(object)))
}
