//! Where the frames of a stack or of a stack chunk lie, and each of their slots.
//!
//! This is part of the model because the references in a chunk are slots of a heap object.

use super::{Entry, Frame, FrameKind, Heap, MethodKind, Point, SlotRole, SlotValue};
use crate::code::{Compilation, Compiler, Location, Parameter, Register, Signature, Site, Stub};
use crate::layout::arch::RegisterFile;

/// Room for the C++ frames between Java frames, and for those at either end of a stack.
pub(crate) const NATIVE_FRAMES: u64 = 512;
/// The words of an upcall stub's frame.
pub(crate) const UPCALL_WORDS: u64 = 20;

/// What lies around a list of frames.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Outside {
    /// `continuation` is the position of `enterSpecial`, and `running` where the top frame runs.
    Thread { continuation: Option<usize>, running: Option<Point> },
    /// The top frame stands at the call of `callee`.
    Chunk { callee: Signature },
}

/// Where a frame lies.
#[derive(Clone, Debug)]
pub(crate) struct Activation {
    /// The address of its caller's saved frame pointer, which the return address follows.
    pub fp: u64,
    /// Its unextended stack pointer, and the lower one above which its callee's return address is.
    pub sp: u64,
    pub extended_sp: u64,
    /// The processor's stack pointer while it runs. An interpreter may keep that below `sp`.
    pub machine_sp: u64,
    /// The stack pointer that an interpreted frame restores. For a compiled one, its caller's `sp`.
    pub sender_sp: u64,
    /// The address of an interpreted frame's first local.
    pub locals: u64,
    pub site: Site,
    /// The frame and stack pointers of its [`Entry`], unless Java code called it.
    pub entry: Option<[u64; 2]>,
    /// The stub through which it has left Java code, and that one's stack pointer.
    pub stub: Option<(Stub, u64)>,
    /// The place of each of the frame's slots.
    pub slots: Vec<Place>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    Word(u64),
    /// A register of a running thread.
    Register(Register),
    /// Outside the stack, or nowhere.
    Apart,
}

impl Activation {
    /// The lowest address that it or its stub takes.
    pub fn lowest(&self) -> u64 {
        self.stub.map_or(self.machine_sp, |(_, sp)| sp)
    }
}

/// The end of a frame that makes a call.
#[derive(Clone, Copy)]
struct Caller {
    sp: u64,
    /// The processor's stack pointer.
    floor: u64,
    /// Whether the arguments lie there as the interpreter wants them. If not, they are in
    /// registers, and any more lie there as compiled code wants them.
    is_interpreted: bool,
}

impl Heap {
    /// Lays `frames` out downwards from `start`, which is the end of a stack or a chunk's `bottom`.
    pub(crate) fn place(&self, frames: &[Frame], start: u64, outside: Outside) -> Vec<Activation> {
        let (continuation, running) = match outside {
            Outside::Thread { continuation, running } => (continuation, running),
            Outside::Chunk { .. } => (None, None),
        };
        let in_chunk = matches!(outside, Outside::Chunk { .. });
        let file = &self.arch.registers;
        let mut placed: Vec<Activation> = Vec::with_capacity(frames.len());
        let mut caller = Caller { sp: start, floor: start, is_interpreted: true };
        for (index, frame) in frames.iter().enumerate() {
            let callee = match (frames.get(index + 1), outside) {
                (Some(next), _) => {
                    (next.entry == Entry::Java).then(|| self.method(next.method).signature)
                }
                (None, Outside::Chunk { callee }) => Some(callee),
                (None, Outside::Thread { .. }) => None,
            };
            let entry = self.place_entry(frame, &mut caller);
            // A chunk has room for its bottom frame's arguments, and `enterSpecial` has none.
            let has_room = match index.checked_sub(1) {
                None => in_chunk || frame.entry == Entry::Upcall,
                below => !caller.is_interpreted && below != continuation,
            };
            let site = callee.or(frame.linking).map_or(Site::Stop, Site::Call);
            let mut at = match frame.code() {
                None => self.place_interpreted(frame, caller, in_chunk, site),
                Some(code) => {
                    let plan = &self.nmethod(code).compilation;
                    self.place_compiled(plan, caller, has_room, in_chunk, site)
                }
            };
            at.entry = entry;
            if let Some(below) = placed.last_mut().filter(|_| entry.is_none()) {
                below.extended_sp = at.fp + 16;
            }
            let runs = running.is_some() && index + 1 == frames.len();
            if callee.is_none() && !runs {
                at.stub =
                    self.stub_of(frame).map(|it| (it, at.sp - 8 * u64::from(it.frame_words(file))));
            }
            caller = Caller {
                sp: at.stub.map_or(at.sp, |(_, sp)| sp),
                // A chunk leaves out the room that operands do not use.
                floor: if in_chunk { at.sp } else { at.lowest() },
                is_interpreted: frame.kind == FrameKind::Interpreted,
            };
            placed.push(at);
        }
        for (index, (frame, at)) in frames.iter().zip(&mut placed).enumerate() {
            let running = running.filter(|_| index + 1 == frames.len());
            at.slots = match frame.code() {
                None => self.interpreted_slots(frame, at, running.is_some()),
                Some(code) => {
                    compiled_slots(file, frame, &self.nmethod(code).compilation, at, running)
                }
            };
        }
        placed
    }

