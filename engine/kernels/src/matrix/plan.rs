//! Plans a product for Vulkan.

use vkreduce_api::Result;
use vkreduce_program::{Dispatch, Limits};
use vkreduce_shaders::Shader;
use vkreduce_shaders::expression::Reach;
use vkreduce_shaders::matrix::{Constants, Half};

use super::choose::Chooser;
use super::problem::{COLUMNS, LEFT, Product, RIGHT, ROWS, depth_of};
use super::tile::{Kernel, Tile};
use super::tuning::Forced;
use crate::expression::encode::{self, Launch, radix};
use crate::expression::space::{FIRST_COORDINATE, Space};

/// All but those that the families share.
fn constants(chooser: &Chooser, tile: &Tile) -> Constants {
    let Chooser { product: Product { loaders, .. }, space, limits, .. } = *chooser;
    let fragment = limits.fragment.filter(|_| tile.kernel == Kernel::Cooperative);
    let [block_rows, block_columns, fragment_depth] =
        fragment.map_or([4, 4, 0], |one| [one.rows, one.columns, one.depth]);
    let slides = chooser.product.slides().len();
    Constants {
        workgroup_size: tile.invocations(limits) as u32,
        tile_rows: tile.rows as u32,
        tile_columns: tile.columns as u32,
        tile_depth: tile.depth as u32,
        blocks_down: tile.own_rows as u32 / block_rows,
        blocks_across: tile.own_columns as u32 / block_columns,
        slices: tile.slices as u32,
        subtotal_terms: chooser.subtotal_terms(tile).unwrap_or(0) as u32,
        fragment_rows: block_rows,
        fragment_columns: block_columns,
        fragment_depth,
        weight_bits: loaders.packing.map_or(0, |packing| packing.bits),
        group_terms: loaders.packing.map_or(0, |packing| packing.group_terms),
        packing_operands: loaders.packing_inputs() as u32,
        has_left_operand: loaders.left_operand().is_some(),
        divides_by_rms: loaders.rms_epsilon.is_some(),
        epsilon_bits: loaders.rms_epsilon.map_or(0, f32::to_bits),
        wraps_at_32_bits: !chooser.product.term_type.is_float() && chooser.product.term_type.size() <= 4,
        ragged_depth: !chooser.depth().is_multiple_of(tile.depth),
        ragged_columns: space.axes[COLUMNS].extent % 4 != 0,
        left_along_depth: tile.kernel == Kernel::FewRows || chooser.is_along_depth(LEFT),
        right_along_depth: chooser.is_along_depth(RIGHT),
        is_convolution: chooser.product.window.is_some(),
        row_axes: chooser.product.row_axes(space) as u32,
        slides: slides as u32,
        slide_axes: std::array::from_fn(|number| {
            slides.checked_sub(1 + number).and_then(|slide| space.axis_of_slide(slide)).unwrap_or(ROWS) as u32
        }),
        right_has_taps: chooser.product.right_depth_stride().is_none(),
        on_loads: loaders.on_loads,
        common: Default::default(),
    }
}

/// Whether an operand is aligned for the vectors that the kernel would read or write it in.
fn reach(chooser: &Chooser, tile: &Tile, constants: &Constants, operand: usize) -> Reach {
    let (space, own_terms) = (chooser.space, tile.depth / tile.slices);
    let is_left = operand == LEFT
        || chooser.product.loaders.left_operand().is_some_and(|input| operand == LEFT + input);
    let (along, in_few_rows) = match operand {
        RIGHT if constants.weight_bits > 0 => return Reach::Along,
        _ if is_left && chooser.terms_in_a_piece().is_some() && tile.kernel == Kernel::FewRows => {
            (depth_of(space, operand), (32 / constants.weight_bits).into())
        }
        _ if is_left && constants.left_along_depth => (depth_of(space, operand), own_terms),
        RIGHT if constants.right_along_depth => (depth_of(space, RIGHT), own_terms),
        LEFT => (&space.axes[ROWS], 0),
        _ => (&space.axes[COLUMNS], tile.own_columns),
    };
    let count = match tile.kernel {
        Kernel::Cooperative if is_left || operand == RIGHT => 8,
        Kernel::FewRows if is_left || operand == RIGHT => in_few_rows,
        _ => 4,
    };
    let would_span_taps = operand == RIGHT
        && constants.right_has_taps
        && constants.right_along_depth
        && along.extent % count != 0;
    if space.has_vectors(&chooser.product.work, operand, along, count) && !would_span_taps {
        Reach::Along
    } else {
        Reach::Singly
    }
}

