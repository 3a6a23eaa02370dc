//! Inlines the styles, the scripts and the data into one file.

use std::io::{self, Write};

use serde::Serialize;

use super::pool::to_script_json;

const TEMPLATE: &str = include_str!("page/index.html");
const STYLES: &[&str] = &[
    include_str!("page/theme.css"),
    include_str!("page/layout.css"),
    include_str!("page/drawings.css"),
    include_str!("page/inspector.css"),
    include_str!("page/summary.css"),
    include_str!("page/barriers.css"),
];
/// ES modules, each after those whose constants it uses. They are joined into one, so each keeps
/// its imports on lines of their own, and no two declare the same name.
const SCRIPTS: &[&str] = &[
    include_str!("page/dom.js"),
    include_str!("page/format.js"),
    include_str!("page/data.js"),
    include_str!("page/state.js"),
    include_str!("page/bits.js"),
    include_str!("page/story.js"),
    include_str!("page/timeline.js"),
    include_str!("page/heap-map.js"),
    include_str!("page/graph-layout.js"),
    include_str!("page/graph.js"),
    include_str!("page/overview.js"),
    include_str!("page/barriers.js"),
    include_str!("page/command.js"),
    include_str!("page/root-path.js"),
    include_str!("page/class-view.js"),
    include_str!("page/retention.js"),
    include_str!("page/ages.js"),
    include_str!("page/thread-view.js"),
    include_str!("page/search.js"),
    include_str!("page/page-view.js"),
    include_str!("page/pointer-view.js"),
    include_str!("page/object-view.js"),
    include_str!("page/inspector.js"),
    include_str!("page/views.js"),
    include_str!("page/keys.js"),
    include_str!("page/main.js"),
];

/// The most that all but the data takes.
pub(super) fn frame_bytes() -> usize {
    STYLES.iter().chain(SCRIPTS).chain([&TEMPLATE]).map(|part| part.len()).sum()
}

pub(super) fn write(mut out: impl Write, data: &impl Serialize) -> io::Result<()> {
    for line in TEMPLATE.lines() {
        match line.trim() {
            "<!-- styles -->" => writeln!(out, "<style>\n{}</style>", STYLES.concat())?,
            "<!-- data -->" => writeln!(
                out,
                r#"<script id="data" type="application/json">{}</script>"#,
                to_script_json(data)?
            )?,
            "<!-- scripts -->" => {
                writeln!(out, r#"<script type="module">"#)?;
                let lines = SCRIPTS.iter().flat_map(|script| script.lines());
                let mut code = lines.filter(|line| !line.starts_with("import "));
                code.try_for_each(|line| writeln!(out, "{line}"))?;
                writeln!(out, "</script>")?;
            }
            _ => writeln!(out, "{line}")?,
        }
    }
    out.flush()
}
