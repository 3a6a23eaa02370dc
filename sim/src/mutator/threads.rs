//! Threads, their frames, and the roots that the program makes.

use serde::{Deserialize, Serialize};

use super::library::{FIELD_HOLDER, PLUMBING};
use super::{HeldRoot, Mutator, Refusal, Result};
use crate::heap::{
    ClassId, Frame, FrameKind, FrameSlot, JAVA_THREADS, LocalKind, Method, ObjectId, RootKind,
    Shape, SlotRole, SlotValue, Thread, ThreadState,
};
use crate::layout::profile::ThreadStatus;
use crate::limits;

/// Where a scenario can hold an object. The last three belong to the latest thread.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Hold {
    /// A JNI global reference.
    #[default]
    JniGlobal,
    /// One of the VM's own roots.
    VmGlobal,
    /// A weak JNI global reference.
    Weak,
    /// A JNI local reference.
    JniLocal,
    /// A slot of the handle area.
    Handle,
    /// The pending exception.
    Exception,
}

impl Hold {
    /// Every place.
    pub const ALL: &[Self] = &[
        Self::JniGlobal,
        Self::VmGlobal,
        Self::Weak,
        Self::JniLocal,
        Self::Handle,
        Self::Exception,
    ];
}

/// A frame to push.
#[derive(Clone, Debug, Default)]
pub(crate) struct Call<'a> {
    pub method: &'a str,
    pub line: Option<u16>,
    pub locals: Vec<(LocalKind, ObjectId)>,
    pub operands: Vec<ObjectId>,
    pub monitors: Vec<ObjectId>,
}

impl Mutator {
    /// Gives an object a root that the program can load and drop.
    pub fn hold(&mut self, object: ObjectId, hold: Hold) -> Result<()> {
        let kind = match hold {
            Hold::JniGlobal => RootKind::JniGlobal,
            Hold::VmGlobal => RootKind::VmGlobal,
            Hold::Weak => RootKind::Weak,
            Hold::JniLocal => RootKind::JniLocal,
            Hold::Handle | Hold::Exception => RootKind::Thread,
        };
        self.check_root_limit(1)?;
        if !kind.is_thread_local() {
            let root = self.new_root(kind, object);
            match hold {
                Hold::JniGlobal => self.heap.storages.jni_global.push(root),
                Hold::VmGlobal => self.heap.storages.vm_global.push(root),
                _ => self.heap.storages.jni_weak.push(root),
            }
            self.held.push(HeldRoot { root, thread: None, object });
            return Ok(());
        }
        let position = self.ensure_thread()? - 1;
        self.collector().process_stack(position, 1);
        let root = self.new_root(kind, object);
        let thread = &mut self.heap.threads[position];
        match hold {
            Hold::JniLocal => thread.jni_locals.push(root),
            Hold::Handle => thread.handles.push(root),
            _ => {
                if let Some(replaced) = thread.pending_exception.replace(root) {
                    self.held.remove(replaced);
                }
            }
        }
        self.held.push(HeldRoot { root, thread: Some(position), object });
        Ok(())
    }

    fn check_root_limit(&self, more: usize) -> Result<()> {
        if self.heap.roots.len() + more > limits::ROOTS {
            return Err(Refusal::Invalid(format!("a heap has at most {} roots", limits::ROOTS)));
        }
        Ok(())
    }

    /// Starts `main` if there is no thread, and says how many there are.
    pub fn ensure_thread(&mut self) -> Result<usize> {
        if self.heap.threads.is_empty() {
            self.start_thread("main", ThreadState::Runnable)?;
        }
        Ok(self.heap.threads.len())
    }

