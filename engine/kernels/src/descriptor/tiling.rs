//! How a descriptor's tiles cut its axes.

use vkreduce_api::{Descriptor, Error, Result, Slot};

use super::options::has_packs;

/// Each axis whose last tile is not like its others doubles the dispatches.
const MOST_UNEVEN_AXES: usize = 4;

/// The tiles of one axis.
#[derive(Clone, Copy, Debug)]
pub struct Tiling {
    /// How many there are.
    pub tiles: u64,
    /// The extent of each but the last.
    pub extent: u64,
    pub last_extent: u64,
}

impl Tiling {
    pub fn is_even(self) -> bool {
        self.tiles <= 1 || self.last_extent == self.extent
    }
}

/// For each axis of an input of this shape. `axes` are the descriptor's, counted from the first.
pub fn tilings(descriptor: &Descriptor, shape: &[u64], axes: &[usize]) -> Result<Vec<Option<Tiling>>> {
    let (operator, mut tilings) = (descriptor.operator, vec![None; shape.len()]);
    let given_shape = descriptor.views.get(&Slot::Output).and_then(|output| output.shape.as_ref());
    for (&axis, &extent) in axes.iter().zip(descriptor.tiles.iter().flatten()) {
        let refuse =
            |fault: &str| Err(Error::invalid(format!("{operator}: the tiles of axis {axis} {fault}")));
        let extent = match u64::try_from(extent) {
            _ if tilings[axis].is_some() => return refuse("are given twice"),
            _ if has_packs(descriptor) && axis == 1 => {
                return refuse("would cut the channels of an NC4HW4 tensor");
            }
            Ok(extent @ 1..) => extent,
            _ => return refuse(&format!("have the extent {extent}: it must be at least 1")),
        };
        let (whole, given) = (shape[axis], given_shape.and_then(|shape| shape.get(axis)));
        let rounds_down = whole >= extent && given == Some(&((whole / extent) as i64));
        let tiles = if rounds_down { whole / extent } else { whole.div_ceil(extent) };
        tilings[axis] = Some(Tiling { tiles, extent, last_extent: whole - tiles.saturating_sub(1) * extent });
    }
    if tilings.iter().flatten().filter(|tiling| !tiling.is_even()).count() > MOST_UNEVEN_AXES {
        return Err(Error::unsupported(format!(
            "{operator}: at most {MOST_UNEVEN_AXES} axes may have tiles that do not divide them"
        )));
    }
    Ok(tilings)
}
