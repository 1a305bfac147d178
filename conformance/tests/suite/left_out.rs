//! Masks, lengths and offsets on each kind of pass, with NaN and infinity in all that they leave out.

use anyhow::{Result, ensure};
use vkreduce_api::{Descriptor, Layout, Operator, Slot, Type, View};
use vkreduce_tensor::Array;

use crate::harness::model::integers;
use crate::harness::{Arrays, Case, Suite, context, plugin, reals, refused};

/// The shape is [rows, length, inner].
#[derive(Clone, Copy)]
struct Strategy {
    name: &'static str,
    length: usize,
    inner: usize,
    force: &'static str,
}

const STRATEGIES: [Strategy; 8] = [
    Strategy { name: "short_rows", length: 11, inner: 1, force: "" },
    Strategy { name: "rows", length: 512, inner: 1, force: "" },
    Strategy {
        name: "all_chunks",
        length: 701,
        inner: 1,
        force: "lanes=4,tile_steps=2,chunk_tiles=2,join_chunks=1",
    },
    Strategy {
        name: "partials",
        length: 2000,
        inner: 1,
        force: "lanes=8,tile_steps=1,chunk_tiles=2,split_chunks=1",
    },
    Strategy {
        name: "board",
        length: 3001,
        inner: 1,
        force: "lanes=32,tile_steps=2,chunk_tiles=1,waiting_workgroups=64,gathering_workgroups=999",
    },
    Strategy { name: "long_rows", length: 140_000, inner: 1, force: "" },
    Strategy { name: "columns", length: 300, inner: 8, force: "" },
    Strategy { name: "long_columns", length: 2100, inner: 64, force: "" },
];

/// An ordinary value, or one that would show in any result.
fn element(at: usize, is_live: bool) -> f64 {
    match is_live {
        true => 1.0 + (at as f64 * 0.7).sin() / 32.0,
        false => [f64::NAN, f64::INFINITY, -3e4, f64::NEG_INFINITY, 3e4][at % 5],
    }
}

impl Strategy {
    /// `is_live` takes a row and an index along the axis.
    fn case(
        self,
        operator: Operator,
        dtype: Type,
        rows: usize,
        is_live: impl Fn(usize, usize) -> bool,
    ) -> Case {
        let Self { length, inner, .. } = self;
        let shape = [rows, length, inner].map(|extent| extent as i64);
        let input = reals(dtype, &shape, |at| element(at, is_live(at / inner / length, at / inner % length)));
        let mut case = Case::new(operator, input, &[1]).forced(self.force);
        case.descriptor.select_last_index = operator == Operator::ArgMin;
        if operator.is_arg() {
            case.descriptor.views.insert(Slot::Value, View::inferred(dtype));
        }
        case
    }

    fn with_a_mask(self, operator: Operator, dtype: Type) -> Case {
        let length = self.length;
        let is_live =
            |row: usize, at: usize| [false, at == 0, at + 1 == length, at % 3 == 1, at > length / 2][row];
        let mask = reals(Type::Bool, &[5, length as i64, 1], |at| is_live(at / length, at % length).into());
        let mut case = self.case(operator, dtype, 5, is_live).with(Slot::Mask, mask);
        case.descriptor.zero_empty_rows = operator == Operator::Softmax;
        case
    }

    fn with_lengths(self, operator: Operator, dtype: Type) -> Case {
        let length = self.length as i128;
        let lengths = [-3, 0, 1, length / 3, length - 1, length, length + 1, 1 << 40];
        self.case(operator, dtype, lengths.len(), |row, at| (at as i128) < lengths[row])
            .with(Slot::Lengths, integers(Type::Int64, &[8, 1, 1], lengths))
    }

    /// Empty, short and long sequences, which neither start nor end with the axis.
    fn with_offsets(self, operator: Operator, dtype: Type) -> Case {
        let length = self.length as i128;
        let offsets = [1, 1, 2, 3, length / 3, length / 3, length / 3 + 2, length - 2, length - 1];
        self.case(operator, dtype, 2, |_, at| (1..length - 1).contains(&(at as i128)))
            .with(Slot::Offsets, integers(Type::Int32, &[9], offsets))
    }
}

