//! Runs the commands in the lessons, and compares what they print with what the pages say.
//!
//! To rewrite the listings: `UPDATE_LESSONS=1 cargo test --workspace --test teaching listings`.

use std::path::{Path, PathBuf};
use std::{env, fs};

use pretty_assertions::assert_str_eq;

use crate::workshop::Workshop;

fn pages() -> Vec<PathBuf> {
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs");
    let lessons = fs::read_dir(docs.join("lessons")).unwrap().map(|entry| entry.unwrap().path());
    let mut pages: Vec<_> =
        lessons.filter(|path| path.extension() == Some("md".as_ref())).collect();
    assert!(pages.len() > 10, "the lessons are missing");
    pages.push(docs.join("explain.md"));
    pages
}

/// The page, with each `console` block as its commands fill it now.
fn rerun(page: &str) -> String {
    let workshop = Workshop::new();
    let (mut fresh, mut is_listing) = (String::new(), false);
    for line in page.split_inclusive('\n') {
        let command = line.strip_prefix("$ ").filter(|_| is_listing);
        if line.starts_with("```") || !is_listing || command.is_some() {
            fresh += line;
        }
        if line.starts_with("```") {
            is_listing = line.trim_end() == "```console";
        } else if let Some(command) = command {
            // A pipeline hides a failure from the status, but not from the listing.
            fresh += &workshop.run(&format!("exec 2>&1; {command}"));
        }
    }
    fresh
}

#[test]
fn the_listings_are_what_the_tools_print() {
    for path in pages() {
        let page = fs::read_to_string(&path).unwrap();
        let fresh = rerun(&page);
        if env::var_os("UPDATE_LESSONS").is_some() {
            fs::write(&path, fresh).unwrap();
        } else {
            let advice = "run again with UPDATE_LESSONS=1, and reread the prose";
            assert_str_eq!(page, fresh, "{} has drifted; {advice}", path.display());
        }
    }
}

#[test]
fn each_lesson_ends_with_a_question_whose_answer_is_in_a_listing() {
    let is_lesson =
        |path: &PathBuf| path.file_name().unwrap().as_encoded_bytes()[0].is_ascii_digit();
    for path in pages().into_iter().filter(is_lesson) {
        let (page, name) = (fs::read_to_string(&path).unwrap(), path.display());
        let (_, last) = page.rsplit_once("\n## ").unwrap();
        assert!(last.starts_with("Question\n"), "{name} does not end with a question");
        let [_, listing, answer] = last.split("```").collect::<Vec<_>>()[..] else {
            panic!("the answer in {name} needs one listing");
        };
        let printed: Vec<_> = listing.lines().filter(|line| !line.starts_with("$ ")).collect();
        let claims: Vec<_> = answer.split("**").skip(1).step_by(2).collect();
        assert!(!claims.is_empty(), "the answer in {name} has nothing in bold");
        for claim in claims {
            assert!(
                printed.iter().any(|line| line.contains(claim)),
                "{name}: no tool says {claim}"
            );
        }
    }
}

fn hex_numbers(text: &str) -> impl Iterator<Item = u64> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric());
    words.filter_map(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok())
}

#[test]
fn the_prose_quotes_only_listed_numbers() {
    for path in pages() {
        let page = fs::read_to_string(&path).unwrap();
        let parts = || page.split("```");
        let listed: Vec<_> = parts().skip(1).step_by(2).flat_map(hex_numbers).collect();
        for number in parts().step_by(2).flat_map(hex_numbers) {
            assert!(listed.contains(&number), "{}: no listing has {number:#x}", path.display());
        }
    }
}
