//! The mismatch that the README and the tutorial show is the one that the suite prints.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

/// The first listing in `language` on a page of the manual.
fn listing(page: &str, language: &str) -> String {
    let page = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(page));
    let page = page.unwrap();
    let (_, rest) = page.split_once(&format!("```{language}\n")).unwrap();
    rest.split_once("```").unwrap().0.to_owned()
}

/// A page may break a long line.
fn on_one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Shrinking starts Python dozens of times.
mod long {
    use super::*;

    #[test]
    #[ignore = "needs python3"]
    fn the_listed_mismatch_is_printed() {
        let dir = tempfile::tempdir().unwrap();
        let examples = dir.path().join("conformance/examples");
        fs::create_dir_all(&examples).unwrap();
        fs::write(examples.join("decoder.py"), crate::EXAMPLE).unwrap();
        let tools = Path::new(env!("CARGO_BIN_EXE_zgc-conformance")).parent().unwrap();
        let path = format!("{}:{}", tools.display(), env::var("PATH").unwrap());

        let readme = listing("README.md", "console");
        let (commands, shown): (Vec<_>, Vec<_>) =
            readme.lines().partition(|it| it.starts_with("$ "));
        let script = commands.iter().map(|it| &it["$ ".len()..]).collect::<Vec<_>>().join("\n");
        let mut shell = Command::new("sh");
        let output = shell.args(["-c", &script]).current_dir(&dir).env("PATH", path).output();
        let output = output.unwrap();
        assert_eq!(output.status.code(), Some(1), "{output:?}");

        let printed = on_one_line(&String::from_utf8_lossy(&output.stdout));
        for shown in [shown.join("\n"), listing("docs/testing-a-decoder.md", "text")] {
            let shown = on_one_line(shown.split_once("...").unwrap().0);
            assert!(shown.starts_with("FAIL") && printed.starts_with(&shown), "{shown}\n{printed}");
        }
    }
}
