//! Where the JVM's own memory lies.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// The start of each area outside the Java heap.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bases {
    /// The compressed class space.
    pub class_space: u64,
    /// The `ClassLoaderData` structures, and the `JavaThread`s.
    pub loaders: u64,
    pub threads: u64,
    /// Where `malloc` and metaspace hand out memory, and where large tables go.
    pub c_heap: u64,
    pub bulk: u64,
    pub code: u64,
    pub stacks: u64,
    /// libjvm.so.
    pub library: u64,
    /// The address space that the stacks have, with all that surrounds them. They start in its
    /// first quarter.
    pub zone: u64,
}

const ZONE: u64 = 64 << 30;
/// The end of the address space that the areas are laid out in.
const END: u64 = 1 << 47;
const CLASS_SPACE_ALIGNMENT: u64 = 16 << 20;

impl Bases {
    const FIXED: Self = Self {
        class_space: 0x7e00_0000_0000,
        loaders: 0x7e04_0000_0000,
        threads: 0x7e08_0000_0000,
        c_heap: 0x7f10_0000_0000,
        bulk: 0x7f18_0000_0000,
        code: 0x7f20_0000_0000,
        stacks: 0x7f30_0000_0000,
        library: 0x7f40_0000_0000,
        zone: ZONE,
    };

    /// The areas for `seed`, just below the end of an address space of so many bits.
    pub fn new(seed: u32, address_bits: u32) -> Self {
        // They take 2 TiB, and must keep to the last quarter, above the views of the heap.
        let shrink = 43_u32.saturating_sub(address_bits);
        let moved = |start: u64| ((1 << address_bits) - ((END - start) >> shrink)) & !4095;
        let wide = Self::draw(seed);
        Self {
            class_space: moved(wide.class_space) & !(CLASS_SPACE_ALIGNMENT - 1),
            loaders: moved(wide.loaders),
            threads: moved(wide.threads),
            c_heap: moved(wide.c_heap),
            bulk: moved(wide.bulk),
            code: moved(wide.code),
            stacks: moved(wide.stacks),
            library: moved(wide.library),
            zone: ZONE >> shrink,
        }
    }

    /// The fixed addresses for 0. Any other seed puts the areas in an order and at places of its own.
    fn draw(seed: u32) -> Self {
        /// Each area starts in the first quarter of a zone of its own, and has the rest to grow in.
        const FIRST_ZONE: u64 = 0x7e00_0000_0000;
        if seed == 0 {
            return Self::FIXED;
        }
        let mut rng = ChaCha8Rng::seed_from_u64(seed.into());
        let mut zones: Vec<_> = (0..20).map(|zone| FIRST_ZONE + zone * ZONE).collect();
        let mut next = |alignment: u64| {
            let zone = zones.swap_remove(rng.random_range(0..zones.len() as u32) as usize);
            zone + rng.random_range(16..ZONE / 4 / alignment) * alignment
        };
        let [loaders, threads, c_heap, bulk, code, stacks, library] = [4096; 7].map(&mut next);
        let class_space = next(CLASS_SPACE_ALIGNMENT);
        Self { class_space, loaders, threads, c_heap, bulk, code, stacks, library, zone: ZONE }
    }
}
