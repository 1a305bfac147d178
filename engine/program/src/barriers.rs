//! Where a program needs barriers: before each dispatch that conflicts with one since the last barrier. Two conflict
//! if they reach the same bytes and either writes them.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::dispatch::{Access, Dispatch, MemoryId, Resource};

/// Where one of a program's memories is bound. Several may be bound to one buffer.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    /// The handle of the buffer or of the image view.
    pub handle: u64,
    /// Where the memory starts in the buffer.
    pub offset: u64,
}

/// Handles of different types may have the same value.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Object {
    Buffer(u64),
    Image(u64),
    Counters,
    Reports,
}

/// Ranges of bytes, as the end of each by its object and its start. No two overlap.
#[derive(Default)]
struct Ranges(BTreeMap<(Object, u64), u64>);

impl Ranges {
    /// The last range that overlaps `bytes`, if any does.
    fn overlapping(&self, object: Object, bytes: &Range<u64>) -> Option<Range<u64>> {
        let (&(_, start), &end) = self.0.range((object, 0)..(object, bytes.end)).next_back()?;
        (end > bytes.start).then_some(start..end)
    }

    fn insert(&mut self, object: Object, mut bytes: Range<u64>) {
        while let Some(other) = self.overlapping(object, &bytes) {
            self.0.remove(&(object, other.start));
            bytes = bytes.start.min(other.start)..bytes.end.max(other.end);
        }
        self.0.insert((object, bytes.start), bytes.end);
    }
}

/// For each dispatch, whether a barrier must come before it.
pub fn barriers<'a>(
    dispatches: impl IntoIterator<Item = &'a Dispatch>,
    place_of: impl Fn(MemoryId) -> Place,
) -> Vec<bool> {
    const WHOLE: Range<u64> = 0..1;
    let reach = |resource: &Resource| match *resource {
        Resource::Buffer { memory, ref bytes, access } => {
            let Place { handle, offset } = place_of(memory);
            Some((Object::Buffer(handle), offset + bytes.start..offset + bytes.end, access))
        }
        Resource::Image { memory, access } => Some((Object::Image(place_of(memory).handle), WHOLE, access)),
        Resource::Counters { .. } => Some((Object::Counters, WHOLE, Access::Write)),
        // Each has its own word, so only the run before can be in its way.
        Resource::Report(_) => Some((Object::Reports, WHOLE, Access::Read)),
        Resource::Table(_) => None,
    };
    let (mut read, mut written) = (Ranges::default(), Ranges::default());
    // The program's previous run wrote its counters and reports, and the host's barriers need not cover those.
    written.insert(Object::Reports, WHOLE);
    written.insert(Object::Counters, WHOLE);

    let needs_barrier = |dispatch: &Dispatch| {
        let reached = || dispatch.bindings.iter().filter_map(|binding| reach(&binding.resource));
        let conflicts = reached().any(|(object, bytes, access)| {
            written.overlapping(object, &bytes).is_some()
                || access == Access::Write && read.overlapping(object, &bytes).is_some()
        });
        if conflicts {
            (read, written) = Default::default();
        }
        for (object, bytes, access) in reached() {
            (if access == Access::Write { &mut written } else { &mut read }).insert(object, bytes);
        }
        conflicts
    };
    dispatches.into_iter().map(needs_barrier).collect()
}

#[cfg(test)]
mod tests {
    use vkreduce_shaders::Shader;

    use super::*;
    use crate::dispatch::Access::{Read, Write};
    use crate::dispatch::{Binding, PipelineKey};

    fn buffer(memory: u32, bytes: Range<u64>, access: Access) -> Resource {
        Resource::Buffer { memory: MemoryId(memory), bytes, access }
    }

    /// With a dispatch for each resource. Memory 2 is the part of memory 0 from byte 1000 on.
    fn barriers_for(resources: &[Resource]) -> Vec<bool> {
        let dispatch = |resource: &Resource| Dispatch {
            pipeline: PipelineKey {
                shader: Shader::Probe,
                constants: Vec::new().into(),
                texel_format: None,
                subgroup_size: 0,
            },
            push: Vec::new(),
            bindings: vec![Binding { number: 0, resource: resource.clone() }],
            grid: [1; 3],
            arithmetic: 0,
        };
        let place_of = |MemoryId(id)| Place { handle: u64::from(id % 2), offset: u64::from(id / 2) * 1000 };
        barriers(&resources.iter().map(dispatch).collect::<Vec<_>>(), place_of)
    }

    #[test]
    fn only_a_write_and_an_overlap_together_need_one() {
        for (first, second, needed) in
            [(Read, Read, false), (Read, Write, true), (Write, Read, true), (Write, Write, true)]
        {
            assert_eq!(barriers_for(&[buffer(0, 0..8, first), buffer(0, 7..9, second)]), [false, needed]);
            assert_eq!(barriers_for(&[buffer(0, 0..8, first), buffer(0, 8..9, second)]), [false, false]);
            assert_eq!(barriers_for(&[buffer(0, 0..8, first), buffer(1, 0..8, second)]), [false, false]);
        }
    }

    #[test]
    fn a_conflict_is_found_behind_other_dispatches_and_a_barrier_settles_all_before_it() {
        let resources = [
            buffer(0, 0..100, Read),
            buffer(0, 10..20, Read),
            buffer(1, 0..8, Write),
            buffer(0, 50..60, Write),
            buffer(1, 0..8, Read),
        ];
        assert_eq!(barriers_for(&resources), [false, false, false, true, false]);
    }

    #[test]
    fn memories_that_are_bound_to_the_same_bytes_conflict() {
        assert_eq!(barriers_for(&[buffer(0, 1000..1008, Read), buffer(2, 0..8, Write)]), [false, true]);
        assert_eq!(barriers_for(&[buffer(0, 0..8, Read), buffer(2, 0..8, Write)]), [false, false]);
    }

    #[test]
    fn counters_wait_for_the_run_before() {
        assert_eq!(barriers_for(&[Resource::Counters { words: 1 }]), [true]);
    }
}
