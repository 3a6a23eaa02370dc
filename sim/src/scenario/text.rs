//! Scenarios as TOML.

use serde::{Deserialize, Deserializer, Serialize, de};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::value::{Mistake, Value};
use super::{Error, Op, Problem, Scenario, VERSION};
use crate::layout::Layout;
use crate::limits;

const PLAIN: &str = "a scenario is plain data";
/// The keys whose values are our own words, which may be written in any case.
const KEYWORD_KEYS: [&str; 15] = [
    "tier",
    "via",
    "at",
    "task",
    "op",
    "hold",
    "kind",
    "graph",
    "state",
    "step",
    "generation",
    "relocate",
    "header",
    "reaches",
    "resolved-references",
];

impl Scenario {
    /// The longest text that [`Self::from_toml`] takes.
    pub const MAX_BYTES: usize = limits::SCENARIO_BYTES;

    /// Reads a scenario. Keys and keywords may be in any case, with `_` for `-`.
    pub fn from_toml(text: &str) -> Result<Self, Error> {
        if text.len() > limits::SCENARIO_BYTES {
            let message = format!("a scenario has at most {} bytes", limits::SCENARIO_BYTES);
            return Err(Problem::Syntax(message).into());
        }
        let mut table = parse(text)?;
        if table.get_ref().is_empty() {
            return Err(syntax(
                text,
                0,
                "the scenario is empty; for an empty heap write `ops = []`".to_owned(),
            ));
        }
        if let Some(version) = table.get_mut().remove("version")
            && version.get_ref().as_integer().is_none_or(|n| n.as_str() != VERSION.to_string())
        {
            let message =
                format!("this release reads `version = {VERSION}`; upgrade zgc-sim for later ones");
            return Err(syntax(text, version.span().start, message));
        }
        // Serde buffers a tagged enum and so loses its place; each operation is read by itself.
        let ops = table.get_mut().remove("ops");
        let table = Spanned::new(table.span(), DeValue::Table(table.into_inner()));
        let scenario: Self = Value(&table).read().map_err(|mistake| explain(text, mistake))?;
        Ok(Self { ops: ops.map_or(Ok(Vec::new()), |ops| read_ops(text, ops))?, ..scenario })
    }

    /// Writes it with one operation to a line, and without what is at its default.
    pub fn to_toml(&self) -> String {
        let mut draft = Draft::new(self);
        self.ops.iter().for_each(|op| draft.push(op));
        draft.text()
    }
}

fn read_ops(text: &str, ops: Spanned<DeValue>) -> Result<Vec<Op>, Error> {
    let misshapen = |at| syntax(text, at, "write `ops = [{ op = \"new\" }, ...]`".to_owned());
    let Some(items) = ops.get_ref().as_array() else { return Err(misshapen(ops.span().start)) };
    let read = |item: &Spanned<DeValue>| {
        let start = item.span().start;
        if !item.get_ref().is_table() {
            return Err(misshapen(start));
        }
        Value(item).read().map_err(|mistake| explain(text, mistake))
    };
    items.iter().map(read).collect()
}

/// The text of a scenario to which operations are still being added.
pub(super) struct Draft {
    up_to_last_op: String,
    rest: String,
}

impl Draft {
    /// The settings of `scenario`, without its operations.
    pub fn new(scenario: &Scenario) -> Self {
        let (heap, fixture) = (
            changed_settings("heap", &scenario.heap),
            changed_settings("fixture", &scenario.fixture),
        );
        let (heap_config, options) = Default::default();
        let keys =
            Scenario { ops: Vec::new(), heap: heap_config, fixture: options, ..scenario.clone() };
        let keys = toml::to_string(&keys).expect(PLAIN);
        let like = scenario.like.map_or("", |_| "# It was run with --like and a JVM's profile.\n");
        Self {
            up_to_last_op: format!("{like}version = {VERSION}\n{keys}ops = [\n"),
            rest: format!("]\n{heap}{fixture}"),
        }
    }

    pub fn push(&mut self, op: &Op) {
        let mut line = String::new();
        op.serialize(toml::ser::ValueSerializer::new(&mut line)).expect(PLAIN);
        self.up_to_last_op.extend(["  ", &line, ",\n"]);
    }

    pub fn text(&self) -> String {
        format!("{}{}", self.up_to_last_op, self.rest)
    }
}

/// The table `name` with the settings that differ from their defaults, if any do.
fn changed_settings<T: Serialize + Default + PartialEq>(name: &str, settings: &T) -> String {
    if *settings == T::default() {
        return String::new();
    }
    let table = |settings: &T| toml::Table::try_from(settings).expect(PLAIN);
    let (mut changed, defaults) = (table(settings), table(&T::default()));
    changed.retain(|key, value| defaults.get(key) != Some(value));
    format!("\n[{name}]\n{changed}")
}