    /// The words of arguments that a frame has in its caller's.
    pub(crate) fn argument_words(&self, frame: &Frame) -> u64 {
        let signature = self.method(frame.method).signature;
        match frame.kind {
            FrameKind::Interpreted => signature.slots().len() as u64,
            FrameKind::Compiled { .. } => signature.stack_arguments(self.arch) as u64,
        }
    }

    fn place_entry(&self, frame: &Frame, caller: &mut Caller) -> Option<[u64; 2]> {
        let (words, is_interpreted) = match frame.entry {
            Entry::Java => return None,
            Entry::CallStub => {
                let parameters = self.method(frame.method).signature.slots().len();
                (self.arch.entry.end.at(self.profile) + parameters as u64, true)
            }
            Entry::Upcall => (UPCALL_WORDS - 2, false),
        };
        let fp = (caller.sp - NATIVE_FRAMES) & !15;
        let sp = fp - 8 * words;
        let floor = if self.arch.interpreted.aligned.is_some() { sp & !15 } else { sp };
        *caller = Caller { sp, floor, is_interpreted };
        Some([fp, sp])
    }

    fn place_interpreted(
        &self,
        frame: &Frame,
        caller: Caller,
        in_chunk: bool,
        site: Site,
    ) -> Activation {
        let (method, aligned) = (self.method(frame.method), &self.arch.interpreted.aligned);
        let (arguments, count) = (self.argument_words(frame), frame.count(SlotRole::Local));
        let locals = match caller.is_interpreted {
            true => caller.sp + 8 * arguments - 8,
            // An adapter has copied the arguments, into room that keeps any alignment.
            false if aligned.is_some() && !in_chunk => caller.sp - 8 * (arguments % 2) - 8,
            false => caller.sp - 8,
        };
        // A native method has two more words: a handle for the mirror, and its result's type.
        let is_native = method.kind == MethodKind::Native;
        let unaligned = locals - 8 * (count + if is_native { 2 } else { 0 } + 1);
        let fp = match aligned {
            None => unaligned,
            // A chunk keeps the padding that the frame had on its stack, and can lie anywhere.
            Some(_) if in_chunk => unaligned - 8 * (count % 2),
            Some(_) => unaligned & !15,
        };
        let passed = match site {
            Site::Call(signature) if method.kind == MethodKind::Full => signature.slots().len(),
            _ => 0,
        };
        let operands = frame.count(SlotRole::Operand) + passed as u64;
        let top = self.monitor_top(frame, fp);
        let reserved = aligned.as_ref().filter(|_| !is_native).map_or(operands, |stack| {
            let most = operands.max(method.body.max_stack.into());
            (most + stack.spare_words.at(self.profile)).next_multiple_of(2)
        });
        let at = activation(fp, top - 8 * operands, caller.floor, locals, site);
        Activation { machine_sp: top - 8 * reserved, ..at }
    }

    /// Where the caller has no room for its stack arguments, an adapter has copied them below it.
    fn place_compiled(
        &self,
        plan: &Compilation,
        caller: Caller,
        has_room: bool,
        in_chunk: bool,
        site: Site,
    ) -> Activation {
        let copied =
            if has_room { 0 } else { 8 * plan.signature.stack_arguments(self.arch) as u64 };
        let end = if in_chunk { caller.floor - copied } else { (caller.floor - copied) & !15 };
        activation(end - 16, end - 8 * u64::from(plan.frame_words), caller.sp, 0, site)
    }

    /// The address of an interpreted frame's newest monitor, below which its operands start.
    pub(crate) fn monitor_top(&self, frame: &Frame, fp: u64) -> u64 {
        fp - 8 * self.arch.interpreted.monitor_top - 16 * frame.count(SlotRole::Monitor)
    }

