//! Long work reaches the queue in several legs, none of which a watchdog would end.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use ash::vk;
use vkreduce_api::{Context, ModelInput, Type};

use crate::harness::model::{Sketch, lend};
use crate::harness::{Suite, context, on_a_gpu, options, options_with, reals, tap};

static SUBMITS: AtomicUsize = AtomicUsize::new(0);

fn count_submits(name: &'static str, call: &dyn Fn() -> vk::Result) -> vk::Result {
    SUBMITS.fetch_add(usize::from(name == "vkQueueSubmit"), Relaxed);
    call()
}

const SIDE: i64 = 96;
const PRODUCTS: i64 = 4;

/// Each product moves every row of its left factor on by one column.
fn rotations() -> Sketch {
    let mut sketch = Sketch::default();
    let mut rows = sketch.input(reals(Type::Float32, &[SIDE, SIDE], |index| index as f64));
    let is_one = |index: i64| (index / SIDE + 1) % SIDE == index % SIDE;
    let rotation =
        sketch.input(reals(Type::Float32, &[SIDE, SIDE], |index| u8::from(is_one(index as i64)).into()));
    for _ in 0..PRODUCTS {
        rows = sketch.op("MatMul", &[&rows, &rotation]);
    }
    sketch.output(&rows);
    sketch
}

/// How often a run of those calls vkQueueSubmit, and how often a submission does. Both must give the right result.
fn submits_on(context: &Context) -> Result<[usize; 2]> {
    let sketch = rotations();
    let model = sketch.load(context, "")?;
    let prepared = model.prepare(&lend(&model, &sketch.inputs))?;
    let source_of = |index: i64| index / SIDE * SIDE + (index % SIDE - PRODUCTS).rem_euclid(SIDE);
    let expected = reals(Type::Float32, &[SIDE, SIDE], |index| source_of(index as i64) as f64);
    let submits = |waits: bool| -> Result<usize> {
        let [rows, rotation] = [0, 1].map(|number| context.upload(sketch.inputs[number].bytes()));
        let (rows, rotation, output) = (rows?, rotation?, context.upload(&vec![0; expected.bytes().len()])?);
        let binding = prepared.bind(&[&rows, &rotation], &[&output])?;
        // The uploads go with this.
        context.run(&[])?;
        SUBMITS.store(0, Relaxed);
        if waits {
            context.run(&[&binding])?;
        } else {
            // SAFETY: the binding and its buffers outlive the wait.
            let number = unsafe { context.submit(&[&binding]) }?;
            ensure!(context.wait(number, Duration::MAX)?, "the wait ended early");
        }
        let submits = SUBMITS.load(Relaxed);
        ensure!(output.download()? == expected.bytes(), "a wrong result in {submits} legs");
        Ok(submits)
    };
    Ok([submits(true)?, submits(false)?])
}

fn only_long_work_is_cut() -> Result<()> {
    let _turn = tap::listen(count_submits)?;
    let submits_with =
        |effort: i64| submits_on(&tap::own_device(options_with(&format!("leg_effort={effort}")))?);
    let (whole, in_pairs, in_thirds) =
        (submits_with(1 << 31)?, submits_with(5 << 20)?, submits_with(SIDE.pow(3) / 3)?);
    ensure!(whole == [1; 2] && in_pairs == [2; 2], "{whole:?} and {in_pairs:?} legs");
    ensure!(in_thirds.iter().all(|&legs| legs >= 3 * PRODUCTS as usize), "{in_thirds:?} legs");
    Ok(())
}

/// With no restriction. Each has 2^42 multiply-adds, which are too many even for an H100.
fn no_dispatch_is_too_long() -> Result<()> {
    let long_head: &[i64] = &[1, 1, 1 << 18, 32];
    let cases: [(&str, &[&[i64]]); 3] = [
        ("MatMul", &[&[1 << 13, 1 << 16], &[1 << 16, 1 << 13]]),
        ("Conv", &[&[1, 16, 575, 575], &[256, 16, 64, 64]]),
        ("Attention", &[long_head; 3]),
    ];
    let is_tuned_for_nvidia =
        options().restrict.is_some_and(|restriction| restriction.contains("nvidia_tuning=1"));
    let least = if on_a_gpu() || is_tuned_for_nvidia { 2 } else { 512 };
    for (op_type, shapes) in cases {
        let stand_ins = vec![reals(Type::Float32, &[1], |_| 0.0); shapes.len()];
        let model = Sketch::single(op_type, &stand_ins, Vec::new()).load(context(), "")?;
        let inputs = model
            .inputs()
            .iter()
            .zip(shapes)
            .map(|(port, shape)| ModelInput::new(&port.name, Type::Float32, shape));
        let plan = model.prepare(&Vec::from_iter(inputs))?.explain()?;
        let count = plan.lines().find_map(|line| line.strip_prefix("dispatches: ")).context("no count")?;
        ensure!(count.parse::<u64>()? >= least, "{op_type} has {count} dispatches");
    }
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.add("legs/only_long_work_is_cut", only_long_work_is_cut);
    suite.add("legs/no_dispatch_is_too_long", no_dispatch_is_too_long);
}
