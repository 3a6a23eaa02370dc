//! Builds the part of the truth that a decoder may count, and need not.

use std::io::{self, Read, Write};

use super::builder::TruthBuilder;
use super::sections::{Items, Writer};
use super::{Leeway, Object, ReadError, Reference, Running, Unfinished};
use crate::heap::{Heap, LoaderState, Offset, RootId, RootKind};

/// The handles of dying loaders, and each static of the VM that looks just like a colour mask.
pub(super) fn doubtful_roots(heap: &Heap) -> impl Iterator<Item = RootId> {
    let statics = heap.storages.vm_global.iter().filter(|_| !heap.profile.has_storage_set());
    let is_mask = |&id: &RootId| heap.colours.offset_of(heap.root(id).raw) == Some(Offset(0));
    heap.handles_of(LoaderState::Dying).chain(statics.copied().filter(is_mask))
}

impl TruthBuilder<'_> {
    pub fn leeway(&self) -> Leeway {
        let heap = self.heap;
        let mut leeway = Leeway::default();
        let doubtful = doubtful_roots(heap).map(|id| heap.root(id));
        let mut held: Vec<_> =
            doubtful.filter_map(|root| Some((root.kind, root.target?))).collect();
        for (position, thread) in heap.threads.iter().enumerate() {
            let Some(what) = thread.interruption.as_ref().filter(|it| it.point.is_some()) else {
                continue;
            };
            let slots = thread.frames.iter().flat_map(|frame| frame.roots());
            let targets = slots.filter_map(|id| heap.root(id).target).chain(what.dead.clone());
            // A scan of the stack also meets the slot of the `ContinuationEntry`.
            let mounted = thread.mount.and_then(|mount| heap.root(mount.continuation).target);
            held.extend(targets.chain(mounted).map(|id| (RootKind::Frame, id)));
            if let Some(it) = what.unfinished {
                let offsets = [it.offset].into_iter().chain(it.original);
                let addresses = offsets.map(|offset| heap.colours.address(offset));
                leeway.roots.extend(addresses.map(|address| (RootKind::Frame, address)));
                // Another thread may have relocated the original since.
                let has_moved = |&at: &_| heap.graph.offset(heap.id_at(at)) != at;
                for offset in [it.offset].into_iter().chain(it.original.filter(has_moved)) {
                    let address = heap.colours.address(offset);
                    leeway.unfinished.push(Unfinished {
                        address,
                        class: it.class.0,
                        size: it.size,
                    });
                }
            }
            let carried = thread.mount.and_then(|mount| {
                self.listed_virtual_threads().position(|listed| listed == mount.thread)
            });
            leeway.threads.push(Running {
                thread: carried.map_or(position, |it| heap.threads.len() + it) as u32,
                loose_frames: thread.frames.last().map_or(0, |it| heap.methods_of(it).count())
                    as u32,
            });
        }
        leeway.roots.extend(held.iter().map(|&(kind, id)| (kind, self.address(id))));
        let doubtful = held.iter().map(|it| it.1).filter(|&id| !self.reachable.contains(id));
        let more = heap.graph.reach(doubtful, |id, slot| {
            heap.graph.edges(id)[slot].is_some_and(|target| !self.reachable.contains(target))
        });
        let whole = |id| Object { references: self.references(id).collect(), ..self.object(id) };
        leeway.objects = more.iter().map(whole).collect();
        leeway
    }
}

impl Leeway {
    pub(super) fn write(self, file: &mut Writer<impl Write>) -> io::Result<()> {
        file.list(self.roots)?;
        file.list(self.unfinished)?;
        file.list(self.threads)?;
        // A reference's own record leaves out where its object is.
        file.list(self.objects.into_iter().map(|mut object| {
            let references = std::mem::take(&mut object.references).into_iter();
            (object, references.map(|it| (it.offset, it.link)).collect::<Vec<_>>())
        }))
    }

    pub(super) fn read(items: &mut Items<impl Read>) -> Result<Self, ReadError> {
        let (roots, unfinished, threads) = (items.list()?, items.list()?, items.list()?);
        let objects = items.list::<(Object, Vec<_>)>()?.into_iter().map(|(object, links)| {
            let references = links.into_iter().map(|(offset, link)| Reference { offset, link });
            Object { references: references.collect(), ..object }
        });
        Ok(Self { roots, objects: objects.collect(), unfinished, threads })
    }
}
