//! Any bytes as `truth.bin`, and the lookups on whatever is accepted.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(truth) = zgc_sim::Truth::from_reader(bytes) else { return };
    truth.reachable_without(&[0]);
    for object in truth.objects.iter().take(8) {
        truth.class_name(object);
        truth.object_name(object.id);
        truth.field_name(object, 16);
        truth.old_copies(object.id);
    }
});
