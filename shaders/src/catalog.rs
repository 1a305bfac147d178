//! The one list of shaders, shared by the build and by the look-up at run time.

use crate::declare::{Interface, Recipe};
use crate::{probe, reduce};

/// One stored SPIR-V module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Shader {
    Reduce(reduce::Variant),
    Probe,
}

impl Shader {
    /// Every shader, in the order that the build stores them.
    pub fn all() -> impl Iterator<Item = Self> {
        reduce::Variant::all().map(Self::Reduce).chain([Self::Probe])
    }

    /// That of its family.
    pub fn interface(self) -> Interface {
        match self {
            Self::Reduce(_) => reduce::interface(),
            Self::Probe => probe::interface(),
        }
    }

    /// How it is compiled.
    pub fn recipe(self) -> Recipe {
        match self {
            Self::Reduce(variant) => variant.recipe(),
            Self::Probe => Recipe { file: "probe.comp", defines: Vec::new(), renamed_include: None },
        }
    }
}
