//! Hard values on every strategy. One batch holds a reduction for each kind of value at each place: first, last,
//! and on both sides of the edges of a tile and of a chunk.

use anyhow::{Context, Result};
use vkreduce_api::{Operator, Slot, Type, View};

use crate::harness::choices::{self, Choice, Choices, Source};
use crate::harness::{Case, Suite, is_a_reduction, on_cpu, reals};

/// The shape is [outer, rows, length, inner], reduced over `outer` and `length`.
struct Strategy {
    name: &'static str,
    outer: usize,
    length: usize,
    inner: usize,
    force: &'static str,
    /// What the plan must have, for the test to be what its name claims.
    planned: Choice,
}

const fn strategy(
    name: &'static str,
    [outer, length, inner]: [usize; 3],
    force: &'static str,
    planned: Choice,
) -> Strategy {
    Strategy { name, outer, length, inner, force, planned }
}

const ROWS: Choice = Choice::Strategy(choices::Strategy::Rows);
const COLUMNS: Choice = Choice::Strategy(choices::Strategy::Columns);

const STRATEGIES: [Strategy; 10] = [
    strategy("short_rows", [1, 3, 1], "lanes=1", Choice::Lanes(1)),
    strategy("rows", [1, 197, 1], "heavy_row_tiles=1", Choice::Reads(Source::Tile)),
    strategy("workgroup_rows", [1, 1000, 1], "lanes=128", Choice::ExchangesStates),
    strategy(
        "all_chunks",
        [1, 200, 1],
        "lanes=4,tile_steps=2,chunk_tiles=2,join_chunks=1",
        Choice::Reads(Source::AllChunks),
    ),
    strategy(
        "long_axis",
        [1, 20_001, 1],
        "chip_workgroup=256,whole_tiles=1,least_chunk_bytes=0,split_chunks=1",
        Choice::WritesPartials,
    ),
    strategy(
        "many_chunks",
        [1, 200, 1],
        "lanes=2,tile_steps=1,chunk_tiles=1,split_chunks=1",
        Choice::WritesPartials,
    ),
    strategy("columns", [1, 13, 24], "", COLUMNS),
    strategy("narrow_columns", [1, 3001, 5], "", COLUMNS),
    strategy("scattered", [40, 9, 1], "", Choice::Scattered),
    strategy(
        "windows",
        [1, 1200, 1],
        "lanes=8,tile_steps=2,chunk_tiles=2,binding_bytes=4096",
        Choice::ManyDispatches,
    ),
];

/// The CPU has nothing to force, so its strategies are met by length.
const CPU_STRATEGIES: [Strategy; 8] = [
    strategy("short_rows", [1, 3, 1], "", COLUMNS),
    strategy("rows", [1, 197, 1], "", ROWS),
    strategy("tiles", [1, 2053, 1], "", ROWS),
    strategy("chunks", [1, 66_001, 1], "", Choice::Chunks(2)),
    strategy("columns", [1, 13, 24], "", COLUMNS),
    strategy("long_columns", [1, 2100, 64], "", Choice::Chunks(3)),
    strategy("narrow_columns", [1, 3001, 3], "", ROWS),
    strategy("scattered", [70, 9, 1], "", Choice::Scattered),
];

/// What an element is, from an ordinary value and its distance from the special place.
type Kind = fn(f64, isize, &Sizes) -> f64;

/// Magnitudes whose squares a type cannot hold, and a mean that leaves few digits for the deviations.
struct Sizes {
    huge: f64,
    tiny: f64,
    mean: f64,
}

const INF: f64 = f64::INFINITY;

const PLACED: [Kind; 11] = [
    |x, away, _| if away == 0 { f64::NAN } else { x },
    |x, away, _| {
        if away == 0 {
            -f64::NAN
        } else if away == 1 {
            f64::NAN
        } else {
            x
        }
    },
    |x, away, _| if away == 0 { INF } else { x },
    |x, away, _| if away == 0 { -INF } else { x },
    |x, away, _| {
        if away == 0 {
            INF
        } else if away.abs() == 1 {
            -INF
        } else {
            x
        }
    },
    |x, away, _| if away == 0 { x } else { -INF },
    |x, away, _| if away == 0 { 0.0 } else { x },
    |x, away, _| {
        if away.abs() <= 1 {
            3.0
        } else if away.abs() <= 3 {
            -3.0
        } else {
            x
        }
    },
    |x, away, sizes| if away == 0 { sizes.huge } else { x },
    |x, away, sizes| if away == 0 { sizes.tiny } else { 0.0 * x },
    |x, away, _| if away == 0 { 0.0 } else { x - 25.0 },
];

