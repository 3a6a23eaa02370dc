//! Reading what a decoder printed.

use std::borrow::Cow;

use serde::Deserialize;
use zgc_agent::report::{Report, VERSION};

use super::{Failure, Limits};
use crate::text;

/// Characters of the output that an error quotes.
const QUOTED: usize = 60;

/// Reads a report. A byte order mark, UTF-16, CRLF and unknown keys make no difference.
///
/// More than [`Limits::OUTPUT`] bytes are refused.
pub fn parse_report(bytes: &[u8]) -> Result<Report, Failure> {
    parse_within(bytes, Limits::OUTPUT)
}

/// Writes a report as JSON that is safe to show in a terminal.
pub fn format_report(report: &Report) -> String {
    text::json(report)
}

pub(super) fn parse_within(bytes: &[u8], limit: u64) -> Result<Report, Failure> {
    if bytes.len() as u64 > limit {
        return Err(too_long(limit));
    }
    let json = text::decode(bytes)
        .ok_or_else(|| Failure::Unreadable("the output is not UTF-8 text".into()))?;
    let json = json.trim_start_matches('\u{feff}');
    if json.trim().is_empty() {
        return Err(Failure::Unreadable("nothing was printed on stdout".into()));
    }
    // serde would also take a struct from an array.
    if !json.trim_start().starts_with('{') {
        return Err(Failure::Unreadable(format!(
            "stdout must hold one JSON object and nothing else (log to stderr), but starts with {:?}",
            excerpt(json, 0)
        )));
    }
    // The version comes first: a later format need not parse as this one.
    let Versioned { version } = from_json(json)?;
    if version != VERSION {
        return Err(Failure::Unreadable(format!(
            "the report has version {version}, and this release reads version {VERSION}"
        )));
    }
    from_json(json)
}

pub(super) fn too_long(limit: u64) -> Failure {
    Failure::Unreadable(format!("more than {limit} bytes were printed; see --max-output"))
}

#[derive(Deserialize)]
struct Versioned {
    version: u32,
}

fn from_json<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, Failure> {
    serde_json::from_str(json).map_err(|error| {
        let line = json.lines().nth(error.line().saturating_sub(1)).unwrap_or_default();
        let near = excerpt(line, error.column().saturating_sub(QUOTED / 2));
        let reason = text::shorten(&error.to_string(), 4 * QUOTED).into_owned();
        Failure::Unreadable(format!("{reason}, near `{}`", near.trim()))
    })
}

fn excerpt(text: &str, from: usize) -> Cow<'_, str> {
    text::shorten(&text[text.floor_char_boundary(from)..], QUOTED)
}

/// The JSON Schema of a report.
pub fn report_schema() -> String {
    let mut schema = schemars::schema_for!(Report);
    if let Some(version) = schema.pointer_mut("/properties/version") {
        version["const"] = VERSION.into();
    }
    format!("{:#}\n", schema.as_value())
}

#[cfg(test)]
mod tests {
    use super::*;

    const PLAIN: &str = "{\n\"version\": 1,\n\"roots\": [], \"later\": {}\n}\n";

    fn reason(bytes: &[u8]) -> String {
        parse_report(bytes).unwrap_err().to_string()
    }

    #[test]
    fn encodings_and_line_ends_make_no_difference() {
        let plain = parse_report(PLAIN.as_bytes()).unwrap();
        assert_eq!(plain.roots, Some(vec![]));
        let windows = format!("\u{feff}{}", PLAIN.replace('\n', "\r\n"));
        let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(parse_report(windows.as_bytes()).unwrap(), plain);
        assert_eq!(parse_report(&utf16).unwrap(), plain);
    }

    #[test]
    fn each_refusal_names_its_cause() {
        assert!(reason(b" \n").contains("nothing was printed"));
        assert!(reason(b"loading...\n{}").contains("log to stderr"));
        assert!(reason(b"[1]").contains("one JSON object"));
        assert!(reason(b"{}").contains("missing field `version`"));
        assert!(reason(br#"{"version": 2, "pages": 7}"#).contains("has version 2"));
        assert!(reason(br#"{"version":1,"roots":[{"slot":"10"}]}"#).contains(r#""slot":"10""#));
        assert!(reason(br#"{"version":1,"roots":[],"roots":[]}"#).contains("duplicate field"));
        assert!(reason(b"{\xff}").contains("UTF-8"));
    }

    #[test]
    fn size_and_depth_are_bounded() {
        assert_eq!(parse_within(PLAIN.as_bytes(), 8), Err(too_long(8)));
        let deep = format!(r#"{{"version":1,"x":{}"#, "[".repeat(1_000_000));
        assert!(reason(deep.as_bytes()).len() < 500);
    }
}
