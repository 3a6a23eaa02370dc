//! `retained`, `referrers`, `diff` and `histo --class`, run as a user would run them.

use std::fs;

use serde_json::Value;

use crate::workshop::{Workshop, stdout};

/// The fixtures `old` and `new`, in which `Shop.all` holds one page and then two.
fn shop() -> Workshop {
    let workshop = Workshop::new();
    for (name, pages) in [("old", 1), ("new", 2)] {
        let each = (0..pages).map(|n| {
            format!(
                r#"{{ op = "new", name = "page{n}", class = "byte[]", length = {} }},
                   {{ op = "store", object = "table", field = {n}, value = "page{n}" }},"#,
                50_000 * (n + 1)
            )
        });
        let scenario = format!(
            r#"ops = [
              {{ op = "class", name = "Shop", fields = ["static Object all"] }},
              {{ op = "new", name = "table", class = "Object[]", length = 2 }},
              {{ op = "store", object = "Shop.class", field = "all", value = "table" }},
              {}
              {{ op = "run-to", step = "relocate" }},
            ]"#,
            each.collect::<String>()
        );
        fs::write(workshop.path("shop.toml"), scenario).unwrap();
        workshop.run(&format!("zgc-sim generate -o {name} --scenario shop.toml"));
    }
    workshop
}

#[test]
fn each_command_leads_to_the_field_that_leaks() {
    let shop = shop();
    let instances = shop.run("zgc-agent histo new/core --class 'byte[]'");
    let largest: Vec<_> = instances.split_whitespace().take(5).collect();
    assert_eq!(largest[1..], ["100016", "retained", "100016", "bytes"]);
    for (line, phrase) in [
        ("retained new/core".to_owned(), "static all -> "),
        (format!("retained new/core {}", largest[0]), "It retains 100016 bytes"),
        (format!("referrers new/core {}", largest[0]), "strong  [1] of "),
        ("diff old/core new/core".to_owned(), "static Shop.all"),
    ] {
        let text = shop.run(&format!("zgc-agent {line}"));
        assert!(text.contains(phrase), "{line}:\n{text}");
    }
    assert!(shop.refusal("zgc-agent retained new/core 0x8").starts_with("error: "));
}

#[test]
fn the_json_has_the_largest_first() {
    let text = shop().run("zgc-agent retained new/core --json");
    let answer: Value = serde_json::from_str(&text).unwrap();
    for (list, keys) in
        [("classes", &["class", "instances", "bytes"][..]), ("objects", &["address", "class"])]
    {
        let rows = answer[list].as_array().unwrap();
        assert!(rows.iter().all(|row| keys.iter().all(|key| !row[key].is_null())));
        assert!(rows.iter().rev().map(|row| row["retained"].as_u64().unwrap()).is_sorted());
        assert!(rows[0]["retained"].as_u64().unwrap() > 150_000);
    }
}

#[test]
fn an_answer_about_a_damaged_core_says_that_it_is_partial() {
    let shop = shop();
    shop.run("zgc-sim corrupt new -o bad --fault dangling-pointer");
    let any =
        shop.run("zgc-agent histo bad/core --class java.lang.Class | cut -d' ' -f1 | head -1");
    let referrers = format!("referrers bad/core {}", any.trim());
    for line in ["retained bad/core", &referrers, "diff old/core bad/core"] {
        let outcome = shop.attempt(&format!("zgc-agent {line} --json")).code(1);
        let complaint = String::from_utf8_lossy(&outcome.get_output().stderr).into_owned();
        assert!(complaint.contains("partial"), "{line}: {complaint}");
        assert_eq!(serde_json::from_str::<Value>(&stdout(outcome)).unwrap()["complete"], false);
    }
}