    /// Starts a thread, and gives its position.
    pub fn start_thread(&mut self, name: &str, state: ThreadState) -> Result<usize> {
        const NORMAL_PRIORITY: u64 = 5;
        let position = self.heap.threads.len();
        if position >= limits::THREADS {
            return Err(Refusal::Invalid(format!(
                "a heap has at most {} threads",
                limits::THREADS
            )));
        }
        let address = JAVA_THREADS.0 + position as u64 * JAVA_THREADS.1;
        let class = self.class_named("Thread")?;
        let (object, text) = (self.allocate_for_vm(class, 0)?, self.new_vm_string(name)?);
        self.set_reference(object, "name", Some(text));
        self.set_primitive(object, "eetop", address);
        self.set_primitive(object, "tid", position as u64 + 1);
        let mut holder = object;
        if self.heap.profile.thread_status == ThreadStatus::InFieldHolder {
            let class = self.class_named(FIELD_HOLDER)?;
            holder = self.allocate_for_vm(class, 0)?;
            self.set_reference(object, "holder", Some(holder));
        }
        self.set_primitive(holder, "priority", NORMAL_PRIORITY);
        self.set_primitive(holder, "threadStatus", state.in_java().1.into());

        let in_storage = self.heap.profile.has_storage_set();
        let object =
            self.new_root(if in_storage { RootKind::VmGlobal } else { RootKind::Thread }, object);
        self.heap.storages.threads.extend(in_storage.then_some(object));
        self.heap.threads.push(Thread {
            address,
            name: name.to_owned(),
            state,
            object,
            frames: Vec::new(),
            jni_locals: Vec::new(),
            handles: Vec::new(),
            pending_exception: None,
            colour: self.heap.colours.good(),
        });
        Ok(position)
    }

    /// A class for a frame: one of the program's, or one of the boot, platform or reflection code.
    pub fn frame_class(&mut self, index: u32) -> Result<ClassId> {
        let index = index as usize % (self.program_classes.len() + PLUMBING.len());
        match self.program_classes.get(index) {
            Some(&class) => Ok(class),
            None => self.class_named(PLUMBING[index - self.program_classes.len()]),
        }
    }

    pub fn call(&mut self, thread: usize, class: ClassId, call: &Call) -> Result<()> {
        let slots = call.locals.len() + call.operands.len() + call.monitors.len();
        if slots > limits::FRAME_SLOTS {
            return Err(Refusal::Invalid(format!(
                "a frame has at most {} slots",
                limits::FRAME_SLOTS
            )));
        }
        self.check_root_limit(slots + 1)?;
        let method = self.method_for(class, call)?;
        let mirror =
            self.mirror_of(class).expect("the program runs after every class has a mirror");
        self.collector().process_stack(thread, 1);
        for &object in &call.monitors {
            let object = self.collector().acquire(object);
            self.heap.lock_header(object);
        }
        let reference = |role| move |&object| (role, LocalKind::Reference, object);
        let slots = [(SlotRole::Mirror, LocalKind::Reference, mirror)]
            .into_iter()
            .chain(call.locals.iter().map(|&(kind, object)| (SlotRole::Local, kind, object)))
            .chain(call.operands.iter().map(reference(SlotRole::Operand)))
            .chain(call.monitors.iter().map(reference(SlotRole::Monitor)))
            .map(|(role, kind, object)| FrameSlot { role, value: self.slot_value(kind, object) })
            .collect();
        let colour = self.heap.colours.good();
        let frame = Frame { kind: FrameKind::Interpreted, class, method, slots, colour };
        self.heap.threads[thread].frames.push(frame);
        Ok(())
    }

    fn slot_value(&mut self, kind: LocalKind, object: ObjectId) -> SlotValue {
        if kind == LocalKind::Reference {
            return SlotValue::Reference(self.new_root(RootKind::Frame, object));
        }
        let target = self.collector().acquire(object);
        SlotValue::Bits(self.heap.root_bits(self.heap.is_plain(RootKind::Frame), Some(target)))
    }

    /// The position of a method that suits `call`, which is added unless the class has one.
    fn method_for(&mut self, class: ClassId, call: &Call) -> Result<usize> {
        let Shape::Instance(instance) = &mut self.heap.classes[class.0 as usize].shape else {
            return Err(Refusal::Invalid("an array class has no methods".to_owned()));
        };
        if instance.methods.len() >= limits::METHODS {
            return Err(Refusal::Invalid(format!(
                "a class has at most {} methods",
                limits::METHODS
            )));
        }
        let method = Method {
            name: call.method.to_owned(),
            name_index: instance.pool.utf8(call.method),
            descriptor_index: instance.pool.utf8("()V"),
            line: call.line,
            locals: call.locals.iter().map(|&(kind, _)| kind).collect(),
        };
        Ok(instance.methods.iter().position(|known| *known == method).unwrap_or_else(|| {
            instance.methods.push(method);
            instance.methods.len() - 1
        }))
    }

    /// Pops a thread's top frame, if it has one. It then runs in the caller.
    pub fn return_from(&mut self, thread: usize) {
        self.collector().process_stack(thread, 2);
        self.heap.threads[thread].frames.pop();
    }
}
