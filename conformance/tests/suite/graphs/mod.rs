//! Models that the tests write: the map, index and matrix families, the passes, the importer, and a model's life.

mod formulas;
mod functions;
mod importing;
mod indices;
mod life;
mod plain;
mod products;
mod random;
mod types;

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
    ];
    all.into_iter().for_each(|add: fn(&mut Suite)| add(suite));
}
