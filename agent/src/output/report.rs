//! Fills in a [`Report`].

use crate::damage::{DamageKind, DamageLog};
use crate::error::Error;
use crate::jvm::Jvm;
use crate::limits::{METADATA_ALLOWANCE, TABLE_ALLOWANCE};
use crate::report::{self, Hex, Report, Section};
use crate::trace::LiveSet;
use crate::zgc::{Heap, Relocation};

impl Jvm {
    /// The given sections of the report. Damage is listed in it, and a section that the damage
    /// leaves nothing of is absent.
    pub fn report(&self, sections: &[Section]) -> Result<Report, Error> {
        let mut report = Report::default();
        let log = self.fill_report(&mut report, sections)?;
        report.problems = log.iter().map(Into::into).collect();
        Ok(report)
    }

    pub(super) fn fill_report(
        &self,
        report: &mut Report,
        sections: &[Section],
    ) -> Result<DamageLog, Error> {
        let mut log = self.damage().clone();
        for &section in sections {
            match self.fill_section(report, section, &mut log) {
                Err(Error::Damaged(damage)) => log.merge(&damage),
                outcome => outcome?,
            }
        }
        Ok(log)
    }

    fn fill_section(
        &self,
        report: &mut Report,
        section: Section,
        log: &mut DamageLog,
    ) -> Result<(), Error> {
        let heap = self.heap();
        let mut live = || self.live_set().inspect(|live| log.merge(live.damage()));
        match section {
            Section::Heap => report.heap = Some(totals_and_phases(heap)?),
            Section::Pages => report.pages = Some(pages(heap, log)),
            Section::Forwarding => report.forwarding = Some(forwarding(heap, log)),
            Section::Roots => report.roots = Some(roots(live()?)),
            Section::Objects => report.objects = Some(objects(live()?, log)),
            Section::Histogram => report.histogram = Some(histogram(live()?)),
            Section::Classes => {
                report.classes = Some(super::classes::section(self.runtime_with(log)?, log));
            }
            Section::ConstantPools => {
                report.constant_pools = Some(super::pools::section(self.runtime_with(log)?, log));
            }
            Section::Threads => {
                let threads = self.threads()?;
                log.merge(threads.damage());
                report.threads = Some(threads.section());
            }
        }
        Ok(())
    }
}

fn totals_and_phases(heap: &Heap) -> Result<report::Heap, Error> {
    let totals = heap.totals()?;
    Ok(report::Heap {
        used: Hex(totals.used),
        capacity: Hex(totals.capacity),
        max_capacity: Hex(totals.max_capacity),
        good_mask: Hex(heap.good_mask()),
        generations: heap.generations().to_vec(),
    })
}

fn pages(heap: &Heap, log: &mut DamageLog) -> Vec<report::Page> {
    let budget = heap.budget("live maps", 4 * TABLE_ALLOWANCE);
    let pages = heap.pages().iter().map(|page| {
        let live_map =
            budget.spend(page.size >> page.alignment_shift >> 2).and_then(|()| heap.live_map(page));
        report::Page {
            start: page.start.into(),
            size: Hex(page.size),
            top: page.top.into(),
            kind: page.kind,
            generation: page.generation,
            age: page.age,
            seqnum: page.seqnum,
            live_objects: log.salvage(live_map).flatten().map(|map| map.count()),
        }
    });
    pages.collect()
}

fn forwarding(heap: &Heap, log: &mut DamageLog) -> Vec<report::Forwarding> {
    let entry = |moved: &Relocation| report::ForwardingEntry {
        from: moved.from.into(),
        to: moved.to.into(),
    };
    let tables = heap.forwarding().map(|table| report::Forwarding {
        generation: table.generation,
        start: table.start.into(),
        size: Hex(table.size),
        entries: heap.relocations(table, log).iter().map(entry).collect(),
    });
    tables.collect()
}

fn roots(live: &LiveSet) -> Vec<report::Root> {
    let roots = live.roots().iter();
    roots
        .map(|root| report::Root {
            slot: root.slot.into(),
            kind: root.kind,
            object: root.object.into(),
        })
        .collect()
}

fn objects(live: &LiveSet, log: &mut DamageLog) -> Vec<report::Object> {
    // An object of 16 bytes repeats its class's name, so allow a generous multiple of the file.
    let space = &live.runtime.vm.space;
    let budget =
        space.budget("objects to list", 15 * space.core().len() as u64 + METADATA_ALLOWANCE);
    let mut objects = Vec::new();
    for object in live.objects() {
        let mut references = Vec::new();
        let mut spent = budget.spend(object.class.name.len() as u64);
        live.for_each_reference(&object, |offset, target| {
            spent =
                spent.clone().and_then(|()| budget.spend(size_of::<report::Reference>() as u64));
            if spent.is_ok() {
                references.push(report::Reference { offset, object: target.into() });
            }
        });
        if let Err(damage) = spent {
            log.record(damage.blame(DamageKind::LimitExceeded, object.address));
            break;
        }
        let (address, class) = (object.address.into(), object.class.name.clone());
        objects.push(report::Object { address, class, size: Hex(object.size), references });
    }
    objects
}

fn histogram(live: &LiveSet) -> Vec<report::HistogramRow> {
    let rows = live.histogram().into_iter();
    rows.map(|row| report::HistogramRow {
        class: row.class,
        instances: row.instances,
        bytes: Hex(row.bytes),
    })
    .collect()
}
