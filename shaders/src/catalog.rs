//! The one list of shaders, shared by the build and by the look-up at run time.

use crate::declare::{Interface, Recipe};
use crate::expression::{self, Precision};
use crate::matrix::Half;
use crate::{attention, index, map, matrix, probe, reduce, scan, select, window};

/// One stored SPIR-V module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Shader {
    Reduce(reduce::Variant),
    Map(Precision),
    Scatter(Precision),
    Product(Precision),
    IntegerProduct,
    CooperativeProduct(Half),
    FewRows,
    SlidingWindow(Precision),
    ListedWindow(Precision),
    Scan(Precision),
    TopK,
    Histogram,
    Attention(attention::Kernel),
    Probe,
}

impl Shader {
    /// Every shader, in the order that the build stores them.
    pub fn all() -> impl Iterator<Item = Self> {
        let by_precision =
            [Self::Map, Self::Scatter, Self::Product, Self::SlidingWindow, Self::ListedWindow, Self::Scan]
                .into_iter()
                .flat_map(|shader| Precision::ALL.map(shader));
        reduce::Variant::all()
            .map(Self::Reduce)
            .chain(by_precision)
            .chain(attention::Kernel::ALL.map(Self::Attention))
            .chain([
                Self::IntegerProduct,
                Self::CooperativeProduct(Half::Float16),
                Self::CooperativeProduct(Half::Bfloat16),
                Self::FewRows,
                Self::TopK,
                Self::Histogram,
                Self::Probe,
            ])
    }

    /// That of its family.
    pub fn interface(self) -> Interface {
        match self {
            Self::Reduce(_) => reduce::interface(),
            Self::Map(_) => expression::interface("map", map::Constants::FIELDS),
            Self::Scatter(_) => expression::interface("index", index::Constants::FIELDS),
            Self::Product(_) | Self::IntegerProduct | Self::CooperativeProduct(_) | Self::FewRows => {
                expression::interface("matrix", matrix::Constants::FIELDS)
            }
            Self::SlidingWindow(_) | Self::ListedWindow(_) => window::interface(),
            Self::Scan(_) => scan::interface(),
            Self::TopK | Self::Histogram => select::interface(),
            Self::Attention(_) => attention::interface(),
            Self::Probe => probe::interface(),
        }
    }

    /// How it is compiled.
    pub fn recipe(self) -> Recipe {
        let plain = |file, defines| Recipe { file, defines, renamed_include: None };
        match self {
            Self::Reduce(variant) => variant.recipe(),
            Self::Map(precision) => plain("map.comp", vec![precision.define()]),
            Self::Scatter(precision) => plain("scatter.comp", vec![precision.define()]),
            Self::Product(precision) => plain("product.comp", vec![precision.define(), ("INTEGER", 0)]),
            Self::IntegerProduct => plain("product.comp", vec![Precision::Float32.define(), ("INTEGER", 1)]),
            Self::CooperativeProduct(half) => {
                plain("cooperative.comp", vec![Precision::Float32.define(), ("INTEGER", 0), half.define()])
            }
            Self::FewRows => plain("rows.comp", vec![Precision::Float32.define(), ("INTEGER", 0)]),
            Self::SlidingWindow(precision) => plain("sliding.comp", vec![precision.define()]),
            Self::ListedWindow(precision) => plain("listed.comp", vec![precision.define()]),
            Self::Scan(precision) => plain("scan.comp", vec![precision.define()]),
            Self::TopK => plain("top.comp", Vec::new()),
            Self::Histogram => plain("histogram.comp", Vec::new()),
            Self::Attention(kernel) => {
                plain(kernel.file(), vec![Precision::Float32.define(), Half::Float16.define()])
            }
            Self::Probe => plain("probe.comp", Vec::new()),
        }
    }
}
