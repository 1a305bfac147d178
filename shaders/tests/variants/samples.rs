//! Constants for each shader. Each number gives another mix of its choices.

use vkreduce_api::Type;
use vkreduce_shaders::expression::{self, Common, Formula, Function, Instruction, Precision, Reach};
use vkreduce_shaders::reduce::{
    Accumulator, Constants, Format, OPERANDS, Source, StorePath, Stretch, Variant, VectorForm,
};
use vkreduce_shaders::{Shader, attention, index, map, matrix, probe, scan, select, window};

/// Every third number gives one, where it is allowed.
fn formula(number: usize, is_allowed: bool) -> Formula {
    let code = [Function::Given, Function::Erf].map(|function| Instruction::leaf(function, Type::Float32, 0));
    if is_allowed && number.is_multiple_of(3) { Formula::new(&code).unwrap() } else { Formula::default() }
}

fn reduce_constants(variant: Variant, number: usize) -> Vec<u32> {
    let is_float32 = variant.accumulator() == Accumulator::Float32;
    let has_images = is_float32 && number % 4 == 3;
    let dtype = match variant.accumulator() {
        Accumulator::Float32 => Type::Float16,
        Accumulator::Float64 => Type::Float64,
        Accumulator::Integer => Type::Int16,
    };
    let format = Format {
        dtype: Some(dtype),
        along_kept: true,
        along_reduced: true,
        vector: VectorForm::Strided,
        ..Format::default()
    };
    let constants = Constants {
        workgroup_size: 64,
        vector: 8,
        tile_steps: 2,
        full_steps: 1,
        segments: 1,
        kept_rank: 2,
        reduced_rank: 1,
        source: Source::ALL[number % Source::ALL.len()],
        stretch: Stretch::ALL[number % Stretch::ALL.len()],
        zero_empty_rows: number % 2 == 1,
        last_merges: [1, 6].contains(&(number % 7)),
        uses_board: number % 7 > 3,
        polls: 5,
        note_words: variant.state_words(),
        resident_tiles: if number % 7 == 4 && variant.accumulator() == Accumulator::Float32 { 2 } else { 0 },
        ragged: number % 2 == 1,
        overhangs: number % 2 == 1,
        update: true,
        storage_16bit: number % 3 == 1,
        input_image: has_images,
        output_image: has_images,
        subgroup_size: 8,
        exchange_states: 1,
        exchange_cells: 64,
        exchange_words: 12,
        store_path: if is_float32 {
            StorePath::ALL[number % StorePath::ALL.len()]
        } else {
            StorePath::Direct
        },
        store_turns: 2,
        run_elements: 8,
        run_words: if is_float32 && number % 4 == 1 { 6 } else { 0 },
        run_piece_words: 2,
        formats: [format; OPERANDS],
        on_loads: formula(number, is_float32),
        on_results: formula(number + 1, is_float32),
        ..Constants::default()
    };
    constants.words()
}

/// A chain of a quarter of the functions, on floats and integers in turn.
fn common(shader: Shader, number: usize) -> Common {
    let dtype = match shader {
        Shader::IntegerProduct => Type::Int64,
        Shader::Map(Precision::Float64)
        | Shader::Scatter(Precision::Float64)
        | Shader::SlidingWindow(Precision::Float64)
        | Shader::ListedWindow(Precision::Float64)
        | Shader::Scan(Precision::Float64)
        | Shader::Product(Precision::Float64) => Type::Float64,
        _ => [Type::Float16, Type::Int8][number % 2],
    };
    let mut common = Common { storage_16bit: number % 3 == 1, rank: 3, operands: 4, ..Common::default() };
    common.formats.fill(expression::Format {
        dtype: Some(dtype),
        reach: [Reach::Along, Reach::Singly][number / 2 % 2],
        moves: 7,
        texel: Default::default(),
    });
    common.code[0] = Instruction::leaf(Function::Operand, dtype, 3);
    let functions = Function::ALL.iter().skip(Function::Cast as usize + number % 4).step_by(4);
    for (earlier, &function) in (0..).zip(functions) {
        common.code[usize::from(earlier) + 1] =
            Instruction { function, dtype, arguments: [earlier, 0, 0], immediate: 0 };
        common.instructions = u32::from(earlier) + 2;
    }
    common
}

fn product_constants(shader: Shader, number: usize) -> matrix::Constants {
    let (is_odd, mut common) = (number % 2 == 1, common(shader, number));
    let is_packed = number % 4 == 2 && common.formats[0].dtype == Some(Type::Float16);
    if is_packed {
        common.formats[2].dtype = Some(Type::Uint8);
    }
    let (tile_rows, slices) = if shader == Shader::FewRows { (2, 2) } else { (16, 2) };
    let is_convolution = number % 4 == 3 && shader != Shader::FewRows;
    matrix::Constants {
        workgroup_size: 32,
        tile_rows,
        tile_columns: 32,
        tile_depth: 16,
        blocks_down: 1,
        blocks_across: 2,
        slices,
        subtotal_terms: 32 * u32::from(is_convolution),
        fragment_rows: 8,
        fragment_columns: 8,
        fragment_depth: 8,
        weight_bits: if is_packed { 4 } else { 0 },
        group_terms: 32,
        packing_operands: is_packed.into(),
        has_left_operand: false,
        divides_by_rms: shader == Shader::FewRows && is_odd,
        epsilon_bits: 1e-5f32.to_bits(),
        wraps_at_32_bits: is_odd,
        ragged_depth: is_odd,
        ragged_columns: is_odd,
        left_along_depth: is_odd || shader == Shader::FewRows,
        right_along_depth: !is_odd,
        is_convolution,
        row_axes: 1 + u32::from(is_convolution),
        slides: 2 * u32::from(is_convolution),
        slide_axes: [1, 2, 0],
        right_has_taps: is_convolution,
        on_loads: [formula(number, shader != Shader::IntegerProduct), Formula::default()],
        common,
    }
}