/// Parses `text`, and spells its keys and keywords our way.
fn parse(text: &str) -> Result<Spanned<DeTable<'_>>, Error> {
    let mut table = DeTable::parse(text).map_err(|error| {
        let at = error.span().map_or(0, |span| span.start);
        syntax(text, at, format!("{}{}", error.message(), pasting_hint(text, at)))
    })?;
    normalize_table(text, table.get_mut())?;
    Ok(table)
}

/// Lower case with hyphens, from any case, `snake_case` or `camelCase`.
pub(super) fn keyword(word: &str) -> String {
    let mut spelled = String::new();
    let mut after_lower = false;
    for c in word.trim().chars() {
        if after_lower && c.is_ascii_uppercase() {
            spelled.push('-');
        }
        after_lower = c.is_ascii_lowercase();
        spelled.push(if c == '_' || c == ' ' { '-' } else { c.to_ascii_lowercase() });
    }
    spelled
}

fn normalize_table(text: &str, table: &mut DeTable) -> Result<(), Error> {
    for (mut key, mut value) in std::mem::take(table) {
        *key.get_mut() = keyword(key.get_ref()).into();
        normalize(text, value.get_mut(), KEYWORD_KEYS.contains(&key.get_ref().as_ref()))?;
        if table.insert(key.clone(), value).is_some() {
            let message = format!("`{}` is there twice; remove one", key.get_ref());
            return Err(syntax(text, key.span().start, message));
        }
    }
    Ok(())
}

fn normalize(text: &str, value: &mut DeValue, is_keyword: bool) -> Result<(), Error> {
    match value {
        DeValue::String(word) if is_keyword => *word = keyword(word).into(),
        DeValue::Table(table) => normalize_table(text, table)?,
        DeValue::Array(items) => {
            items.iter_mut().try_for_each(|item| normalize(text, item.get_mut(), is_keyword))?;
        }
        _ => {}
    }
    Ok(())
}

fn explain(text: &str, Mistake { message, at, .. }: Mistake) -> Error {
    syntax(text, at.unwrap_or(0), message)
}

/// Names what copying from a web page leaves in the line at `at`, which the eye easily misses.
fn pasting_hint(text: &str, at: usize) -> &'static str {
    match text.lines().nth(line_at(text, at) - 1).unwrap_or_default() {
        line if line.starts_with("```") => "; remove the Markdown fence",
        line if line.contains('\u{a0}') => "; replace the non-breaking space with a plain one",
        line if line.contains(['\u{201c}', '\u{201d}']) => "; use straight quotes",
        _ => "",
    }
}

fn syntax(text: &str, at: usize, message: String) -> Error {
    Error { line: Some(line_at(text, at)), op: None, problem: Problem::Syntax(message) }
}

fn line_at(text: &str, at: usize) -> usize {
    1 + text.bytes().take(at).filter(|&byte| byte == b'\n').count()
}

pub(super) fn line_of_op(text: &str, position: usize) -> Option<usize> {
    let table = parse(text).ok()?;
    Some(line_at(text, table.get_ref().get("ops")?.get_ref().get(position)?.span().start))
}

pub(super) fn line_of_setting(text: &str, key: &str) -> Option<usize> {
    let table = parse(text).ok()?.into_inner();
    let value = table.get(key).or_else(|| table.get("heap")?.get_ref().get(key))?;
    Some(line_at(text, value.span().start))
}

/// Reads layouts, and ranges of them such as `jdk21..`.
pub(super) fn layouts<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Layout>, D::Error> {
    let texts = Vec::<String>::deserialize(from)?;
    let ranges: Result<Vec<_>, _> = texts.iter().map(|text| Layout::range(text)).collect();
    Ok(ranges.map_err(de::Error::custom)?.concat())
}

/// TOML's integers are signed, so the upper half of the seeds is written as text.
pub(super) mod seed {
    use serde::{Deserialize, Deserializer, Serializer, de};

    pub fn serialize<S: Serializer>(seed: &u64, serializer: S) -> Result<S::Ok, S::Error> {
        match i64::try_from(*seed) {
            Ok(seed) => serializer.serialize_i64(seed),
            Err(_) => serializer.collect_str(seed),
        }
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "a seed is a whole number from 0 to 2^64 - 1")]
        enum Seed {
            Number(u64),
            Text(String),
        }
        match Seed::deserialize(deserializer)? {
            Seed::Number(seed) => Ok(seed),
            Seed::Text(text) => {
                text.trim().parse().map_err(|_| de::Error::custom("a seed is a whole number"))
            }
        }
    }
}
