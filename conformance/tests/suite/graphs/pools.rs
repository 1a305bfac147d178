//! MaxPool, AveragePool and LpPool of awkward sizes.

use anyhow::{Context, Result, ensure};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use vkreduce_api::Type;

use super::plain::Plain;
use super::windows::{Axis, Ends, Window, is_inside, whole};
use crate::harness::model::{Sketch, int, integers, ints, text};
use crate::harness::{Suite, context, need_type, on_cpu, options_with, plugin};
use crate::properties::rounds;

#[derive(Clone, Copy, Debug)]
enum Pool {
    Max,
    Average,
    Lp,
}

/// `combine` is given the indices under a window that are inside the input, and how many taps are inside its padding too.
fn pooled(window: &Window, x: &Plain, rounds_up: bool, combine: impl Fn(&[Vec<i64>], usize) -> f64) -> Plain {
    let results = |(axis, &extent): (&Axis, &i64)| {
        let whole = axis.results(extent);
        let leaves_elements = (whole - 1) * axis.stride + axis.reach() < axis.pads[0] + extent + axis.pads[1];
        whole + i64::from(rounds_up && leaves_elements && whole * axis.stride < axis.pads[0] + extent)
    };
    let extents = &x.shape[2..];
    Plain::new(
        &Vec::from_iter(x.shape[..2].iter().copied().chain(window.0.iter().zip(extents).map(results))),
        |index| {
            let all = Vec::from_iter(window.taps_at(&index[2..]).into_iter().map(|(_, at)| at));
            let is_padded_at_most =
                |at: &&Vec<i64>| (0..at.len()).all(|axis| at[axis] < extents[axis] + window.0[axis].pads[1]);
            let inside = all.iter().filter(|at| is_inside(at, extents)).map(|at| [&index[..2], at].concat());
            combine(&Vec::from_iter(inside), all.iter().filter(is_padded_at_most).count())
        },
    )
}

fn one(random: &mut Pcg64, dtype: Type, pool: Pool, forced: &str) -> Result<()> {
    let ((window, extents), ends, rounds_up) =
        (Window::random(random), Ends::random(random), random.random());
    let leading = [*[1, 2].choose(random).unwrap(), *[1, 3, 4, 8, 13, 24].choose(random).unwrap()];
    let (x, mut sketch) = (whole(random, &[&leading[..], &extents].concat()), Sketch::default());
    let (input, mut attributes) = (ends.input(&mut sketch, &x, dtype), window.attributes());
    attributes.push(int("ceil_mode", i64::from(rounds_up)));
    let (result, expected, places) = match pool {
        Pool::Max => {
            let first_greatest = |inside: &[Vec<i64>]| {
                inside.iter().rev().max_by(|a, b| x.at(a).partial_cmp(&x.at(b)).unwrap()).unwrap().clone()
            };
            let [maxima, places] = sketch.several("MaxPool", &[&input], attributes);
            let expected_places =
                pooled(&window, &x, rounds_up, |inside, _| x.position(&first_greatest(inside)) as f64);
            (
                maxima,
                pooled(&window, &x, rounds_up, |inside, _| x.at(&first_greatest(inside))),
                Some((places, expected_places)),
            )
        }
        Pool::Average => {
            let counts_padding: bool = random.random();
            attributes.push(int("count_include_pad", counts_padding.into()));
            let mean = |inside: &[Vec<i64>], padded: usize| {
                inside.iter().map(|at| x.at(at)).sum::<f64>()
                    / if counts_padding { padded } else { inside.len() } as f64
            };
            (sketch.with("AveragePool", &[&input], attributes), pooled(&window, &x, rounds_up, mean), None)
        }
        Pool::Lp => {
            let p = random.random_range(1..=3);
            attributes.push(int("p", p.into()));
            let norm = |inside: &[Vec<i64>], _| {
                inside.iter().map(|at| x.at(at).abs().powi(p)).sum::<f64>().powf(f64::from(p).recip())
            };
            (sketch.with("LpPool", &[&input], attributes), pooled(&window, &x, rounds_up, norm), None)
        }
    };
    let mut expected =
        vec![(ends.output(&mut sketch, &result, &expected), if dtype.size() == 2 { 1e-3 } else { 1e-5 })];
    expected.extend(places.map(|(name, places)| (ends.output(&mut sketch, &name, &places), 0.0)));
    let case = format!("{:?}, {window:?}, {ends:?}, ceil_mode {rounds_up}", x.shape);
    let actual = sketch.run_on(context(), forced).context(case.clone())?;
    expected
        .iter()
        .zip(&actual)
        .try_for_each(|((expected, share), actual)| expected.compare(actual, *share))
        .context(case)
}

