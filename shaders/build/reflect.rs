//! Holds a family's interface, as naga reflects it, to the host's structs and constants.

use std::fmt::Debug;

use naga::{AddressSpace, Module, Scalar, TypeInner};

use crate::compile::{self, Result, THREADGROUP_SIZE};
use crate::declare::{CONSTANTS_SET, ConstantType, Interface};

fn same<T: PartialEq + Debug>(what: &str, shader: T, host: T) -> Result<()> {
    if shader == host {
        Ok(())
    } else {
        Err(format!("{what}: the shaders have {shader:?}, the host {host:?}").into())
    }
}

/// A name without the differences between GLSL's and Rust's conventions.
fn plain(name: &str) -> String {
    name.replace('_', "").to_lowercase()
}

/// Each member's name, offset and size, in the block of the one variable in `space`.
fn members(module: &Module, space: AddressSpace) -> Result<Vec<(String, usize, usize)>> {
    let variable = module.global_variables.iter().find(|(_, variable)| variable.space == space);
    let Some(TypeInner::Struct { members, .. }) =
        variable.map(|(_, variable)| &module.types[variable.ty].inner)
    else {
        return Err(format!("the shaders have no block in {space:?}").into());
    };
    let size = |member: &naga::StructMember| module.types[member.ty].inner.size(module.to_ctx()) as usize;
    Ok(members.iter().map(|m| (plain(m.name.as_deref().unwrap_or("")), m.offset as usize, size(m))).collect())
}

/// Fails with the first difference.
pub fn check(interface: &Interface) -> Result<()> {
    let spirv = compile::interface(interface)?;
    let module = naga::front::spv::parse_u8_slice(bytemuck::cast_slice(&spirv), &Default::default())?;

    let sizes: Vec<_> = module.entry_points.iter().map(|entry| entry.workgroup_size).collect();
    same("the workgroup size", sizes, vec![[THREADGROUP_SIZE, 1, 1]])?;

    let fields = interface.push.iter().map(|field| (plain(field.name), field.offset, field.bytes)).collect();
    same("the push constants", members(&module, AddressSpace::Immediate)?, fields)?;

    // A buffer's variable is named after its binding and its view.
    let view_free = |name: &str| plain(name.trim_end_matches("Words").trim_end_matches("Quads"));
    let mut declared: Vec<_> = (module.global_variables.iter())
        .filter_map(|(_, variable)| Some((variable.binding?, variable.name.as_deref()?)))
        .filter(|(place, _)| place.group != CONSTANTS_SET)
        .map(|(place, name)| (place.group, place.binding, view_free(name)))
        .collect();
    declared.sort();
    let bindings = interface.bindings.iter().map(|(name, binding)| (0, *binding, plain(name)));
    same("the bindings", declared, bindings.collect())?;

    let type_of = |ty| {
        if module.types[ty].inner == TypeInner::Scalar(Scalar::BOOL) {
            ConstantType::Bool
        } else {
            ConstantType::Uint
        }
    };
    let mut declared: Vec<_> = (module.overrides.iter())
        .filter_map(|(_, constant)| {
            Some((plain(constant.name.as_deref()?), type_of(constant.ty), u32::from(constant.id?)))
        })
        .collect();
    declared.sort_by_key(|&(.., id)| id);
    let scalars = interface.constant_ids().filter(|(_, kind, _)| !matches!(kind, ConstantType::Array(_)));
    same(
        "the specialization constants",
        declared,
        scalars.map(|(name, kind, id)| (plain(name), kind, id)).collect(),
    )
}