    /// The stub through which a frame that has no Java callee has left Java code.
    fn stub_of(&self, frame: &Frame) -> Option<Stub> {
        let plan = &self.nmethod(frame.code()?).compilation;
        let stub = if frame.linking.is_some() { Stub::Resolve } else { plan.stub };
        (plan.compiler != Compiler::Wrapper).then_some(stub)
    }

    fn interpreted_slots(&self, frame: &Frame, at: &Activation, runs: bool) -> Vec<Place> {
        let fixed = &self.arch.interpreted;
        let mut mirrors =
            [at.fp - 8 * fixed.mirror, at.fp + 8 * fixed.oop_temp.at(self.profile)].into_iter();
        let (mut local, mut monitor) = (at.locals + 8, at.fp - 8 * fixed.monitor_top);
        let mut operand = self.monitor_top(frame, at.fp);
        let mut outgoing = frame.linking.map(Signature::parameters).unwrap_or_default().into_iter();
        let down = |address: &mut u64, words: usize| {
            *address -= 8 * words as u64;
            *address
        };
        let places = frame.slots.iter().map(|slot| match slot.role {
            SlotRole::Mirror => mirrors.next().map_or(Place::Apart, Place::Word),
            SlotRole::Local => Place::Word(down(&mut local, 1)),
            // The object follows its `BasicLock`.
            SlotRole::Monitor => Place::Word(down(&mut monitor, 2) + 8),
            // The interpreter keeps the top of the expression stack in a register.
            SlotRole::Operand if runs && operand - 8 == at.sp => {
                Place::Register(self.arch.registers.result)
            }
            SlotRole::Operand => Place::Word(down(&mut operand, 1)),
            SlotRole::Outgoing => {
                Place::Word(down(&mut operand, outgoing.next().map_or(1, Parameter::slots)))
            }
            SlotRole::SavedHandle => Place::Apart,
        });
        places.collect()
    }
}

fn activation(fp: u64, sp: u64, sender_sp: u64, locals: u64, site: Site) -> Activation {
    let (entry, stub, slots) = (None, None, Vec::new());
    Activation {
        fp,
        sp,
        extended_sp: sp,
        machine_sp: sp,
        sender_sp,
        locals,
        site,
        entry,
        stub,
        slots,
    }
}

fn compiled_slots(
    file: &RegisterFile,
    frame: &Frame,
    plan: &Compilation,
    at: &Activation,
    running: Option<Point>,
) -> Vec<Place> {
    let place = |location| match location {
        Location::Stack(word) => Place::Word(at.sp + 8 * u64::from(word)),
        Location::Register(register) if running.is_some() => Place::Register(register),
        Location::Register(register) if register == file.fp => Place::Word(at.extended_sp - 16),
        Location::Register(register) => {
            let saved = at.stub.and_then(|(stub, sp)| Some((sp, stub.saves(file, register)?)));
            saved.map_or(Place::Apart, |(sp, word)| Place::Word(sp + 8 * u64::from(word)))
        }
    };
    let mut places: Vec<_> = match running {
        None | Some(Point::Body | Point::Leaf) => {
            plan.values.iter().map(|value| place(value.location(at.site))).collect()
        }
        Some(point) => {
            let registers = match point {
                Point::Epilogue => vec![file.result],
                _ => file.arguments.iter().copied().map(Register::General).collect(),
            };
            let mut registers = registers.into_iter().map(Place::Register);
            let values = frame.slots[..plan.values.len()].iter();
            let kept = values.map(|slot| match slot.value {
                SlotValue::Reference(_) => registers.next(),
                _ => None,
            });
            kept.map(|place| place.unwrap_or(Place::Apart)).collect()
        }
    };
    let mut general = 0;
    let mut outgoing = frame.linking.map(Signature::parameters).unwrap_or_default().into_iter();
    places.extend(frame.slots[plan.values.len()..].iter().map(|slot| {
        match (slot.role == SlotRole::Outgoing).then(|| outgoing.next()).flatten() {
            None | Some(Parameter::Float | Parameter::Double) => Place::Apart,
            Some(_) => {
                general += 1;
                place(match file.arguments.get(general - 1) {
                    Some(&number) => Location::Register(Register::General(number)),
                    None => Location::Stack((general - 1 - file.arguments.len()) as u32),
                })
            }
        }
    }));
    places
}
