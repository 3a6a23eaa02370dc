//! Asks the agent every kind of question about a core.

use std::io;

use zgc_agent::report::Section;
use zgc_agent::{Caption, DamageLog, Explorer, Jvm, LiveSet, Options, Pointer, Referents};

/// Objects and classes looked at one by one. The report, the dump and the page cover them all.
const SAMPLES: usize = 4;

/// Any answer or error will do, but no panic, and no damage that `verify` does not see.
pub fn exercise(core: Vec<u8>) {
    let Ok(jvm) = Jvm::from_bytes(core, &Options::default()) else { return };
    if let (Ok(report), Ok(damage)) = (jvm.report(Section::ALL), jvm.verify()) {
        let mut problems =
            report.problems.iter().filter(|problem| problem.kind != "limit-exceeded");
        assert!(
            !damage.is_empty() || problems.next().is_none(),
            "verify missed {:?}",
            report.problems
        );
    }
    if let Ok(live) = jvm.live_set() {
        assert_eq!(live.addresses().count() as u64, live.object_count());
        query(&jvm, live);
    }
    if let Ok(dump) = jvm.heap_dump() {
        let _ = dump.write(&mut io::sink(), |_| {});
    }
    let mut explorer = Explorer::new("", "").contents(true).object_limit(SAMPLES * SAMPLES);
    if explorer.add(&jvm, Caption::new("", None, "")).is_ok() {
        explorer.write_html(io::sink()).expect("a sink takes anything");
    }
}

fn query(jvm: &Jvm, live: &LiveSet) {
    let log = &mut DamageLog::default();
    let stride = (live.object_count() as usize / SAMPLES).max(1);
    for address in live.addresses().step_by(stride) {
        let _ = live.inspect(address, 0..8, log);
        let _ = live.path(address, 8, log);
        let _ = live.referrers(address, 8, log);
        let _ = live.identify(address.0 + 8);
        for colour in [0x1510, 0x2620, 0x4930, 0x8a20_u64] {
            let shift = 1 + (colour >> 12).trailing_zeros() + 12;
            jvm.explain(Pointer(address.0 << shift | colour));
        }
        jvm.explain(Pointer(address.0));
    }
    if let Ok(tree) = live.dominator_tree(Referents::Followed) {
        let _ = (tree.retention(None, SAMPLES, log), tree.piles(SAMPLES, log), tree.census(log));
    }
    for row in live.histogram().iter().rev().take(SAMPLES) {
        let _ = jvm.class_shapes(&row.class, log);
        let _ = jvm.constant_pools(&row.class, log);
    }
}
