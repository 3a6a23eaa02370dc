//! Finds the texts that a heap holds many times, and the bytes that the copies waste.
//!
//! ```sh
//! cargo run -p zgc-agent --example duplicate_strings -- CORE
//! ```

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;

use zgc_agent::{Jvm, Printable};

fn main() -> Result<(), Box<dyn Error>> {
    let jvm = Jvm::open(std::env::args_os().nth(1).ok_or("give the path of a core")?)?;
    let live = jvm.live_set()?;

    // Strings can share their bytes, so count the arrays.
    let mut copies = BTreeMap::<_, BTreeSet<_>>::new();
    for string in live.objects() {
        let Some(text) = string.text() else { continue };
        let Some(bytes) = string.field("value").and_then(|value| value.object()) else { continue };
        copies.entry((text, bytes.size())).or_default().insert(bytes.address());
    }
    let waste =
        |((text, size), arrays): ((_, u64), BTreeSet<_>)| (size * (arrays.len() as u64 - 1), text);
    let worst: BTreeSet<_> = copies.into_iter().map(waste).filter(|row| row.0 > 0).collect();
    for (bytes, text) in worst.iter().rev().take(10) {
        println!("{bytes:>10} bytes wasted on {:.60}", Printable(text));
    }
    if !live.damage().is_empty() {
        eprintln!("the core is damaged, so there may be more");
    }
    Ok(())
}
