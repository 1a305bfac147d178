//! Whether strided views share memory, exactly.
//!
//! Two views meet where some choice of their indices gives one address. That is an equation in bounded whole numbers,
//! which is hard in general, but takes a few steps for the views that slicing and transposing make.

use num_integer::Integer;

/// The work after which a search gives up, counted in pairs of terms: some tenths of a second.
const MOST_WORK: usize = 1 << 22;

/// `step` times any whole number from 0 to `most`.
#[derive(Clone, Copy, Debug)]
pub struct Term {
    pub step: i128,
    pub most: i128,
}

/// The addresses that are `lowest` plus a value of each term. No step is negative.
#[derive(Clone, Debug)]
pub struct Footprint {
    pub lowest: i128,
    pub terms: Vec<Term>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overlap {
    No,
    Yes,
    /// The search gave up.
    Unknown,
}

fn reach(terms: &[Term]) -> i128 {
    terms.iter().map(|term| term.step * term.most).sum()
}

impl Footprint {
    /// `bytes` addresses with no gap.
    pub fn solid(lowest: i128, bytes: i128) -> Self {
        Self { lowest, terms: vec![Term { step: 1, most: bytes - 1 }] }
    }

    /// Whether the two share an address.
    pub fn meets(&self, other: &Self) -> Overlap {
        // With the other's indices counted down from its highest address, all terms are on one side of the equation.
        let distance = other.lowest + reach(&other.terms) - self.lowest;
        can_add_up(&[&self.terms[..], &other.terms].concat(), distance)
    }
}

/// Whether two different choices of values give the same sum.
pub fn repeats(terms: &[Term]) -> Overlap {
    let mut terms: Vec<_> = terms.iter().copied().filter(|term| term.most > 0).collect();
    terms.sort_by_key(|term| term.step);
    // Take the last term in which the two choices differ. There the difference is from 1 to `most`, and in each
    // earlier term from `-most` to `most`. Both are moved here to start at 0.
    let last_to_differ = |last: usize| {
        let (earlier, Term { step, most }) = (&terms[..last], terms[last]);
        if step > reach(earlier) {
            return Overlap::No;
        }
        let both_ways = earlier.iter().map(|term| Term { most: 2 * term.most, ..*term });
        can_add_up(&Vec::from_iter(both_ways.chain([Term { step, most: most - 1 }])), reach(earlier) - step)
    };
    (0..terms.len()).map(last_to_differ).find(|&found| found != Overlap::No).unwrap_or(Overlap::No)
}

fn can_add_up(terms: &[Term], sum: i128) -> Overlap {
    if !(0..=reach(terms)).contains(&sum) {
        return Overlap::No;
    }
    let mut work_left = MOST_WORK;
    search(&merged(terms), sum, &mut work_left)
}

/// Fewer terms with the same sums: one whose values fill the gaps between those of the next takes that in.
fn merged(terms: &[Term]) -> Vec<Term> {
    let mut terms: Vec<_> = terms.iter().copied().filter(|term| term.step > 0 && term.most > 0).collect();
    terms.sort_by_key(|term| term.step);
    terms.dedup_by(|next, kept| {
        let fills_gaps = next.step % kept.step == 0 && next.step <= kept.step * (kept.most + 1);
        kept.most += if fills_gaps { next.most * (next.step / kept.step) } else { 0 };
        fills_gaps
    });
    terms
}

/// The numbers that a term can be multiplied by, as far as the others' reach and common divisor tell.
#[derive(Default)]
struct Candidates {
    first: i128,
    period: i128,
    count: i128,
}

impl Candidates {
    fn new(Term { step, most }: Term, others: &[Term], sum: i128) -> Self {
        let (least, most) = (
            Integer::div_ceil(&(sum - reach(others)), &step).max(0),
            Integer::div_floor(&sum, &step).min(most),
        );
        // What the term leaves of the sum must be a multiple of this.
        let divisor = others.iter().map(|other| other.step).reduce(|a, b| a.gcd(&b)).unwrap_or(step);
        let euclid = step.extended_gcd(&divisor);
        if sum % euclid.gcd != 0 {
            return Self::default();
        }
        let period = divisor / euclid.gcd;
        let first = least + (sum / euclid.gcd % period * euclid.x - least).rem_euclid(period);
        Self { first, period, count: (Integer::div_floor(&(most - first), &period) + 1).max(0) }
    }
}

/// Tries each candidate of the term that has the fewest.
fn search(terms: &[Term], sum: i128, work_left: &mut usize) -> Overlap {
    let Some(left) = work_left.checked_sub(terms.len().pow(2)) else { return Overlap::Unknown };
    *work_left = left;
    let choice = |index: usize| {
        let mut others = terms.to_vec();
        let term = others.remove(index);
        (Candidates::new(term, &others, sum), term.step, others)
    };
    let Some((Candidates { first, period, count }, step, others)) =
        (0..terms.len()).map(choice).min_by_key(|(candidates, ..)| candidates.count)
    else {
        return if sum == 0 { Overlap::Yes } else { Overlap::No };
    };
    let mut outcomes =
        (0..count).map(|number| search(&others, sum - step * (first + number * period), work_left));
    outcomes.find(|&found| found != Overlap::No).unwrap_or(Overlap::No)
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use rand::{RngExt, SeedableRng};
    use rand_pcg::Pcg64;

    use super::*;

    fn random_footprint(random: &mut Pcg64) -> Footprint {
        let (lowest, rank) = (random.random_range(0..40), random.random_range(0..4));
        let term = |_| Term { step: random.random_range(0..24), most: random.random_range(0..4) };
        Footprint { lowest, terms: (0..rank).map(term).collect() }
    }

    fn addresses(footprint: &Footprint) -> Vec<i128> {
        footprint.terms.iter().fold(vec![footprint.lowest], |so_far, term| {
            (0..=term.most).flat_map(|index| so_far.iter().map(move |at| at + index * term.step)).collect()
        })
    }

    #[test]
    fn it_agrees_with_a_list_of_every_address() {
        let (random, answer) =
            (&mut Pcg64::seed_from_u64(1), |yes| if yes { Overlap::Yes } else { Overlap::No });
        for _ in 0..20_000 {
            let (a, b) = (random_footprint(random), random_footprint(random));
            let in_a: HashSet<_> = addresses(&a).into_iter().collect();
            assert_eq!(a.meets(&b), answer(addresses(&b).iter().any(|at| in_a.contains(at))), "{a:?} {b:?}");
            assert_eq!(repeats(&a.terms), answer(in_a.len() < addresses(&a).len()), "{a:?}");
        }
    }

    #[test]
    fn long_views_that_interleave_are_decided() {
        let floats = |lowest, step| Footprint {
            lowest,
            terms: vec![Term { step: 1, most: 3 }, Term { step, most: 1 << 40 }],
        };
        assert_eq!(floats(0, 24).meets(&floats(4, 16)), Overlap::No);
        assert_eq!(floats(0, 24).meets(&floats(4, 20)), Overlap::Yes);
    }

    /// The low bits of this sum would take 100 terms, which no bound or common divisor shows.
    #[test]
    fn a_hard_case_is_given_up() {
        let terms: Vec<_> = (0..32).map(|index| Term { step: ((1000 + index) << 20) + 1, most: 1 }).collect();
        assert_eq!(can_add_up(&terms, (16_240 << 20) + 100), Overlap::Unknown);
    }
}