/// What `takeConvolutionParameters` takes. A plain product has none.
fn convolution_parameters(chooser: &Chooser, constants: &Constants) -> Vec<u32> {
    let (space, slides) = (chooser.space, chooser.product.slides());
    let inner_rows = space.axes[ROWS..constants.row_axes as usize].iter();
    let channels = (!slides.is_empty()).then_some(depth_of(space, LEFT));
    let mut parameters = Vec::from_iter(inner_rows.chain(channels).flat_map(|axis| radix(axis.extent)));
    for (number, slide) in slides.iter().enumerate().rev() {
        // The outermost taps are what the others leave of a term.
        if number > 0 {
            parameters.extend(radix(slide.taps));
        }
        let step = space.axis_of_slide(number).map_or(0, |_| slide.step);
        let first = space.offsets[FIRST_COORDINATE + number];
        parameters.extend([
            first as u32,
            step as u32,
            slide.dilation as u32,
            slide.extent as u32,
            slide.tap_stride() as u32,
        ]);
        parameters.extend(constants.right_has_taps.then_some(slide.weight_stride as u32));
    }
    parameters
}

fn dispatch(chooser: &Chooser) -> Result<Dispatch> {
    let (Chooser { product, space, limits, .. }, tile) = (*chooser, chooser.tile()?);
    let (work, mut constants, extents) = (&product.work, constants(chooser, &tile), chooser.extents());
    // The first axis of rows counts their tiles.
    let mut radices = tile.counts(&extents);
    radices.splice(ROWS + 1..ROWS + 1, (1..constants.row_axes).map(|_| 1));
    let workgroups: u64 = radices.iter().product();
    let of_factor = |factor: usize, lines: usize| {
        vec![extents[lines] as u32, depth_of(space, factor).strides[factor] as u32]
    };
    let launch = Launch {
        shader: match tile.kernel {
            Kernel::Cooperative => Shader::CooperativeProduct(chooser.half().unwrap_or(Half::Float16)),
            Kernel::FewRows => Shader::FewRows,
            Kernel::Plain if product.sum_type().is_float() => {
                Shader::Product(encode::precision(work, limits)?)
            }
            Kernel::Plain => Shader::IntegerProduct,
        },
        workgroups,
        parameters: [
            vec![workgroups as u32, chooser.depth() as u32],
            of_factor(LEFT, ROWS),
            of_factor(RIGHT, COLUMNS),
            convolution_parameters(chooser, &constants),
        ]
        .concat(),
        radices,
        reaches: (0..work.operands.len()).map(|operand| reach(chooser, &tile, &constants, operand)).collect(),
    };
    let mut dispatch = encode::dispatch(work, space, limits, launch, |common| {
        constants.common = common;
        constants.words()
    })?;
    if tile.kernel == Kernel::Cooperative {
        dispatch.pipeline.subgroup_size = limits.subgroup_size;
    }
    Ok(dispatch)
}

/// Its dispatches, or why the device cannot run it. `may_round` lets float32 terms be rounded to float16.
pub fn plan(product: &Product, limits: &Limits, forced: &Forced, may_round: bool) -> Result<Vec<Dispatch>> {
    let space = Space { effort_of_each: product.effort_of_a_result(), ..product.space() };
    let portions = space.portions(&product.work, limits)?;
    portions.iter().map(|space| dispatch(&Chooser { product, space, limits, forced, may_round })).collect()
}
