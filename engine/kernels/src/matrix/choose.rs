//! Picks a product's kernel and its tile.

use vkreduce_api::{Error, Result, Type};
use vkreduce_program::Limits;
use vkreduce_shaders::matrix::Half;

use super::problem::{COLUMNS, LEFT, Product, RIGHT, ROWS, depth_of};
use super::tile::{Kernel, Tile};
use super::tuning::{
    Forced, LOAD_COST, LOAD_LATENCY, MOST_FEW_ROWS, MOST_ROWS_BEFORE_FRAGMENTS, MOST_UNPACKING_INVOCATIONS,
    RESIDENT_WORKGROUPS, STREAMING_INVOCATIONS, SUBTOTAL_TERMS_PER_SLICE, Tuning,
};
use crate::expression::space::Space;
use crate::settings::forced_or;

/// One portion of a product, on a device.
#[derive(Clone, Copy)]
pub struct Chooser<'a> {
    pub product: &'a Product,
    pub space: &'a Space,
    pub limits: &'a Limits,
    pub forced: &'a Forced,
    /// Whether float32 terms may be rounded to float16.
    pub may_round: bool,
}

impl Chooser<'_> {
    pub fn depth(&self) -> u64 {
        self.product.depth()
    }

    pub fn extents(&self) -> Vec<u64> {
        self.product.extents(self.space)
    }

    fn sum_bytes(&self) -> u64 {
        self.product.sum_type().size() as u64
    }

    fn tuning(&self) -> Tuning {
        Tuning::of(self.limits.profile, self.sum_bytes())
    }

    /// Each factor is read along whichever of its two axes is the nearer in memory.
    pub fn is_along_depth(&self, factor: usize) -> bool {
        let (lines, depth) =
            (&self.space.axes[if factor == LEFT { ROWS } else { COLUMNS }], depth_of(self.space, factor));
        let is_packed = factor == RIGHT && self.product.loaders.packing.is_some();
        let is_a_window = factor == LEFT && self.product.window.is_some();
        is_packed
            || is_a_window
            || lines.extent == 1
            || depth.extent > 1 && depth.strides[factor].abs() < lines.strides[factor].abs()
    }

    /// What its terms would be on cooperative matrices, if the device has those.
    pub fn half(&self) -> Option<Half> {
        match (self.product.term_type, self.limits.fragment?) {
            (Type::Float16, _) => Some(Half::Float16),
            (Type::Float32, _) if self.may_round => Some(Half::Float16),
            (Type::Bfloat16, fragment) if fragment.takes_bfloat16 => Some(Half::Bfloat16),
            _ => None,
        }
    }

    fn can_run(&self, kernel: Kernel) -> bool {
        match kernel {
            Kernel::Plain | Kernel::Cooperative if self.product.loaders.need_few_rows() => false,
            Kernel::Plain => true,
            Kernel::Cooperative => self.half().is_some(),
            Kernel::FewRows => self.product.sum_type() == Type::Float32 && self.product.window.is_none(),
        }
    }

    /// The packed weights in 16 bytes, if every such piece is whole, aligned and within one group.
    pub fn terms_in_a_piece(&self) -> Option<u64> {
        let packing = self.product.loaders.packing?;
        let terms = u64::from(128 / packing.bits);
        let is_aligned = self.space.has_vectors(&self.product.work, RIGHT, depth_of(self.space, RIGHT), 16);
        (is_aligned && u64::from(packing.group_terms) >= terms && self.depth().is_multiple_of(terms))
            .then_some(terms)
    }

    /// The terms that all the slices of a tile together add up between subtotals, if it takes any.
    pub fn subtotal_terms(&self, tile: &Tile) -> Option<u64> {
        let is_float32_convolution = self.product.window.is_some() && self.product.term_type == Type::Float32;
        let terms = (SUBTOTAL_TERMS_PER_SLICE * tile.slices).next_multiple_of(tile.depth);
        (is_float32_convolution && tile.kernel == Kernel::Plain && self.depth() > terms).then_some(terms)
    }

    fn kernel(&self) -> Kernel {
        let forced = [Kernel::Plain, Kernel::Cooperative, Kernel::FewRows]
            .get((self.forced.kernel as usize).wrapping_sub(1));
        let rows = self.space.axes[ROWS].extent;
        let most_few_rows =
            if self.can_run(Kernel::Cooperative) { MOST_ROWS_BEFORE_FRAGMENTS } else { MOST_FEW_ROWS };
        let few_rows = (rows <= most_few_rows).then_some(Kernel::FewRows);
        let mut candidates =
            forced.copied().into_iter().chain(few_rows).chain([Kernel::Cooperative, Kernel::Plain]);
        candidates.find(|&kernel| self.can_run(kernel)).unwrap_or(Kernel::FewRows)
    }

    /// The time of the busiest multiprocessor, counted in multiply-adds. Its workgroups share its arithmetic, and each waits
    /// for memory once in every round.
    fn estimate(&self, tile: &Tile) -> f64 {
        let workgroups =
            tile.counts(&self.extents()).iter().product::<u64>().div_ceil(self.tuning().multiprocessors);
        let (rounds, element_bytes) =
            (self.depth().div_ceil(tile.depth), self.product.work.operands[RIGHT].dtype.size());
        let arithmetic = (tile.rows * tile.columns * tile.depth) as f64 / tile.efficiency;
        let loads = ((tile.rows + tile.columns) * tile.depth) as f64 * element_bytes as f64 * LOAD_COST;
        let busy = (workgroups * rounds) as f64 * arithmetic.max(loads);
        // One more wait is for the results' own loads and stores.
        let waiting = (workgroups.div_ceil(RESIDENT_WORKGROUPS) * (rounds + 1)) as f64 * LOAD_LATENCY;
        busy.hypot(waiting)
    }

    /// An invocation loads some pieces of the right factor in each round. The fewer columns there are, the more invocations
    /// share the terms of each.
    fn few_rows(&self) -> Tile {
        let (rows, is_along_depth) = (self.space.axes[ROWS].extent, self.is_along_depth(RIGHT));
        let in_a_piece = (16 / self.product.work.operands[RIGHT].dtype.size() as u64).clamp(4, 8);
        let (own_columns, own_terms) = match self.terms_in_a_piece() {
            Some(terms) => (4, terms),
            None if is_along_depth => (4, in_a_piece),
            None => (in_a_piece, 8),
        };
        let (rows, most_invocations) =
            (rows.next_power_of_two().min(MOST_FEW_ROWS), 1 << self.limits.workgroup_size.min(256).ilog2());
        let columns = self.space.axes[COLUMNS].extent.div_ceil(own_columns);
        let per_slice = (self.space.elements() / own_columns / rows).max(1);
        let wanted =
            (self.tuning().multiprocessors * STREAMING_INVOCATIONS).div_ceil(per_slice).next_power_of_two();
        // Neighbours read at least a burst of 128 bytes along the depth, or of 32 along the columns.
        let (least_slices, most_slices) =
            if is_along_depth { (8, most_invocations) } else { (4, most_invocations / 2) };
        let slices =
            wanted.clamp(least_slices, most_slices).min(self.depth().div_ceil(own_terms).next_power_of_two());
        let slices = forced_or(self.forced.slices, slices).next_power_of_two().min(most_invocations);
        let most_across =
            if self.terms_in_a_piece().is_some() { MOST_UNPACKING_INVOCATIONS / slices } else { columns };
        let across = forced_or(self.forced.across, columns.min(most_across))
            .next_power_of_two()
            .min(most_invocations / slices);
        let (columns, depth) = (across * own_columns, slices * own_terms);
        Tile {
            kernel: Kernel::FewRows,
            rows,
            columns,
            depth,
            own_rows: rows,
            own_columns,
            slices,
            efficiency: 1.0,
        }
    }

    pub fn tile(&self) -> Result<Tile> {
        let kernel = self.kernel();
        if kernel == Kernel::FewRows {
            return Ok(self.few_rows());
        }
        let fitting = self
            .tuning()
            .tiles
            .iter()
            .filter(|tile| tile.kernel == kernel && tile.fits(self.limits, self.sum_bytes()));
        let chosen = match self.forced.tile.checked_sub(1) {
            Some(number) => fitting.cycle().nth(number as usize % 256),
            None => fitting.min_by(|a, b| self.estimate(a).total_cmp(&self.estimate(b))),
        };
        chosen.copied().ok_or_else(|| Error::unsupported("the device has no room for a tile of a product"))
    }
}
