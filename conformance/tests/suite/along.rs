//! Hard values for top-k, scans, compaction and histograms, in each of their passes. One batch has a row for each kind of data.

use anyhow::{Result, ensure};
use vkreduce_api::{Descriptor, Operator, Slot, Type, View};
use vkreduce_tensor::{Array, Number};

use crate::harness::choices::need_pass;
use crate::harness::model::integers;
use crate::harness::{Case, Suite, context, on_cpu, reals, refused};

const INF: f64 = f64::INFINITY;

/// An element from its index, the row's length, and an ordinary value.
type Kind = fn(usize, usize, f64) -> f64;

const KINDS: [Kind; 13] = [
    |_, _, x| x,
    // All equal, and sorted both ways.
    |_, _, _| 1.0,
    |_, _, _| -INF,
    |_, _, _| f64::NAN,
    |index, length, _| index as f64 / length as f64 * 100.0,
    |index, length, _| (length - index) as f64 / length as f64 * 100.0,
    // Ties everywhere, and zeros of both signs.
    |_, _, x| (2.0 * x).round(),
    |_, _, x| 0.0 * x,
    // The best all fall to one invocation, or lie at the very end.
    |index, _, x| if index % 256 == 5 { 50.0 + x } else { x },
    |index, length, x| if index + 3 >= length { 9.0 } else { x },
    |index, length, x| {
        if index == length / 2 {
            -f64::NAN
        } else if index + 1 == length {
            f64::NAN
        } else {
            x
        }
    },
    |index, length, x| {
        if index == length / 3 {
            INF
        } else if index == 2 * length / 3 {
            -INF
        } else {
            x
        }
    },
    |index, _, x| if index % 2 == 0 { 1e30 * x } else { 1e-30 / x },
];

/// The shape is [kinds, length, inner].
#[derive(Clone, Copy)]
struct Strategy {
    name: &'static str,
    length: usize,
    inner: usize,
    k: u64,
    force: &'static str,
    /// What the plan must have on Vulkan, for the test to be what its name claims.
    pass: &'static str,
}

const fn strategy(
    name: &'static str,
    [length, inner]: [usize; 2],
    k: u64,
    force: &'static str,
    pass: &'static str,
) -> Strategy {
    Strategy { name, length, inner, k, force, pass }
}

const TOP: [Strategy; 10] = [
    strategy("alone", [61, 1], 8, "", "ChooseAlone"),
    strategy("alone_whole", [13, 3], 13, "", "ChooseAlone"),
    strategy("workgroup", [3001, 1], 50, "", "ChooseInWorkgroup"),
    strategy("workgroup_whole", [300, 1], 300, "", "ChooseInWorkgroup"),
    strategy("list_runs_full", [3000, 1], 16, "top_capacity=32,top_alone_k=0", "ChooseInWorkgroup"),
    strategy("pyramid", [20_000, 1], 40, "", "BuildPyramid"),
    strategy("two_levels", [40_003, 1], 20, "top_second_level=1", "BuildPyramid"),
    strategy("pyramid_of_columns", [5000, 3], 20, "top_pyramid_length=1", "BuildPyramid"),
    strategy("runs", [1000, 1], 150, "top_capacity=64", "MergeRuns"),
    strategy("runs_whole", [5003, 1], 5003, "", "MergeRuns"),
];

const SCANS: [Strategy; 6] = [
    strategy("short", [5, 1], 0, "", "Whole"),
    strategy("rounds", [5000, 1], 0, "", "Whole"),
    strategy("columns", [700, 5], 0, "", "Whole"),
    strategy("two_reads", [9001, 1], 0, "scan_looks_back=0", "AfterTotals"),
    strategy("two_reads_of_columns", [1500, 3], 0, "scan_whole=1,scan_column_workgroup=256", "AfterTotals"),
    strategy("looks_back", [12_000, 1], 0, "scan_looks_back=1,scan_workgroup=32", "LooksBack"),
];

