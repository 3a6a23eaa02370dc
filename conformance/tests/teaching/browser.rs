//! The explorer in Chromium, worked with keys and mouse and held to the truth.

use std::fs;

use pretty_assertions::assert_eq;
use serde_json::{Value, json};
use zgc_sim::truth::{Link, Object};
use zgc_sim::{Stale, Truth};

use crate::chromium::Chromium;
use crate::workshop::Workshop;

pub fn key(name: impl AsRef<str>) -> String {
    format!(r#"[data-key="{}"]"#, name.as_ref())
}

/// The object that the tests follow, and the only pointer to it.
fn followed(truth: &Truth) -> (&Object, Link) {
    (truth.named("b").unwrap(), truth.named("a").unwrap().references[0].link)
}

/// Clicks from the map to the page that holds `object`, and there on the object.
fn click_down_to(browser: &mut Chromium, truth: &Truth, object: &Object) {
    let offset = object.address - truth.totals.base;
    let page = truth.pages.iter().rfind(|page| page.start <= offset).unwrap();
    browser.click(&key("view-map"));
    browser.click(&key(format!("page-{:#x}", page.start)));
    let offsets = browser.each(r#"[data-table="objects"] td:first-child"#, "it.textContent");
    let row = offsets.iter().position(|shown| *shown == format!("{offset:#x}")).unwrap();
    browser.click(&format!(r#"[data-table="objects"] tbody tr:nth-child({}) button"#, row + 1));
}

fn check_collector(browser: &mut Chromium, truth: &Truth, before: &Truth) {
    let good = truth.totals.good_mask;
    assert_eq!(browser.text(".masks dd:first-of-type"), format!("{good:#x}"));
    let flipped = (0..64).rev().filter(|bit| (good ^ before.totals.good_mask) >> bit & 1 == 1);
    let flipped: Vec<_> = flipped.map(|bit: u32| bit.to_string()).collect();
    assert_eq!(browser.each(".bit.flipped", "it.dataset.bit"), flipped);

    let phases = truth.totals.generations.iter().map(|cycle| {
        format!("phase {}, seqnum {}", json!(cycle.phase).as_str().unwrap(), cycle.seqnum)
    });
    assert_eq!(browser.each(".phase div", "it.textContent"), phases.collect::<Vec<_>>());
}

/// What the page says that a generation is doing must agree with the step's caption.
fn check_caption(browser: &mut Chromium, step: &Value) {
    let doing = match step["step"].as_str().unwrap() {
        "program" => return,
        "mark-start" | "mark" => "marking",
        "mark-end" | "references" | "select" => "marked",
        "relocate-start" | "relocate" => "relocating",
        other => other,
    };
    let generation = step["generation"].as_str().unwrap_or("single");
    let said = browser.text(&format!(".phase.{generation} b"));
    assert!(said.ends_with(&format!(": {doing}")), "{said} at {step}");
}

fn check_map(browser: &mut Chromium, truth: &Truth) {
    let pages: Vec<_> = truth.pages.iter().map(|page| format!("page-{:#x}", page.start)).collect();
    assert_eq!(browser.each("#map-card .page", "it.dataset.key"), pages);
    let tables = truth.forwarding.iter();
    let tables =
        tables.map(|table| format!("table-{}-{:#x}", table.generation.name(), table.start));
    assert_eq!(
        browser.each("#map-card .lane[data-key]", "it.dataset.key"),
        tables.collect::<Vec<_>>()
    );
}

fn check_followed_object(browser: &mut Chromium, truth: &Truth) {
    let (object, referrer) = followed(truth);
    assert_eq!(browser.text(r#"[data-fact="Address"]"#), format!("{:#x}", object.address));
    let origins: Vec<_> = truth.old_copies(object.id).iter().map(|at| format!("{at:#x}")).collect();
    assert_eq!(browser.each(r#"[data-fact="Forwarded from"]"#, "it.textContent"), origins);
    let verdict = browser.text(r#"[data-table="referrers"] .badge"#);
    assert_eq!(verdict == "stale", referrer.stale != Stale::No);
    for reference in &object.references {
        let shown = browser.text(&key(format!("field-{}", reference.offset)));
        assert_eq!(shown, format!("{:#018x}", reference.link.raw));
    }
    let drawn = browser.text(".node.pinned .address");
    assert_eq!(drawn, format!("{:#x}", object.address - truth.totals.base));
}

/// The steps at which the story says that something happened must be those at which it did.
fn check_story(browser: &mut Chromium, truths: &[Truth]) {
    let mut check = |kind: &str, happened: &dyn Fn(Link, Link) -> bool| {
        let link = |step: usize| followed(&truths[step]).1;
        let steps = (1..truths.len()).filter(|&step| happened(link(step - 1), link(step)));
        let steps: Vec<_> = steps.map(|step| step.to_string()).collect();
        assert!(!steps.is_empty(), "the scenario has no {kind}");
        assert_eq!(
            browser.each(&format!(r#".story [data-kind="{kind}"]"#), "it.dataset.at"),
            steps
        );
    };
    check("moved", &|was, now| was.object != now.object);
    check("stale", &|was, now| was.stale == Stale::No && now.stale != Stale::No);
    check("healed", &|was, now| was.stale != Stale::No && now.stale == Stale::No);
}

/// Opens the stale pointer to the followed object at the first step at which that has moved.
fn check_barrier_path(browser: &mut Chromium, truths: &[Truth]) {
    let has_moved = |truth: &Truth| followed(truth).1.points_at != followed(truth).1.object;
    let step = truths.iter().position(has_moved).unwrap();
    let (truth, link) = (&truths[step], followed(&truths[step]).1);
    browser.click(&key(format!("step-{step}")));
    browser.click(r#"[data-table="referrers"] [data-key^="referrer-"]"#);
    let bits = browser.each("#inspector > .word .bit", "it.textContent").concat();
    assert_eq!(bits, format!("{:064b}", link.raw));
    let entry = browser.text(r#"[data-step="Entry"] > p"#);
    assert!(entry.ends_with(&format!("moved to offset {:#x}.", link.object - truth.totals.base)));
    assert!(browser.text(r#"[data-step="Address"]"#).ends_with(&format!("= {:#x}.", link.object)));
    assert_eq!(browser.each(".arrow.stale.chosen", "it.tagName").len(), 1);
}

fn follow_an_object_through(layout: &str) {
    let (workshop, mut browser) = (Workshop::new(), Chromium::start());
    let (truths, page) = (workshop.explore_trace(layout, "tour"), workshop.path("page.html"));
    let index: Value = serde_json::from_str(&workshop.read("trace/trace.json")).unwrap();
    browser.open(&page, "");
    click_down_to(&mut browser, &truths[0], followed(&truths[0]).0);
    browser.press("p");
    for (step, truth) in truths.iter().enumerate() {
        println!("step {step}");
        assert_eq!(browser.text("#sentence"), index["steps"][step]["sentence"]);
        check_collector(&mut browser, truth, &truths[step.saturating_sub(1)]);
        check_caption(&mut browser, &index["steps"][step]);
        check_map(&mut browser, truth);
        check_followed_object(&mut browser, truth);
        browser.press("ArrowRight");
    }
    check_story(&mut browser, &truths);
    check_barrier_path(&mut browser, &truths);

    let (link, shown) = (browser.evaluate("location.hash.slice(1)"), browser.text("main"));
    browser.open(&page, link.as_str().unwrap());
    assert_eq!(browser.text("main"), shown);
    assert!(browser.requests.iter().all(|url| url.contains("page.html")), "{:?}", browser.requests);
}

#[test]
#[ignore = "needs Chromium"]
fn an_object_is_followed_through_generational_zgc() {
    follow_an_object_through("jdk25");
}

#[test]
#[ignore = "needs Chromium"]
fn an_object_is_followed_through_single_generation_zgc() {
    follow_an_object_through("jdk17");
}

/// After a click on any control, Space plays and pauses, and does not press that control again.
fn check_space(browser: &mut Chromium) {
    let keyed = ["step-3", "view-map", "page-0x200000", "all", "up-0"].map(key);
    let fixed = ["#next", "#previous", "#theme", "#search"].map(String::from);
    let chosen = "[document.documentElement.dataset.theme, location.hash.replace(/step=\\d+/, '')]";
    for control in keyed.iter().chain(&fixed) {
        browser.click(control);
        let before = browser.evaluate(chosen);
        for label in ["Pause", "Play"] {
            browser.press(" ");
            assert_eq!(browser.text("#play"), label, "after a click on {control}");
            assert_eq!(browser.evaluate(chosen), before, "after a click on {control}");
        }
        browser.evaluate("document.querySelector('[data-key=step-3]').click()");
    }
    browser.click("#play");
    browser.press(" ");
    assert_eq!(browser.text("#play"), "Play");
}

#[test]
#[ignore = "needs Chromium"]
fn the_controls_work_in_a_narrow_window() {
    let (workshop, mut browser) = (Workshop::new(), Chromium::start());
    let truths = workshop.explore_trace("jdk25", "tour");
    let (last, address) = (truths.len() - 1, followed(&truths[2]).0.address);
    let step =
        |browser: &mut Chromium| browser.text("[aria-current] .number").parse::<usize>().unwrap();
    browser.resize(380, 800);
    browser.open(&workshop.path("page.html"), &format!("step=2&object={address:#x}"));
    assert_eq!(browser.text(r#"[data-fact="Address"]"#), format!("{address:#x}"));
    assert_eq!(browser.evaluate("document.documentElement.scrollWidth <= innerWidth"), true);

    browser.click("#next");
    assert_eq!(step(&mut browser), 3);
    browser.press("End");
    browser.click("#previous");
    browser.press("ArrowLeft");
    assert_eq!(step(&mut browser), last - 2);
    browser.click("#play");
    browser.evaluate(
        "new Promise((done) => setInterval(() => document.querySelector('#next').disabled && done(), 50))",
    );
    assert_eq!((step(&mut browser), browser.text("#play")), (last, "Play".to_owned()));

    let paper = "getComputedStyle(document.body).backgroundColor";
    let before = browser.evaluate(paper);
    browser.press("t");
    assert_ne!(browser.evaluate(paper), before);

    browser.press("Escape");
    assert!(browser.text("#inspector h2").starts_with("Page "));
    browser.evaluate("document.querySelector('.node.root').focus()");
    browser.press("Enter");
    assert!(browser.text(".trail").contains("jni global root"));

    let lanes = browser.each(".lane-name", "it.textContent");
    assert!(!lanes.is_empty() && lanes.chunks(2).all(|row| row == ["young", "old"]), "{lanes:?}");
    check_space(&mut browser);
}

#[test]
#[ignore = "needs Chromium"]
fn hostile_names_stay_text() {
    const CLASS: &str = "<img src=x onerror=alert(1)><!--<script>";
    const TEXT: &str = "</script><img src=x onerror=alert(2)>&amp;";
    let (workshop, mut browser) = (Workshop::new(), Chromium::start());
    // The simulator takes only names that javac would, so the core is renamed afterwards.
    let (placeholder, page) = ("Q".repeat(CLASS.len()), workshop.path("page.html"));
    let scenario = format!(
        r#"description = "{TEXT}"
        ops = [
          {{ op = "class", name = "{placeholder}", fields = ["Object {placeholder}"] }},
          {{ op = "new", name = "evil", class = "{placeholder}", hold = "jni-global" }},
          {{ op = "string", name = "text", text = "{TEXT}" }},
          {{ op = "store", object = "evil", field = "{placeholder}", value = "text" }},
          {{ op = "root", object = "text" }},
          {{ op = "thread", name = "{TEXT}" }},
          {{ op = "call", thread = "{TEXT}", class = "{placeholder}", locals = ["evil"] }},
        ]"#
    );
    fs::write(workshop.path("evil.toml"), scenario).unwrap();
    let truth = workshop.explore_trace("jdk25", "evil.toml").remove(0);
    let mut core = fs::read(workshop.path("trace/000/core")).unwrap();
    while let Some(at) = core.windows(CLASS.len()).position(|it| it == placeholder.as_bytes()) {
        core[at..at + CLASS.len()].copy_from_slice(CLASS.as_bytes());
    }
    fs::write(workshop.path("trace/000/core"), core).unwrap();
    workshop.run("zgc-agent explore trace -o page.html --contents");

    let expect = |browser: &mut Chromium, selector: &str, text: &str| {
        assert!(browser.text(selector).contains(text), "{selector}");
        assert_eq!(browser.each("img, script", "it.tagName"), ["SCRIPT", "SCRIPT"]);
    };
    browser.open(&page, "");
    expect(&mut browser, "#subtitle", TEXT);
    expect(&mut browser, r#"[data-table="histogram"]"#, CLASS);
    click_down_to(&mut browser, &truth, truth.named("evil").unwrap());
    expect(&mut browser, r#"[data-fact="Class"]"#, CLASS);
    expect(&mut browser, r#"[data-table="fields"]"#, CLASS);
    browser.click(r#"[data-table="referrers"] [data-key^="referrer-"]"#);
    expect(&mut browser, r#"[data-step="Object"]"#, CLASS);
    click_down_to(&mut browser, &truth, truth.named("text").unwrap());
    expect(&mut browser, r#"[data-fact="Text"]"#, TEXT);

    browser.press("4");
    expect(&mut browser, "#threads-card", TEXT);
    browser.press("/");
    browser.write("<img");
    browser.press("Enter");
    expect(&mut browser, r#"[data-table="matches"]"#, CLASS);
    browser.click(".matches button");
    expect(&mut browser, ".frames", CLASS);
    browser.click(".frames [data-key^=held-]");
    expect(&mut browser, ".root-path", TEXT);
    browser.open(&page, "find=%3Cimg%20src=x%3E");
    expect(&mut browser, "#inspector h2", "<img src=x>");
}

mod long {
    use super::*;

    #[test]
    #[ignore = "needs Chromium"]
    fn the_phase_agrees_with_the_caption_at_every_step() {
        let mut browser = Chromium::start();
        for (layout, scenario) in [
            ("jdk25", "flip-promoted"),
            ("jdk25", "both-relocating"),
            ("jdk25", "overlapping-cycles"),
            ("jdk25", "inside-pause"),
            ("jdk25", "random --objects 30"),
            ("jdk21", "stale-for-both --arch aarch64"),
            ("jdk17", "large-pages"),
            ("jdk11", "pinned"),
        ] {
            let workshop = Workshop::new();
            workshop.explore_trace(layout, scenario);
            let index: Value = serde_json::from_str(&workshop.read("trace/trace.json")).unwrap();
            browser.open(&workshop.path("page.html"), "view=threads");
            for step in index["steps"].as_array().unwrap() {
                check_caption(&mut browser, step);
                browser.press("ArrowRight");
            }
        }
    }
}