fn window_constants(shader: Shader, number: usize) -> window::Constants {
    let form = |axis: usize| window::Form {
        axis: axis as u32 % 3,
        block_taps: 1 + u32::from(axis == 1),
        rounds: if axis == 1 { 1 } else { 2 },
        step: 2,
        dilation: 1,
        is_padded: true,
    };
    window::Constants {
        workgroup_size: 64,
        block_columns: 4,
        block_rows: 2,
        rows_come_late: number % 2 == 1,
        combination: window::Combination::ALL[number % window::Combination::ALL.len()],
        first_of_the_expression: 3,
        rounds: 2,
        is_rolled: number.is_multiple_of(3),
        lead: 0,
        has_pattern: number % 2 == 1,
        pattern: [0, 1, 1, 2, 2, 3, 3, 4],
        slides: 2,
        forms: std::array::from_fn(form),
        on_loads: Formula::default(),
        common: common(shader, number / 2 * 2),
    }
}

fn attention_constants(kernel: attention::Kernel, number: usize) -> attention::Constants {
    let (is_odd, mut common) = (number % 2 == 1, common(Shader::Attention(kernel), number / 2 * 2));
    common.operands = 7;
    common.formats[4..6].iter_mut().for_each(|format| format.dtype = Some(Type::Int64));
    common.code[0].immediate = 6;
    let is_tiled = matches!(kernel, attention::Kernel::Plain | attention::Kernel::Cooperative);
    attention::Constants {
        workgroup_size: 16,
        width: 24,
        value_width: 16,
        group: 3,
        tile_rows: if is_tiled { 16 } else { 1 },
        tile_keys: 16,
        own_rows: if kernel == attention::Kernel::Plain { 4 } else { 8 },
        across: 4,
        fragment_rows: 8,
        fragment_columns: 8,
        fragment_depth: 8,
        subgroup_size: 8,
        empty_rows: attention::EmptyRows::ALL[number % 3],
        prefetches: is_odd,
        has_window: true,
        has_lengths: true,
        lengths_are_last_keys: is_odd,
        window_follows_lengths: is_odd,
        is_split: is_odd,
        exp2_drops_nan: is_odd,
        common,
    }
}

fn select_constants(shader: Shader, number: usize) -> select::Constants {
    use select::Pass::*;
    let passes = match shader {
        Shader::TopK => [ChooseAlone, BuildPyramid, ChooseInWorkgroup, MergeRuns],
        _ => [CountInWorkgroup, CountInOutput, CountInOutput, CountInWorkgroup],
    };
    select::Constants {
        workgroup_size: 64,
        pass: passes[number % 4],
        least_wins: number % 2 == 1,
        steps: 2,
        vector: 8,
        lanes: 2,
        segments_adjoin: false,
        levels: 2,
        capacity: 128,
        samples: 16,
        most_chosen: 4,
        lengths: 3,
        mask: 2,
        common: common(shader, number),
    }
}

pub fn constants(shader: Shader, number: usize) -> Vec<u32> {
    match shader {
        Shader::Reduce(variant) => reduce_constants(variant, number),
        Shader::Map(_) => {
            let (block_rows, side_by_side) = [(1, 0), (4, 8)][number % 2];
            let common = common(shader, number);
            map::Constants {
                workgroup_size: 64,
                block_columns: 4,
                block_rows,
                blocks: 1,
                side_by_side,
                common,
            }
            .words()
        }
        Shader::Scatter(_) => index::Constants {
            workgroup_size: 64,
            combines: number.is_multiple_of(2),
            common: common(shader, number),
        }
        .words(),
        Shader::Product(_) | Shader::IntegerProduct | Shader::CooperativeProduct(_) | Shader::FewRows => {
            product_constants(shader, number).words()
        }
        Shader::SlidingWindow(_) | Shader::ListedWindow(_) => window_constants(shader, number).words(),
        Shader::Scan(_) => scan::Constants {
            workgroup_size: 64,
            lanes: 8,
            squad: 1 + 3 * (number as u32 % 2),
            subgroup_size: 8,
            tiles: 2,
            vector: 8,
            segments_adjoin: number.is_multiple_of(2),
            prefetches: true,
            pass: scan::Pass::ALL[number % 4],
            polls: 5,
            kind: scan::Kind::ALL[number % 3],
            is_exclusive: number % 2 == 1,
            is_reversed: number % 4 > 1,
            lengths: 3,
            common: common(shader, number),
        }
        .words(),
        Shader::TopK | Shader::Histogram => select_constants(shader, number).words(),
        Shader::Attention(kernel) => attention_constants(kernel, number).words(),
        Shader::Probe => {
            probe::Constants { workgroup_size: 64, quads_per_invocation: 4, copies: true }.words()
        }
    }
}
