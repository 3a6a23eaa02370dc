//! Threads, and the roots that the program makes.

use serde::{Deserialize, Serialize};

use super::library::{FIELD_HOLDER, PLUMBING};
use super::{HeldRoot, Mutator, Refusal, Result};
use crate::heap::{
    ClassId, ObjectId, Owner, RootId, RootKind, Storages, THREAD_BYTES, Thread, ThreadField,
    ThreadState,
};
use crate::layout::profile::ThreadStatus;
use crate::limits;

/// Where a scenario can hold an object. All but the first three belong to the latest thread.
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
    /// The exception for which compiled code is looking for a handler.
    Unwinding,
    /// What a call into the VM is about to return.
    VmResult,
    /// A JNI local reference in a new frame of them, which puts the earlier ones aside.
    LocalFrame,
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
        Self::Unwinding,
        Self::VmResult,
        Self::LocalFrame,
    ];
}

impl Mutator {
    /// Gives an object a root that the program can load and drop.
    pub fn hold(&mut self, object: ObjectId, hold: Hold) -> Result<()> {
        self.check_root_limit(1)?;
        let (kind, list): (_, fn(&mut Storages) -> &mut Vec<RootId>) = match hold {
            Hold::JniGlobal => (RootKind::JniGlobal, |it| &mut it.jni_global),
            Hold::VmGlobal => (RootKind::VmGlobal, |it| &mut it.vm_global),
            Hold::Weak => (RootKind::Weak, |it| &mut it.jni_weak),
            _ => {
                let thread = self.ensure_thread()? - 1;
                let root = self.hold_on(thread, object, hold);
                self.held.push(HeldRoot { root, thread: Some(thread), object });
                return Ok(());
            }
        };
        let root = self.new_root(kind, object);
        list(&mut self.heap.storages).push(root);
        self.held.push(HeldRoot { root, thread: None, object });
        Ok(())
    }

    /// Gives an object one of a thread's own roots.
    pub(super) fn hold_on(&mut self, position: usize, object: ObjectId, hold: Hold) -> RootId {
        self.collector().process_stack(position, 1);
        let is_local = matches!(hold, Hold::JniLocal | Hold::LocalFrame);
        let root =
            self.new_root(if is_local { RootKind::JniLocal } else { RootKind::Thread }, object);
        let thread = &mut self.heap.threads[position];
        let field = match hold {
            Hold::Exception => ThreadField::PendingException,
            Hold::Unwinding => ThreadField::Unwinding,
            Hold::VmResult => ThreadField::VmResult,
            _ => {
                thread
                    .local_frames
                    .extend((hold == Hold::LocalFrame).then_some(thread.jni_locals.len()));
                if is_local { &mut thread.jni_locals } else { &mut thread.handles }.push(root);
                return root;
            }
        };
        for (_, replaced) in thread.fields.extract_if(.., |(known, _)| *known == field) {
            self.held.remove(replaced);
        }
        thread.fields.push((field, root));
        root
    }

    pub(super) fn check_root_limit(&self, more: usize) -> Result<()> {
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
        let address = self.heap.bases.threads + position as u64 * THREAD_BYTES;
        let class = self.class_named("Thread")?;
        let (object, text) = (self.allocate_for_vm(class, 0)?, self.new_vm_string(name)?);
        self.set_reference(object, "name", Some(text));
        self.set_primitive(object, "eetop", address);
        self.set_primitive(object, "tid", self.heap.id_of(Owner::Platform(position)));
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
        self.heap.threads.push(Thread::new(address, name, state, object, self.heap.colours.good()));
        Ok(position)
    }

    /// Records a thread's new state, in its `java.lang.Thread` too.
    pub(super) fn set_state(&mut self, thread: usize, state: ThreadState, status: u32) {
        self.heap.threads[thread].state = state;
        let Some(object) = self.heap.root(self.heap.threads[thread].object).target else { return };
        let slot = self.slot_names(object).into_iter().position(|name| name == "holder");
        let holder = slot.and_then(|slot| self.load(object, slot)).unwrap_or(object);
        self.set_primitive(holder, "threadStatus", status.into());
    }

    pub(super) fn set_runnable(&mut self, thread: usize) {
        self.set_state(thread, ThreadState::Runnable, ThreadState::Runnable.in_java().1);
    }

    /// A class for a frame: one of the program's, or one of the boot, platform or reflection code.
    pub fn frame_class(&mut self, index: u32) -> Result<ClassId> {
        let index = index as usize % (self.program_classes.len() + PLUMBING.len());
        match self.program_classes.get(index) {
            Some(&class) => Ok(class),
            None => self.class_named(PLUMBING[index - self.program_classes.len()]),
        }
    }
}
