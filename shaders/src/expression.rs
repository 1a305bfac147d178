//! The interface of `glsl/expression`, which all families but reduce share: their operands, and the expression
//! that they compute for each element.

use vkreduce_api::Type;

use crate::declare::{Constant, ConstantType, Interface, choices, numbers, push_constants};

numbers! {
    fn sizes {
        /// The operands of one dispatch. The first is its output.
        MOST_OPERANDS = 10;
        /// The axes of one dispatch.
        MOST_AXES = 12;
        /// The axes that one window slides along.
        MOST_SLIDES = 3;
        /// The instructions of one expression.
        MOST_INSTRUCTIONS = 64;
        /// The parameters that travel as push constants. The rest are in the table.
        PUSHED_WORDS = 32;
        /// The words of an operand's format, and of an instruction.
        ENTRY_WORDS = 4;
        /// The instructions of one [`Formula`].
        MOST_IN_A_FORMULA = 16;
        /// Its words.
        FORMULA_WORDS = 1 + MOST_IN_A_FORMULA * ENTRY_WORDS;
        /// Where each field of [`Common`] starts among its words.
        AT_STORAGE_16BIT = 0;
        /// As above.
        AT_NATIVE_HALF = 1;
        /// As above.
        AT_RANK = 2;
        /// As above.
        AT_OPERANDS = 3;
        /// As above.
        AT_INSTRUCTIONS = 4;
        /// As above.
        AT_FORMATS = 5;
        /// As above.
        AT_CODE = AT_FORMATS + MOST_OPERANDS * ENTRY_WORDS;
        /// An offset that has been refused is minus 2 to this power. No sum of true offsets brings it back into a table.
        REFUSED_OFFSET_TWOS = 56;
    }
}

numbers! {
    fn other_bindings {
        /// The parameters past [`PUSHED_WORDS`]. Operand N has the binding N.
        TABLE = MOST_OPERANDS;
        /// A word that is set when an index is out of range.
        REPORT = MOST_OPERANDS + 1;
        /// An output that is an image.
        OUTPUT_TEXELS = MOST_OPERANDS + 2;
        /// A table that is an image. A dispatch has at most one.
        SAMPLED_TEXELS = MOST_OPERANDS + 3;
    }
}

/// A family's own bindings start here.
pub(crate) const FIRST_OWN_BINDING: u32 = SAMPLED_TEXELS + 1;

choices! {
    /// What an instruction computes. Unless it says otherwise, the arguments and the result have one type.
    #[allow(missing_docs)]
    enum Function {
        /// The element of an operand.
        Operand,
        /// What the family has computed for the element, such as a product.
        Given,
        /// A number that is part of the pipeline.
        Literal,
        /// A number that travels with the dispatch, so that other values share its pipeline.
        Parameter,
        /// The element of a table at an int64 offset, or 0 if there is none.
        Lookup,
        /// For an int64 index, extent and stride: the index times the stride. A negative index counts from the end. One
        /// that is out of range is reported, and gives an offset that is in no table.
        Offset,
        /// It ends a scatter's expression, and gives its second argument. That is written at the first, an int64 offset.
        At,
        /// To any type. It rounds to nearest even, truncates a float to an integer, and wraps.
        Cast,
        /// The second argument where the first, a bool, is true, and otherwise the third.
        Select,
        Negate, Abs, Sign, Floor, Ceil, Round, Sqrt, Exp, ExpMinusOne, Log, LogOnePlus,
        Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Tanh, Asinh, Acosh, Atanh, Erf, Sigmoid,
        /// The standard normal distribution's share that is below the argument.
        NormalCdf,
        /// Gives a bool, as the comparisons do.
        IsNan,
        Equal, Less, LessOrEqual,
        Add, Subtract, Multiply, Divide, Power, Min, Max,
        /// With the sign of the dividend.
        Remainder,
        /// With the sign of the divisor.
        Modulo,
        /// Of each bit, or of a bool.
        Not,
        And, Or, Xor, ShiftLeft, ShiftRight,
    }
}

choices! {
    /// How an invocation reaches the block of an operand's elements that it works on.
    enum Reach {
        /// One element at a time.
        Singly,
        /// In wide pieces along axis 0.
        Along,
        /// In wide pieces along axis 1.
        Across,
        /// It has no memory: an element's value is its offset.
        Counter,
        /// Only by offsets that are computed.
        Table,
        /// It is an image that is written, with the channels of a texel along axis 0.
        Texels,
        /// It is a table that is an image. Offsets count four channels for each texel.
        Sampled,
    }
}

choices! {
    /// What is done to a texel's channels before they are stored.
    enum Encoding {
        /// Nothing.
        Float,
        /// They are held from 0 to 1, and rounded to a multiple of 1/255.
        Unorm8,
        /// The same, once red, green and blue have been encoded as sRGB.
        Srgb8,
    }
}

/// How an output's elements become the texels of an image.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Texel {
    /// From 1 to 4. A colour that it lacks is 0, and alpha is 1.
    pub channels: u8,
    /// Whether the first channel and the third change places.
    pub swaps_red_and_blue: bool,
    /// What is done to each.
    pub encoding: Encoding,
}

/// What a pipeline knows of an operand.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub struct Format {
    pub dtype: Option<Type>,
    pub reach: Reach,
    /// Bit N is set if its stride along axis N is not 0.
    pub moves: u32,
    /// Only for `Texels`.
    pub texel: Texel,
}

