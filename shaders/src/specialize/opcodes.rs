//! The instructions and capabilities that the specializer knows. A shader that needs another adds it here.

use rspirv::spirv::{Capability, GlslStd450Op, Op};

use super::error::{Result, refuse};

/// What may be done with an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// Its result follows from its operands, so it may be folded, shared with an equal one, or dropped.
    Pure,
    /// The same, and each component of its result follows from the same component of each operand.
    Componentwise,
    /// Its result depends on memory or on other invocations. It may be dropped if nothing uses that.
    Observes,
    /// It always stays.
    Acts,
}

/// The class of any instruction but `OpExtInst` and those on pointers and composites.
pub fn class_of(opcode: Op) -> Result<Class> {
    use Op::*;
    Ok(match opcode {
        IAdd | ISub | IMul | UDiv | SDiv | UMod | SMod | SRem | SNegate | Not | BitwiseAnd | BitwiseOr
        | BitwiseXor | ShiftLeftLogical | ShiftRightLogical | ShiftRightArithmetic | BitCount
        | BitReverse | BitFieldUExtract | BitFieldSExtract | BitFieldInsert | FAdd | FSub | FMul | FDiv
        | FMod | FNegate | IEqual | INotEqual | ULessThan | ULessThanEqual | UGreaterThan
        | UGreaterThanEqual | SLessThan | SLessThanEqual | SGreaterThan | SGreaterThanEqual | FOrdEqual
        | FOrdNotEqual | FUnordNotEqual | FOrdLessThan | FOrdLessThanEqual | FOrdGreaterThan
        | FOrdGreaterThanEqual | IsNan | IsInf | LogicalAnd | LogicalOr | LogicalNot | LogicalEqual
        | LogicalNotEqual | Select | Bitcast | ConvertFToU | ConvertFToS | ConvertSToF | ConvertUToF
        | UConvert | SConvert | FConvert => Class::Componentwise,
        UMulExtended
        | SMulExtended
        | IAddCarry
        | ISubBorrow
        | Dot
        | ArrayLength
        | MatrixTimesScalar
        | CooperativeMatrixMulAddKHR => Class::Pure,
        ImageFetch
        | ImageRead
        | GroupNonUniformShuffle
        | GroupNonUniformShuffleXor
        | GroupNonUniformAny
        | CooperativeMatrixLoadKHR => Class::Observes,
        ImageWrite
        | CooperativeMatrixStoreKHR
        | ControlBarrier
        | MemoryBarrier
        | AtomicLoad
        | AtomicStore
        | AtomicIAdd
        | AtomicAnd
        | AtomicOr
        | AtomicExchange
        | AtomicCompareExchange
        | AtomicUMax
        | AtomicUMin => Class::Acts,
        _ => refuse!("the instruction Op{opcode:?} is not known"),
    })
}

/// The class of a function of GLSL.std.450.
pub fn class_of_function(function: GlslStd450Op) -> Result<Class> {
    use GlslStd450Op::*;
    Ok(match function {
        Round | RoundEven | Trunc | Floor | Ceil | Fract | FAbs | SAbs | FSign | SSign | Sin | Cos | Exp
        | Log | Exp2 | Log2 | Pow | Sqrt | InverseSqrt | FMin | UMin | SMin | FMax | UMax | SMax | FClamp
        | UClamp | SClamp | FMix | Fma | Ldexp | FindILsb | FindSMsb | FindUMsb => Class::Componentwise,
        PackHalf2x16 | UnpackHalf2x16 | PackDouble2x32 | UnpackDouble2x32 => Class::Pure,
        _ => refuse!("the function {function:?} of GLSL.std.450 is not known"),
    })
}

/// What a finished module uses, as far as capabilities go.
#[derive(Default)]
pub struct Usage {
    pub float64: bool,
    pub types_of_16_bits: bool,
    pub subgroup_built_ins: bool,
    pub shuffles: bool,
}

impl Usage {
    /// Whether the module still needs a capability that the stored one declares.
    pub fn needs(&self, capability: Capability) -> Result<bool> {
        Ok(match capability {
            // Only the modules for cooperative matrices have the others, and they always use them.
            Capability::Shader
            | Capability::CooperativeMatrixKHR
            | Capability::VulkanMemoryModel
            | Capability::Float16
            | Capability::BFloat16TypeKHR
            | Capability::BFloat16CooperativeMatrixKHR
            | Capability::GroupNonUniformVote => true,
            Capability::Float64 => self.float64,
            Capability::StorageBuffer16BitAccess => self.types_of_16_bits,
            Capability::GroupNonUniform => self.subgroup_built_ins || self.shuffles,
            Capability::GroupNonUniformShuffle => self.shuffles,
            _ => refuse!("the capability {capability:?} is not known"),
        })
    }
}
