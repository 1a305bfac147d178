//! Quick seeded runs of the targets in conformance/fuzz: random descriptors and graphs, and real files with bytes changed.

#[path = "../../fuzz/draw.rs"]
mod draw;
#[path = "../../fuzz/graphs.rs"]
mod graphs;
#[path = "../../fuzz/targets.rs"]
mod targets;

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use vkreduce_api::{Context, Type};
use vkreduce_onnx::proto::{self, Message};
use vkreduce_tensor::files::Pending;

use crate::harness::{Skip, Suite, context, cpu, folder, on_cpu, process, reals};
use crate::properties::rounds;

fn damaged(random: &mut Pcg64, sample: &[u8]) -> Vec<u8> {
    let mut bytes = sample.to_vec();
    for _ in 0..random.random_range(1..4) {
        let at = random.random_range(0..bytes.len());
        match random.random_range(0..8) {
            0 => bytes.truncate(at + 1),
            1 => drop(bytes.splice(at..at, [*[b'9', 0xff].choose(random).unwrap(); 8])),
            2..5 => bytes[at] = bytes[at].wrapping_add(*[1, 255].choose(random).unwrap()),
            _ => bytes[at] = random.random(),
        }
    }
    bytes
}

/// The target says whether it accepted an input: some must be, and some not.
fn run(count: u64, mut attempt: impl FnMut(&mut Pcg64) -> bool) -> Result<()> {
    let (random, count) = (&mut Pcg64::seed_from_u64(8), count * rounds());
    let accepted = (0..count).filter(|_| attempt(random)).count() as u64;
    ensure!((count / 100..count).contains(&accepted), "{accepted} of {count} were accepted");
    Ok(())
}

fn tensor_files() -> Result<()> {
    let (temporary, mut samples) = (tempfile::tempdir()?, Vec::new());
    for (kind, extension) in [(0, "npy"), (1, "pb"), (3, "npz")] {
        let path = temporary.path().join(format!("x.{extension}"));
        Pending::tensor(&path, "x", &reals(Type::Float32, &[2, 3], |index| index as f64))?.commit()?;
        samples.push([vec![kind], std::fs::read(path)?].concat());
    }
    let header = br#"{"x":{"dtype":"F16","shape":[2,3],"data_offsets":[0,12]}}"#;
    samples.push([&[2][..], &(header.len() as u64).to_le_bytes(), header, &[0; 12]].concat());
    run(20_000, |random| {
        let sample = samples.choose(random).unwrap();
        targets::tensor(&damaged(random, sample))
    })
}

fn official_models() -> Result<Vec<Vec<u8>>> {
    let cases = std::fs::read_dir(folder().join("generated"))
        .map_err(|_| Skip("scripts/test generates the official cases".into()))?;
    let mut paths: Vec<PathBuf> = cases.flatten().map(|case| case.path().join("model.onnx")).collect();
    paths.sort();
    Ok(paths.iter().filter_map(|path| std::fs::read(path).ok()).collect())
}

fn models(cpu: &Context) -> Result<()> {
    let samples = official_models()?;
    run(20_000, |random| {
        let sample = samples.choose(random).unwrap();
        targets::model(cpu, &damaged(random, sample))
    })
}

/// On the device under test. Vulkan gets fewer, since nearly each needs new pipelines.
fn well_formed_models() -> Result<()> {
    let samples = graphs::samples(&folder().join("generated"))
        .map_err(|_| Skip("scripts/test generates the official cases".into()))?;
    process::cap(6, 600 * rounds() as u32)?;
    run(if on_cpu() { 30_000 } else { 300 }, |random| {
        let bytes = random.random::<[u8; 512]>();
        let model = graphs::any_model(&mut arbitrary::Unstructured::new(&bytes), &samples);
        model.is_ok_and(|model| targets::model(context(), &model))
    })
}

/// The extents that each of a model's inputs declares.
fn extents_of(graph: &mut proto::Graph) -> impl Iterator<Item = &mut [proto::Dimension]> {
    let types = graph.input.iter_mut().filter_map(|input| input.r#type.as_mut()?.tensor_type.as_mut());
    types.filter_map(|tensor| Some(&mut tensor.shape.as_mut()?.dim[..]))
}

/// A model with `huge` for one extent, for all equal extents, or for one axis of every input.
fn enlarged(model: &proto::Model, huge: i64) -> BTreeSet<Vec<u8>> {
    #[derive(Clone, Copy)]
    struct Place {
        input: usize,
        axis: usize,
        extent: Option<i64>,
    }
    let places_of = |(input, extents): (usize, &mut [proto::Dimension])| {
        Vec::from_iter(extents.iter().enumerate().map(|(axis, one)| Place {
            input,
            axis,
            extent: one.dim_value,
        }))
    };
    let mut graph = model.graph.clone().unwrap_or_default();
    let places = Vec::from_iter(extents_of(&mut graph).enumerate().flat_map(places_of));
    let groupings: [fn(Place, Place) -> bool; 3] = [
        |one, other| (one.input, one.axis) == (other.input, other.axis),
        |one, other| one.extent == other.extent,
        |one, other| one.axis == other.axis,
    ];
    let mut models = BTreeSet::new();
    for (&chosen, goes_with) in places.iter().flat_map(|place| groupings.map(|grouping| (place, grouping))) {
        let mut graph = graph.clone();
        let all = extents_of(&mut graph).flatten().zip(&places);
        all.filter(|(_, place)| goes_with(chosen, **place)).for_each(|(one, _)| one.dim_value = Some(huge));
        models.insert(proto::Model { graph: Some(graph), ..model.clone() }.encode_to_vec());
    }
    models
}

/// A shape costs a file nothing. Each operator is planned or refused without time or memory in proportion to it.
fn huge_extents() -> Result<()> {
    let (models, mut seen) = (official_models()?, BTreeSet::new());
    process::cap(6, 600)?;
    for bytes in models {
        let model = proto::Model::decode(&bytes[..])?;
        let mut graph = model.graph.clone().unwrap_or_default();
        let ranks = Vec::from_iter(extents_of(&mut graph).map(|extents| extents.len()));
        let [node] = &graph.node[..] else { continue };
        if seen.insert((node.op_type.clone(), ranks)) {
            for model in enlarged(&model, 1 << 45) {
                targets::model(context(), &model);
            }
        }
    }
    ensure!(seen.len() > 200, "only {} operators and ranks were tried", seen.len());
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.add("fuzz/descriptors", || {
        run(30_000, |random| targets::descriptor(cpu(), context(), &random.random::<[u8; 256]>()))
    });
    suite.add_alone("fuzz/graphs", well_formed_models);
    suite.add_alone("fuzz/huge_extents", huge_extents);
    suite.add("fuzz/tensor_files", tensor_files);
    suite.add("fuzz/models", || models(cpu()));
}
