//! A strict reader of HPROF, which panics at a dangling id or at an item that leaves its segment.

use std::collections::{BTreeMap, BTreeSet};

const OBJECT_TYPE: u64 = 2;

#[derive(Default)]
pub struct Dump {
    /// Every instance, array and class, with the ids in its fields, elements or statics.
    pub objects: BTreeMap<u64, Vec<u64>>,
    /// The instances and arrays, in the order of the file.
    pub order: Vec<u64>,
    /// The tag and the object of each root.
    pub roots: Vec<(u64, u64)>,
    /// The method and the line of each frame.
    pub frames: Vec<(String, i32)>,
    strings: BTreeMap<u64, String>,
    classes: BTreeMap<u64, Class>,
    /// The serial numbers and ids that records define, and those that they use.
    defined: BTreeSet<(&'static str, u64)>,
    used: BTreeSet<(&'static str, u64)>,
}

struct Class {
    superclass: u64,
    field_types: Vec<u64>,
}

struct Bytes<'a>(&'a [u8]);

impl<'a> Bytes<'a> {
    fn take(&mut self, count: u64) -> Bytes<'a> {
        Bytes(self.0.split_off(..count as usize).expect("a record is cut short"))
    }

    fn number(&mut self, bytes: u64) -> u64 {
        self.take(bytes).0.iter().fold(0, |number, &byte| number << 8 | u64::from(byte))
    }

    /// Reads a value, and gives it if it is a reference.
    fn value(&mut self, type_code: u64) -> Option<u64> {
        let value = self.number(value_bytes(type_code));
        (type_code == OBJECT_TYPE).then_some(value)
    }
}

fn value_bytes(type_code: u64) -> u64 {
    match type_code {
        4 | 8 => 1,
        5 | 9 => 2,
        6 | 10 => 4,
        2 | 7 | 11 => 8,
        _ => panic!("there is no type {type_code}"),
    }
}

impl Dump {
    pub fn read(file: &[u8]) -> Self {
        let file = file.strip_prefix(b"JAVA PROFILE 1.0.2\0\0\0\0\x08").unwrap();
        let (mut dump, mut file) = (Self::default(), Bytes(&file[8..]));
        loop {
            let (tag, _time, length) = (file.number(1), file.number(4), file.number(4));
            let mut body = file.take(length);
            match tag {
                0x2c => break,
                0x1c => {
                    while !body.0.is_empty() {
                        dump.item(&mut body);
                    }
                }
                _ => dump.record(tag, &mut body),
            }
            assert!(body.0.is_empty(), "a record of tag {tag} is too long");
        }
        assert!(file.0.is_empty());
        assert_eq!(dump.used.difference(&dump.defined).next(), None, "dangling");
        dump
    }

    fn define(&mut self, kind: &'static str, id: u64) -> u64 {
        assert!(id != 0 && self.defined.insert((kind, id)), "{kind} {id:#x} is defined twice");
        id
    }

    /// Zero is null.
    fn mention(&mut self, kind: &'static str, id: u64) -> u64 {
        self.used.extend((id != 0).then_some((kind, id)));
        id
    }

    fn record(&mut self, tag: u64, body: &mut Bytes<'_>) {
        match tag {
            0x01 => {
                let id = self.define("string", body.number(8));
                let text = body.take(body.0.len() as u64).0;
                self.strings.insert(id, String::from_utf8_lossy(text).into_owned());
            }
            0x02 => {
                self.define("class serial", body.number(4));
                let class = self.define("class name", body.number(8));
                self.mention("object", class);
                self.mention("trace", body.number(4));
                self.mention("string", body.number(8));
            }
            0x04 => {
                self.define("frame", body.number(8));
                let [method, ..] = [(); 3].map(|()| self.mention("string", body.number(8)));
                self.mention("class serial", body.number(4));
                self.frames.push((self.strings[&method].clone(), body.number(4) as i32));
            }
            0x05 => {
                self.define("trace", body.number(4));
                self.mention("thread", body.number(4));
                (0..body.number(4)).for_each(|_| _ = self.mention("frame", body.number(8)));
            }
            _ => panic!("there is no record {tag:#x}"),
        }
    }

    fn item(&mut self, body: &mut Bytes<'_>) {
        let (tag, id) = (body.number(1), body.number(8));
        if !(0x20..=0x23).contains(&tag) {
            return self.root(tag, id, body);
        }
        self.define("object", id);
        self.mention("trace", body.number(4));
        self.order.extend((tag != 0x20).then_some(id));
        let mut references = match tag {
            0x20 => self.class(id, body),
            0x21 => self.instance(body),
            0x22 => {
                let length = body.number(4);
                self.mention("class name", body.number(8));
                (0..length).map(|_| body.number(8)).collect()
            }
            _ => {
                let bytes = body.number(4) * value_bytes(body.number(1));
                body.take(bytes);
                Vec::new()
            }
        };
        references.retain(|&id| self.mention("object", id) != 0);
        self.objects.insert(id, references);
    }

    fn root(&mut self, tag: u64, object: u64, body: &mut Bytes<'_>) {
        match tag {
            0xff | 0x05 => {}
            0x01 => _ = body.take(8),
            0x02..=0x04 => {
                self.mention("thread", body.number(4));
                body.take(if tag == 0x04 { 0 } else { 4 });
            }
            0x08 => {
                self.define("thread", body.number(4));
                self.mention("trace", body.number(4));
            }
            _ => panic!("there is no item {tag:#x}"),
        }
        self.used.insert(("object", object));
        self.roots.push((tag, object));
    }

    fn class(&mut self, id: u64, body: &mut Bytes<'_>) -> Vec<u64> {
        self.mention("class name", id);
        let superclass = self.mention("class name", body.number(8));
        let mut references: Vec<_> = (0..5).map(|_| body.number(8)).collect();
        let (_instance_bytes, constants) = (body.number(4), body.number(2));
        assert_eq!(constants, 0);
        let mut field_type = |body: &mut Bytes<'_>| {
            self.mention("string", body.number(8));
            body.number(1)
        };
        for _ in 0..body.number(2) {
            let type_code = field_type(body);
            references.extend(body.value(type_code));
        }
        let field_types = (0..body.number(2)).map(|_| field_type(body)).collect();
        self.classes.insert(id, Class { superclass, field_types });
        references
    }

    fn instance(&self, body: &mut Bytes<'_>) -> Vec<u64> {
        let (class, length) = (&self.classes[&body.number(8)], body.number(4));
        let mut values = body.take(length);
        let lineage = std::iter::successors(Some(class), |it| self.classes.get(&it.superclass));
        let types = lineage.flat_map(|class| &class.field_types);
        let references = types.filter_map(|&type_code| values.value(type_code)).collect();
        assert!(values.0.is_empty(), "an instance has more values than its class has fields");
        references
    }
}
