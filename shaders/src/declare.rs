//! How a family declares what its planner and its shaders must agree on. Each fact is written once, in Rust. The build
//! hands the numbers to the GLSL as defines, and holds the GLSL's declarations to the rest, as naga reflects them.

/// A buffer in this descriptor set is no memory: it is the pipeline's constants, as an array of words.
pub const CONSTANTS_SET: u32 = 1;

/// The words of the uniform block in which a shader finds what does not fit in its push constants.
pub const TABLE_WORDS: usize = 256;

/// The type of a specialization constant in GLSL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConstantType {
    /// `bool`.
    Bool,
    /// `uint`.
    Uint,
    /// This many words, which the shader reads with `CONSTANT_AT`.
    Array(usize),
}

/// A field of a struct of constants.
pub trait Constant {
    /// What the shader sees.
    const TYPE: ConstantType = ConstantType::Uint;

    /// Appends its words.
    fn append_to(&self, words: &mut Vec<u32>);
}

impl ConstantType {
    /// How many words a constant of the type takes.
    pub const fn words(self) -> usize {
        if let Self::Array(words) = self { words } else { 1 }
    }
}

impl Constant for u32 {
    fn append_to(&self, words: &mut Vec<u32>) {
        words.push(*self);
    }
}

impl Constant for bool {
    const TYPE: ConstantType = ConstantType::Bool;

    fn append_to(&self, words: &mut Vec<u32>) {
        words.push((*self).into());
    }
}

impl<T: Constant, const N: usize> Constant for [T; N] {
    const TYPE: ConstantType = ConstantType::Array(N * T::TYPE.words());

    fn append_to(&self, words: &mut Vec<u32>) {
        self.iter().for_each(|element| element.append_to(words));
    }
}

/// A field of a struct of push constants.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct PushField {
    pub name: &'static str,
    pub offset: usize,
    pub bytes: usize,
}

/// All that a family's shaders share with its planner.
pub struct Interface {
    /// The family's folder in `glsl`.
    pub folder: &'static str,
    /// Its specialization constants, in the order of their ids. For each, the shaders get the define `ID_NAME`.
    pub constants: &'static [(&'static str, ConstantType)],
    /// Its push constants.
    pub push: &'static [PushField],
    /// Its bindings by name. The shaders get these as defines too.
    pub bindings: Vec<(String, u32)>,
    /// The other numbers that they get as defines.
    pub numbers: Vec<(String, u32)>,
}

impl Interface {
    /// Each constant's name and type, and the id of its first word.
    pub fn constant_ids(&self) -> impl Iterator<Item = (&'static str, ConstantType, u32)> {
        self.constants.iter().scan(0, |next, &(name, kind)| {
            Some((name, kind, std::mem::replace(next, *next + kind.words() as u32)))
        })
    }
}

/// How the build compiles one module of a family.
pub struct Recipe {
    /// In the family's folder.
    pub file: &'static str,
    /// Beside those of the family's interface.
    pub defines: Vec<(&'static str, u32)>,
    /// A word in the name of an included file, and what takes its place. GLSL has no macros in an `#include`.
    pub renamed_include: Option<(&'static str, String)>,
}

/// `SomeName` as `SOME_NAME`, behind a prefix.
pub fn define_name(prefix: &str, name: impl std::fmt::Debug) -> String {
    let spelled =
        |letter: char| letter.is_uppercase().then_some('_').into_iter().chain(letter.to_uppercase());
    let whole: String = prefix.chars().chain(format!("{name:?}").chars().flat_map(spelled)).collect();
    whole.trim_start_matches('_').to_owned()
}

/// Declares the struct of a family's specialization constants.
macro_rules! constants {
    ($(#[$meta:meta])* struct $name:ident { $($(#[$doc:meta])* $field:ident: $type:ty,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub struct $name { $($(#[$doc])* pub $field: $type,)* }

        impl $name {
            /// Each field's name and type.
            pub const FIELDS: &[(&str, $crate::declare::ConstantType)] =
                &[$((stringify!($field), <$type as $crate::declare::Constant>::TYPE),)*];

            /// As the specializer takes them.
            pub fn words(&self) -> Vec<u32> {
                let mut words = Vec::with_capacity(Self::FIELDS.iter().map(|(_, kind)| kind.words()).sum());
                $($crate::declare::Constant::append_to(&self.$field, &mut words);)*
                words
            }
        }
    };
}
pub(crate) use constants;

/// Declares the struct of a family's push constants.
macro_rules! push_constants {
    ($(#[$meta:meta])* struct $name:ident { $($(#[$doc:meta])* $field:ident: $type:ty,)* }) => {
        $(#[$meta])*
        #[repr(C)]
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
        pub struct $name { $($(#[$doc])* pub $field: $type,)* }

        impl $name {
            const FIELDS: &[$crate::declare::PushField] = &[$($crate::declare::PushField {
                name: stringify!($field),
                offset: std::mem::offset_of!($name, $field),
                bytes: size_of::<$type>(),
            },)*];
        }
    };
}
pub(crate) use push_constants;

/// Declares an enum that can be a specialization constant. `defines` gives its numbers, named as `PREFIX_VARIANT`.
macro_rules! choices {
    ($(#[$meta:meta])* enum $name:ident { $($(#[$doc:meta])* $variant:ident,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum $name { #[default] $($(#[$doc])* $variant,)* }

        impl $name {
            /// Every variant, in the order of its number.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            fn defines(prefix: &str) -> impl Iterator<Item = (String, u32)> {
                Self::ALL.iter().map(move |&choice| ($crate::declare::define_name(prefix, choice), choice as u32))
            }
        }

        impl $crate::declare::Constant for $name {
            fn append_to(&self, words: &mut Vec<u32>) {
                words.push(*self as u32);
            }
        }
    };
}
pub(crate) use choices;

/// Declares numbers, and a function that lists them by name.
macro_rules! numbers {
    (fn $list:ident { $($(#[$doc:meta])* $name:ident = $value:expr;)* }) => {
        $($(#[$doc])* pub const $name: u32 = $value;)*

        fn $list() -> Vec<(String, u32)> {
            vec![$((stringify!($name).to_owned(), $name),)*]
        }
    };
}
pub(crate) use numbers;
