//! Carries out the operations on threads.

use super::interpreter::{Interpreter, Outcome, did};
use super::{Interruption, Invocation, Op, Pick, Tier, Via};
use crate::code::{LocalKind, Signature};
use crate::heap::{ClassId, Entry, ObjectId, SignalStack, ThreadState};
use crate::mutator::{Call, Invoke, Objects, Purpose, Refusal, Result};

impl Interpreter {
    pub(super) fn perform_on_thread(&mut self, op: &Op, scenario_seed: u64) -> Outcome {
        match op {
            Op::Thread { name, state } => {
                self.mutator.start_thread(name, *state)?;
                did!("It starts the thread {name}.")
            }
            Op::Call { thread, class, method, line, locals, dead, ints, operands, monitors } => {
                let (thread, class) = (self.pick_thread(thread)?, self.pick_frame_class(class)?);
                let (operands, monitors) =
                    (self.pick_any(operands)?, self.pick_objects(monitors, Purpose::Identity)?);
                let mut call = Call { method, line: *line, locals: Vec::new(), operands, monitors };
                for (kind, picks) in [
                    (LocalKind::Dead, dead),
                    (LocalKind::Reference, locals),
                    (LocalKind::Int, ints),
                ] {
                    call.locals.extend(self.pick_any(picks)?.into_iter().map(|id| (kind, id)));
                }
                self.mutator.call(thread, class, &call)?;
                self.called(thread, class, method)
            }
            Op::Invoke(invocation) => self.perform_invoke(invocation, scenario_seed),
            Op::Return { thread } => {
                let thread = self.pick_thread(thread)?;
                self.mutator.return_from(thread);
                did!("{} returns from its top frame.", self.thread_label(thread))
            }
            Op::Wake { thread, frames } => {
                let thread = self.pick_thread(thread)?;
                self.mutator.collector().process_stack(thread, *frames as usize);
                let thread = self.thread_label(thread);
                did!("{thread} runs, so the top of its stack is brought up to date.")
            }
            Op::Link { thread, arguments } => {
                let (thread, arguments) = (self.pick_thread(thread)?, self.pick_any(arguments)?);
                let is_linking = self.mutator.start_linking(thread, &arguments);
                let thread = self.thread_label(thread);
                Ok(is_linking.then(|| format!("{thread} waits for the VM to link a call.")))
            }
            Op::Deoptimise { thread, frame } => {
                let thread = self.pick_thread(thread)?;
                let frames = self.mutator.heap.threads[thread].frames.iter().rev();
                let compiled: Vec<_> = frames.filter_map(|frame| frame.code()).collect();
                let Some(at) = (*frame as usize).checked_rem(compiled.len()) else {
                    return Ok(None);
                };
                self.mutator.deoptimise(|_, code| code == compiled[at]);
                did!("The VM throws a compiled method away, and deoptimises its frames.")
            }
            Op::Redefine { class } => {
                let class = self.pick_frame_class(class)?;
                self.mutator.redefine(class)?;
                did!("It redefines the class {}.", self.mutator.heap.class(class).name)
            }
            Op::Block { thread, object } => {
                let thread = self.pick_thread(thread)?;
                let Some(object) = self.pick_for(object, Purpose::Identity)? else {
                    return Ok(None);
                };
                let Some(state) = self.mutator.block(thread, object)? else { return Ok(None) };
                let waits = state == ThreadState::Waiting;
                let what = if waits { "waits on" } else { "blocks at the monitor of" };
                did!("{} {what} {}.", self.thread_label(thread), self.label(object))
            }
            Op::Acquire { thread, lock } => {
                let thread = self.pick_thread(thread)?;
                let what = if self.mutator.acquire(thread, lock)? { "takes" } else { "waits for" };
                did!("{} {what} the lock {lock}.", self.thread_label(thread))
            }
            Op::Interrupt(interruption) => self.perform_interrupt(interruption),
            _ => self.perform_on_virtual_thread(op),
        }
    }

    fn perform_on_virtual_thread(&mut self, op: &Op) -> Outcome {
        let (Op::VirtualThread { thread, .. } | Op::Park { thread } | Op::Resume { thread, .. }) =
            op
        else {
            return Ok(None);
        };
        let carrier = self.pick_thread(thread)?;
        let (is_free, label) = (self.mutator.can_carry(carrier)?, self.thread_label(carrier));
        match op {
            Op::Park { .. } if self.mutator.park(carrier)? => {
                did!("{label} parks its virtual thread, whose frames move to a stack chunk.")
            }
            Op::Park { .. } => did!("{label} has no virtual thread that can leave it."),
            _ if !is_free => did!("{label} is not free to carry a virtual thread."),
            Op::VirtualThread { name, .. } => {
                let object = self.mutator.start_virtual_thread(carrier, name)?;
                self.mutator.heap.graph.names.entry(name.clone()).or_insert(object);
                did!("{label} starts the virtual thread {name}.")
            }
            Op::Resume { parked, frames, .. } => {
                let Some(thread) = self.pick_parked(parked)? else { return Ok(None) };
                self.mutator.resume(carrier, thread, *frames as usize)?;
                let name = &self.mutator.heap.virtual_threads[thread].name;
                did!("{label} resumes the virtual thread {name}, and thaws its newest frames.")
            }
            _ => Ok(None),
        }
    }