const WHOLE: [Kind; 8] = [
    |_, _, _| -INF,
    |_, _, _| INF,
    |x, _, _| 0.0 * x,
    |_, _, sizes| sizes.huge,
    |x, _, sizes| sizes.mean + x,
    |x, _, sizes| x - sizes.mean,
    |x, _, sizes| sizes.huge * x,
    |x, _, sizes| sizes.tiny * x,
];

impl Strategy {
    /// `value` takes the number of a reduction and an index in it.
    fn case(
        &self,
        operator: Operator,
        dtype: Type,
        reductions: usize,
        value: impl Fn(usize, usize) -> f64,
    ) -> Case {
        let (rows, length, inner) = (reductions.div_ceil(self.inner), self.length, self.inner);
        let shape = [self.outer, rows, length, inner].map(|extent| extent as i64);
        let input = reals(dtype, &shape, |at| {
            let (row, outer) = (at / inner / length % rows, at / inner / length / rows);
            value((row * inner + at % inner) % reductions, outer * length + at / inner % length)
        });
        let mut case = Case::new(operator, input, &[0, 2]).forced(self.force);
        case.descriptor.p = if operator == Operator::Lp { 3.0 } else { 2.0 };
        if operator.is_arg() {
            case.descriptor.views.insert(Slot::Value, View::inferred(dtype));
        }
        case.descriptor.zero_empty_rows = operator == Operator::Softmax && dtype != Type::Float32;
        case
    }

    fn places(&self, operator: Operator, dtype: Type) -> Result<Vec<usize>> {
        let choices = Choices::of(&self.case(operator, dtype, 50, |_, _| 0.0).prepare()?)?;
        // Where every order gives the same bits, the planner joins the chunks into one.
        let is_exact = operator.is_arg()
            || matches!(operator, Operator::Max | Operator::Min | Operator::MinMax | Operator::Hardmax);
        let needed = match self.planned {
            Choice::Reads(Source::AllChunks) if is_exact => Choice::Reads(Source::Chunk),
            planned => planned,
        };
        let hint = "an operator whose state is Extreme, Ends or Arg belongs in `is_exact` in hard.rs";
        anyhow::Context::context(choices.need(needed), hint)?;
        let tile = choices.tile_elements;
        let (chunk, count) = (tile * choices.chunk_tiles, self.outer * self.length);
        let mut places = vec![0, count - 1, tile - 1, tile, chunk - 1, chunk];
        places.retain(|&place| place < count);
        places.sort_unstable();
        places.dedup();
        Ok(places)
    }

    fn check(&self, operator: Operator, dtype: Type) -> Result<()> {
        let sizes = match dtype {
            Type::Float16 => Sizes { huge: 3e4, tiny: 1e-4, mean: 200.0 },
            Type::Bfloat16 => Sizes { huge: 1e30, tiny: 1e-30, mean: 30.0 },
            Type::Float32 => Sizes { huge: 1e30, tiny: 1e-30, mean: 4e4 },
            _ => Sizes { huge: 1e250, tiny: 1e-250, mean: 1e12 },
        };
        let places = self.places(operator, dtype)?;
        let placed = PLACED.iter().flat_map(|kind| places.iter().map(move |&place| (kind, place)));
        let kinds: Vec<_> = placed.chain(WHOLE.iter().map(|kind| (kind, 0))).collect();
        let value = |reduction: usize, index: usize| {
            let ((kind, place), ordinary) =
                (kinds[reduction], (index as f64 * 0.7 + reduction as f64).sin() * 1.5 + 0.3);
            kind(ordinary, index as isize - place as isize, &sizes)
        };
        self.case(operator, dtype, kinds.len(), value)
            .check()
            .with_context(|| format!("with the places {places:?}"))
    }
}

/// Operators that run on another's kernel, take no floats, or have strategies of their own in `along.rs`.
fn is_covered(operator: Operator) -> bool {
    !is_a_reduction(operator)
        || matches!(
            operator,
            Operator::And | Operator::Or | Operator::InstanceNormalization | Operator::GroupNormalization
        )
}

pub fn add(suite: &mut Suite) {
    for (number, &operator) in Operator::ALL.iter().filter(|&&operator| !is_covered(operator)).enumerate() {
        for (index, strategy) in if on_cpu() { &CPU_STRATEGIES[..] } else { &STRATEGIES }.iter().enumerate() {
            // Float32 meets every strategy; the other types take turns.
            let others = [Type::Float16, Type::Bfloat16, Type::Float16, Type::Float64];
            for &dtype in [Type::Float32].iter().chain(others.get((number + index) % 7)) {
                suite.add(format!("hard/{operator}/{dtype}/{}", strategy.name), move || {
                    strategy.check(operator, dtype)
                });
            }
        }
    }
}
