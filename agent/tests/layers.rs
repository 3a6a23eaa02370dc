//! The agent's modules import one way, as `docs/architecture.md` lists them.

use std::fs;
use std::path::Path;

/// The lowest first. A module may name those before it.
const LAYERS: &[&str] = &[
    "limits",
    "text",
    "report",
    "address",
    "damage",
    "error",
    "space",
    "vmstructs",
    "profile",
    "zgc",
    "hotspot",
    "graph",
    "output",
    "live_set",
    "open",
    "jvm",
    "explorer",
    "reduce",
];

/// The code of a module and of those within it, without comments.
fn code(module: &Path) -> String {
    if let Ok(files) = fs::read_dir(module) {
        return files.map(|file| code(&file.unwrap().path())).collect();
    }
    let text = fs::read_to_string(module.with_extension("rs")).unwrap_or_default();
    text.lines().filter(|line| !line.trim().starts_with("//")).flat_map(|it| [it, "\n"]).collect()
}

fn code_of(layer: &str) -> String {
    let code = code(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(layer));
    assert!(!code.is_empty(), "there is no module {layer}");
    code
}

#[test]
fn a_layer_imports_only_those_below_it() {
    for (index, layer) in LAYERS.iter().enumerate() {
        for path in code_of(layer).split("crate::").skip(1) {
            let module = path.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap();
            assert!(LAYERS[..=index].contains(&module), "{layer} imports crate::{module}");
        }
    }
}

#[test]
fn only_the_profile_sees_the_release_and_the_machine() {
    for layer in LAYERS.iter().skip_while(|layer| **layer != "zgc") {
        let code = code_of(layer);
        for secret in ["Layout::Jdk", "_vm_major_version", ".machine()"] {
            let is_in_product = code.split("#[cfg(test)]").next().unwrap().contains(secret);
            assert!(!is_in_product, "{layer} uses {secret}");
        }
    }
}
