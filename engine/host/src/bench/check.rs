//! Holds a workload's results to the oracle's before its time counts.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ops::Range;

use anyhow::{Result, ensure};
use rayon::prelude::*;
use vkreduce_api::{Binding, Buffer, Context, Descriptor, Layout, Operation, Slot, View};
use vkreduce_oracle::{Expected, Oracle, Placement};
use vkreduce_tensor::{Array, Number};

/// The reductions that are checked, spread from the first to the last, as far as they have this many elements.
const REDUCTIONS: usize = 64;
const ELEMENTS: usize = 1 << 22;

/// The most outputs of one reduction that are checked.
const OUTPUTS: usize = 256;

/// Outputs that are closer than this are transferred together.
const NEAR_BYTES: u64 = 1 << 18;

/// Runs of bytes in the outputs, and what is expected at offsets in each.
pub struct Sample(Vec<Run>);

struct Run {
    slot: Slot,
    bytes: Range<u64>,
    expected: Vec<(u64, Expected)>,
}

/// The dense tensor that a view sees in `pool`.
fn seen(pool: &Array, view: &View) -> Result<Array> {
    let shape = view.shape.clone().unwrap_or_default();
    if view.layout == Layout::Strided && view.offset == 0 {
        return Ok(pool.part(0, &shape)?);
    }
    let (placement, size) = (Placement { view, shape: &shape }, view.dtype.size());
    let mut bytes = vec![0; Array::bytes_for(view.dtype, &shape)?];
    bytes.par_chunks_mut(size).enumerate().for_each(|(index, element)| {
        element.copy_from_slice(&pool.bytes()[placement.offset(index) * size..][..size])
    });
    Ok(Array::new(view.dtype, shape, bytes)?)
}

impl Sample {
    pub fn new(
        descriptor: &Descriptor,
        operation: &Operation,
        pool: &Array,
        bounds: Option<(Slot, Array)>,
    ) -> Result<Self> {
        let mut arrays = BTreeMap::from_iter(bounds);
        for (&slot, view) in descriptor.views.iter().filter(|(slot, _)| !slot.is_written()) {
            if let Entry::Vacant(place) = arrays.entry(slot) {
                place.insert(seen(pool, view)?);
            }
        }
        let oracle = Oracle::new(descriptor, &arrays).sampling(OUTPUTS);
        let all = oracle.reductions();
        let count = (ELEMENTS * all / arrays[&Slot::Input].elements().max(1)).clamp(2, REDUCTIONS).min(all);
        let mut placed = Vec::new();
        for reduction in (0..count).map(|index| index * (all - 1) / (count - 1).max(1)) {
            for expected in &oracle.expect(reduction) {
                let (dtype, shape) = (operation.dtype(expected.slot)?, operation.shape(expected.slot)?);
                let view = descriptor.views.get(&expected.slot).cloned().unwrap_or(View::inferred(dtype));
                let start =
                    (Placement { view: &view, shape: &shape }.offset(expected.index) * dtype.size()) as u64;
                placed.push((start..start + dtype.size() as u64, *expected));
            }
        }
        placed.sort_by_key(|(bytes, expected)| (expected.slot, bytes.start));
        let near = |a: &(Range<u64>, Expected), b: &(Range<u64>, Expected)| {
            a.1.slot == b.1.slot && b.0.start < a.0.end + NEAR_BYTES
        };
        let run = |placed: &[(Range<u64>, Expected)]| {
            let bytes = placed[0].0.start..placed[placed.len() - 1].0.end;
            Run {
                slot: placed[0].1.slot,
                expected: placed.iter().map(|(at, expected)| (at.start - bytes.start, *expected)).collect(),
                bytes,
            }
        };
        Ok(Self(placed.chunk_by(near).map(run).collect()))
    }

    /// Poisons the sampled outputs, runs `binding`, and compares.
    pub fn check(
        &self,
        context: &Context,
        operation: &Operation,
        binding: &Binding,
        outputs: &BTreeMap<Slot, Buffer>,
    ) -> Result<()> {
        let poison = |run: &Run| vec![0xff; (run.bytes.end - run.bytes.start) as usize];
        self.0.iter().try_for_each(|run| outputs[&run.slot].write(run.bytes.start, &poison(run)))?;
        context.run(&[binding])?;
        for run in &self.0 {
            let (dtype, mut bytes) = (operation.dtype(run.slot)?, poison(run));
            outputs[&run.slot].read(run.bytes.start, &mut bytes)?;
            for (offset, expected) in &run.expected {
                let actual = Number::read(dtype, &bytes[*offset as usize..]);
                ensure!(expected.accepts(dtype, actual), "a wrong result: {actual:?} for {expected:?}");
            }
        }
        Ok(())
    }
}
