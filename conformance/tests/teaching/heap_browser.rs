//! The explorer in Chromium, on one core that is too large to show whole.

use std::fs;

use pretty_assertions::assert_eq;
use serde_json::Value;
use zgc_sim::Truth;

use crate::browser::key;
use crate::chromium::Chromium;
use crate::workshop::Workshop;

/// The name tries the quoting of the command that the page gives.
const PAGE: &str = "Bob's heap.html";
const ADDRESS: &str = r#"[data-fact="Address"]"#;

/// A core, and its page in a browser.
struct Visit {
    workshop: Workshop,
    browser: Chromium,
}

impl Visit {
    /// Opens the page of the core `heap/core`.
    fn new(workshop: Workshop, options: &str) -> Self {
        workshop.run(&format!(r#"zgc-agent explore heap/core -o "{PAGE}" {options}"#));
        let mut visit = Self { workshop, browser: Chromium::start() };
        visit.open("");
        visit
    }

    fn open(&mut self, fragment: &str) {
        self.browser.open(&self.workshop.path(PAGE), fragment);
    }

    fn ask(&self, command: &str, argument: &str) -> Value {
        let answer = self.workshop.run(&format!("zgc-agent {command} heap/core {argument} --json"));
        serde_json::from_str(&answer).unwrap()
    }

    fn search(&mut self, text: &str) {
        self.browser.press("/");
        self.browser.write(text);
        self.browser.press("Enter");
    }

    /// Runs the command that the page offers, from another folder, and reloads the page.
    fn bring_in(&mut self) {
        let command = self.browser.text(r#"[data-command="explore"]"#);
        self.workshop.run(&format!("cd / && {command}"));
        let fragment = self.browser.evaluate("location.hash.slice(1)");
        self.open(fragment.as_str().unwrap());
    }

    /// The chosen object's root, and the names of the references from there.
    fn path(&mut self) -> (String, Vec<String>) {
        assert!(self.browser.text(".root-path li:last-child").contains("this object"));
        let names = self.browser.each(".root-path .hold", "it.textContent");
        (self.browser.text(".root-path .origin"), names)
    }

    /// Goes from the chosen object to the bits of the last reference of its path, or of its root.
    fn check_bits(&mut self) {
        let has_holder = !self.path().1.is_empty();
        let link = if has_holder { "li:last-child .hold" } else { ".origin" };
        self.browser.click(&format!(".root-path {link} button"));
        let word = u64::from_str_radix(&self.browser.text("#word")[2..], 16).unwrap();
        let bits = self.browser.each("#inspector > .word .bit", "it.textContent").concat();
        assert_eq!(bits, format!("{word:064b}"));
    }

    /// From each of the biggest classes to an instance, its root, and Back again.
    fn check_classes(&mut self, count: usize) {
        for rank in 0..count {
            self.browser.click(&key(format!("class-{rank}")));
            let class = self.browser.text("#inspector h2");
            self.browser.click(r#"[data-table="instances"] button"#);
            assert_eq!(self.browser.text(r#"[data-fact="Class"]"#), class);
            assert!(self.path().0.len() > 10);
            self.browser.travel(-1);
            assert_eq!(self.browser.text("#inspector h2"), class);
            self.browser.travel(1);
            assert_eq!(self.browser.text(r#"[data-fact="Class"]"#), class);
            self.browser.travel(-2);
            assert_eq!(self.browser.text("#inspector h2"), "The heap");
        }
    }

    /// The largest pile is the one that `retained` names, and leads to bits.
    fn check_pile(&mut self) {
        let retained = self.ask("retained", "--piles 1");
        self.browser.click(&key("pile-0"));
        assert_eq!(self.browser.text(ADDRESS), retained["piles"][0]["holder"]["address"]);
        self.check_bits();
    }

    /// The groups count every page, and lead to a page and an object.
    fn check_pages(&mut self) {
        let pages = self.ask("report", "")["pages"].as_array().unwrap().len();
        for counts in [r#"[data-table="ages"] td:nth-child(2)"#, ".bands button:enabled"] {
            let counts = self.browser.each(counts, "it.textContent");
            assert_eq!(counts.iter().map(|it| it.parse::<usize>().unwrap()).sum::<usize>(), pages);
        }
        self.browser.click(".bands button:enabled");
        self.browser.click(r#"[data-table="pages"] button"#);
        assert!(self.browser.text("#inspector h2").starts_with("Page 0x"));
    }

    /// By the keyboard alone: from the search to a thread, and to what its frames hold.
    fn check_thread(&mut self, name: &str) {
        self.search(name);
        self.browser.press("Enter");
        assert_eq!(self.browser.text("#inspector h2"), format!("Thread “{name}”"));
        let threads = self.ask("threads", "");
        let thread = threads["threads"].as_array().unwrap().iter().find(|it| it["name"] == name);
        let frames = thread.unwrap()["frames"].as_array().unwrap().iter();
        let frames: Vec<_> = frames.map(|frame| frame["address"].as_str().unwrap()).collect();
        assert_eq!(self.browser.each(".frames > li", "it.dataset.frame"), frames);

        let is_there = "document.activeElement.matches('.frames [data-key^=held-]')";
        assert!((0..20).any(|_| {
            self.browser.press("Tab");
            self.browser.evaluate(is_there) == true
        }));
        self.browser.press("Enter");
        self.path();
    }

    /// The first of `addresses` that is left out gives a command, after which it has the path that
    /// `path` prints.
    fn check_left_out(&mut self, addresses: impl Iterator<Item = impl AsRef<str>>) {
        let left_out = addresses.step_by(97).take(10).find(|address| {
            self.open(&format!("object={}", address.as_ref()));
            self.browser.text("#inspector h2") == address.as_ref()
        });
        let address = left_out.as_ref().expect("every address is on the page").as_ref();
        self.bring_in();
        assert_eq!(self.browser.text(ADDRESS), address);
        let path = self.ask("path", address);
        let last = path["path"]["steps"].as_array().unwrap().last().unwrap();
        let name = last["at"].to_string().replace('"', "");
        assert!(self.path().1.last().unwrap().contains(&name), "{last}");

        self.open("");
        let line = self.workshop.run(&format!("zgc-agent path heap/core {address} | tail -1"));
        self.search(line.trim());
        assert_eq!(self.browser.text(ADDRESS), address);
    }

    /// Nothing overflows a narrow window, and the dark theme has light text on a dark ground.
    fn check_narrow_and_dark(&mut self) {
        self.browser.resize(380, 800);
        self.browser.prefer_dark();
        for view in ["1", "2", "3", "4"] {
            self.browser.press(view);
            assert_eq!(
                self.browser.evaluate("document.documentElement.scrollWidth <= innerWidth"),
                true
            );
        }
        let red = |name| format!("getComputedStyle(document.body).{name}.match(/\\d+/)[0]");
        let is_dark = format!("{} > 200 && {} < 50", red("color"), red("backgroundColor"));
        assert_eq!(self.browser.evaluate(&is_dark), true);
        assert!(self.browser.requests.iter().all(|url| url.contains("heap.html")));
    }
}

fn explore_a_fixture(options: &str) {
    let workshop = Workshop::new();
    let scenario = r#"ops = [
      { op = "class", name = "Shop", fields = ["static Object all"] },
      { op = "class", name = "Rare", fields = ["int id"] },
      { op = "new", name = "table", class = "Object[]", length = 5000 },
      { op = "store", object = "Shop.class", field = "all", value = "table" },
      { op = "new", name = "far", class = "long[]", length = 4 },
      { op = "store", object = "table", field = 4321, value = "far" },
      { op = "new", class = "Rare", count = 8, hold = "jni-global" },
      { op = "new", name = "local" },
      { op = "thread", name = "worker" },
      { op = "call", thread = "worker", locals = ["local"] },
      { op = "populate", objects = 400, graph = "list" },
      { op = "run-to", step = "relocate" },
    ]"#;
    fs::write(workshop.path("shop.toml"), scenario).unwrap();
    workshop.run(&format!("zgc-sim generate -o heap --scenario shop.toml {options}"));
    let truth = Truth::read(workshop.path("heap")).unwrap();
    let mut visit = Visit::new(workshop, "--objects 80");

    assert_eq!(visit.browser.text(&key("pile-0")), "Shop.all");
    visit.check_classes(2);
    visit.check_pile();
    visit.check_pages();
    visit.check_thread("worker");

    visit.search(&format!("{:016x}", truth.named("far").unwrap().address));
    assert_eq!(visit.path().1, ["static all", "[4321]"]);
    visit.check_bits();

    visit.search("rare");
    visit.browser.press("Enter");
    visit.bring_in();
    assert_eq!(visit.browser.each(r#"[data-table="instances"] button"#, "''").len(), 8);

    let nodes = truth.objects.iter().filter(|it| truth.class_name(it) == "Node").skip(100);
    visit.check_left_out(nodes.map(|node| format!("{:#x}", node.address)));
    visit.check_narrow_and_dark();
}

#[test]
#[ignore = "needs Chromium"]
fn a_large_fixture_leads_to_roots_and_bits() {
    explore_a_fixture("");
}

mod long {
    use std::env;

    use pretty_assertions::assert_eq;

    use super::*;

    #[test]
    #[ignore = "needs Chromium"]
    fn so_do_other_designs_and_processors() {
        explore_a_fixture("--arch aarch64");
        explore_a_fixture("--layout jdk17");
    }

    /// Runs `Shop.java` on JDK 25, and leaves its core in `heap/core`.
    fn take_core(workshop: &Workshop) {
        let is_25 = |home: &std::path::PathBuf| {
            fs::read_to_string(home.join("release"))
                .is_ok_and(|it| it.contains("JAVA_VERSION=\"25"))
        };
        let homes = env::var_os("ZGC_JDKS").unwrap_or_default();
        let home = env::split_paths(&homes).find(is_25).expect("ZGC_JDKS lists no home of JDK 25");
        fs::write(workshop.path("Shop.java"), include_str!("java/Shop.java")).unwrap();
        workshop.run(&format!(
            r#"set -e; bin='{}/bin'; mkdir heap; mkfifo said
            "$bin/javac" -Xlint:all -Werror Shop.java
            timeout 300 sh -c 'echo $$; exec "$0" -XX:+UseZGC -Xmx128m Shop' "$bin/java" >said 2>&1 &
            {{ read pid; trap 'kill $pid' EXIT; read ready; zgc-agent snapshot $pid -o heap/core; }} <said"#,
            home.display()
        ));
    }

    #[test]
    #[ignore = "needs Chromium and JDK 25"]
    fn a_real_core_leads_to_roots_and_bits() {
        let workshop = Workshop::new();
        take_core(&workshop);
        let mut visit = Visit::new(workshop, "");
        assert!(fs::metadata(visit.workshop.path(PAGE)).unwrap().len() <= 10_000_000);

        let piles = visit.browser.each(".piles .place button", "it.textContent");
        assert_eq!(piles[0], "Shop.orders.table");
        for place in
            ["Shop.audit", "Shop.tables[0]", "Shop.pictures.table", "thread “report writer”"]
        {
            assert!(piles.iter().any(|pile| pile.starts_with(place)), "{place} in {piles:?}");
        }
        visit.check_classes(10);
        visit.check_pile();
        visit.check_pages();
        visit.check_thread("report writer");
        visit.browser.press("4");
        assert!(visit.browser.text(r#"[data-table="threads"]"#).contains("more like it"));
        visit.browser.click(r#"[data-table="threads"] tr:last-child button"#);
        assert!(visit.browser.text(r#"[data-fact="Stack chunks"]"#).starts_with("StackChunk #"));
        assert!(visit.browser.text(".frames").contains("byte[500]"));
        visit.search("java.lang.String");
        visit.browser.press("Enter");
        let sample = visit.browser.text(r#"[data-table="sample"]"#);
        assert!(sample.contains("Shop.orders.table["), "{sample}");

        let lines = visit.workshop.run("zgc-agent histo heap/core --class 'Shop$Line'");
        visit.check_left_out(lines.lines().rev().filter_map(|line| line.split(' ').next()));
        assert_eq!(visit.path().1[..2], ["static orders", ".table"]);
        visit.check_narrow_and_dark();
    }
}
