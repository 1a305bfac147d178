//! A problem with tiles, as problems without. Each has the tiles of one shape: an axis is a kept one over its tiles, and a
//! reduced one within them.

use super::Problem;
use crate::descriptor::Tiling;
use crate::reduce::axes::{Axis, operand_of};

/// Neighbouring tiles of one extent along one axis.
#[derive(Clone, Copy)]
struct Alike {
    first: u64,
    tiles: u64,
    extent: u64,
}

fn alike_tiles(tiling @ Tiling { tiles, extent, last_extent }: Tiling) -> Vec<Alike> {
    if tiling.is_even() {
        return vec![Alike { first: 0, tiles, extent: last_extent }];
    }
    vec![
        Alike { first: 0, tiles: tiles - 1, extent },
        Alike { first: tiles - 1, tiles: 1, extent: last_extent },
    ]
}

impl Problem {
    /// The problem itself, if it has no tiles. The first has the first tile.
    pub(crate) fn parts(&self) -> Vec<Self> {
        let mut parts = vec![Self { tilings: Vec::new(), ..self.clone() }];
        // From the last axis on, so that the numbers of the others still hold.
        for (axis, tiling) in self.tilings.iter().enumerate().rev() {
            let Some(tiling) = *tiling else { continue };
            let cut = |part: &Self| {
                Vec::from_iter(
                    alike_tiles(tiling).into_iter().map(|alike| part.with_tiles(axis, tiling, alike)),
                )
            };
            parts = parts.iter().flat_map(cut).collect();
        }
        parts
    }

    fn with_tiles(&self, axis: usize, tiling: Tiling, alike: Alike) -> Self {
        let mut part = self.clone();
        let mut within = Axis { extent: alike.extent, ..self.axes[axis] };
        let of_outputs = within.take_output_strides();
        // A lone tile may be given a larger extent than the axis has.
        let pitch = if tiling.tiles > 1 { tiling.extent } else { 0 };
        let over = Axis {
            extent: alike.tiles,
            reduced: false,
            strides: within.strides.times(pitch).plus(of_outputs),
        };
        for tensor in &mut part.tensors {
            tensor.offset =
                tensor.offset.wrapping_add_signed(over.strides.times(alike.first)[operand_of(tensor.slot)]);
        }
        part.axes.splice(axis..=axis, [over, within]);
        part.count = part.axes.iter().filter(|axis| axis.reduced).map(|axis| axis.extent).product();
        part
    }
}
