//! Value classes: what the truth says of flat fields and arrays, and what is refused.

use zgc_sim::fixture::Fixture;
use zgc_sim::{Scenario, Truth, scenario};

/// The truth of a named scenario, which has been through a file.
fn truth(name: &str) -> Truth {
    let (scenario, dir) = (scenario::find(name).unwrap().scenario, tempfile::tempdir().unwrap());
    let heap = scenario.generate(&dir).unwrap();
    let truth = Truth::read(&dir).unwrap();
    assert_eq!(truth, Fixture::new(&heap, &scenario.fixture).unwrap().truth());
    truth
}

/// An object's size, and each of its references as `offset name -> target`.
fn shape(truth: &Truth, name: &str) -> (u64, Vec<String>) {
    let object = truth.named(name).unwrap();
    let references = object.references.iter().map(|it| {
        let (field, target) = (truth.field_name(object, it.offset), truth.object_name(it.link.id));
        format!("{} {field} -> {target}", it.offset)
    });
    (object.size, references.collect())
}

#[test]
fn a_flat_field_is_its_leaves() {
    let truth = truth("flat-fields");
    let map = truth.types.iter().find(|ty| ty.name == "geo.Map").unwrap().class.as_ref().unwrap();
    let fields: Vec<_> = map.fields.iter().map(|it| (it.offset, &it.name[..])).collect();
    let edge = [(8, "edge.from"), (16, "edge.to"), (24, "edge.cost")];
    assert_eq!(fields, [edge, [(28, "zoom"), (32, "zip.code"), (40, "label")]].concat());
    assert_eq!((map.instance_size, &map.reference_bitmap[..]), (48, &[0b100110][..]));
    assert_eq!(
        shape(&truth, "atlas").1,
        ["16 edge.to -> a", "40 label -> label", "48 route.first.from -> b", "72 owner -> sign"]
    );
    assert_eq!(shape(&truth, "sign"), (32, vec!["8 title.text -> text".to_owned()]));
}

#[test]
fn flat_elements_take_a_power_of_two() {
    let truth = truth("flat-arrays");
    let (size, references) = shape(&truth, "edges");
    assert_eq!(size, 16 + 3 * 32);
    assert_eq!(references, ["16 [0].from -> a", "88 [2].to -> b"]);
    assert_eq!(shape(&truth, "boxed"), (16 + 3 * 8, vec!["24 [1] -> edge".to_owned()]));
    assert_eq!(["zips", "dense"].map(|name| shape(&truth, name).0), [16 + 5 * 8, 40]);
    // The Klass without instances, and one for each way of storing elements.
    let rows = truth.types.iter().filter(|ty| ty.name == "[Lgeo.Edge;");
    assert_eq!(rows.map(|ty| ty.instances).collect::<Vec<_>>(), [0, 3, 1]);
}

#[test]
fn what_no_jvm_has_is_refused() {
    let value = r#"{ op = "value-class", name = "V", fields = ["Object a", "int b"] },
        { op = "new", name = "v", class = "V" }"#;
    for (layout, op, expected) in [
        ("jdk27", r#"op = "new""#, "jdk27 has no value classes; use jdk28"),
        ("jdk28", r#"op = "class", name = "A", fields = ["V! v"]"#, "\"v\" cannot be flat"),
        ("jdk28", r#"op = "class", name = "A", fields = ["int! i"]"#, "\"i\" cannot be flat"),
        ("jdk28", r#"op = "new", class = "V![]""#, "an array of V cannot be flat"),
        ("jdk28", r#"op = "class", name = "A", extends = "V""#, "no class extends a value"),
        ("jdk28", r#"op = "call", monitors = ["v"]"#, "is a value object"),
        ("jdk28", r#"op = "reference", kind = "weak", referent = "v""#, "is a value object"),
        ("jdk28", r#"op = "value-class", name = "A", fields = []"#, "needs an instance field"),
        ("jdk28", r#"op = "value-class", name = "A", fields = ["V v*99"]"#, "at most 1024 bytes"),
    ] {
        let text = format!("layout = {layout:?}\nops = [{value}, {{ {op} }}]");
        let said = Scenario::from_toml(&text).unwrap().run().unwrap_err().to_string();
        assert!(said.contains(expected), "{op}: {said}");
    }
}
