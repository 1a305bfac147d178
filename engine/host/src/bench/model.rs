//! `vkreduce bench MODEL.onnx`: the time of a whole run, and of each step.

use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::Serialize;
use vkreduce_api::{Binding, Buffer, Context, Model, PreparedModel};

use crate::arguments::Bench;
use crate::model::{self, Inputs};
use crate::session::Session;

/// A GPU that has been idle, as it is while a model loads, takes this long to reach its full clock.
const WARM_UP: Duration = Duration::from_millis(300);

#[derive(Serialize)]
struct Row {
    name: String,
    us: f64,
    /// The time under each `--force`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    forced_us: Vec<f64>,
}

#[derive(Serialize)]
struct Report {
    device: String,
    load_ms: f64,
    prepare_ms: f64,
    /// Where shapes depend on data: all but the last stage, by the host's clock. The other figures are of that last one.
    #[serde(skip_serializing_if = "Option::is_none")]
    earlier_stages_us: Option<f64>,
    dispatches: u32,
    /// With the tensors on the device, by its own clock.
    run_us: f64,
    /// By the host's clock: the copies of the inputs to the device, and of the outputs back.
    upload_us: f64,
    download_us: f64,
    rows: Vec<Row>,
}

/// The median of up to 31 tries, or of as many as fit a second.
fn median_us(mut attempt: impl FnMut() -> Result<Duration>) -> Result<f64> {
    attempt()?;
    let (started, mut times) = (Instant::now(), Vec::new());
    while times.len() < 3 || times.len() < 31 && started.elapsed() < Duration::from_secs(1) {
        times.push(attempt()?);
    }
    times.sort();
    Ok(times[times.len() / 2].as_secs_f64() * 1e6)
}

fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, Duration)> {
    let started = Instant::now();
    work().map(|result| (result, started.elapsed()))
}

/// A model's tensors on its device.
struct Subject<'a> {
    context: &'a Context,
    inputs: Inputs,
    buffers: Vec<Buffer>,
    outputs: Vec<Buffer>,
}

impl Subject<'_> {
    fn bind(&self, prepared: &PreparedModel) -> Result<Binding> {
        let binding = prepared.bind(&Vec::from_iter(&self.buffers), &Vec::from_iter(&self.outputs))?;
        let warming = Instant::now();
        while warming.elapsed() < WARM_UP {
            self.context.run(&[&binding])?;
        }
        Ok(binding)
    }

    fn upload(&self) -> Result<()> {
        self.buffers
            .iter()
            .zip(&self.inputs.0)
            .try_for_each(|(buffer, (_, array))| buffer.write(0, array.bytes()))?;
        // An upload may wait for the next submission.
        Ok(self.context.run(&[]).map(drop)?)
    }

    fn download_us(&self) -> Result<f64> {
        let mut results =
            self.outputs.iter().map(|output| output.download()).collect::<Result<Vec<_>, _>>()?;
        let mut download = || {
            Ok(self.outputs.iter().zip(&mut results).try_for_each(|(buffer, data)| buffer.read(0, data))?)
        };
        median_us(|| Ok(timed(&mut download)?.1))
    }
}

/// Each step's median of three tries.
fn rows_of(binding: &Binding) -> Result<Vec<Row>> {
    let tries = [binding.time_steps()?, binding.time_steps()?, binding.time_steps()?];
    let row = |(step, (_, name)): (usize, &(f64, String))| {
        let mut seconds = tries.each_ref().map(|one| one[step].0);
        seconds.sort_by(f64::total_cmp);
        Row { name: name.clone(), us: seconds[1] * 1e6, forced_us: Vec::new() }
    };
    Ok(tries[0].iter().enumerate().map(row).collect())
}

fn measure(session: &Session, path: &Path, arguments: &Bench) -> Result<Report> {
    let (context, (model, loading)) = (session.context()?, timed(|| model::load(session, path, ""))?);
    let inputs = model::sample_inputs(
        &model,
        &arguments.input,
        arguments.shape.as_ref().map_or(&[], |shape| &shape.0),
    )?;
    let buffers = inputs.upload(context)?;
    let prepare = |model: &Model, inputs: &Inputs, buffers: &[Buffer]| {
        anyhow::Ok(model.prepare_in_stages(&inputs.lent(), &Vec::from_iter(buffers))?)
    };
    let (prepared, preparing) = timed(|| prepare(&model, &inputs, &buffers))?;
    let has_stages = model.prepare(&inputs.lent()).is_err();
    let earlier_stages_us =
        has_stages.then(|| median_us(|| Ok(timed(|| prepare(&model, &inputs, &buffers))?.1))).transpose()?;
    let outputs =
        prepared.outputs().iter().map(|output| context.allocate(output.bytes())).collect::<Result<_, _>>()?;
    let subject = Subject { context, inputs, buffers, outputs };
    let binding = subject.bind(&prepared)?;
    let (dispatches, run_us) =
        (context.run(&[&binding])?.dispatches, median_us(|| Ok(context.run(&[&binding])?.device))?);
    let mut rows = rows_of(&binding)?;
    for forced in &arguments.force {
        let prepared = prepare(&model::load(session, path, forced)?, &subject.inputs, &subject.buffers)?;
        let others = rows_of(&subject.bind(&prepared)?)?;
        anyhow::ensure!(others.len() == rows.len(), "`{forced}` gives other steps, which cannot be compared");
        rows.iter_mut().zip(others).for_each(|(row, other)| row.forced_us.push(other.us));
    }
    Ok(Report {
        device: context.device()?.name,
        load_ms: loading.as_secs_f64() * 1e3,
        prepare_ms: preparing.as_secs_f64() * 1e3,
        earlier_stages_us,
        dispatches,
        run_us,
        upload_us: median_us(|| Ok(timed(|| subject.upload())?.1))?,
        download_us: subject.download_us()?,
        rows,
    })
}

pub fn bench(session: &Session, path: &Path, arguments: &Bench, out: &mut impl Write) -> Result<()> {
    let report = measure(session, path, arguments)?;
    if arguments.json {
        return Ok(writeln!(out, "{}", serde_json::to_string_pretty(&report)?)?);
    }
    let Report {
        device,
        load_ms,
        prepare_ms,
        earlier_stages_us,
        dispatches,
        run_us,
        upload_us,
        download_us,
        rows,
    } = report;
    writeln!(out, "device: {device}\n{:>10}  step, run alone", "us")?;
    for Row { name, us, forced_us } in rows {
        writeln!(
            out,
            "{us:>10.1}{}  {name}",
            forced_us.iter().map(|us| format!("{us:>8.1}")).collect::<String>()
        )?;
    }
    writeln!(
        out,
        "load {load_ms:.0} ms, prepare {prepare_ms:.0} ms, upload {upload_us:.0} us, download {download_us:.0} us"
    )?;
    let dispatches = if dispatches == 0 { String::new() } else { format!(", in {dispatches} dispatches") };
    Ok(match earlier_stages_us {
        Some(us) => {
            writeln!(out, "the earlier stages: {us:.0} us\nthe last stage: {run_us:.1} us{dispatches}")
        }
        None => writeln!(out, "a whole run: {run_us:.1} us{dispatches}"),
    }?)
}
