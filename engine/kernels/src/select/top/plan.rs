//! Plans a top-k for Vulkan. An invocation or a workgroup chooses for each segment, or else runs are sorted and merged.

use vkreduce_api::Result;
use vkreduce_program::{Access, BINDING_ALIGNMENT, Binding, Dispatch, Limits};
use vkreduce_shaders::Shader;
use vkreduce_shaders::select::{Constants, FAN, MOST_COUNTED, Pass, SOURCE, TARGET};

use super::problem::TopK;
use crate::expression::along::{Choices, INPUT, Plan, working};
use crate::expression::encode::radix;
use crate::expression::space::Space;
use crate::select::Tuning;
use crate::settings::forced_or;

/// Invocations in a workgroup, in the passes where they have little to do with each other.
const USUAL_WORKGROUP: u64 = 256;

/// The bytes of a list's entry, with a wide key, and of a chosen item.
const ENTRY_BYTES: u64 = 12;
const CHOSEN_BYTES: u64 = 4;

/// The ranks of a sort by counting, and a few words more.
const OTHER_SHARED_BYTES: u64 = 4 * MOST_COUNTED as u64 + 64;

/// What `main` in `top.comp` takes after k, and the workgroups.
#[derive(Clone, Copy)]
struct Sizes {
    workgroups: u64,
    /// The elements of a group or of a run, and how many of those a segment has.
    span: u64,
    count: u64,
    lowest_digit: u64,
}

#[derive(Clone, Copy)]
struct Pyramid {
    levels: u64,
    group_size: u64,
    /// Those of a segment. With a second level, they are a multiple of its fan.
    groups: u64,
}

impl Pyramid {
    fn keys(&self) -> u64 {
        self.groups + if self.levels > 1 { self.groups / u64::from(FAN) } else { 0 }
    }
}

struct Planner<'a> {
    top: &'a TopK,
    limits: &'a Limits,
    tuning: &'a Tuning,
    k: u64,
    extent: u64,
    segments: u64,
}

