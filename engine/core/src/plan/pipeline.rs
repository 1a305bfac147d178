//! The pipeline of a pass: its variant and its specialization constants. None of these choices changes a result.

use vkreduce_api::{Slot, Type};
use vkreduce_shaders::interface::*;
use vkreduce_shaders::{Accumulator, Needs, TexelFormat, Variant};

use super::PipelineKey;
use super::device::SHARED_SPARE;
use super::encode::{Encoder, bit};
use super::order::Strategy;
use super::region::Piece;
use super::space::positions;
use crate::problem::{Tensor, operand_of};

/// The slots that count as few.
const FEW: u64 = 256;

/// As in [`Specialization`].
struct Exchange {
    subgroup: u64,
    states: u64,
    cells: u64,
    words: u64,
}

impl Encoder<'_> {
    /// Whether each thread has a whole row, in one tile.
    fn has_whole_rows(&self) -> bool {
        self.pass.source == FROM_TILE && self.pass.order.lanes() == 1 && self.piece.space.one_run
    }

    /// Whether a pass that needs no runs reads in them all the same. NVIDIA's compiler saves registers by waiting for
    /// a few loads at a time, but it has those of runs all in flight. Loops over float32 rows would take too many.
    fn gathers(&self) -> bool {
        let (space, size) = (self.piece.space, self.problem.input().dtype.size() as u64);
        let (order, light, bytes) = (&self.pass.order, self.problem.is_light(), space.vector.extent * size);
        let pays = match (self.pass.source, order.strategy) {
            // On the H100, Average of float16 [1080, 2, 25770] over axis 1: 77%, 94%.
            (FROM_TILE, _) if self.pass.slots >= 4 => bytes >= 4,
            // sum_rows_odd: 94%, 98%.
            (FROM_TILE, Strategy::Rows) => light && size == 4 && bytes == 4 && order.steps >= 32,
            (FROM_TILE, _) => false,
            (_, Strategy::Columns) => light && space.vector.extent > 1 && (4..=8).contains(&bytes),
            _ => light && space.per_step() == 8 && space.reduced.len() == 1,
        };
        pays && self.limits.tuning.gathers != 0
    }

    /// The elements of a run, the words that cover it and the words in a piece, if the input is read in runs.
    fn run(&self, format: u32) -> Option<[u64; 3]> {
        let (input, space, wide) = (self.problem.input(), self.piece.space, format & WIDE != 0);
        let run = match space.vector.strides[INPUT as usize] {
            _ if !self.problem.has_runs() || !self.touches(input) => return None,
            _ if self.has_whole_rows() => self.pass.order.steps * space.vector.extent,
            1 if !wide || space.ragged.is_some() => space.vector.extent,
            _ if self.gathers() && (wide || space.vector.extent == 1) => space.vector.extent,
            _ => return None,
        };
        let size = input.dtype.size() as u64;
        if wide {
            return Some([run, run * size / 4, (run * size / 4).min(4)]);
        }
        // Single words need no shifting, but each costs as many instructions as a wider piece.
        let piece = if size == 4 && !space.one_run { 4 } else { 1 << (run * size / 2).clamp(4, 16).ilog2() };
        Some([run, (run * size + piece - size).next_multiple_of(piece) / 4, piece / 4])
    }

    /// STAGED or REALIGNED and its parts, if a normalisation's results should go through shared memory, where `taken` bytes are in use.
    fn stage(&self, formats: &[u32; OPERANDS], taken: u64) -> Option<(u32, u64)> {
        let (problem, order, space) = (self.problem, &self.pass.order, self.piece.space);
        let output = problem.output();
        let plain = problem.has_runs() && !problem.has_packs() && !output.is_image() && !output.lone;
        if !problem.operator.normalizes() || !plain || !self.touches(output) || !space.vector.reduced {
            return None;
        }
        let room = u64::from(self.limits.shared_bytes - SHARED_SPARE).saturating_sub(taken) / order.threads;
        let in_a_row = |operand: usize| match space.reduced[..] {
            // A vector may be all that is left of an axis inside `row`.
            [row] => {
                row.strides[operand] == space.vector.extent as i64
                    && (space.vector.extent == 1 || space.vector.strides[operand] == 1)
            }
            _ => false,
        };
        if self.has_whole_rows() {
            let dense = self
                .piece
                .kept
                .axes
                .iter()
                .filter(|axis| axis.extent > 1)
                .try_fold(problem.count as i64, |span, axis| {
                    (axis.strides[OUTPUT as usize] == span).then(|| span * axis.extent as i64)
                });
            let bytes = 4 * order.steps * space.vector.extent * self.pass.slots;
            let most = u64::from(self.limits.tuning.stage_bytes.max(1));
            let parts = if self.pass.slots > 1 { 1 } else { bytes.div_ceil(most).next_power_of_two().min(4) };
            return (in_a_row(OUTPUT as usize) && dense.is_some() && bytes / parts <= room)
                .then_some((STAGED, parts));
        }
        let written = || [Slot::Output, Slot::Sum].into_iter().filter_map(|slot| problem.tensor(slot));
        let in_rows = order.digits == [1, order.lanes().next_power_of_two(), 1, 1];
        let halves = space.vector.extent == 8
            && written().all(|tensor| tensor.dtype.size() == 2 && in_a_row(operand_of(tensor.slot)));
        let unaligned = written().any(|tensor| formats[operand_of(tensor.slot)] & WIDE == 0);
        // Each part has two ends, which a few lanes take long over.
        let part_steps =
            if order.lanes() < 32 { room } else { room.min(self.limits.tuning.realign_bytes.max(16).into()) }
                / 16;
        (in_rows && halves && unaligned && part_steps > 0)
            .then(|| (REALIGNED, order.steps.div_ceil(part_steps)))
    }

    /// How the lanes of a slot reach each other.
    fn exchange(&self) -> Exchange {
        let (order, subgroup) = (&self.pass.order, u64::from(self.limits.subgroup));
        let (across, lanes, rows) = (order.digits[0], order.lanes(), order.strategy == Strategy::Rows);
        let plain = order.digits[2..] == [1, 1] && across.is_power_of_two() && lanes.is_power_of_two();
        // A row that is long enough to pay for it shares the pipeline of those with several lanes.
        let merges = lanes > 1 || rows && order.steps >= 8 && !self.has_whole_rows();
        let shuffles = plain && merges && across < subgroup && order.threads >= subgroup;
        let cells = if shuffles { order.threads * across / subgroup } else { order.threads };
        let (words, mut states) =
            (self.problem.state_words_in_use(), self.pass.slots * self.piece.space.per_slot());
        while states > 1
            && 4 * words * states * cells
                > self.limits.tuning.exchange_bytes.min(self.limits.shared_bytes / 2).into()
        {
            states /= 2;
        }
        // Rows of any length share a pipeline, which skips shared memory where one subgroup has all the lanes.
        let done =
            lanes == 1 && !shuffles || !(rows && states == 1) && shuffles && across * lanes <= subgroup;
        let [states, cells, words] = if done { [0; 3] } else { [states, cells, words] };
        Exchange { subgroup: if shuffles { subgroup } else { 0 }, states, cells, words }
    }

    pub fn pipeline(&self, formats: [u32; OPERANDS]) -> PipelineKey {
        let (problem, pass, limits, Piece { space, kept, reduced }) =
            (self.problem, self.pass, self.limits, self.piece);
        let Exchange { subgroup, states, cells, words } = self.exchange();
        let image = |tensor: &Tensor| tensor.is_image() && self.touches(tensor);
        let (input_image, output_image) = (image(problem.input()), image(problem.output()));
        let narrow = problem.tensors.iter().any(|tensor| tensor.dtype.size() == 2);
        let plain_floats =
            problem.kernel.accumulator == Accumulator::Float32 && !input_image && !output_image;
        let needs = Needs {
            subgroups: subgroup != 0,
            storage_16bit: limits.storage_16bit && narrow && plain_floats,
            input_image,
            output_image,
        };
        let sure = pass.order.sure_steps;
        let full_steps = if pass.source == FROM_TILE && sure * pass.order.lanes() < reduced.positions() {
            sure
        } else {
            0
        };
        let [run, run_words, run_piece] =
            self.run(formats[INPUT as usize]).unwrap_or([1, 0, 1]).map(|count| count as u32);
        let (stage, stage_parts) = self.stage(&formats, 4 * words * states * cells).unwrap_or((0, 1));
        let options = problem.options
            | bit(pass.to_partials, TO_PARTIALS)
            | bit(!space.vector.reduced, VECTOR_IS_KEPT)
            | bit(space.ragged.is_some(), RAGGED)
            | bit(pass.last_merges, LAST_MERGES)
            | bit(pass.slots_adjoin && (pass.partials > 1 || pass.source == FROM_PARTIALS), SLOTS_ADJOIN)
            | stage
            | bit(pass.source == FROM_TILE && problem.is_affine() && kept.positions() <= FEW, FEW_SLOTS)
            | bit(self.overhangs(), OVERHANGS)
            | bit(
                pass.order.lanes().is_multiple_of(positions(&reduced.axes[..reduced.axes.len() - 1])),
                EVEN_STEPS,
            )
            | bit(pass.order.digits[2..] != [1, 1], INTERLEAVED)
            | bit(pass.is_merged(), MERGED)
            // An empty input has no address, and lavapipe loads from one even in a loop that no lane enters.
            | bit(limits.addresses && problem.count > 0, ADDRESSED)
            | bit(limits.native_half, NATIVE_HALF);
        let texels = output_image.then(|| match problem.output().dtype {
            Type::Float32 => TexelFormat::Rgba32f,
            Type::Float16 => TexelFormat::Rgba16f,
            _ => TexelFormat::Rgba8,
        });
        let specialization = Specialization {
            threads: pass.order.threads as u32,
            vector: space.vector.extent as u32,
            steps: pass.order.steps as u32,
            full_steps: full_steps as u32,
            slots: pass.slots as u32,
            kept_rank: kept.axes.len() as u32,
            reduced_rank: reduced.axes.len() as u32,
            source: pass.source,
            options,
            subgroup: subgroup as u32,
            shared_states: states as u32,
            shared_cells: cells as u32,
            shared_words: words as u32,
            stage_parts: stage_parts as u32,
            run,
            run_words,
            run_piece,
            formats,
        };
        PipelineKey { variant: Variant::Kernel(problem.kernel, needs), texels, specialization }
    }
}