const HISTOGRAMS: [Strategy; 2] = [
    strategy("shared", [9001, 1], 0, "", "CountInWorkgroup"),
    strategy("direct", [3000, 2], 0, "histogram_shared_bins=0", "CountInOutput"),
];

impl Strategy {
    fn case(self, operator: Operator, dtype: Type) -> Case {
        let Self { length, inner, .. } = self;
        let element = |at: usize| {
            let ordinary = (at as f64 * 0.7).sin() * 1.5 + 0.3;
            // A product of these stays in range for long.
            let ordinary =
                if operator == Operator::CumProd { 1.0 + (ordinary - 0.3) / 40.0 } else { ordinary };
            KINDS[at / inner / length](at / inner % length, length, ordinary)
        };
        let shape = [KINDS.len(), length, inner].map(|extent| extent as i64);
        let mut case = Case::new(operator, reals(dtype, &shape, element), &[1]).forced(self.force);
        case.descriptor.k = self.k;
        case
    }

    fn check(self, operator: Operator, dtype: Type, is_turned: bool) -> Result<()> {
        let mut case = self.case(operator, dtype);
        let scans = matches!(operator, Operator::CumSum | Operator::CumProd);
        case.descriptor.smallest = is_turned && operator == Operator::TopK;
        (case.descriptor.reverse, case.descriptor.exclusive) = (is_turned && scans, is_turned && scans);
        if !on_cpu() {
            need_pass(&case.prepare()?, self.pass)?;
        }
        case.check()?;
        // Empty, short, whole, and past either end.
        let whole = self.length as i128;
        let lengths = [
            whole / 2,
            0,
            1,
            whole,
            whole + 1,
            1 << 32,
            -1,
            3,
            whole - 1,
            whole / 3,
            whole / 2,
            8,
            -(1 << 40),
        ];
        case.with(Slot::Lengths, integers(Type::Int64, &[KINDS.len() as i64, 1, 1], lengths)).check()
    }
}

fn outputs_of(case: &Case) -> Result<Vec<Vec<i128>>> {
    Ok(case.run()?.values().map(|output| output.numbers().map(Number::integer).collect()).collect())
}

/// Worked out by hand, so that the oracle is held to something too.
fn known_results() -> Result<()> {
    let case = |operator| Case::new(operator, integers(Type::Int32, &[6], [3, 0, 7, 3, 0, -1]), &[0]);
    let mut top = case(Operator::TopK);
    top.descriptor.k = 3;
    ensure!(outputs_of(&top)? == [[7, 3, 3], [2, 0, 3]]);
    top.descriptor.smallest = true;
    ensure!(outputs_of(&top)? == [[-1, 0, 0], [5, 1, 4]]);
    let mut sums = case(Operator::CumSum);
    (sums.descriptor.exclusive, sums.descriptor.reverse) = (true, true);
    ensure!(outputs_of(&sums)? == [[9, 9, 2, -1, -1, 0]]);
    let found = outputs_of(&case(Operator::Compaction))?;
    ensure!(found[0][..4] == [0, 2, 3, 5] && found[1] == [4]);
    let mut counts = case(Operator::Histogram);
    (counts.descriptor.bins, counts.descriptor.low, counts.descriptor.high) = (2, -1.0, 7.0);
    ensure!(outputs_of(&counts)? == [[3, 3]]);
    [top, sums, counts].iter().try_for_each(Case::check)
}

/// 41 times the float32 of 1/41 is less than 1, so a bin that is only computed would be wrong.
fn elements_on_edges_are_in_the_upper_bin(dtype: Type) -> Result<()> {
    let mut case = Case::new(Operator::Histogram, reals(dtype, &[41 * 49 + 1], |index| index as f64), &[0]);
    (case.descriptor.bins, case.descriptor.low, case.descriptor.high) = (49, 0.0, 41.0 * 49.0);
    ensure!(outputs_of(&case)? == [[[41; 48].as_slice(), &[42]].concat()]);
    Ok(())
}