impl Planner<'_> {
    fn element_bytes(&self) -> u64 {
        self.top.along.work.operands[INPUT].dtype.size() as u64
    }

    fn key_bytes(&self) -> u64 {
        self.element_bytes().max(4)
    }

    fn vector(&self) -> u64 {
        (16 / self.element_bytes()).min(8)
    }

    /// The most entries of a list, which has room beside it for half as many chosen items.
    fn most_capacity(&self) -> u64 {
        let have_room =
            (u64::from(self.limits.shared_bytes) - OTHER_SHARED_BYTES) / (ENTRY_BYTES + CHOSEN_BYTES / 2);
        1 << have_room.min(forced_or(self.tuning.top_capacity, u64::MAX).max(32)).ilog2()
    }

    fn workgroup_of(&self, wanted: u64) -> u64 {
        1 << wanted.max(32).min(self.limits.workgroup_size.into()).min(self.most_capacity()).ilog2()
    }

    fn constants(&self, pass: Pass, workgroup_size: u64) -> Constants {
        Constants {
            workgroup_size: workgroup_size as u32,
            pass,
            least_wins: self.top.least_wins,
            steps: 1,
            vector: self.vector() as u32,
            lanes: 1,
            capacity: 1,
            samples: 1,
            most_chosen: 1,
            lengths: self.top.along.lengths.unwrap_or(0) as u32,
            ..Constants::default()
        }
    }

    fn dispatch(
        &self,
        portion: &Space,
        constants: Constants,
        sizes: Sizes,
        bindings: Vec<Binding>,
    ) -> Result<Dispatch> {
        let choices = Choices {
            shader: Shader::TopK,
            workgroups: sizes.workgroups,
            parameters: [
                &[self.k as u32, sizes.span as u32],
                &radix(sizes.count)[..],
                &radix(sizes.lowest_digit),
            ]
            .concat(),
            vector: self.vector(),
            bindings,
        };
        self.top
            .along
            .dispatch(portion, self.limits, choices, |common| Constants { common, ..constants }.words())
    }

    fn can_choose_alone(&self) -> bool {
        let tuning = self.tuning;
        let most_for_columns = tuning.top_alone_columns.max(self.segments.min(16 * tuning.top_alone_columns));
        let most_length =
            if self.top.along.segments_adjoin() { most_for_columns } else { tuning.top_alone_length };
        self.k <= tuning.top_alone_k.min(32) && self.extent <= most_length
    }

    fn alone(&self) -> Result<Plan> {
        // Small workgroups spread few segments over the device.
        let size = self.workgroup_of(64);
        let constants = Constants {
            most_chosen: self.k.next_power_of_two() as u32,
            ..self.constants(Pass::ChooseAlone, size)
        };
        let dispatch = |portion: &Space| {
            let sizes =
                Sizes { workgroups: portion.elements().div_ceil(size), span: 1, count: 1, lowest_digit: 1 };
            self.dispatch(portion, constants, sizes, Vec::new())
        };
        let dispatches =
            self.top.along.portions(0, self.limits)?.iter().map(dispatch).collect::<Result<_>>()?;
        Ok(Plan { dispatches, ..Plan::default() })
    }

    /// The top level is gone through twice and k groups once, and the size of a group evens those out.
    fn pyramid(&self) -> Option<Pyramid> {
        let (tuning, fan) = (self.tuning, u64::from(FAN));
        let least_size = tuning.top_group.next_power_of_two().max(2 * self.vector());
        let (ratio, segments_adjoin) = (self.extent / self.k, self.top.along.segments_adjoin());
        if self.extent < tuning.top_pyramid_length || ratio < 2 * least_size {
            return None;
        }
        let size_for = |ratio: u64| ratio.isqrt().next_power_of_two().max(least_size);
        let has_second_level = ratio / size_for(ratio) >= tuning.top_second_level && !segments_adjoin;
        // `size_for` rounds up. With a second level the ratio is halved first, which leaves fewer elements to read again.
        let (levels, group_size, multiple) =
            if has_second_level { (2, size_for(ratio / (2 * fan)), fan) } else { (1, size_for(ratio), 1) };
        Some(Pyramid {
            levels,
            group_size,
            groups: self.extent.div_ceil(group_size).next_multiple_of(multiple),
        })
    }

    fn build(&self, portion: &Space, pyramid: Pyramid, target: Binding) -> Result<Dispatch> {
        let (segments_adjoin, vector) = (self.top.along.segments_adjoin(), self.vector());
        let size = self.workgroup_of(USUAL_WORKGROUP);
        // Two lanes read a whole sector of memory.
        let lane_elements =
            self.tuning.top_lane_elements.next_power_of_two().clamp(vector, 64).min(pyramid.group_size / 2);
        let lanes =
            if segments_adjoin { 1 } else { (pyramid.group_size / lane_elements).min(size / u64::from(FAN)) };
        let constants = Constants {
            steps: (lane_elements / vector) as u32,
            lanes: lanes as u32,
            segments_adjoin,
            levels: pyramid.levels as u32,
            capacity: size as u32,
            ..self.constants(Pass::BuildPyramid, size)
        };
        let sizes = Sizes {
            workgroups: (portion.elements() * pyramid.groups).div_ceil(size / lanes),
            span: pyramid.group_size,
            count: pyramid.groups,
            lowest_digit: portion.elements(),
        };
        self.dispatch(portion, constants, sizes, vec![target])
    }

    fn choosing_constants(&self, pyramid: Option<Pyramid>) -> Constants {
        let tuning = self.tuning;
        let steps = (tuning.top_steps * 4 / self.key_bytes()).next_power_of_two().clamp(2, 16);
        let candidates = pyramid.map_or(self.extent, |pyramid| self.k * pyramid.group_size);
        let most = if self.segments >= tuning.top_many_segments {
            tuning.top_shared_workgroup
        } else {
            tuning.top_workgroup
        };
        // About 1.4 k candidates pass the bar that 2 k samples give, and 2 k that of 1.25 k.
        let samples = (self.k + self.k / 4).next_power_of_two().clamp(32, self.most_capacity());
        let size =
            self.workgroup_of(candidates.div_ceil(steps).max(samples / 2).next_power_of_two().min(most));
        Constants {
            steps: steps.max(samples / size) as u32,
            levels: pyramid.map_or(0, |pyramid| pyramid.levels as u32),
            capacity: (4 * self.k).next_power_of_two().max(size).min(self.most_capacity()) as u32,
            samples: samples as u32,
            most_chosen: if pyramid.is_some() { self.k.next_power_of_two() as u32 } else { 1 },
            ..self.constants(Pass::ChooseInWorkgroup, size)
        }
    }

    fn in_workgroups(&self) -> Result<Plan> {
        let (pyramid, mut plan) = (self.pyramid(), Plan::default());
        let (constants, segment_bytes) = (
            self.choosing_constants(pyramid),
            pyramid.map_or(0, |pyramid| pyramid.keys() * self.key_bytes()),
        );
        for portion in self.top.along.portions(segment_bytes, self.limits)? {
            let (bytes, mut bindings) = (portion.elements() * segment_bytes, Vec::new());
            if let Some(pyramid) = pyramid {
                plan.dispatches.push(self.build(
                    &portion,
                    pyramid,
                    working(TARGET, 0..bytes, Access::Write),
                )?);
                bindings.push(working(SOURCE, 0..bytes, Access::Read));
            }
            let (span, count) = pyramid.map_or((1, 1), |pyramid| (pyramid.group_size, pyramid.groups));
            let sizes = Sizes { workgroups: portion.elements(), span, count, lowest_digit: 1 };
            plan.dispatches.push(self.dispatch(&portion, constants, sizes, bindings)?);
            plan.working_bytes = plan.working_bytes.max(bytes);
        }
        Ok(plan)
    }

    /// The runs go back and forth between two halves of the working memory.
    fn in_runs(&self) -> Result<Plan> {
        let (first_span, size) = (self.most_capacity(), self.workgroup_of(USUAL_WORKGROUP));
        let spans = Vec::from_iter(std::iter::successors(Some(first_span), |&span| {
            (span < self.extent).then_some(2 * span)
        }));
        let entries = |span: u64| self.extent.div_ceil(span) * span.min(self.k);
        let segment_bytes =
            spans.iter().map(|&span| entries(span)).max().unwrap_or(0) * (self.key_bytes() + 4);
        let mut plan = Plan::default();
        for portion in self.top.along.portions(segment_bytes, self.limits)? {
            let (segments, bytes) = (portion.elements(), portion.elements() * segment_bytes);
            let half = |number: usize| {
                let start = (number % 2) as u64 * bytes.next_multiple_of(BINDING_ALIGNMENT);
                start..start + bytes
            };
            let (count, sorting_size) = (self.extent.div_ceil(first_span), self.workgroup_of(first_span / 4));
            let constants =
                Constants { capacity: first_span as u32, ..self.constants(Pass::SortRuns, sorting_size) };
            let sizes = Sizes { workgroups: segments * count, span: first_span, count, lowest_digit: 1 };
            plan.dispatches.push(self.dispatch(
                &portion,
                constants,
                sizes,
                vec![working(TARGET, half(0), Access::Write)],
            )?);
            for (number, &span) in spans.iter().enumerate() {
                let (count, ranks) = (self.extent.div_ceil(span), span.min(self.k));
                let mut bindings = vec![working(SOURCE, half(number), Access::Read)];
                bindings.extend((count > 1).then(|| working(TARGET, half(number + 1), Access::Write)));
                let pass = if count > 1 { Pass::MergeRuns } else { Pass::StoreRun };
                let sizes = Sizes {
                    workgroups: (segments * count * ranks).div_ceil(size),
                    span,
                    count,
                    lowest_digit: ranks,
                };
                plan.dispatches.push(self.dispatch(&portion, self.constants(pass, size), sizes, bindings)?);
            }
            plan.working_bytes = plan.working_bytes.max(half(usize::from(spans.len() > 1)).end);
        }
        Ok(plan)
    }
}

/// Its dispatches, or why the device cannot run it.
pub fn plan(top: &TopK, limits: &Limits, tuning: &Tuning) -> Result<Plan> {
    let (k, extent) = (top.k(), top.along.extent());
    let planner = Planner { top, limits, tuning, k, extent, segments: top.along.space().elements() };
    match () {
        _ if planner.can_choose_alone() => planner.alone(),
        _ if 2 * k <= planner.most_capacity() => planner.in_workgroups(),
        _ => planner.in_runs(),
    }
}
