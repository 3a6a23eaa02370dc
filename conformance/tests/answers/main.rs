//! The agent's answers about simulated heaps: single objects, paths, retained sizes and heap dumps.

mod dump_reader;
mod heap_dumps;
mod object_model;
mod objects;
mod paths;
mod retained;

use zgc_agent::{Address, Jvm, Options};
use zgc_sim::fixture::Fixture;
use zgc_sim::{Layout, Scenario, Truth};

/// The core and the truth of a scenario.
struct Sample {
    core: Vec<u8>,
    truth: Truth,
}

impl Sample {
    fn new(scenario: &Scenario) -> Self {
        let heap = scenario.run().unwrap();
        let fixture = Fixture::new(&heap, &scenario.fixture).unwrap();
        Self { core: fixture.core(), truth: fixture.truth() }
    }

    fn of_toml(text: &str) -> Self {
        Self::new(&Scenario::from_toml(text).unwrap())
    }

    fn jvm(&self) -> Jvm {
        Jvm::from_bytes(self.core.clone(), &Options::default()).unwrap()
    }

    fn address(&self, name: &str) -> Address {
        Address(self.truth.named(name).unwrap().address)
    }
}

/// Classes, threads and a random graph, all of it moved and with stale pointers left.
fn busy(layout: Layout) -> Scenario {
    let text = r#"
        ops = [
          { op = "class", name = "shop.Order", loader = "plugin", constants = 12, fields = ["static Object cache", "long id", "Object next"] },
          { op = "populate", objects = 400, garbage = 30 },
          { op = "new", name = "order", class = "shop.Order" },
          { op = "string", name = "text", text = "größe \"日本\"" },
          { op = "store", object = "order", field = "next", value = "text" },
          { op = "call", class = "shop.Order", method = "ship", line = 7, locals = ["order"] },
          { op = "collect", generation = "old" },
        ]
        heap.relocate = "all"
    "#;
    let mut scenario = Scenario::from_toml(text).unwrap();
    scenario.layout = layout;
    scenario
}
