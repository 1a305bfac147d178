//! Plans a window for Vulkan.

use vkreduce_api::Result;
use vkreduce_program::{Dispatch, Limits};
use vkreduce_shaders::Shader;
use vkreduce_shaders::expression::Reach;
use vkreduce_shaders::window::{Constants, Form, MOST_BLOCK_TAPS, MOST_SPAN};

use super::problem::{LONGEST_VECTOR, Pattern, Window};
use super::tuning::Tuning;
use crate::expression::encode::{self, Launch, PIECE_BYTES};
use crate::expression::space::{FIRST_COORDINATE, Space};
use crate::settings::forced_or;
use crate::slide::{INPUT, Slide};

/// One portion of a window. The block's axes are the first two of its space.
struct Planner<'a> {
    window: &'a Window,
    space: Space,
    tuning: &'a Tuning,
    /// Whether axes 1 and 2 have changed places.
    rows_come_late: bool,
}

impl<'a> Planner<'a> {
    /// A block's rows should share what they can. For a window that slides that is loads, along the outermost axis that it
    /// slides along; its neighbours along the others share theirs through the cache. For lists it is their entries.
    fn new(window: &'a Window, mut space: Space, tuning: &'a Tuning) -> Self {
        let is_a_slide =
            |axis: usize| (0..window.slides.len()).any(|slide| space.axis_of_slide(slide) == Some(axis));
        let rows_come_late = space.axes.len() > 2 && is_a_slide(1) && is_a_slide(2) != window.has_lists;
        if rows_come_late {
            space.axes.swap(1, 2);
        }
        Self { window, space, tuning, rows_come_late }
    }

    /// The window's slides as they are in this portion. One that does not move has the step 0.
    fn own_slides(&self) -> impl Iterator<Item = Slide> {
        self.window.slides.iter().enumerate().map(|(number, &slide)| {
            let (axis, first) =
                (self.space.axis_of_slide(number), self.space.offsets[FIRST_COORDINATE + number]);
            Slide { axis: axis.unwrap_or(0), step: axis.map_or(0, |_| slide.step), first, ..slide }
        })
    }

    /// As the shader has them: without lists, the first two are for the block's axes, even if the window has none there.
    fn slides(&self) -> Vec<Slide> {
        if self.window.has_lists {
            return self.own_slides().collect();
        }
        let (of_the_block, others): (Vec<_>, Vec<_>) =
            self.own_slides().partition(|slide| slide.axis < 2 && slide.step > 0);
        let along = |axis: usize| {
            let (extent, input_stride) = (self.space.axes[axis].extent, self.space.axes[axis].strides[INPUT]);
            let single_tap = Slide {
                axis,
                taps: 1,
                first: 0,
                step: 1,
                dilation: 1,
                extent,
                input_stride,
                weight_stride: 0,
            };
            of_the_block.iter().copied().find(|slide| slide.axis == axis).unwrap_or(single_tap)
        };
        [along(0), along(1)].into_iter().chain(others).collect()
    }

    /// More rows share more, and leave room for fewer invocations. On an H100, a pool with a stride of 2 takes 39% longer with
    /// four rows than with one, and a depthwise convolution with a stride of 1 takes 29% longer with one than with seven.
    fn best_rows(&self, slides: &[Slide]) -> u64 {
        if self.window.has_lists {
            let gathers_halves =
                self.window.work.operands[INPUT].dtype.size() == 2 && self.space.axes[0].strides[INPUT] == 0;
            return if gathers_halves { 4 } else { 2 };
        }
        let Slide { taps, step, dilation, .. } = slides[1];
        match taps.saturating_sub(step) {
            _ if dilation > 1 => 1,
            2.. if step == 1 => 7,
            2.. => 4,
            1 if self.window.has_weights() => 2,
            _ => 1,
        }
    }

    /// The results of an invocation along axes 0 and 1.
    fn block(&self, slides: &[Slide]) -> [u64; 2] {
        let (axes, operands) = (&self.space.axes, &self.window.work.operands);
        let most_within_span = |axis: usize| {
            if self.window.has_lists { u64::MAX } else { 1 + (u64::from(MOST_SPAN) / 2) / slides[axis].step }
        };
        let in_a_piece = PIECE_BYTES / operands[0].dtype.size().max(operands[INPUT].dtype.size()) as u64;
        let columns = in_a_piece
            .min(LONGEST_VECTOR)
            .min(1 << axes[0].extent.trailing_zeros())
            .min(1 << most_within_span(0).ilog2());
        let affordable = self.space.elements() / columns / self.tuning.window_blocks.max(1);
        let rows = forced_or(self.tuning.window_rows, self.best_rows(slides))
            .min(affordable)
            .min(most_within_span(1))
            .clamp(1, axes[1].extent);
        // As few as need the same count of blocks.
        [columns, axes[1].extent.div_ceil(axes[1].extent.div_ceil(rows))]
    }

    /// `results` is how many of a block's lie along the slide, if it is one of the block's.
    fn form(&self, slide: &Slide, results: Option<u64>) -> Form {
        let reach_of_taps = (slide.taps - 1) * slide.dilation;
        let is_in_the_block = results.is_some_and(|results| {
            slide.taps <= MOST_BLOCK_TAPS.into()
                && (results - 1) * slide.step + reach_of_taps < MOST_SPAN.into()
        });
        let last =
            slide.first + ((self.space.axes[slide.axis].extent - 1) * slide.step + reach_of_taps) as i64;
        let (block_taps, rounds) = if is_in_the_block { (slide.taps, 1) } else { (1, slide.taps) };
        Form {
            axis: slide.axis as u32,
            block_taps: block_taps as u32,
            rounds: rounds as u32,
            step: slide.step as u32,
            dilation: slide.dilation as u32,
            is_padded: slide.first < 0 || last >= slide.extent as i64,
        }
    }

