//! Models that the tests write: every family but reduce, the passes, the importer, and a model's life.

mod attention;
mod convolutions;
mod decoding;
mod einsum;
mod few_rows;
mod formulas;
mod functions;
mod images;
mod importing;
mod indices;
mod layouts;
mod life;
mod limits;
mod noise;
mod plain;
mod pools;
mod products;
mod random;
mod resampling;
mod rotations;
mod scans;
mod spelled_attention;
mod stages;
mod texels;
mod types;
mod weights;
mod windows;

use crate::harness::Suite;

pub fn add(suite: &mut Suite) {
    let all = [
        indices::add,
        importing::add,
        products::add,
        random::add,
        formulas::add,
        functions::add,
        types::add,
        life::add,
        limits::add,
        attention::add,
        spelled_attention::add,
        decoding::add,
        weights::add,
        few_rows::add,
        convolutions::add,
        pools::add,
        resampling::add,
        layouts::add,
        stages::add,
        noise::add,
        scans::add,
        images::add,
        einsum::add,
        rotations::add,
    ];
    all.into_iter().for_each(|add: fn(&mut Suite)| add(suite));
}
