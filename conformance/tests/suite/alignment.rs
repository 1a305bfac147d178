//! Rows and columns that fill no whole vector, at each alignment, in buffers that end with their last element.

use anyhow::{Context, Result};
use rand::SeedableRng;
use rand_pcg::Pcg64;
use vkreduce_api::{Operator, Slot, Type, View};

use crate::harness::choices::Choice::{self, *};
use crate::harness::choices::{Choices, Source, StorePath, Strategy};
use crate::harness::{Case, Suite, on_cpu, random_array};

#[derive(Clone, Copy)]
struct Form {
    name: &'static str,
    shape: &'static [i64],
    axes: &'static [i64],
    force: &'static str,
    /// What the plan of a reduction must have.
    of_reduction: Choice,
    /// What the plan of a normalisation must have.
    of_normalization: Choice,
}

/// Reduced over axis 1.
const fn form(
    name: &'static str,
    shape: &'static [i64],
    force: &'static str,
    [of_reduction, of_normalization]: [Choice; 2],
) -> Form {
    Form { name, shape, axes: &[1], force, of_reduction, of_normalization }
}

const REGROUPED: Choice = Stores(StorePath::Regrouped);
const COLUMNS: Choice = Choice::Strategy(Strategy::Columns);
const RAGGED: [Choice; 2] = [RunsOf(8), Stores(StorePath::Realigned)];

const FORMS: [Form; 16] = [
    form("rows_of_3", &[301, 3], "", [RunsOf(3), REGROUPED]),
    form("rows_of_12", &[301, 12], "segments=2", [RunsOf(14), REGROUPED]),
    form("rows_of_13", &[301, 13], "", [RunsOf(14), REGROUPED]),
    form("rows_of_75", &[37, 75], "", RAGGED),
    form("rows_of_1001", &[9, 1001], "", RAGGED),
    form("ragged_full_tile", &[9, 381], "lanes=8,tile_steps=2,chunk_tiles=2,join_chunks=1", RAGGED),
    form(
        "ragged_chunks",
        &[3, 2051],
        "lanes=32,tile_steps=2,chunk_tiles=2,split_chunks=1,merging_workgroups=100",
        [LastMerges, WritesPartials],
    ),
    form(
        "ragged_windows",
        &[3, 5003],
        "lanes=8,tile_steps=2,chunk_tiles=2,binding_bytes=4096",
        [ManyDispatches; 2],
    ),
    Form { axes: &[0, 2], ..form("scattered_runs", &[21, 3, 37], "", [RunsOf(8), Scattered]) },
    form("columns_of_11", &[3, 700, 11], "", [RunsOf(4), COLUMNS]),
    form("rows_of_38", &[301, 38], "tile_elements=32,run_elements=40", [RunsOf(40), IndirectStores]),
    form("rows_of_9001", &[2, 9001], "tile_elements=32,chip_workgroup=1024", RAGGED),
    form("reread_rows", &[2, 33001], "tile_elements=32,whole_tiles=12,reread_workgroup=512", RAGGED),
    form("gathered_columns", &[37, 2, 46], "segments=4,aligned_runs=1", [RunsOf(2); 2]),
    form("columns_of_5", &[7, 5, 44], "", [Reads(Source::Tile); 2]),
    form("wide_strips", &[1, 301, 516], "", [Across(64), COLUMNS]),
];

fn check(operator: Operator, dtype: Type, form: Form) -> Result<()> {
    let Form { shape, axes, force, .. } = form;
    let random = &mut Pcg64::seed_from_u64(3);
    let mut case = Case::new(operator, random_array(random, dtype, shape), axes).forced(force);
    if operator == Operator::LayerNormalization {
        for slot in [Slot::Scale, Slot::Bias] {
            case = case.with(slot, random_array(random, dtype, &shape[shape.len() - 1..]));
        }
    }
    if operator == Operator::RMSNormalization && shape[1] > 32 {
        case = case.with(Slot::Residual, random_array(random, dtype, shape));
        case.descriptor.views.insert(Slot::Sum, View::inferred(dtype));
    }
    let wanted = match if operator.normalizes() { form.of_normalization } else { form.of_reduction } {
        // A variance down long two-byte columns has pairs, where the other reductions have vectors of four.
        RunsOf(4) if operator == Operator::AverageInvStdDev => RunsOf(2),
        choice => choice,
    };
    let is_exempt = on_cpu() || operator.is_arg() && axes.len() > 1;
    if !is_exempt {
        Choices::of(&case.prepare()?)?.need(wanted)?;
    }
    for offset in [0, 1, 2, 7] {
        case.view(Slot::Input).offset = offset;
        case.descriptor
            .views
            .entry(Slot::Output)
            .or_insert(View::inferred(if operator.is_arg() { Type::Int64 } else { dtype }))
            .offset = offset * 3 % 8;
        case.check().with_context(|| format!("from the offset {offset}"))?;
    }
    Ok(())
}

pub fn add(suite: &mut Suite) {
    use Operator::*;
    for (number, operator) in
        [Sum, Max, ArgMin, AverageInvStdDev, LogSoftmax, LayerNormalization, RMSNormalization]
            .into_iter()
            .enumerate()
    {
        for (index, form) in FORMS.into_iter().enumerate() {
            let dtype = [Type::Float16, Type::Bfloat16][(number + index) % 2];
            suite.add(format!("alignment/{operator}/{dtype}/{}", form.name), move || {
                check(operator, dtype, form)
            });
        }
    }
}
