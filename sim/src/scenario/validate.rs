//! Checks a scenario's settings and sizes before anything is built.

use super::{Error, Op, Pick, Problem, Refusal, Scenario};
use crate::code::Signature;
use crate::heap::{OLD_AGE, SMALL_OBJECT_LIMIT, Size};
use crate::layout::{GRANULE, Layout};
use crate::limits;

const HEAP_SIZES: std::ops::RangeInclusive<u64> = 8 << 20..=4 << 40;
const DEFAULT_HEAP: u64 = 256 << 20;
/// Room for an average object, twice over for its copy.
const BYTES_PER_OBJECT: u64 = 160;

fn require(
    holds: bool,
    key: &'static str,
    message: impl FnOnce() -> String,
) -> Result<(), Problem> {
    if holds { Ok(()) } else { Err(Problem::Setting { key, message: message() }) }
}

fn at_most(what: &str, count: u64, limit: u64) -> Result<(), Refusal> {
    if count <= limit {
        return Ok(());
    }
    Err(Refusal::Invalid(format!("{what} is {count}; use at most {limit}")))
}

fn listed<T: ToString>(items: &[T]) -> String {
    items.iter().map(T::to_string).collect::<Vec<_>>().join(", ")
}

impl Scenario {
    /// Checks it, and gives the heap's maximum capacity.
    pub(super) fn validate(&self) -> Result<u64, Error> {
        self.validate_settings()?;
        at_most("the number of operations", self.ops.len() as u64, limits::OPERATIONS as u64)?;
        let mut objects = 0u64;
        for (position, op) in self.ops.iter().enumerate() {
            objects = objects.saturating_add(op.objects());
            let checked = at_most("the number of objects", objects, limits::OBJECTS);
            checked
                .and_then(|()| op.validate())
                .map_err(|refusal| Error::at_op(position, refusal))?;
        }
        let needed = (objects * BYTES_PER_OBJECT).next_power_of_two().max(DEFAULT_HEAP);
        Ok(self.heap.max_heap.map_or(needed, |size| size.0.next_multiple_of(GRANULE)))
    }

    fn validate_settings(&self) -> Result<(), Problem> {
        let (layout, heap) = (self.layout, &self.heap);
        require(self.suits(layout), "layouts", || {
            format!(
                "of this scenario does not have {layout}; choose from {}",
                listed(&self.layouts)
            )
        })?;
        self.validate_arch()?;
        require(heap.max_heap.is_none_or(|size| HEAP_SIZES.contains(&size.0)), "max-heap", || {
            format!(
                "must be from \"{}\" to \"{}\"",
                Size(*HEAP_SIZES.start()),
                Size(*HEAP_SIZES.end())
            )
        })?;
        let like = self.like.map_or(layout, |build| build.layout());
        require(like == layout, "layout", || {
            format!("is {layout}, but the build that it is like has {like}; use that")
        })?;
        let headers = self.like.map_or(layout.headers(), |build| build.headers());
        require(heap.header.is_none_or(|header| headers.contains(&header)), "header", || {
            format!("does not suit {layout}; choose from {}", listed(headers))
        })?;
        require([8, 16].contains(&heap.alignment), "alignment", || "must be 8 or 16".to_owned())?;
        let most = layout.max_partitions();
        require((1..=most).contains(&heap.partitions), "partitions", || {
            format!("must be at least 1, and at most {most} on {layout}")
        })?;
        require(heap.tlab.0 <= SMALL_OBJECT_LIMIT, "tlab", || {
            format!("must be at most \"{}\"", Size(SMALL_OBJECT_LIMIT))
        })?;
        require(heap.tenuring_threshold < OLD_AGE, "tenuring-threshold", || {
            format!("must be below {OLD_AGE}")
        })
    }

    fn validate_arch(&self) -> Result<(), Problem> {
        let (layout, arch) = (self.layout, self.arch);
        require(layout.runs_on(arch), "arch", || {
            let layouts: Vec<_> = Layout::ALL.iter().filter(|it| it.runs_on(arch)).collect();
            format!("{arch} does not have the layout {layout}; choose from {}", listed(&layouts))
        })?;
        let like = self.like.map_or(arch, |build| build.arch());
        require(like == arch, "arch", || {
            format!("is {arch}, but the build that it is like is for {like}; use that")
        })?;
        let bits = self.heap.address_bits_on(arch);
        require(arch.address_bits().contains(&bits), "address-bits", || {
            format!("does not suit {arch}; choose from {}", listed(arch.address_bits()))
        })?;
        let most = Size(1 << (arch.machine().offset_bits)(layout.profile_on(arch), bits).end());
        let fits = |size: Size| size <= most || !HEAP_SIZES.contains(&size.0);
        require(self.heap.max_heap.is_none_or(fits), "max-heap", || {
            format!("must be at most \"{most}\" with addresses of {bits} bits")
        })
    }
}

impl Op {
    /// About how many objects it allocates.
    pub(super) fn objects(&self) -> u64 {
        match *self {
            Self::Populate { objects, .. } => objects,
            Self::Churn { count, .. } | Self::New { count, .. } => count.into(),
            Self::RandomValues { count, .. } => 8 * u64::from(count),
            Self::Reference { .. } => 1,
            Self::String { .. } => 2,
            _ => 0,
        }
    }

    fn validate(&self) -> Result<(), Refusal> {
        let name = |name: &str| {
            at_most("the length of a name", name.len() as u64, limits::NAME_BYTES as u64)
        };
        match self {
            Self::Populate { garbage, .. } => at_most("`garbage`", (*garbage).into(), 99),
            Self::Class { name: class, loader, fields, constants, .. } => {
                fields.iter().chain([class]).chain(loader).try_for_each(|text| name(text))?;
                at_most("`constants`", (*constants).into(), limits::CONSTANTS.into())
            }
            Self::ValueClass { name: class, loader, fields, .. } => {
                fields.iter().chain([class]).chain(loader).try_for_each(|text| name(text))
            }
            Self::New { class, length, .. } => {
                if let Pick::Name(class) = class {
                    name(class)?;
                }
                at_most("`length`", (*length).into(), limits::ARRAY_LENGTH.into())
            }
            Self::Invoke(invocation) => name(&invocation.method),
            Self::Link { arguments, .. } => {
                let most = Signature::MOST_REFERENCES as u64;
                at_most("the number of `arguments`", arguments.len() as u64, most)
            }
            Self::VirtualThread { name: text, .. }
            | Self::Thread { name: text, .. }
            | Self::Acquire { lock: text, .. }
            | Self::Call { method: text, .. } => name(text),
            Self::Tune { tenuring_threshold: Some(age), .. } => {
                at_most("`tenuring-threshold`", (*age).into(), (OLD_AGE - 1).into())
            }
            _ => Ok(()),
        }
    }
}