    fn perform_invoke(&mut self, invocation: &Invocation, scenario_seed: u64) -> Outcome {
        let Invocation { method, line, tier, .. } = invocation;
        let thread = self.pick_thread(&invocation.thread)?;
        let class = self.pick_frame_class(&invocation.class)?;
        let inlined = invocation.inlined.iter().map(|class| self.pick_frame_class(class));
        let inlined = inlined.collect::<Result<_>>()?;
        let objects = Objects {
            locals: self.pick_any(&invocation.locals)?,
            dead: self.pick_any(&invocation.dead)?,
            ints: self.pick_any(&invocation.ints)?,
            operands: self.pick_any(&invocation.operands)?,
            monitors: self.pick_objects(&invocation.monitors, Purpose::Identity)?,
            derived: self.pick_any(&invocation.derived)?,
            spilled: self.pick_any(&invocation.spilled)?,
            constants: self.pick_any(&invocation.constants)?,
            embedded: self.pick_any(&invocation.embedded)?,
        };
        let is_native = matches!(tier, Tier::Native | Tier::InterpretedNative);
        let passed = if is_native { objects.locals.len() } else { 0 };
        let references = passed.max(invocation.parameters.into()).min(Signature::MOST_REFERENCES);
        let call = Invoke {
            class,
            method,
            line: *line,
            tier: *tier,
            entry: match invocation.via {
                Via::Java => Entry::Java,
                Via::Vm => Entry::CallStub,
                Via::Upcall => Entry::Upcall,
            },
            signature: Signature::taking(references).unwrap_or_default(),
            objects,
            enters: self.pick_objects(invocation.enters.as_slice(), Purpose::Identity)?.pop(),
            inlined,
            polls: invocation.poll,
            is_large: invocation.large,
            has_subroutines: invocation.subroutines,
            depth: u32::from(invocation.recursions) + 1,
            seed: scenario_seed.rotate_left(32) ^ u64::from(invocation.seed),
        };
        self.mutator.invoke(thread, call)?;
        self.called(thread, class, method)
    }

    fn perform_interrupt(&mut self, how: &Interruption) -> Outcome {
        let (thread, dead) = (self.pick_thread(&how.thread)?, self.pick_any(&how.dead)?);
        let stack = if how.alternate_stack { SignalStack::Alternate } else { SignalStack::Own };
        let crash = how.crash.then_some(stack);
        let is_caught = self.mutator.interrupt(thread, (how.at, how.task), crash, dead)?;
        let what = if how.crash { "crashes" } else { "is caught between two safepoints" };
        Ok(is_caught.then(|| format!("{} {what}.", self.thread_label(thread))))
    }

    fn called(&self, thread: usize, class: ClassId, method: &str) -> Outcome {
        let class = &self.mutator.heap.class(class).name;
        did!("{} calls {class}.{method}.", self.thread_label(thread))
    }

    fn thread_label(&self, thread: usize) -> String {
        format!("The thread {}", self.mutator.heap.threads[thread].name)
    }

    fn pick_any(&mut self, picks: &[Pick]) -> Result<Vec<ObjectId>> {
        self.pick_objects(picks, Purpose::Any)
    }

    fn pick_frame_class(&mut self, pick: &Pick) -> Result<ClassId> {
        match pick {
            Pick::Index(index) => self.mutator.frame_class(*index),
            Pick::Name(name) => self.mutator.class_named(name),
        }
    }

    fn pick_parked(&mut self, pick: &Pick) -> Result<Option<usize>> {
        let parked = self.mutator.parked();
        let name_of = |&thread: &usize| self.mutator.heap.virtual_threads[thread].name.as_str();
        match pick {
            Pick::Index(index) => {
                Ok((*index as usize).checked_rem(parked.len()).map(|at| parked[at]))
            }
            Pick::Name(name) => match parked.iter().rfind(|thread| name_of(thread) == name) {
                None => Err(Refusal::unknown("parked thread", name, parked.iter().map(name_of))),
                found => Ok(found.copied()),
            },
        }
    }
}
