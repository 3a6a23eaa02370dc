//! What holds an object: a shortest chain to it from a root.

use std::fmt;

use serde::Serialize;

use super::value::Mention;
use crate::damage::{DamageLog, Decoded};
use crate::graph::edges::Hold;
use crate::graph::path::Path;
use crate::graph::shortest::Hop;
use crate::hotspot::Universe;
use crate::hotspot::class::{BasicType, REFERENCE_BYTES, Shape, Tail};
use crate::hotspot::fields::Field;
use crate::hotspot::flat::FlatArray;
use crate::hotspot::inheritance::Inheritance;
use crate::hotspot::oop::Oop;
use crate::hotspot::roots::{Holder, Root};
use crate::hotspot::threads::FrameKind;
use crate::report::RootKind;
use crate::space::Address;
use crate::text::Printable;

/// A shortest chain of references from a root to an object.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct RootPath {
    /// Whether it keeps the object alive. If not, then no chain does.
    pub is_strong: bool,
    /// The kind of its root.
    pub root_kind: RootKind,
    /// The root, for people. It may quote text from the core.
    pub root: String,
    /// Address of the root's slot.
    pub slot: Address,
    /// The object in that slot.
    pub start: Mention,
    /// How many references lead from there to the object.
    pub length: u64,
    /// Those references or, of a long chain, the ones at its two ends.
    pub steps: Vec<PathStep>,
}

/// One reference of a [`RootPath`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct PathStep {
    /// How many references come before it.
    pub position: u64,
    /// How the object before holds this one.
    #[serde(flatten)]
    pub link: Link,
    /// Whether the collector may clear it.
    pub is_weak: bool,
    /// The object that it leads to.
    pub object: Mention,
}

/// How one object holds another. Its `Display` is safe for a terminal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "link", content = "at", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Link {
    /// By the instance field of this name.
    Field(String),
    /// By the static field of this name.
    Static(String),
    /// By the element at this index.
    Element(u64),
    /// By a frame of a virtual thread, at this offset of its stack chunk.
    Frame(u64),
    /// By a field at this offset, whose name damage hides.
    Offset(u64),
    /// As an instance holds its class.
    Class,
    /// As a class holds its loader.
    Loader,
    /// As a loader holds its classes and their resolved constants.
    LoaderHandle,
    /// As a thread holds what its frames and handles refer to.
    Local,
}

impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&match self {
            Self::Field(name) => format!(".{}", Printable(name)),
            Self::Static(name) => format!("static {}", Printable(name)),
            Self::Element(index) => format!("[{index}]"),
            Self::Frame(_) => "<frame>".to_owned(),
            Self::Offset(offset) => format!("<offset {offset}>"),
            Self::Class => "<class>".to_owned(),
            Self::Loader => "<loader>".to_owned(),
            Self::LoaderHandle => "<handle>".to_owned(),
            Self::Local => "<local>".to_owned(),
        })
    }
}

/// Gives names to the root and the references of a path.
pub(crate) fn spell_out(
    universe: &Universe,
    Path { root, chain, is_strong }: Path<'_>,
    log: &mut DamageLog,
) -> Decoded<RootPath> {
    let (inheritance, budget) =
        (Inheritance::new(&universe.classes), universe.process.space.listing_budget("a path"));
    let step = |&Hop { position, from, label, to }: &Hop<Hold>| {
        let from = universe.object(from)?;
        let object = Mention::of(&universe.object(to)?, log);
        budget.spend(object.text_bytes())?;
        let link = link(universe, &inheritance, &from, label, log);
        Ok(PathStep { position, link, is_weak: label.is_weak(&from), object })
    };
    Ok(RootPath {
        steps: chain.hops.iter().map(step).collect::<Decoded<_>>()?,
        is_strong,
        root_kind: root.kind,
        root: describe_root(universe, root, log),
        slot: root.slot,
        start: Mention::of(&universe.object(root.object)?, log),
        length: chain.length,
    })
}

pub(crate) fn link(
    universe: &Universe,
    inheritance: &Inheritance<'_>,
    from: &Oop<'_>,
    hold: Hold,
    log: &mut DamageLog,
) -> Link {
    let offset = match hold {
        Hold::Slot(offset) => offset,
        Hold::Class => return Link::Class,
        Hold::Loader => return Link::Loader,
        Hold::Handle => return Link::LoaderHandle,
    };
    let is_it =
        |field: &&Field| field.element == BasicType::Reference && u64::from(field.offset) == offset;
    let named = match from.class.shape {
        Shape::Array { base, .. } => {
            Some(Link::Element((offset - u64::from(base)) / REFERENCE_BYTES))
        }
        Shape::Flat { .. } => {
            FlatArray::new(*from).map(|array| Link::Element(array.index_at(offset)))
        }
        Shape::Instance { size, .. } if offset < size.into() => {
            log.salvage(inheritance.check(from.class));
            let field = inheritance.fields(from.class).map(|(_, field)| field).find(is_it);
            field.map(|field| Link::Field(field.name.clone()))
        }
        Shape::Instance { tail: Tail::Frames, .. } => Some(Link::Frame(offset)),
        Shape::Instance { .. } => {
            let class = from.mirrored();
            let fields = class.and_then(|class| log.salvage(universe.classes.fields(class)));
            let mut statics = fields.into_iter().flatten().filter(|field| field.is_static);
            statics.find(is_it).map(|field| Link::Static(field.name.clone()))
        }
    };
    named.unwrap_or(Link::Offset(offset))
}

pub(crate) fn describe_root(universe: &Universe, root: &Root, log: &mut DamageLog) -> String {
    match &root.holder {
        Holder::Storage(name) => format!("the VM's storage \"{name}\""),
        Holder::Static => "a static variable of the VM".to_owned(),
        Holder::LoaderData(data) => match log.salvage(universe.loader_of_data(*data)).flatten() {
            Some(loader) => format!("the class loader {}", Mention::of(&loader, log)),
            None => "the boot class loader".to_owned(),
        },
        Holder::Code(method) => format!("a constant of the compiled method at {method}"),
        Holder::Thread { thread, depth } => {
            describe_thread_root(universe, root.kind, *thread, *depth)
        }
    }
}

fn describe_thread_root(
    universe: &Universe,
    kind: RootKind,
    object: Option<Address>,
    depth: Option<u32>,
) -> String {
    let mut threads = universe.stacks().threads.iter();
    let thread = threads.find(|thread| thread.object == object);
    let frame = thread.zip(depth).and_then(|(thread, depth)| {
        // An inlined method shares the slots of the method that it is compiled into.
        thread.frames.iter().skip(depth as usize).find(|frame| frame.kind != FrameKind::Inlined)
    });
    let place = match (kind, frame) {
        (RootKind::Frame, Some(frame)) => format!("the frame {frame}"),
        (RootKind::Frame, None) => "a word on the stack".to_owned(),
        (RootKind::JniLocal, _) => "a JNI local reference".to_owned(),
        _ => "a handle".to_owned(),
    };
    match thread.zip(object) {
        Some((thread, object)) => format!("{place} of the thread {object} \"{}\"", thread.name),
        None => format!("{place} of a thread that has no object"),
    }
}
