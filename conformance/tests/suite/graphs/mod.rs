//! Models that the tests write: the map, index, matrix and attention families, the passes, the importer, and a model's life.

mod attention;
mod decoding;
mod few_rows;
mod formulas;
mod functions;
mod importing;
mod indices;
mod life;
mod plain;
mod products;
mod random;
mod spelled_attention;
mod types;
mod weights;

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
        attention::add,
        spelled_attention::add,
        decoding::add,
        weights::add,
        few_rows::add,
    ];
    all.into_iter().for_each(|add: fn(&mut Suite)| add(suite));
}
