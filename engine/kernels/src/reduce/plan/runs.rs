//! Whether a dispatch reads its input in runs, and how it covers each. `glsl/reduce/layers/runs.glsl` does the reading.

use vkreduce_shaders::reduce::{Operand, VectorForm};

use super::device::power_of_two_below;
use super::pass::Pass;
use super::work::Work;

/// As in [`vkreduce_shaders::reduce::Constants`].
pub struct Run {
    pub elements: u64,
    pub words: u64,
    pub piece_words: u64,
}

impl Run {
    const NONE: Self = Self { elements: 1, words: 0, piece_words: 1 };

    /// `form` is that of the input's vectors.
    pub fn of(work: &Work, form: VectorForm) -> Self {
        let (space, size, is_wide) =
            (work.portion.space, work.problem.element_bytes(), form == VectorForm::Wide);
        let needs_runs = space.vector.strides[Operand::Input] == 1 && (!is_wide || space.ragged.is_some());
        let could_be_runs = is_wide || space.vector.extent == 1;
        let elements = match () {
            _ if !work.problem.can_read_runs() || !work.touches(work.problem.input()) => return Self::NONE,
            _ if work.has_whole_rows() => work.order.tile_steps * space.vector.extent,
            _ if needs_runs || could_be_runs && gains_from_aligned_runs(work) => space.vector.extent,
            _ => return Self::NONE,
        };
        let bytes = elements * size;
        if is_wide {
            return Self { elements, words: bytes / 4, piece_words: (bytes / 4).min(4) };
        }
        // Single words need no shifting, but each costs as many instructions as a wider piece.
        let piece_bytes =
            if size == 4 && !space.one_run { 4 } else { power_of_two_below((bytes / 2).clamp(4, 16)) };
        let most_misalignment = piece_bytes - size;
        Self {
            elements,
            words: (bytes + most_misalignment).next_multiple_of(piece_bytes) / 4,
            piece_words: piece_bytes / 4,
        }
    }
}

/// Whether a pass that needs no runs reads in them all the same, to have all its loads in flight. That takes registers,
/// which only a light operator has to spare, and not in a loop over float32 rows.
fn gains_from_aligned_runs(work: &Work) -> bool {
    let (space, tuning, order) = (work.portion.space, work.device.tuning, &work.order);
    let (is_light, vector_bytes) =
        (work.problem.is_light(), space.vector.extent * work.problem.element_bytes());
    let gains = match work.pass {
        Pass::OneTile { segments } if segments >= tuning.aligned_run_segments => vector_bytes >= 4,
        Pass::OneTile { .. } => {
            let has_single_words = vector_bytes == 4 && space.vector.extent == 1;
            is_light
                && order.strategy.is_rows()
                && has_single_words
                && order.tile_steps >= tuning.aligned_run_steps
        }
        _ if order.strategy.is_columns() => {
            let has_narrow_vectors = space.vector.extent > 1 && (4..=8).contains(&vector_bytes);
            is_light && has_narrow_vectors
        }
        _ => {
            let is_row_of_halves = space.elements_per_step() == 8 && !space.is_scattered();
            is_light && is_row_of_halves
        }
    };
    tuning.aligned_runs != 0 && gains
}
