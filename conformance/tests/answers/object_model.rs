//! The public object model, against the truth.

use pretty_assertions::assert_eq;
use zgc_agent::Contents;
use zgc_sim::{Layout, Scenario};

use crate::{Sample, busy};

#[test]
fn objects_references_and_roots_are_those_of_the_truth() {
    for &layout in Layout::ALL {
        let sample = Sample::new(&busy(layout));
        let jvm = sample.jvm();
        let live = jvm.live_set().unwrap();
        assert_eq!(live.objects().count(), sample.truth.objects.len());
        for expected in &sample.truth.objects {
            let object = live.object(zgc_agent::Address(expected.address)).unwrap();
            assert_eq!(object.size(), expected.size);
            let found =
                object.references().into_iter().map(|it| (it.offset, it.target.address().0));
            let links = expected.references.iter().map(|it| (it.offset, it.link.object));
            assert_eq!(Vec::from_iter(found), Vec::from_iter(links), "{object:?}");
        }
        let roots = live.roots().map(|root| (root.slot.0, root.object.address().0));
        let mut expected =
            Vec::from_iter(sample.truth.roots.iter().map(|it| (it.slot, it.link.object)));
        expected.sort_unstable();
        assert_eq!(Vec::from_iter(roots), expected);
    }
}

#[test]
fn fields_and_elements_are_read_by_name_and_index() {
    let sample = Sample::of_toml(
        r#"ops = [
      { op = "class", name = "shop.Order", fields = ["static Object cache", "long id", "Object next"] },
      { op = "new", name = "order", class = "shop.Order", hold = "jni-global" },
      { op = "string", name = "text", text = "größe \"日本\"" },
      { op = "store", object = "order", field = "next", value = "text" },
    ]"#,
    );
    let jvm = sample.jvm();
    let order = jvm.live_set().unwrap().object(sample.address("order")).unwrap();
    assert!(order.extends("shop.Order") && order.extends("java.lang.Object"));
    assert_eq!(Vec::from_iter(order.fields().map(|field| field.0)), ["id", "next"]);
    let next = order.field("next").and_then(Contents::object).unwrap();
    assert_eq!(next.text().as_deref(), Some("größe \"日本\""));
    assert!(order.text().is_none() && order.field("cache").is_none() && order.length().is_none());

    let scenario = Scenario::new(Layout::Jdk25).array("array", "Object[]", 2).root("array");
    let sample = Sample::new(&scenario.link("array", 1, "array"));
    let jvm = sample.jvm();
    let array = jvm.live_set().unwrap().object(sample.address("array")).unwrap();
    assert!(matches!(array.element(0), Some(Contents::Null)) && array.element(2).is_none());
    assert_eq!(array.element(1).and_then(Contents::object).unwrap().address(), array.address());
}
