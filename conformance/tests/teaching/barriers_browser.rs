//! The explorer's drawings for the lessons on barriers, in Chromium.

use crate::chromium::Chromium;
use crate::workshop::Workshop;

const TEXT: &str = "it.textContent.trim()";

/// Presses → until the step that is `count` later.
fn advance(browser: &mut Chromium, count: usize) {
    (0..count).for_each(|_| browser.press("ArrowRight"));
}

fn check_remembered_set(browser: &mut Chromium, workshop: &Workshop) {
    let page = workshop.path("remembered-set.html");
    let state = |browser: &mut Chromium| {
        let records = browser.each(r#"[data-table="remembered"] td:last-child"#, TEXT);
        (records.join("; "), browser.each(".strip", "it.querySelectorAll('.set').length").join(""))
    };
    browser.open(&page, "step=26&page=0x200000");
    for (records, strips) in
        [("current; buffer", "101"), ("previous; buffer", "011"), ("current; current", "100")]
    {
        assert_eq!(state(browser), (records.to_owned(), strips.to_owned()));
        advance(browser, 1);
    }
    browser.open(&page, "step=17&thread=3");
    let row = browser.each(r#"[data-table="stores"] td"#, TEXT).join("|");
    assert!(row.starts_with("Cache #") && row.contains(".first|old|"), "{row}");
    browser.click(r#"[data-table="stores"] button"#);
    assert!(browser.text("#inspector h2").starts_with("Cache"));
}

fn check_watermark(browser: &mut Chromium, workshop: &Workshop) {
    browser.open(&workshop.path("stack-watermark.html"), "step=9&thread=3");
    for (parts, moved) in [
        (&["watermark", "stale"][..], 6),
        (&["good", "watermark", "stale"], 3),
        (&["watermark", "unmarked", "stale"], 3),
        (&["good", "watermark", "stale"], 3),
        (&["good"], 0),
    ] {
        let drawn = browser.each(".stack-band, .watermark", "it.dataset.standing ?? it.className");
        assert_eq!(drawn, parts);
        assert_eq!(browser.each(".slot.moved", TEXT).len(), moved);
        advance(browser, 1);
    }
}

fn check_chunk(browser: &mut Chromium, workshop: &Workshop) {
    let bands = |browser: &mut Chromium| {
        browser.each(".stack-band", "[it.matches('.frozen'), it.dataset.standing]").join(" ")
    };
    browser.open(&workshop.path("stack-chunk.html"), "step=4&thread=1003");
    for (later, expected) in [
        (0, "false,good"),
        (1, "true,good"),
        (5, "true,stale"),
        (3, "true,none"),
        (7, "false,good true,none"),
    ] {
        advance(browser, later);
        assert_eq!(bands(browser), expected);
    }
    browser.click(".frozen .place button");
    assert!(browser.text("#inspector h2").starts_with("StackChunk"));
    assert_eq!(bands(browser), "true,none");
    browser.resize(390, 800);
    assert_eq!(browser.evaluate("document.documentElement.scrollWidth <= innerWidth"), true);
}

mod long {
    use super::*;

    #[test]
    #[ignore = "needs Chromium"]
    fn remembered_sets_watermarks_and_chunks_are_drawn_as_the_lessons_say() {
        let (workshop, mut browser) = (Workshop::new(), Chromium::start());
        for name in ["remembered-set", "stack-watermark", "stack-chunk"] {
            workshop.run(&format!("zgc-conformance tour {name}"));
        }
        check_remembered_set(&mut browser, &workshop);
        check_watermark(&mut browser, &workshop);
        check_chunk(&mut browser, &workshop);
    }
}
