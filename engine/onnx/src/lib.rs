//! ONNX models as graphs.
//!
//! Loading happens once: `read` numbers a model's values and inlines its functions, `needs` finds what is used and what
//! decides shapes, and `load` folds the constants. `siblings` and `layouts` arrange the `weights` of products, and
//! `masks` shrinks empty masks. For each set of input shapes, `trace` then has every node build its part of a graph, through the few
//! lines that it has in `operators`. A decoder is traced in `pieces`, and a model whose shapes depend on data in `stages`.

#![forbid(unsafe_code)]

mod build;
mod call;
mod constants;
mod folding;
mod images;
mod layouts;
mod load;
mod masks;
mod model;
mod needs;
mod operators;
mod pieces;
pub mod proto;
mod read;
mod siblings;
mod stages;
pub mod survey;
mod trace;
mod weights;

pub use call::MOST_SHAPING_ELEMENTS;
pub use constants::Fetch;
pub use images::{Image, Images};
pub use layouts::Lines;
pub use load::{has_only_known_operators, load};
pub use model::{Given, Model, Port};
pub use operators::operator_names;
pub use pieces::{Handed, Piece};
pub use read::NEWEST_OPSET;
pub use stages::{Handover, Progress, Source};
pub use weights::Weights;