/// One sequence has half of all the elements, and thousands have none or a few.
fn very_uneven(operator: Operator) -> Result<()> {
    let lengths =
        (0..20_000).map(|number| if number == 7000 { 150_000 } else { [0, 1, 40, 2, 0, 3][number % 6] });
    let mut offsets = vec![0];
    lengths.for_each(|length| offsets.push(offsets[offsets.len() - 1] + length));
    let input = reals(Type::Float32, &[offsets[20_000] as i64], |at| element(at, true));
    Case::new(operator, input, &[0]).with(Slot::Offsets, integers(Type::Uint32, &[20_001], offsets)).check()
}

/// What is bound once follows the length that each run finds.
fn one_binding_serves_a_growing_length() -> Result<()> {
    let input = reals(Type::Float32, &[50_000], |at| element(at, true));
    let case = |length| {
        Case::new(Operator::Average, input.clone(), &[0])
            .with(Slot::Lengths, integers(Type::Int32, &[], [length]))
    };
    let (data, length, mean) =
        (context().upload(input.bytes())?, context().allocate(4)?, context().allocate(4)?);
    let binding =
        case(0).prepare()?.bind(&[(Slot::Input, &data), (Slot::Lengths, &length), (Slot::Output, &mean)])?;
    for now in [1, 777, 49_999, 60_000, 5] {
        length.write(0, &(now as i32).to_le_bytes())?;
        context().run(&[&binding])?;
        case(now)
            .compare(&Arrays::from([(Slot::Output, Array::new(Type::Float32, vec![], mean.download()?)?)]))?;
    }
    Ok(())
}

/// A row's bits do not depend on how many rows there are, nor on their lengths.
fn a_row_has_the_same_bits_beside_any(operator: Operator) -> Result<()> {
    let bits_of_first = |lengths: &[i128]| {
        let input = reals(Type::Float32, &[lengths.len() as i64, 30_001], |at| element(at, true));
        let lengths = integers(Type::Int32, &[lengths.len() as i64, 1], lengths.iter().copied());
        let outputs = Case::new(operator, input, &[1]).with(Slot::Lengths, lengths.clone()).run()?;
        let all = outputs[&Slot::Output].bytes();
        anyhow::Ok(all[..all.len() / lengths.elements()].to_vec())
    };
    let many = Vec::from_iter((0..70).map(|row| 20_003 - 280 * row));
    ensure!(bits_of_first(&[20_003])? == bits_of_first(&many)?, "other bits");
    Ok(())
}

/// Scales that would overflow or vanish if they were applied without care.
fn a_scale_for_each_row(operator: Operator, length: i64) -> Result<()> {
    let sizes_and_scales = [(1.0, 0.0), (1.0, -2.5), (1e37, 1e3), (1e30, 1e-30), (1e-30, 1e30), (3.0, 1e15)];
    let input =
        reals(Type::Float32, &[6, length], |at| sizes_and_scales[at / length as usize].0 * (at as f64).sin());
    Case::new(operator, input, &[1])
        .with(Slot::Scale, reals(Type::Float32, &[6, 1], |row| sizes_and_scales[row].1))
        .check()
}

