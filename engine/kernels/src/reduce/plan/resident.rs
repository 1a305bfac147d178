//! The order for a normalisation's long row, whose chunks stay in the registers of several workgroups.

use vkreduce_shaders::reduce::Accumulator;

use super::item::Item;
use super::order::{Order, Strategy};

/// The elements of a tile. A resident tile is turned into values one at a time, and these take registers too.
const TILE_ELEMENTS: u64 = 16;

/// The lanes of a row with few chunks. One with many gets twice as many.
const LANES: u64 = 128;

impl Item<'_> {
    /// The most bytes that a lane keeps of a chunk.
    pub fn resident_bytes(&self) -> u64 {
        let (problem, tuning, is_affine) = (self.problem, self.tuning, self.is_affine_by_element());
        // On the H100, groupnorm_nc4hw4 would fall from 61% to 49%.
        let has_affine_packs = is_affine && problem.has_packs();
        let applies = self.normalizes
            && self.is_row()
            && self.results_per_segment() == 1
            && problem.accumulator() == Accumulator::Float32
            && !problem.input().is_image()
            && !has_affine_packs;
        // Ragged vectors are bound by their shifts and their stores, and gain nothing from staying.
        let has_whole_vectors = self.width > 1 && !self.ragged;
        match problem.element_bytes() {
            _ if !applies => 0,
            4 if is_affine => tuning.resident_affine_bytes,
            4 => tuning.resident_bytes,
            2 if has_whole_vectors && is_affine => tuning.resident_affine_half_bytes,
            2 if has_whole_vectors => tuning.resident_half_bytes,
            _ => 0,
        }
    }

    /// `None` if one workgroup has the row in one tile, or if its chunks cannot be resident or cannot wait for each other.
    pub fn resident_order(&self) -> Option<Order> {
        let tuning = self.tuning;
        let (tile_steps, tile_bytes) =
            (TILE_ELEMENTS / self.width, TILE_ELEMENTS * self.problem.element_bytes());
        let most_tiles = self.resident_bytes() / tile_bytes;
        let is_forced = tuning.lanes != 0 || tuning.tile_steps != 0 || tuning.chunk_tiles != 0;
        let fits_one_tile =
            self.steps <= self.most_tile_steps() * tuning.chip_workgroup.min(self.largest_workgroup);
        if most_tiles == 0 || fits_one_tile || is_forced || self.largest_workgroup < 2 * LANES {
            return None;
        }
        let tiles = self.steps.div_ceil(LANES * tile_steps);
        let least_tiles = if self.problem.element_bytes() == 2 {
            tuning.least_resident_half_tiles
        } else {
            tuning.least_resident_tiles
        };
        let has_many_chunks = tiles > 2 * tuning.resident_chunks * most_tiles;
        let lanes = if has_many_chunks { 2 * LANES } else { LANES };
        let order = Order {
            strategy: Strategy::Rows { lanes },
            workgroup_size: lanes,
            tile_steps,
            sure_steps: 0,
            chunk_tiles: (tiles / tuning.resident_chunks.max(1))
                .clamp(least_tiles.clamp(1, most_tiles), most_tiles),
            resident_bytes: self.resident_bytes(),
        };
        (order.chunks_in(self.steps) <= tuning.waiting_workgroups).then_some(order)
    }
}
