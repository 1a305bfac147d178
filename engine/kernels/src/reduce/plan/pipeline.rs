//! The specialization constants of a dispatch. None of the choices here changes a result.

use vkreduce_shaders::reduce::{Accumulator, Constants, Operand, State, VectorForm};

use super::exchange::Exchange;
use super::pass::Pass;
use super::region::Portion;
use super::runs::Run;
use super::stores::Stores;
use super::table::Table;
use super::work::Work;
use crate::reduce::axes::positions;
use crate::tensor::Tensor;

pub fn constants(work: &Work, table: &Table) -> Constants {
    let Work { problem, order, pass, portion: Portion { space, kept, reduced }, device } = *work;
    let (options, limits) = (&problem.options, device.limits);
    let exchange = Exchange::of(work);
    let run = Run::of(work, table.format(Operand::Input).vector);
    let stores = Stores::of(work, table, exchange.bytes());

    let is_image = |tensor: &Tensor| tensor.is_image() && work.touches(tensor);
    let (input_image, output_image) = (is_image(problem.input()), is_image(problem.output()));
    // Other pipelines do without 16-bit storage, whether or not the device has it.
    let gains_from_16_bits = problem.accumulator() == Accumulator::Float32
        && !(input_image || output_image)
        && problem.tensors.iter().any(|tensor| tensor.dtype.size() == 2);
    let every_lane_has_sure_steps = pass.is_one_tile()
        && problem.bounds().is_none()
        && order.sure_steps * order.lanes() < reduced.positions();
    let steps_inside_outermost_axis = positions(&reduced.axes[..reduced.axes.len() - 1]);
    let only_latency_counts = pass.is_one_tile() && kept.positions() <= device.tuning.few_segments;
    let (chunks_ahead, ahead_loads) = read_ahead(work).unwrap_or_default();
    Constants {
        workgroup_size: order.workgroup_size as u32,
        vector: space.vector.extent as u32,
        tile_steps: order.tile_steps as u32,
        full_steps: if every_lane_has_sure_steps { order.sure_steps as u32 } else { 0 },
        segments: pass.segments() as u32,
        kept_rank: kept.axes.len() as u32,
        reduced_rank: reduced.axes.len() as u32,

        source: pass.source(),
        sink: work.sink(),
        stretch: work.stretch(),
        last_merges: matches!(pass, Pass::LastMerges(_) | Pass::LastGathers { .. }),
        segments_adjoin: pass.partials().is_some_and(|partials| partials.segments_adjoin),
        uses_board: pass.uses_board(),
        polls: if pass.uses_board() { device.tuning.polls as u32 } else { 0 },
        note_words: if pass.uses_board() { problem.state_words_in_use() as u32 } else { 0 },
        resident_tiles: resident_tiles(work, table.format(Operand::Input).vector) as u32,
        chunks_ahead: chunks_ahead as u32,
        ahead_loads: ahead_loads as u32,

        vector_is_kept: !space.vector.reduced,
        ragged: space.ragged.is_some(),
        overhangs: work.overhangs(),
        interleaved: order.strategy.digits().has_outer(),
        even_steps: order.lanes().is_multiple_of(steps_inside_outermost_axis),
        prefetch_affine: problem.is_affine() && only_latency_counts,

        scaled: options.scale.is_some(),
        update: options.update,
        select_last: options.select_last,
        zero_empty_rows: options.zero_empty_rows,
        first_power: options.first_power,
        long_index: options.long_index,
        wide_range: options.wide_range,
        wide_logits: options.wide_logits,
        narrow_results: options.narrow_results,
        loads_read_extra: problem.formulas.on_loads.has_operand(),
        results_read_bias: problem.formulas.on_results.has_operand(),

        native_half: limits.native_half,
        exp2_drops_nan: problem.state() == State::Exponentials && !limits.exp2_keeps_nan,
        storage_16bit: limits.storage_16bit && gains_from_16_bits,
        input_image,
        output_image,

        subgroup_size: exchange.subgroup_size as u32,
        exchange_states: exchange.states as u32,
        exchange_cells: exchange.cells as u32,
        exchange_words: exchange.words as u32,

        store_path: stores.path,
        store_turns: stores.turns as u32,

        run_elements: run.elements as u32,
        run_words: run.words as u32,
        run_piece_words: run.piece_words as u32,

        formats: table.formats,

        on_loads: problem.formulas.on_loads,
        on_results: problem.formulas.on_results,
    }
}

/// The tiles of a normalisation's chunk that stay in registers. `form` is that of the input's vectors.
fn resident_tiles(work: &Work, form: VectorForm) -> u64 {
    let (order, element_bytes) = (&work.order, work.problem.element_bytes());
    let is_read_as_words = element_bytes == 4 || form == VectorForm::Wide && !work.overhangs();
    if !(is_read_as_words && matches!(work.pass, Pass::OneChunk | Pass::OneRead { .. })) {
        return 0;
    }
    order
        .chunk_tiles
        .min(order.resident_bytes / (order.tile_steps * work.portion.space.vector.extent * element_bytes))
}

/// How many chunks ahead a waiting workgroup reads, and with how many loads a lane.
fn read_ahead(work: &Work) -> Option<(u64, u64)> {
    // What one load brings into the cache. With one for every 32 or 128 bytes, an H100 gains half as much.
    const BYTES_OF_A_LOAD: u64 = 64;
    // Each takes a register.
    const MOST_LOADS: u64 = 8;
    let (Pass::OneRead { chunks }, order, problem) = (work.pass, &work.order, work.problem) else {
        return None;
    };
    let tuning = work.device.tuning;
    let chunk_bytes = order.chunk_steps() * work.portion.space.vector.extent * problem.element_bytes();
    let chunks_ahead = tuning.ahead_bytes / chunk_bytes;
    let is_plain = order.teams() == 1
        && problem.bounds().is_none()
        && !problem.input().is_image()
        && !problem.has_packs();
    let loads = chunk_bytes.div_ceil(order.workgroup_size * BYTES_OF_A_LOAD);
    (is_plain && (1..work.segments() * chunks).contains(&chunks_ahead) && loads <= MOST_LOADS)
        .then_some((chunks_ahead, loads))
}
