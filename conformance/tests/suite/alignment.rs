//! Rows and columns that fill no whole vector, at each alignment, in buffers that end with their last element.

use anyhow::{Context, Result, ensure};
use rand::SeedableRng;
use rand_pcg::Pcg64;
use vkreduce_api::{Operator, Slot, Type, View};

use crate::harness::{Case, Suite, on_cpu, random_array};

/// A shape, its reduced axes, what is forced, and what the plans of a reduction and of a normalisation must say.
type Form = (&'static str, &'static [i64], &'static [i64], &'static str, [&'static str; 2]);

const FORMS: [Form; 16] = [
    ("rows_of_3", &[301, 3], &[1], "", ["runs of 3", "staged"]),
    ("rows_of_12", &[301, 12], &[1], "slots=2", ["runs of 14", "staged"]),
    ("rows_of_13", &[301, 13], &[1], "", ["runs of 14", "staged"]),
    ("rows_of_75", &[37, 75], &[1], "", ["runs of 8", "realigned"]),
    ("rows_of_1001", &[9, 1001], &[1], "", ["runs of 8", "realigned"]),
    ("ragged_full_tile", &[9, 381], &[1], "lanes=8,steps=2,tiles=2,schedule=2", ["runs of 8", "realigned"]),
    (
        "ragged_chunks",
        &[3, 2051],
        &[1],
        "lanes=32,steps=2,tiles=2,schedule=1,merging_groups=100",
        ["last workgroup", "partial states"],
    ),
    ("ragged_windows", &[3, 5003], &[1], "lanes=8,steps=2,tiles=2,window=4096", ["...", "..."]),
    ("scattered_runs", &[21, 3, 37], &[0, 2], "", ["runs of 8", "scattered"]),
    ("columns_of_11", &[3, 700, 11], &[1], "", ["runs of 4", "columns"]),
    ("rows_of_38", &[301, 38], &[1], "tile_elements=32,run_elements=40", ["runs of 40", "stores"]),
    ("rows_of_9001", &[2, 9001], &[1], "tile_elements=32,chip_threads=1024", ["runs of 8", "realigned"]),
    (
        "reread_rows",
        &[2, 33001],
        &[1],
        "tile_elements=32,whole_tiles=12,reread_threads=512",
        ["runs of 8", "realigned"],
    ),
    ("gathered_columns", &[37, 2, 46], &[1], "slots=4,gathers=1", ["runs of 2", "runs of 2"]),
    ("columns_of_5", &[7, 5, 44], &[1], "", ["one tile", "one tile"]),
    ("wide_strips", &[1, 301, 516], &[1], "", ["across=64", "columns"]),
];

fn check(operator: Operator, dtype: Type, (_, shape, axes, force, planned): Form) -> Result<()> {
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
    let (plan, planned) = (case.prepare()?.explain()?, planned[usize::from(operator.normalizes())]);
    // A variance down long two-byte columns has pairs, where the other reductions have vectors of four.
    let paired = operator == Operator::AverageInvStdDev && planned == "runs of 4";
    let planned = if paired { "runs of 2" } else { planned };
    let exempt = on_cpu() || operator.is_arg() && axes.len() > 1;
    ensure!(exempt || plan.contains(planned), "the plan is not the one to be tested:\n{plan}");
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
            suite.add(format!("alignment/{operator}/{dtype}/{}", form.0), move || {
                check(operator, dtype, form)
            });
        }
    }
}
