//! Plans a product for Vulkan.

use vkreduce_api::{Error, Result};
use vkreduce_program::{Dispatch, Limits};
use vkreduce_shaders::Shader;
use vkreduce_shaders::expression::Reach;
use vkreduce_shaders::matrix::Constants;

use super::problem::{COLUMNS, LEFT, Product, RIGHT, ROWS};
use super::tuning::{LOAD_COST, LOAD_LATENCY, RESIDENT_WORKGROUPS, Tile, Tuning};
use crate::expression::encode::{self, Launch};
use crate::expression::space::{Axis, Space};

/// How many tiles there are along each axis.
fn radices(space: &Space, tile: &Tile) -> Vec<u64> {
    let sizes = [tile.columns, tile.rows].into_iter().chain(std::iter::repeat(1));
    space.axes.iter().zip(sizes).map(|(axis, size)| axis.extent.div_ceil(size)).collect()
}

/// The time of the busiest multiprocessor, counted in multiply-adds. Its workgroups share its arithmetic, and each waits
/// for memory once for every tile of terms.
fn estimate(space: &Space, tile: &Tile, tuning: &Tuning) -> f64 {
    let workgroups = radices(space, tile).iter().product::<u64>().div_ceil(tuning.multiprocessors);
    let rounds = space.depth.extent.div_ceil(tile.depth);
    let arithmetic = (tile.rows * tile.columns * tile.depth) as f64 / tile.efficiency;
    let loads = ((tile.rows + tile.columns) * tile.depth) as f64 * LOAD_COST;
    let busy = (workgroups * rounds) as f64 * arithmetic.max(loads);
    // One more wait is for the results' own loads and stores.
    let waiting = (workgroups.div_ceil(RESIDENT_WORKGROUPS) * (rounds + 1)) as f64 * LOAD_LATENCY;
    busy.hypot(waiting)
}

fn choose_tile(
    product: &Product,
    space: &Space,
    limits: &Limits,
    forced_tile: Option<usize>,
) -> Result<Tile> {
    let term_bytes = product.sum_type().size() as u64;
    let tuning = Tuning::of(limits.profile, term_bytes);
    let fits = |tile: &&Tile| {
        tile.invocations() <= limits.workgroup_size.into()
            && tile.shared_terms() * term_bytes <= limits.shared_bytes.into()
    };
    let mut tiles = tuning.tiles.iter().filter(fits);
    let chosen = match forced_tile {
        Some(number) => tiles.nth(number),
        None => tiles.min_by(|a, b| estimate(space, a, &tuning).total_cmp(&estimate(space, b, &tuning))),
    };
    chosen.copied().ok_or_else(|| Error::unsupported("the device has no such tile for a product"))
}

fn dispatch(
    product: &Product,
    space: &Space,
    limits: &Limits,
    forced_tile: Option<usize>,
) -> Result<Dispatch> {
    let (tile, work, depth) =
        (choose_tile(product, space, limits, forced_tile)?, &product.work, &space.depth);
    let (columns, rows) = (&space.axes[COLUMNS], &space.axes[ROWS]);
    // Each factor is read along whichever of its two axes is the nearer in memory.
    let is_along_depth = |factor: usize, lines: &Axis| {
        lines.extent == 1 || depth.extent > 1 && depth.strides[factor].abs() < lines.strides[factor].abs()
    };
    let (left_along_depth, right_along_depth) = (is_along_depth(LEFT, rows), is_along_depth(RIGHT, columns));
    let reach = |operand: usize| {
        let along = match operand {
            LEFT if left_along_depth => depth,
            RIGHT if right_along_depth => depth,
            LEFT => rows,
            _ => columns,
        };
        if space.has_vectors(work, operand, along, 4) { Reach::Along } else { Reach::Singly }
    };
    let (radices, precision) = (radices(space, &tile), encode::precision(work, limits)?);
    let workgroups: u64 = radices.iter().product();
    let of_factors =
        [rows.extent as u32, depth.strides[LEFT] as u32, columns.extent as u32, depth.strides[RIGHT] as u32];
    let launch = Launch {
        shader: if product.sum_type().is_float() {
            Shader::Product(precision)
        } else {
            Shader::IntegerProduct
        },
        workgroups,
        parameters: [workgroups as u32, depth.extent as u32].into_iter().chain(of_factors).collect(),
        radices,
        reaches: (0..work.operands.len()).map(reach).collect(),
    };
    encode::dispatch(work, space, limits, launch, |common| {
        let constants = Constants {
            workgroup_size: tile.invocations() as u32,
            tile_rows: tile.rows as u32,
            tile_columns: tile.columns as u32,
            tile_depth: tile.depth as u32,
            blocks_down: tile.blocks_down as u32,
            blocks_across: tile.blocks_across as u32,
            slices: tile.slices as u32,
            ragged_depth: depth.extent % tile.depth != 0,
            ragged_columns: columns.extent % 4 != 0,
            left_along_depth,
            right_along_depth,
            on_loads: product.on_loads,
            common,
        };
        constants.words()
    })
}

/// Its dispatches, or why the device cannot run it. `forced_tile` counts those that fit the device.
pub fn plan(product: &Product, limits: &Limits, forced_tile: Option<usize>) -> Result<Vec<Dispatch>> {
    let portions = product.space().portions(&product.work, limits)?;
    portions.iter().map(|space| dispatch(product, space, limits, forced_tile)).collect()
}
