//! `vkreduce bench`.

mod check;
mod compile;
mod layer;
mod layers;
mod limit;
mod measure;
mod model;
mod pool;
mod random;
mod spatial;
mod workload;

use std::io::Write;

use anyhow::{Context as _, Result, ensure};
use layer::Layer;
use limit::Limit;
use measure::Placed;

use rayon::prelude::*;
use serde::Serialize;
use vkreduce_api::{Context, Type};
use workload::{Workload, Workloads};

use crate::arguments::Bench;
use crate::operators::writes_each_element;
use crate::session::Session;

#[derive(Serialize)]
#[serde(untagged)]
enum Subject<'a> {
    Reduction(&'a Workload),
    Layer(&'a Layer),
}

#[derive(Serialize)]
struct Row<'a> {
    #[serde(flatten)]
    subject: Subject<'a>,
    us: f64,
    bytes: u64,
    limit_us: f64,
    normalizes: bool,
    scratch_bytes: u64,
    record_us: f64,
    /// The time under each `--force`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    forced_us: Vec<f64>,
}

#[derive(Serialize)]
struct Report<'a> {
    device: String,
    #[serde(flatten)]
    limit: Limit,
    rows: Vec<Row<'a>>,
}

pub fn bench(session: &Session, arguments: &Bench, out: &mut impl Write) -> Result<()> {
    if let Some(path) = arguments.workloads.as_deref().filter(|path| crate::arguments::is_a_model(path)) {
        ensure!(
            arguments.only.is_empty() && !arguments.compile,
            "--only and --compile are for workloads, and not for a model"
        );
        return model::bench(session, path, arguments, out);
    }
    ensure!(
        arguments.input.is_empty() && arguments.shape.is_none(),
        "--input and --shape are for a MODEL.onnx"
    );
    let Workloads { reductions, layers } = match arguments.random {
        Some(count) => {
            let mut reductions = random::workloads(count, arguments.seed);
            let names = |one: &Workload, wanted: &String| one.name == *wanted || one.class == *wanted;
            workload::keep_only(&mut reductions, &arguments.only, names)?;
            Workloads { reductions, layers: Vec::new() }
        }
        None => Workloads::read(arguments.workloads.as_deref(), &arguments.only)?,
    };
    if arguments.compile {
        ensure!(
            layers.is_empty(),
            "--compile is for reductions: `bench MODEL.onnx` shows a model's first prepare"
        );
        return compile::measure(session, &reductions, out);
    }
    let threads =
        rayon::ThreadPoolBuilder::new().num_threads(session.common.threads.map_or(0, usize::from)).build()?;
    let context = session.context()?;
    let mut report = threads.install(|| measure_all(context, &reductions, &arguments.force))?;
    let forces = [""].into_iter().chain(arguments.force.iter().map(String::as_str));
    let settings: Vec<_> = forces.map(|forced| crate::model::options(session, forced)).collect();
    for (layer, figures) in
        layers.iter().zip(threads.install(|| layers::measure(context, &layers, &settings))?)
    {
        let layers::Figures { time, bytes, scratch_bytes } = figures[0];
        report.rows.push(Row {
            subject: Subject::Layer(layer),
            us: time.device,
            bytes,
            limit_us: report.limit.microseconds(bytes, layer.is_a_scan()),
            normalizes: layer.is_a_scan(),
            scratch_bytes,
            record_us: time.record,
            forced_us: figures[1..].iter().map(|forced| forced.time.device).collect(),
        });
    }
    if arguments.json {
        Ok(writeln!(out, "{}", serde_json::to_string_pretty(&report)?)?)
    } else {
        print(&report, &arguments.force, out)
    }
}

