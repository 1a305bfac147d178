//! Einsum on random equations, against a sum over every position.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use vkreduce_api::Type;

use super::plain::Plain;
use crate::harness::model::{Sketch, text};
use crate::harness::{Suite, refused};

const LETTERS: [char; 5] = ['a', 'b', 'c', 'd', 'Z'];

fn single(equation: &str, inputs: &[Plain], dtype: Type) -> Sketch {
    let arrays = Vec::from_iter(inputs.iter().map(|input| input.array(dtype)));
    Sketch::single("Einsum", &arrays, vec![text("equation", equation)])
}

fn by_definition(
    subscripts: &[Vec<char>],
    inputs: &[Plain],
    output: &[char],
    extents: &BTreeMap<char, i64>,
) -> Plain {
    let summed = Vec::from_iter(
        LETTERS.into_iter().filter(|letter| !output.contains(letter) && subscripts.concat().contains(letter)),
    );
    let shape_of = |letters: &[char]| Vec::from_iter(letters.iter().map(|letter| extents[letter]));
    Plain::new(&shape_of(output), |kept| {
        let terms = Plain::new(&shape_of(&summed), |others| {
            let at = BTreeMap::from_iter(output.iter().zip(kept).chain(summed.iter().zip(others)));
            let element = |(letters, input): (&Vec<char>, &Plain)| {
                input.at(&Vec::from_iter(letters.iter().map(|letter| *at[letter])))
            };
            subscripts.iter().zip(inputs).map(element).product()
        });
        terms.values.iter().sum()
    })
}

/// Letters repeat within an input too. The elements are whole, so that every order of the sums is exact.
fn one(random: &mut Pcg64, dtype: Type) -> Result<()> {
    let extents = BTreeMap::from(LETTERS.map(|letter| (letter, *[1, 2, 3, 4, 5].choose(random).unwrap())));
    let (mut subscripts, mut inputs) = (Vec::new(), Vec::new());
    for _ in 0..random.random_range(1..=3) {
        let letters =
            Vec::from_iter((0..random.random_range(0..=4)).map(|_| *LETTERS.choose(random).unwrap()));
        inputs.push(
            Plain::random(random, &Vec::from_iter(letters.iter().map(|letter| extents[letter])))
                .map(f64::round),
        );
        subscripts.push(letters);
    }
    let mut output = Vec::from_iter(
        LETTERS.into_iter().filter(|letter| subscripts.concat().contains(letter) && random.random()),
    );
    output.shuffle(random);
    let left = Vec::from_iter(subscripts.iter().map(String::from_iter)).join(", ");
    let equation = format!("{left} -> {}", String::from_iter(&output));
    let actual = single(&equation, &inputs, dtype).run().context(equation.clone())?;
    by_definition(&subscripts, &inputs, &output, &extents).compare(&actual[0], 0.0).context(equation)
}

/// The output is then what `...` stands for, and the letters that are there once, with capitals first.
fn an_output_that_is_left_out() -> Result<()> {
    let random = &mut Pcg64::seed_from_u64(1);
    let inputs = [Plain::random(random, &[2, 5, 3, 4]), Plain::random(random, &[1, 4, 6])];
    let expected = inputs[0].times(&inputs[1]).transposed(&[0, 1, 3, 2]);
    expected.compare(&single("...ab,...bZ", &inputs, Type::Float32).run()?[0], 1e-6)
}

/// The first sum passes 65504, and the result does not.
fn half_precision_is_rounded_once() -> Result<()> {
    let inputs = [Plain::new(&[4096], |_| 32.0), Plain::new(&[2], |_| 1.0 / 1024.0)];
    Plain::new(&[2], |_| 128.0).compare(&single("a,b->b", &inputs, Type::Float16).run()?[0], 0.0)
}

fn mistakes_are_named() -> Result<()> {
    let inputs = [Plain::new(&[2, 3], |_| 1.0), Plain::new(&[4, 3], |_| 1.0)];
    let mistakes = [
        ("ab->a", "not for 2 inputs"),
        ("ab,abc", "`abc` do not fit the shape [4, 3]"),
        ("aa,bc", "has no diagonal `aa`"),
        ("ab,bc", "has 4 where its equation needs 3"),
        ("ab,cb->aa", "a letter twice"),
        ("ab,cb->d", "that no input has"),
        ("a..,cb", "`.` in `a..`"),
    ];
    mistakes
        .into_iter()
        .try_for_each(|(equation, words)| refused(single(equation, &inputs, Type::Float32).run(), &[words]))
}

pub fn add(suite: &mut Suite) {
    for (seed, dtype) in (0..).zip([Type::Float32, Type::Float32, Type::Float32, Type::Int32]) {
        suite.add(format!("graphs/einsum/{dtype}/{seed}"), move || {
            let random = &mut Pcg64::seed_from_u64(seed);
            (0..15 * crate::properties::rounds()).try_for_each(|_| one(random, dtype))
        });
    }
    suite.add("graphs/einsum/an_output_that_is_left_out", an_output_that_is_left_out);
    suite.add("graphs/einsum/half_precision_is_rounded_once", half_precision_is_rounded_once);
    suite.add("graphs/einsum/mistakes_are_named", mistakes_are_named);
}