/// The first NaN wins, and -inf wins over the padding.
fn special_maxima() -> Result<()> {
    let values = [f64::NEG_INFINITY, f64::NEG_INFINITY, 1.0, f64::NAN, f64::NAN, 2.0, 0.0];
    let mut sketch = Sketch::default();
    let input = sketch.input(Plain { shape: vec![1, 1, 7], values: values.to_vec() }.array(Type::Float32));
    let [maxima, places] =
        sketch.several("MaxPool", &[&input], Window(vec![Axis::padded(3, 1)]).attributes());
    let actual = sketch.output(&maxima).output(&places).run()?;
    let maxima = format!("{:?}", Vec::from_iter(actual[0].numbers().map(|number| number.real())));
    ensure!(maxima == "[-inf, 1.0, NaN, NaN, NaN, NaN, 2.0]", "{maxima}");
    ensure!(actual[1] == integers(Type::Int64, &[1, 1, 7], [0, 2, 3, 3, 3, 4, 5]), "{:?}", actual[1]);
    Ok(())
}

fn windows_at_the_edges() -> Result<()> {
    let of = |attributes: Vec<_>| {
        let mut sketch = Sketch::default();
        let input = sketch.input(integers(Type::Int8, &[1, 1, 8], 1..9));
        let [maxima, places] = sketch.several(
            "MaxPool",
            &[&input],
            [vec![ints("kernel_shape", &[1]), ints("strides", &[4])], attributes].concat(),
        );
        let results = sketch.output(&maxima).output(&places).run()?;
        anyhow::Ok(Vec::from_iter(
            results.iter().flat_map(|result| result.numbers().map(|number| number.integer())),
        ))
    };
    // The first is all padding.
    ensure!(of(vec![ints("pads", &[1, 0])])? == [-128, 4, 8, -1, 3, 7]);
    // Three elements are left over, and one of those comes first.
    ensure!(of(vec![text("auto_pad", "SAME_UPPER")])? == [2, 6, 1, 5]);
    Ok(())
}

/// The sum passes 65504, and the mean does not.
fn a_mean_of_halves_does_not_overflow() -> Result<()> {
    for (extent, results) in [(4, 1), (8, 2)] {
        let (x, axis) = (
            Plain::new(&[1, 2, extent, extent], |_| 60_000.0),
            Axis { taps: 4, stride: 4, dilation: 1, pads: [0; 2] },
        );
        let actual =
            Sketch::single("AveragePool", &[x.array(Type::Float16)], Window(vec![axis; 2]).attributes())
                .run()?;
        Plain::new(&[1, 2, results, results], |_| 60_000.0).compare(&actual[0], 0.0)?;
    }
    Ok(())
}

/// Each line has two results, whose two bytes are no vector.
fn bytes_need_no_feature() -> Result<()> {
    let x = Plain::new(&[1, 1, 2, 4], |index| (4 * index[2] + index[3]) as f64).array(Type::Uint8);
    let sketch =
        Sketch::single("MaxPool", &[x], vec![ints("kernel_shape", &[2, 2]), ints("strides", &[2, 2])]);
    let actual = sketch.run_on(&plugin().create_context(options_with("features=0"))?, "")?;
    ensure!(actual[0].bytes() == [5, 7], "{:?}", actual[0].bytes());
    Ok(())
}

pub fn add(suite: &mut Suite) {
    if !on_cpu() {
        suite.add("graphs/pools/bytes_need_no_feature", bytes_need_no_feature);
    }
    let floats = [Pool::Max, Pool::Average, Pool::Lp]
        .into_iter()
        .flat_map(|pool| [Type::Float32, Type::Float16, Type::Float64].map(|dtype| (pool, dtype)));
    for (seed, (pool, dtype)) in (0..).zip(floats.chain([(Pool::Max, Type::Int8)])) {
        suite.add(format!("graphs/pools/{pool:?}/{dtype}"), move || {
            need_type(dtype)?;
            let random = &mut Pcg64::seed_from_u64(seed);
            // Small tensors would otherwise have blocks of one row.
            let settings = ["", "window_blocks=1", "window_blocks=1,window_rows=3"].into_iter().cycle();
            settings.take(6 * rounds() as usize).try_for_each(|forced| one(random, dtype, pool, forced))
        });
    }
    suite.add("graphs/pools/windows_at_the_edges", windows_at_the_edges);
    suite.add("graphs/pools/special_maxima", special_maxima);
    suite.add("graphs/pools/a_mean_of_halves_does_not_overflow", a_mean_of_halves_does_not_overflow);
}
