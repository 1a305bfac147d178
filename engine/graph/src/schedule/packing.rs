//! Where in the scratch each value goes, given the steps that need it.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::scratch::Scratch;

/// Placing the largest first looks at every pair of values that live at once. Past this many for each value, it is not tried.
const MOST_PAIRS_EACH: usize = 64;

/// A value that needs the scratch.
#[derive(Clone, Copy, Debug)]
pub struct Lifetime {
    pub first_step: usize,
    pub last_step: usize,
    pub bytes: u64,
}

/// Places at which no two values that live at once overlap.
pub struct Packing {
    /// For each value.
    pub offsets: Vec<u64>,
    /// The length of the scratch.
    pub bytes: u64,
}

/// The values that are alive, by their last step and their number.
#[derive(Default)]
struct Alive(BTreeSet<(usize, usize)>);

impl Alive {
    /// Takes out one that ends before a step.
    fn pop_ended(&mut self, step: usize) -> Option<usize> {
        self.0.first().filter(|&&(last_step, _)| last_step < step)?;
        self.0.pop_first().map(|(_, value)| value)
    }
}

/// Each takes the smallest gap that there is at its first step. Small values then split the room that a later large one needs.
fn in_order(values: &[Lifetime]) -> Packing {
    let (mut scratch, mut alive, mut offsets) = (Scratch::default(), Alive::default(), Vec::new());
    for (number, value) in values.iter().enumerate() {
        while let Some(ended) = alive.pop_ended(value.first_step) {
            scratch.give_back(offsets[ended], values[ended].bytes);
        }
        offsets.push(scratch.take(value.bytes));
        alive.0.insert((value.last_step, number));
    }
    Packing { offsets, bytes: scratch.bytes }
}

/// For each value, those that live at some step when it does. `None` if there are too many.
fn neighbours(values: &[Lifetime]) -> Option<Vec<Vec<usize>>> {
    let (mut lists, mut alive) = (vec![Vec::new(); values.len()], Alive::default());
    let mut pairs_left = MOST_PAIRS_EACH * values.len();
    for (number, value) in values.iter().enumerate() {
        while alive.pop_ended(value.first_step).is_some() {}
        pairs_left = pairs_left.checked_sub(alive.0.len())?;
        for &(_, other) in &alive.0 {
            lists[number].push(other);
            lists[other].push(number);
        }
        alive.0.insert((value.last_step, number));
    }
    Some(lists)
}

/// Each takes the lowest place that is free for all its life.
fn largest_first(values: &[Lifetime]) -> Option<Packing> {
    let (neighbours, mut order) = (neighbours(values)?, Vec::from_iter(0..values.len()));
    order.sort_by_key(|&number| Reverse(values[number].bytes));
    let (mut offsets, mut bytes) = (vec![None; values.len()], 0);
    for number in order {
        let taken_by = |&other: &usize| offsets[other].map(|start| (start, start + values[other].bytes));
        let mut taken: Vec<(u64, u64)> = neighbours[number].iter().filter_map(taken_by).collect();
        taken.sort_unstable();
        let mut offset = 0;
        for (start, end) in taken {
            if offset + values[number].bytes <= start {
                break;
            }
            offset = offset.max(end);
        }
        offsets[number] = Some(offset);
        bytes = bytes.max(offset + values[number].bytes);
    }
    Some(Packing { offsets: offsets.into_iter().flatten().collect(), bytes })
}

/// The smaller of two ways. The values are in the order of their first steps, and all their bytes together fit 63 bits.
pub fn pack(values: &[Lifetime]) -> Packing {
    let simple = in_order(values);
    largest_first(values).filter(|other| other.bytes < simple.bytes).unwrap_or(simple)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check_apart(values: &[Lifetime], packing: &Packing) {
        for (number, (value, offset)) in values.iter().zip(&packing.offsets).enumerate() {
            assert!(offset + value.bytes <= packing.bytes);
            for (earlier, its_offset) in values[..number].iter().zip(&packing.offsets) {
                let are_apart = offset + value.bytes <= *its_offset || its_offset + earlier.bytes <= *offset;
                assert!(are_apart || earlier.last_step < value.first_step, "{earlier:?} and {value:?}");
            }
        }
    }

    /// The first layers of MobileNetV3. At most the fourth and the fifth value live at once.
    #[test]
    fn small_values_leave_room_for_a_large_one() {
        let values = [(0, 2, 1), (1, 2, 1), (2, 3, 1), (3, 4, 4), (4, 5, 1)]
            .map(|(first_step, last_step, bytes)| Lifetime { first_step, last_step, bytes });
        let packing = pack(&values);
        check_apart(&values, &packing);
        assert_eq!(packing.bytes, 5);
    }

    #[test]
    fn values_that_live_at_once_never_overlap() {
        for longest_life in [1, 3, 11, 500] {
            let value = |number: usize| Lifetime {
                first_step: number / 2,
                last_step: number / 2 + number * number / 7 % longest_life,
                bytes: 1 + (number * 37 % 23) as u64,
            };
            let values = Vec::from_iter((0..400).map(value));
            [Some(in_order(&values)), largest_first(&values)]
                .iter()
                .flatten()
                .for_each(|packing| check_apart(&values, packing));
        }
    }
}
