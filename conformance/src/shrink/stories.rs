//! Explicit steps that may do in place of a random graph, so that a shrunk case can be read.

use zgc_sim::scenario::{Op, Scenario};

/// One of each thing that a random graph can hold. Those that a failure does not need are dropped.
const ODDITIES: &str = r#"
    { op = "string", name = "@text", text = "text", hold = "vm-global" },
    { op = "new", name = "@array", class = "Object[]", length = 3, hold = "jni-global" },
    { op = "store", object = "@array", field = 1, value = "@0" },
    { op = "new", name = "@medium", class = "byte[]", length = 300_001, hold = "jni-global" },
    { op = "new", name = "@large", class = "long[]", length = 600_001, hold = "jni-global" },
    { op = "new", name = "@referent" },
    { op = "reference", kind = "weak", referent = "@referent", hold = "jni-global" },
    { op = "new", name = "@weak", hold = "weak" },
    { op = "new", name = "@local" },
    { op = "call", locals = ["@local"] },
"#;

/// Lists of steps, the shortest first. Their names are made unique by the `position` that they get.
pub(super) fn stories(position: usize) -> Vec<Vec<Op>> {
    let story = |(length, more): (usize, &str)| {
        // Garbage lies between the objects, so that a collection moves them.
        let mut text =
            r#"{ op = "new" }, { op = "new", name = "@0", hold = "jni-global" },"#.to_owned();
        for (last, next) in (1..length).map(|index| (index - 1, index)) {
            text += &format!(
                r#"{{ op = "new" }}, {{ op = "new", name = "@{next}" }},
                {{ op = "store", object = "@{last}", field = "next", value = "@{next}" }},"#
            );
        }
        let prefix = char::from(b'a' + (position % 26) as u8).to_string();
        Scenario::from_toml(&format!("ops = [{text}{more}]").replace('@', &prefix))
            .expect("a test reads each")
            .ops
    };
    [(1, ""), (2, ""), (4, ""), (2, ODDITIES), (12, ODDITIES)].map(story).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_story_runs_on_every_layout() {
        for (&layout, ops) in zgc_sim::Layout::ALL
            .iter()
            .flat_map(|it| stories(0).into_iter().map(move |ops| (it, ops)))
        {
            let mut scenario = Scenario::new(layout);
            scenario.ops = ops;
            scenario.run().unwrap();
        }
    }
}
