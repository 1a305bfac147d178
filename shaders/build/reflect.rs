//! Holds the shaders' interface, as naga reflects it, to the host's structs and constants.

use std::fmt::Debug;

use naga::{AddressSpace, Module, TypeInner};

use crate::Result;
use crate::compile::THREADGROUP_SIZE;
use crate::interface::{ARRIVALS, DEFINES, Push, SPILL_WORDS, Specialization};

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
pub fn check(spirv: &[u32]) -> Result<()> {
    let module = naga::front::spv::parse_u8_slice(bytemuck::cast_slice(spirv), &Default::default())?;

    let sizes: Vec<_> = module.entry_points.iter().map(|entry| entry.workgroup_size).collect();
    same("the workgroup size", sizes, vec![[THREADGROUP_SIZE, 1, 1]])?;

    let fields = Push::FIELDS.iter().map(|&(name, offset, size)| (plain(name), offset, size)).collect();
    same("the push constants", members(&module, AddressSpace::Immediate)?, fields)?;
    let spill = vec![("quads".to_owned(), 0, SPILL_WORDS as usize * 4)];
    same("the uniform buffer", members(&module, AddressSpace::Uniform)?, spill)?;

    let mut bindings: Vec<_> = (module.global_variables.iter())
        .filter_map(|(_, variable)| Some((variable.binding?, variable.name.clone()?)))
        .map(|(place, name)| (place.group, place.binding, plain(name.trim_end_matches("Words"))))
        .collect();
    bindings.sort();
    let named = DEFINES.iter().take(ARRIVALS as usize + 2).filter(|(name, _)| *name != "CHANNEL");
    same("the bindings", bindings, named.map(|&(name, binding)| (0, binding, plain(name))).collect())?;

    let mut constants: Vec<_> = (module.overrides.iter())
        .filter_map(|(_, constant)| Some((usize::from(constant.id?), plain(constant.name.as_deref()?))))
        .collect();
    constants.sort();
    let words = Specialization::FIELDS.iter().flat_map(|&(name, offset, size)| {
        let word = move |index| if size == 4 { plain(name) } else { format!("{}{index}", plain(name)) };
        (0..size / 4).map(move |index| (offset / 4 + index, word(index)))
    });
    same("the specialization constants", constants, words.collect())
}
