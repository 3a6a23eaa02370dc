//! Prints the ten classes that take the most memory in a core.
//!
//! ```sh
//! zgc-sim generate -o fixture
//! cargo run -p zgc-agent --example top_classes -- fixture/core
//! ```

use std::error::Error;

use zgc_agent::{Jvm, Printable};

fn main() -> Result<(), Box<dyn Error>> {
    let core = std::env::args_os().nth(1).ok_or("give the path of a core")?;
    let jvm = Jvm::open(core)?;
    let heap = jvm.heap();
    println!("{} with {} pages in use", heap.layout(), heap.pages().len());

    let live = jvm.live_set()?;
    for row in live.histogram().iter().take(10) {
        println!("{:>12} bytes in {:>9} x {}", row.bytes, row.instances, Printable(&row.class));
    }
    // A damaged core still gives an answer, so ask whether it is the whole one.
    for damage in live.damage().iter() {
        eprintln!("lost: {}", Printable(&damage.to_string()));
    }
    Ok(())
}