/// One instruction. Its result is in the register of its own number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub struct Instruction {
    pub function: Function,
    pub dtype: Type,
    /// The numbers of earlier instructions. Until a parameter is encoded, they may tell it from others of its value.
    pub arguments: [u8; 3],
    /// A literal's bits, or the number of the operand that is read.
    pub immediate: u64,
}

impl Instruction {
    /// One that has no arguments.
    pub fn leaf(function: Function, dtype: Type, immediate: u64) -> Self {
        Self { function, dtype, arguments: [0; 3], immediate }
    }

    fn words(self) -> [u32; ENTRY_WORDS as usize] {
        let Self { function, dtype, arguments: [a, b, c], immediate } = self;
        let arguments = u32::from_le_bytes([a, b, c, 0]);
        [function as u32 | (dtype as u32) << 8, arguments, immediate as u32, (immediate >> 32) as u32]
    }
}

/// A short expression that any family can run. It reads only what it is given and at most one operand, and has no parameter.
/// The default has no instruction, and gives what it is given.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Formula([Option<Instruction>; MOST_IN_A_FORMULA as usize]);

impl Formula {
    /// `None` if these cannot be one. Formulas are computed in float32.
    pub fn new(code: &[Instruction]) -> Option<Self> {
        let fits = |one: &Instruction| match one.function {
            Function::Parameter | Function::Lookup | Function::Offset => false,
            Function::Operand if one.immediate > 0 => false,
            _ => one.dtype != Type::Float64,
        };
        (code.len() <= MOST_IN_A_FORMULA as usize && code.iter().all(fits))
            .then(|| Self(std::array::from_fn(|number| code.get(number).copied())))
    }

    /// In order.
    pub fn instructions(&self) -> impl Iterator<Item = Instruction> {
        self.0.into_iter().flatten()
    }

    /// Whether it is the default.
    pub fn is_empty(&self) -> bool {
        self.0[0].is_none()
    }

    /// Whether it has an operand.
    pub fn has_operand(&self) -> bool {
        self.instructions().any(|one| one.function == Function::Operand)
    }
}

impl Constant for Formula {
    const TYPE: ConstantType = ConstantType::Array(FORMULA_WORDS as usize);

    fn append_to(&self, words: &mut Vec<u32>) {
        words.push(self.instructions().count() as u32);
        words.extend(self.0.iter().flat_map(|one| one.map(Instruction::words).unwrap_or_default()));
    }
}

/// The constants that the families share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub struct Common {
    pub storage_16bit: bool,
    pub native_half: bool,
    pub rank: u32,
    /// How many of `formats` and of `code` are in use.
    pub operands: u32,
    pub instructions: u32,
    pub formats: [Format; MOST_OPERANDS as usize],
    pub code: [Instruction; MOST_INSTRUCTIONS as usize],
}

impl Default for Common {
    fn default() -> Self {
        Self {
            storage_16bit: false,
            native_half: false,
            rank: 0,
            operands: 0,
            instructions: 0,
            formats: Default::default(),
            code: [Instruction::leaf(Function::Literal, Type::Bool, 0); MOST_INSTRUCTIONS as usize],
        }
    }
}

impl Constant for Common {
    const TYPE: ConstantType = ConstantType::Array((AT_CODE + MOST_INSTRUCTIONS * ENTRY_WORDS) as usize);

    fn append_to(&self, words: &mut Vec<u32>) {
        words.extend([
            self.storage_16bit.into(),
            self.native_half.into(),
            self.rank,
            self.operands,
            self.instructions,
        ]);
        for Format { dtype, reach, moves, texel } in self.formats {
            let texel = u32::from_le_bytes([
                texel.channels,
                texel.swaps_red_and_blue.into(),
                texel.encoding as u8,
                0,
            ]);
            words.extend([dtype.map_or(0, |dtype| dtype as u32), reach as u32, moves, texel]);
        }
        words.extend(self.code.into_iter().flat_map(Instruction::words));
    }
}

push_constants! {
    /// The push constants of the families.
    struct Push {
        /// The first parameters, in the order in which `glsl/expression/parameters.glsl` takes them.
        words: [u32; PUSHED_WORDS as usize],
    }
}

/// The defines that `glsl/expression/arithmetic.glsl` and `formula.glsl` need.
pub(crate) fn language() -> impl Iterator<Item = (String, u32)> {
    sizes().into_iter().chain(Function::defines("FUNCTION"))
}

/// The interface of a family that has these constants.
pub fn interface(folder: &'static str, constants: &'static [(&'static str, ConstantType)]) -> Interface {
    let operands = (0..MOST_OPERANDS).map(|number| (format!("OPERAND_{number}"), number));
    Interface {
        folder,
        constants,
        push: Push::FIELDS,
        bindings: operands.chain(other_bindings()).collect(),
        numbers: language().chain(Reach::defines("REACH")).chain(Encoding::defines("ENCODING")).collect(),
    }
}

/// The widest float type that a module computes in. All of its float arithmetic is of that type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Precision {
    Float32,
    Float64,
}

impl Precision {
    /// Both.
    pub const ALL: [Self; 2] = [Self::Float32, Self::Float64];

    /// What `glsl/common/math/real.glsl` asks for.
    pub fn define(self) -> (&'static str, u32) {
        ("FLOAT64", (self == Self::Float64).into())
    }
}