    /// Whether a window that slides can read each line in aligned vectors, which then lie all inside the input or all outside.
    fn lines_have_vectors(&self, slides: &[Slide], form: &Form, count: u64) -> bool {
        let (line, is_aligned) = (&slides[0], |number: i64| number % count as i64 == 0);
        let across_lines = self.space.axes[1..]
            .iter()
            .map(|axis| axis.strides[INPUT])
            .chain(slides[1..].iter().map(Slide::tap_stride));
        let start = self.space.offsets[INPUT] - line.first;
        // Half a word would need a feature.
        let fills_a_word = count * self.window.work.operands[INPUT].dtype.size() as u64 >= 4;
        count > 1
            && fills_a_word
            && line.input_stride == 1
            && form.rounds == 1
            && across_lines.chain([start, line.extent as i64]).all(is_aligned)
    }

    /// That of the list along axis 0, if every block starts where it does. A slide that is gone has the axis 0 too.
    fn pattern_of_columns(&self, columns: u64) -> Option<Pattern> {
        let axes =
            Vec::from_iter((0..self.window.patterns.len()).map(|slide| self.space.axis_of_slide(slide)));
        let slide = axes.iter().position(|&axis| axis == Some(0)).filter(|_| !axes.contains(&None))?;
        let starts = [columns, self.space.offsets[FIRST_COORDINATE + slide] as u64];
        self.window.patterns[slide]
            .filter(|_| starts.iter().all(|start| start.is_multiple_of(Pattern::LENGTH as u64)))
    }

    fn dispatch(&self, limits: &Limits) -> Result<Dispatch> {
        let (&Self { window, ref space, tuning, rows_come_late }, slides) = (self, self.slides());
        let block @ [columns, rows] = self.block(&slides);
        let results_along = |number: usize| block.get(number).copied().filter(|_| !window.has_lists);
        let forms = Vec::from_iter(
            slides.iter().enumerate().map(|(number, slide)| self.form(slide, results_along(number))),
        );
        let has_vectors = |operand: usize| match operand {
            INPUT if !window.has_lists => self.lines_have_vectors(&slides, &forms[0], columns),
            _ => space.has_vectors(&window.work, operand, &space.axes[0], columns),
        };
        let rounds = forms.iter().map(|form| form.rounds).product();
        let pattern = self.pattern_of_columns(columns);
        let mut constants = Constants {
            workgroup_size: 1 << limits.workgroup_size.min(tuning.window_workgroup.max(32) as u32).ilog2(),
            block_columns: columns as u32,
            block_rows: rows as u32,
            rows_come_late,
            combination: window.combination,
            first_of_the_expression: window.own_operands() as u32,
            rounds,
            is_rolled: rounds > if window.has_lists { tuning.window_unrolled.max(1) as u32 } else { 1 },
            lead: if has_vectors(INPUT) { slides[0].first.rem_euclid(columns as i64) as u32 } else { 0 },
            has_pattern: pattern.is_some(),
            pattern: std::array::from_fn(|column| {
                pattern.map_or(0, |pattern| pattern.distance_of(column) as u32)
            }),
            slides: slides.len() as u32,
            forms: std::array::from_fn(|number| forms.get(number).copied().unwrap_or_default()),
            on_loads: window.on_loads,
            common: Default::default(),
        };
        let sizes = block.into_iter().chain(std::iter::repeat(1));
        let mut radices =
            Vec::from_iter(space.axes.iter().zip(sizes).map(|(axis, size)| axis.extent.div_ceil(size)));
        if rows_come_late {
            radices.swap(1, 2);
        }
        let (blocks, precision) = (radices.iter().product::<u64>(), encode::precision(&window.work, limits)?);
        let of_a_slide = |slide: &Slide| {
            [slide.first, slide.extent as i64, slide.input_stride, slide.weight_stride]
                .map(|number| number as u32)
        };
        let launch = Launch {
            shader: if window.has_lists {
                Shader::ListedWindow(precision)
            } else {
                Shader::SlidingWindow(precision)
            },
            workgroups: blocks.div_ceil(constants.workgroup_size.into()),
            parameters: [blocks as u32, (space.axes[1].extent - rows) as u32]
                .into_iter()
                .chain(slides.iter().flat_map(of_a_slide))
                .collect(),
            radices,
            reaches: (0..window.work.operands.len())
                .map(|operand| if has_vectors(operand) { Reach::Along } else { Reach::Singly })
                .collect(),
        };
        encode::dispatch(&window.work, space, limits, launch, |common| {
            constants.common = common;
            constants.words()
        })
    }
}

/// Its dispatches, or why the device cannot run it.
pub fn plan(window: &Window, limits: &Limits, tuning: &Tuning) -> Result<Vec<Dispatch>> {
    let portions = window.space().portions(&window.work, limits)?;
    portions.into_iter().map(|space| Planner::new(window, space, tuning).dispatch(limits)).collect()
}