fn measure_all<'a>(context: &Context, workloads: &'a [Workload], forces: &[String]) -> Result<Report<'a>> {
    // Pipelines are created and the oracle runs on all cores, before anything is timed.
    let place = |workload: &Workload| {
        let placed = Placed::new(context, workload)?;
        placed.check_room(context)?;
        forces
            .par_iter()
            .try_for_each(|force| context.prepare_forced(&placed.descriptor, force).map(drop))?;
        anyhow::Ok(placed)
    };
    let placed: Vec<Placed> = workloads
        .par_iter()
        .map(|workload| place(workload).context(workload.name.clone()))
        .collect::<Result<_>>()?;
    let largest = |dtype: Type, of: fn(&Placed) -> u64| {
        placed.iter().filter(|placed| placed.dtype() == dtype).map(of).max()
    };
    let pools = Type::ALL
        .iter()
        .filter_map(|&dtype| Some(pool::random(dtype, largest(dtype, |placed| placed.stride)?)));
    let pools = pools.collect::<Result<Vec<_>>>()?;
    let sample = |placed: &Placed| {
        pools.iter().find(|pool| pool.dtype() == placed.dtype()).map(|pool| placed.sample(pool))
    };
    let samples = placed.par_iter().with_max_len(1).filter_map(sample).collect::<Result<Vec<_>>>()?;
    let (limit, mut rows) = (Limit::measure(context)?, Vec::new());
    for data in pools {
        let dtype = data.dtype();
        let pool = pool::repeated(
            context,
            &data,
            largest(dtype, |placed| placed.stride * placed.copies).unwrap_or(0),
        )?;
        drop(data);
        for (index, (placed, sample)) in
            placed.iter().zip(&samples).enumerate().filter(|(_, (placed, _))| placed.dtype() == dtype)
        {
            let (workload, outputs) = (&workloads[index], placed.allocate_outputs(context)?);
            let measure = |force: &str| {
                placed
                    .measure(context, &pool, sample, &outputs, force)
                    .context(format!("{} {force}", workload.name))
            };
            let (time, normalizes) = (measure("")?, writes_each_element(placed.descriptor.operator));
            let row = Row {
                subject: Subject::Reduction(workload),
                us: time.device,
                bytes: placed.bytes,
                limit_us: limit.microseconds(placed.bytes, normalizes),
                normalizes,
                scratch_bytes: placed.scratch_bytes,
                record_us: time.record,
                forced_us: forces.iter().map(|force| Ok(measure(force)?.device)).collect::<Result<_>>()?,
            };
            rows.push((index, row));
        }
    }
    rows.sort_by_key(|(index, _)| *index);
    Ok(Report { device: context.device()?.name, limit, rows: rows.into_iter().map(|(_, row)| row).collect() })
}

fn print(Report { device, limit, rows }: &Report, forces: &[String], out: &mut impl Write) -> Result<()> {
    writeln!(
        out,
        "{device}: read {:.0} GB/s, copy {:.0} GB/s, empty dispatch {:.2} us",
        limit.read_gbps, limit.copy_gbps, limit.empty_us
    )?;
    forces.iter().enumerate().try_for_each(|(index, force)| writeln!(out, "#{}: {force}", index + 1))?;
    let forced: String = (1..=forces.len()).map(|index| format!("{:>4}", format!("#{index}"))).collect();
    writeln!(out, "{:<26}{:>10}{:>8}{:>7}{forced}", "workload", "us", "GB/s", "limit")?;
    for row in rows {
        let share = |us: f64| 100.0 * row.limit_us / us;
        let forced: String = row.forced_us.iter().map(|&us| format!("{:>4.0}", share(us))).collect();
        let (name, what) = match row.subject {
            Subject::Reduction(Workload { name, class, op, dtype, shape, axes, .. }) if class == "random" => {
                (name, format!("  {op} {dtype} {shape:?} over {:?}", axes.as_deref().unwrap_or_default()))
            }
            Subject::Reduction(Workload { name, .. }) | Subject::Layer(Layer { name, .. }) => {
                (name, String::new())
            }
        };
        writeln!(
            out,
            "{name:<26}{:>10.1}{:>8.0}{:>6.0}%{forced}{what}",
            row.us,
            row.bytes as f64 / row.us / 1e3,
            share(row.us)
        )?;
    }
    let mut shares: Vec<f64> = rows.iter().map(|row| 100.0 * row.limit_us / row.us).collect();
    shares.sort_by(f64::total_cmp);
    if let Some(least) = shares.first() {
        let mean = (shares.iter().map(|share| share.ln()).sum::<f64>() / shares.len() as f64).exp();
        writeln!(
            out,
            "share of the limit: geometric mean {mean:.0}%, median {:.0}%, least {least:.0}%",
            shares[shares.len() / 2]
        )?;
    }
    Ok(())
}
