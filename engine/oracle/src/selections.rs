//! Top-k and histograms.

use std::cmp::Ordering;

use vkreduce_api::Slot;
use vkreduce_tensor::Number;

use crate::exact::worst_of;
use crate::expected::Expected;
use crate::oracle::Oracle;

/// NaN is the greatest.
fn order(a: Number, b: Number) -> Ordering {
    match (a, b) {
        (Number::Real(a), Number::Real(b)) => a.partial_cmp(&b).unwrap_or(a.is_nan().cmp(&b.is_nan())),
        _ => a.integer().cmp(&b.integer()),
    }
}

pub fn top_k(oracle: &Oracle, reduction: usize) -> Vec<Expected> {
    let (k, smallest) = (oracle.descriptor.k as usize, oracle.descriptor.smallest);
    let mut ranked = oracle.gather_live(Slot::Input, reduction, |element| element).unwrap_or_default();
    // The sort is stable, so the lower index wins a tie.
    ranked.sort_by(|&(_, a), &(_, b)| if smallest { order(a, b) } else { order(b, a) });
    let worst = worst_of(oracle.arrays[&Slot::Input].dtype(), smallest);
    let of_rank = |rank: usize| {
        let (at, value) = ranked.get(rank).map_or((-1, worst), |&(at, value)| (at as i128, value));
        let index = oracle.walk.index_with_extent(k, reduction, rank);
        [
            Expected::exactly(Slot::Output, index, value),
            Expected::exactly(Slot::Indices, index, Number::Integer(at)),
        ]
    };
    (0..k).flat_map(of_rank).collect()
}

pub fn histogram(oracle: &Oracle, reduction: usize) -> Vec<Expected> {
    let (bins, low, high) = (oracle.descriptor.bins as usize, oracle.descriptor.low, oracle.descriptor.high);
    let edges = Vec::from_iter((0..bins).map(|bin| low + bin as f64 * ((high - low) / bins as f64)));
    // An integer of 64 bits need not be a float64.
    let reaches = |element: Number, edge: f64| {
        if let Number::Integer(whole) = element {
            whole >= edge.ceil() as i128
        } else {
            element.real() >= edge
        }
    };
    let is_within = |element: Number| {
        if let Number::Integer(whole) = element {
            whole <= high.floor() as i128
        } else {
            element.real() <= high
        }
    };
    let mut counts = Vec::from_iter(
        (0..bins).map(|bin| oracle.previous(reduction * bins + bin).map_or(0, Number::integer)),
    );
    for (_, element) in oracle.gather_live(Slot::Input, reduction, |element| element).unwrap_or_default() {
        if reaches(element, low) && is_within(element) {
            counts[edges.partition_point(|&edge| reaches(element, edge)) - 1] += 1;
        }
    }
    (reduction * bins..)
        .zip(counts)
        .map(|(index, count)| Expected::exactly(Slot::Output, index, Number::Integer(count)))
        .collect()
}