fn refusals() -> Result<()> {
    let plain = |operator| Descriptor::new(operator, View::dense(Type::Float32, &[4, 6]), &[1]);
    let with = |operator, slot, dtype, shape: &[i64]| plain(operator).with(slot, View::dense(dtype, shape));
    let changed = |mut descriptor: Descriptor, change: fn(&mut Descriptor)| {
        change(&mut descriptor);
        descriptor
    };
    let lengths = || with(Operator::Sum, Slot::Lengths, Type::Int32, &[4, 1]);
    let cases: [(Descriptor, &[&str]); 12] = [
        (with(Operator::Sum, Slot::Mask, Type::Float32, &[6]), &["Mask", "bool"]),
        (with(Operator::Sum, Slot::Offsets, Type::Int32, &[0]), &["Offsets", "[0]"]),
        (with(Operator::Sum, Slot::Offsets, Type::Float32, &[3]), &["Offsets", "integer"]),
        (with(Operator::Softmax, Slot::Scale, Type::Float32, &[6]), &["Scale", "[4, 1]"]),
        (lengths().with(Slot::Offsets, View::dense(Type::Int32, &[3])), &["both Lengths and Offsets"]),
        (changed(lengths(), |sum| sum.axes = vec![0, 1]), &["one axis"]),
        (changed(lengths(), |sum| sum.partial = true), &["Lengths", "partial"]),
        (
            lengths().with(Slot::Input, View::dense(Type::Float32, &[4, 6]).with_layout(Layout::NC4HW4)),
            &["NC4HW4"],
        ),
        (
            changed(with(Operator::ArgMax, Slot::Mask, Type::Bool, &[6]), |arg| arg.partial = true),
            &["Mask", "partial"],
        ),
        (changed(plain(Operator::Max), |max| max.tiles = Some(vec![0])), &["extent 0"]),
        (changed(plain(Operator::ArgMax), |arg| arg.tiles = Some(vec![2])), &["ArgMax", "tiles"]),
        (
            plain(Operator::Max).with(Slot::Output, View::inferred(Type::Float32).at_texel(1, 0)),
            &["no image"],
        ),
    ];
    cases.iter().try_for_each(|(descriptor, words)| refused(context().prepare(descriptor), words))?;
    let falling = Case::new(Operator::Softmax, reals(Type::Float32, &[40_000], |_| 0.0), &[0])
        .with(Slot::Offsets, integers(Type::Int32, &[4], [0, 30_000, 5, 40_000]));
    refused(falling.run(), &["Offsets decrease"])
}

/// The axis has no element, or there is no sequence.
fn nothing(operator: Operator) -> Result<()> {
    let case = |length| Case::new(operator, reals(Type::Float32, &[2, length], |_| 1.0), &[1]);
    case(0).with(Slot::Lengths, integers(Type::Int32, &[], [3])).check()?;
    case(0).with(Slot::Offsets, integers(Type::Int32, &[3], [0, 0, 2])).check()?;
    case(5).with(Slot::Offsets, integers(Type::Int32, &[1], [2])).check()
}

pub fn add(suite: &mut Suite) {
    use Operator::*;
    type Way = fn(Strategy, Operator, Type) -> Case;
    let ways: [(&str, Way); 3] = [
        ("mask", Strategy::with_a_mask),
        ("lengths", Strategy::with_lengths),
        ("offsets", Strategy::with_offsets),
    ];
    let taken = |operator: Operator| plugin().operator_info(operator).unwrap();
    let operators =
        Operator::ALL.iter().copied().filter(|&operator| taken(operator).slots.contains(&Slot::Offsets));
    for (number, operator) in operators.filter(|&operator| !matches!(operator, And | Or)).enumerate() {
        for (turn, (way, (name, make), strategy)) in
            (0..3).flat_map(|way| STRATEGIES.map(|strategy| (way, ways[way], strategy))).enumerate()
        {
            // Three operators meet every strategy. The others take turns, and so do the types.
            if !matches!(operator, Average | ArgMin | Softmax) && !(number + turn).is_multiple_of(5) {
                continue;
            }
            let types = [Type::Float32, Type::Float16, Type::Float32, Type::Float64, Type::Int16];
            let wanted = types[(number + 2 * turn + way) % types.len()];
            let dtype = if taken(operator).types.contains(&wanted) { wanted } else { Type::Bfloat16 };
            suite.add(format!("left_out/{name}/{operator}/{dtype}/{}", strategy.name), move || {
                make(strategy, operator, dtype).check()
            });
        }
    }
    for operator in [Sum, ArgMax, Softmax] {
        suite.add(format!("left_out/very_uneven/{operator}"), move || very_uneven(operator));
        suite.add(format!("left_out/nothing/{operator}"), move || nothing(operator));
    }
    for operator in [Average, Softmax] {
        suite.add(format!("invariance/lengths/{operator}"), move || {
            a_row_has_the_same_bits_beside_any(operator)
        });
    }
    for (operator, length) in [(Softmax, 7), (Softmax, 70_001), (LogSoftmax, 500)] {
        suite.add(format!("left_out/row_scale/{operator}/{length}"), move || {
            a_scale_for_each_row(operator, length)
        });
    }
    suite.add("left_out/growing_length", one_binding_serves_a_growing_length);
    suite.add("left_out/refusals", refusals);
}