fn a_count_carries_past_32_bits() -> Result<()> {
    let mut case = Case::new(Operator::Histogram, reals(Type::Float32, &[5], |_| 0.0), &[0]);
    (case.descriptor.bins, case.descriptor.update) = (1, true);
    let case = case.with(Slot::Output, integers(Type::Int64, &[1], [u32::MAX.into()]));
    ensure!(outputs_of(&case)? == [[(1 << 32) + 4]]);
    Ok(())
}

fn nothing(operator: Operator) -> Result<()> {
    for shape in [[3, 0], [0, 3], [3, 4]] {
        Case::new(
            operator,
            Array::from_numbers(
                Type::Float32,
                shape.to_vec(),
                vec![Number::Real(1.0); (shape[0] * shape[1]) as usize],
            )?,
            &[1],
        )
        .check()?;
    }
    Ok(())
}

fn refusals() -> Result<()> {
    let refuses = |operator, axes: &[i64], change: fn(&mut Descriptor), words: &[&str]| {
        let mut descriptor = Descriptor::new(operator, View::dense(Type::Float32, &[2, 3]), axes);
        change(&mut descriptor);
        refused(context().prepare(&descriptor), words)
    };
    refuses(Operator::TopK, &[1], |top| top.k = 4, &["k is 4", "[2, 3]"])?;
    refuses(Operator::Sum, &[1], |sum| sum.k = 1, &["only TopK"])?;
    refuses(Operator::CumSum, &[0, 1], |_| (), &["one axis"])?;
    refuses(Operator::Histogram, &[1], |_| (), &["0 bins"])?;
    refuses(Operator::Histogram, &[1], |counts| counts.bins = 4, &["from 0 to 0"])?;
    refuses(
        Operator::CumSum,
        &[1],
        |sums| _ = sums.views.insert(Slot::Lengths, View::dense(Type::Int32, &[2])),
        &["Lengths", "[2, 1]"],
    )?;
    refuses(
        Operator::CumSum,
        &[1],
        |sums| _ = sums.views.insert(Slot::Lengths, View::dense(Type::Float32, &[])),
        &["integer"],
    )?;
    refuses(
        Operator::Compaction,
        &[1],
        |found| _ = found.views.insert(Slot::Count, View::inferred(Type::Int8)),
        &["int8 as Count"],
    )
}

pub fn add(suite: &mut Suite) {
    use Operator::*;
    let others = [Type::Float16, Type::Int64, Type::Bfloat16, Type::Float64, Type::Int8, Type::Uint32];
    let all: [(Operator, &[Strategy]); 5] =
        [(TopK, &TOP), (CumSum, &SCANS), (CumProd, &SCANS), (Compaction, &SCANS), (Histogram, &HISTOGRAMS)];
    for (number, (operator, strategies)) in all.into_iter().enumerate() {
        for (index, &strategy) in strategies.iter().enumerate() {
            // Float32 meets every strategy both ways; the other types take turns.
            let other = others[(number + index) % others.len()];
            for (dtype, is_turned) in [(Type::Float32, false), (Type::Float32, true), (other, index % 2 == 0)]
            {
                let way = if is_turned { "turned" } else { "plain" };
                if dtype == other || !is_turned || number < 3 {
                    suite.add(format!("hard/{operator}/{dtype}/{}/{way}", strategy.name), move || {
                        strategy.check(operator, dtype, is_turned)
                    });
                }
            }
        }
        suite.add(format!("along/nothing/{operator}"), move || nothing(operator));
    }
    for dtype in [Type::Float32, Type::Int16, Type::Uint64] {
        suite.add(format!("along/edges/{dtype}"), move || elements_on_edges_are_in_the_upper_bin(dtype));
    }
    suite.add("along/known_results", known_results);
    suite.add("along/a_count_carries_past_32_bits", a_count_carries_past_32_bits);
    suite.add("along/refusals", refusals);
}
