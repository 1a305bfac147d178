//! A decoder of two layers, token by token: its caches, its pieces and its pipelines.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::{Context as _, Result, ensure};
use rand::SeedableRng;
use rand_pcg::Pcg64;
use vkreduce_api::{Buffer, Context, Model, ModelInput, Type};
use vkreduce_tensor::Array;

use super::plain::Plain;
use crate::harness::model::{Sketch, int, integers, lend, run};
use crate::harness::{Suite, context, logger, on_cpu, options, plugin, refused};

const LAYERS: usize = 2;
const HEADS: i64 = 4;
const KEY_HEADS: i64 = 2;
const WIDTH: i64 = 16;
const HIDDEN: i64 = HEADS * WIDTH;
const MOST_TOKENS: i64 = 3000;

fn angle(position: i64, pair: i64) -> f64 {
    position as f64 / 100f64.powf(pair as f64 / (WIDTH / 2) as f64)
}

struct Decoder {
    /// Its inputs are the tokens' vectors, a mask of the tokens so far, and each layer's past keys and values.
    sketch: Sketch,
    /// Each layer's, for its queries, keys and values.
    weights: Vec<[Plain; 3]>,
}

impl Decoder {
    /// Each layer adds the attention of three products of its input. The lengths come from the mask, as exporters have them.
    fn new() -> Self {
        let (random, mut sketch, mut weights) = (&mut Pcg64::seed_from_u64(1), Sketch::default(), Vec::new());
        let mut inputs =
            Vec::from_iter((0..2 + 2 * LAYERS).map(|_| sketch.input(integers(Type::Int64, &[], [0]))));
        let (one, as_int32) = (sketch.list(&[1]), || vec![int("to", Type::Int32 as i64)]);
        let (count, shape) = (
            sketch.with("ReduceSum", &[&inputs[1], &one], vec![int("keepdims", 0)]),
            sketch.op("Shape", &[&inputs[1]]),
        );
        let (last, total) = (sketch.op("Sub", &[&count, &one]), sketch.op("Gather", &[&shape, &one]));
        let [last, total] = [last, total].map(|wide| sketch.with("Cast", &[&wide], as_int32()));
        let [cosines, sines] = [f64::cos, f64::sin].map(|function| {
            sketch.constant(
                &Plain::new(&[MOST_TOKENS, WIDTH / 2], |index| function(angle(index[0], index[1])))
                    .array(Type::Float32),
            )
        });
        let mut presents = Vec::new();
        for layer in 0..LAYERS {
            let own = [HEADS, KEY_HEADS, KEY_HEADS]
                .map(|heads| Plain::random(random, &[HIDDEN, heads * WIDTH]).map(|value| value / 8.0));
            let [q, k, v] = own.each_ref().map(|plain| {
                let constant = sketch.constant(&plain.array(Type::Float32));
                sketch.op("MatMul", &[&inputs[0], &constant])
            });
            let all =
                [&q, &k, &v, &inputs[2 + 2 * layer], &inputs[3 + 2 * layer], &last, &total, &cosines, &sines];
            let attributes =
                vec![int("num_heads", HEADS), int("kv_num_heads", KEY_HEADS), int("do_rotary", 1)];
            let [result, keys, values] =
                sketch.several("com.microsoft.GroupQueryAttention", &all.map(String::as_str), attributes);
            inputs[0] = sketch.op("Add", &[&inputs[0], &result]);
            presents.extend([keys, values]);
            weights.push(own);
        }
        [inputs.remove(0)].iter().chain(&presents).for_each(|name| _ = sketch.output(name));
        Self { sketch, weights }
    }

    /// For all of a sequence at once.
    fn expected(&self, tokens: &Plain) -> Plain {
        let count = tokens.shape[1];
        let apart = |x: Plain| {
            Plain { shape: vec![1, count, x.shape[2] / WIDTH, WIDTH], ..x }.transposed(&[0, 2, 1, 3])
        };
        let turned = |x: Plain| {
            Plain::new(&x.shape, |index| {
                let (angle, partner) =
                    (angle(index[2], index[3] % (WIDTH / 2)), x.at_with(index, 3, index[3] ^ (WIDTH / 2)));
                x.at(index) * angle.cos()
                    + partner * angle.sin() * if index[3] < WIDTH / 2 { -1.0 } else { 1.0 }
            })
        };
        self.weights.iter().fold(tokens.clone(), |x, weights| {
            let [q, k, v] = weights.each_ref().map(|own| apart(x.times(own)));
            let products =
                turned(q).times(&turned(k).repeated_heads(HEADS / KEY_HEADS).transposed(&[0, 1, 3, 2]));
            let scores = Plain::new(&products.shape, |index| {
                if index[3] > index[2] { f64::NEG_INFINITY } else { products.at(index) / 4.0 }
            });
            let result =
                scores.softmax().times(&v.repeated_heads(HEADS / KEY_HEADS)).transposed(&[0, 2, 1, 3]);
            x.zip(&Plain { shape: x.shape.clone(), ..result }, |a, b| a + b)
        })
    }
}

fn part(tokens: &Plain, first: i64, count: i64) -> Plain {
    Plain::new(&tokens.shape_with(1, count), |index| tokens.at_with(index, 1, first + index[1]))
}

/// `count` ones, and zeros up to `length`.
fn mask(count: i64, length: i64) -> Array {
    integers(Type::Int64, &[1, length], (0..length).map(|place| (place < count).into()))
}

/// Caches that have never been written.
fn caches(room: i64) -> Vec<Array> {
    vec![Plain::new(&[1, KEY_HEADS, room, WIDTH], |_| f64::NAN).array(Type::Float32); 2 * LAYERS]
}

/// A prompt, single tokens, and a second prompt: the first token and the count of each run.
const RUNS: [(i64, i64); 5] = [(0, 5), (5, 1), (6, 1), (7, 3), (10, 1)];

fn tokens() -> Plain {
    Plain::random(&mut Pcg64::seed_from_u64(2), &[1, 11, HIDDEN])
}

/// Each run's presents are the next one's pasts.
fn a_cache_that_grows() -> Result<()> {
    let (decoder, tokens, mut pasts) = (Decoder::new(), tokens(), caches(0));
    let (model, expected) = (decoder.sketch.load(context(), "")?, decoder.expected(&tokens));
    for (first, count) in RUNS {
        let own = vec![part(&tokens, first, count).array(Type::Float32), mask(first + count, first + count)];
        pasts = run(&model, &[own, pasts].concat())?;
        part(&expected, first, count).compare(&pasts.remove(0), 1e-5).context(first)?;
        ensure!(pasts[0].shape() == [1, KEY_HEADS, first + count, WIDTH]);
    }
    Ok(())
}

/// One run, with each past and its present bound to one buffer. It gives the result, and the count of dispatches.
fn run_in_place(model: &Model, own: [Array; 2], room: i64, buffers: &[Buffer]) -> Result<(Array, u32)> {
    let inputs = [&own[..], &caches(room)].concat();
    let (prepared, result) =
        (model.prepare(&lend(model, &inputs))?, context().allocate(own[0].bytes().len() as u64)?);
    let uploaded = [context().upload(own[0].bytes())?, context().upload(own[1].bytes())?];
    let binding = prepared.bind(
        &Vec::from_iter(uploaded.iter().chain(buffers)),
        &Vec::from_iter([&result].into_iter().chain(buffers)),
    )?;
    // A binding that runs again gives the same, since it writes the same keys again.
    let dispatches = [(); 3]
        .map(|()| context().run(&[&binding]))
        .into_iter()
        .try_fold(0, |_, run| run.map(|run| run.dispatches))?;
    Ok((Array::new(Type::Float32, own[0].shape().to_vec(), result.download()?)?, dispatches))
}

/// With a padded mask, no shape ever changes.
fn a_cache_in_place(pads_the_mask: bool) -> Result<()> {
    const ROOM: i64 = 700;
    let (decoder, tokens) = (Decoder::new(), tokens());
    let (model, expected) = (decoder.sketch.load(context(), "")?, decoder.expected(&tokens));
    let buffers =
        caches(ROOM).iter().map(|cache| context().upload(cache.bytes())).collect::<Result<Vec<_>, _>>()?;
    for (first, count) in RUNS {
        let mask = mask(first + count, if pads_the_mask { ROOM } else { first + count });
        let (result, dispatches) =
            run_in_place(&model, [part(&tokens, first, count).array(Type::Float32), mask], ROOM, &buffers)?;
        part(&expected, first, count).compare(&result, 1e-5).context(first)?;
        // For each layer: the product, three rotations and updates, the attention, its merge, and the sum. No cache is copied.
        ensure!(count > 1 || dispatches as usize <= 2 + 7 * LAYERS, "{dispatches} dispatches");
    }
    Ok(())
}

/// With the same buffers for every token, most of each binding is the one before. Half way the caches move to new buffers, which
/// may have the old ones' handles.
fn the_same_buffers_for_every_token() -> Result<()> {
    const ROOM: i64 = 11;
    let (decoder, tokens, own) = (Decoder::new(), tokens(), counting()?.0);
    let (model, expected) = (decoder.sketch.load(&own, "")?, decoder.expected(&tokens));
    let upload = |all: &[Vec<u8>]| all.iter().map(|bytes| own.upload(bytes)).collect::<Result<Vec<_>, _>>();
    let mut buffers = upload(&Vec::from_iter(caches(ROOM).iter().map(|cache| cache.bytes().to_vec())))?;
    let [token, ones, result, scratch] = [(); 4].map(|()| own.allocate(1 << 20).unwrap());
    ones.write(0, mask(ROOM, ROOM).bytes())?;
    for first in 0..ROOM {
        if first == ROOM / 2 {
            let contents =
                buffers.drain(..).map(|buffer| buffer.download()).collect::<Result<Vec<_>, _>>()?;
            buffers = upload(&contents)?;
        }
        let inputs =
            [vec![part(&tokens, first, 1).array(Type::Float32), mask(first + 1, first + 1)], caches(ROOM)]
                .concat();
        token.write(0, inputs[0].bytes())?;
        let memories = |leading: &[&Buffer]| {
            leading.iter().copied().chain(&buffers).map(Buffer::host_memory).collect::<Result<Vec<_>, _>>()
        };
        let (prepared, read, written) =
            (model.prepare(&lend(&model, &inputs))?, memories(&[&token, &ones])?, memories(&[&result])?);
        // SAFETY: the buffers outlive the run.
        own.run(&[&unsafe { prepared.bind_host(&read, &written, Some(scratch.host_memory()?)) }?])?;
        let mut actual = vec![0; inputs[0].bytes().len()];
        result.read(0, &mut actual)?;
        part(&expected, first, 1)
            .compare(&Array::new(Type::Float32, vec![1, 1, HIDDEN], actual)?, 1e-5)
            .context(first)?;
    }
    Ok(())
}

fn wrong_lengths_and_memory() -> Result<()> {
    let (model, token) =
        (Decoder::new().sketch.load(context(), "")?, || part(&tokens(), 0, 1).array(Type::Float32));
    let buffers =
        caches(8).iter().map(|cache| context().upload(cache.bytes())).collect::<Result<Vec<_>, _>>()?;
    // A mask of zeros puts the token before the cache, and one of twos after it.
    for number in [0, 2] {
        let mask = integers(Type::Int64, &[1, 8], [number; 8]);
        refused(
            run_in_place(&model, [token(), mask], 8, &buffers),
            &["GroupQueryAttention", "out of range"],
        )?;
    }
    let large = Vec::from_iter((0..2 * LAYERS).map(|_| context().allocate(1 << 12).unwrap()));
    refused(run_in_place(&model, [token(), mask(9, 9)], 8, &large), &["overlaps"])?;
    let mut pasts = caches(8);
    pasts[2] = Plain::new(&[1, KEY_HEADS + 1, 8, WIDTH], |_| 0.0).array(Type::Float32);
    refused(
        run(&model, &[vec![token(), mask(3, 3)], pasts].concat()),
        &["GroupQueryAttention node that gives `v14.0`", "cannot be joined"],
    )
}

/// A context like the one under test, and how many pipelines it has created.
fn counting() -> Result<(Context, Arc<AtomicUsize>)> {
    let (count, mut options) = (Arc::new(AtomicUsize::new(0)), options());
    let counter = count.clone();
    options.log = Some(logger(move |message| {
        _ = counter.fetch_add(message.starts_with("creating a pipeline").into(), Relaxed)
    }));
    Ok((plugin().create_context(options)?, count))
}

fn no_pipeline_after_the_first_token(is_in_place: bool) -> Result<()> {
    let (context, count) = counting()?;
    let model = Decoder::new().sketch.load(&context, "")?;
    let prepare = |length: i64| {
        let (token, mask, cache) = (
            [1, 1, HIDDEN],
            [1, length],
            [1, KEY_HEADS, if is_in_place { MOST_TOKENS } else { length - 1 }, WIDTH],
        );
        let forms = [(Type::Float32, &token[..]), (Type::Int64, &mask)]
            .into_iter()
            .chain([(Type::Float32, &cache[..]); 2 * LAYERS]);
        let inputs = model
            .inputs()
            .iter()
            .zip(forms)
            .map(|(port, (dtype, shape))| ModelInput::new(&port.name, dtype, shape));
        model.prepare(&Vec::from_iter(inputs)).map(drop)
    };
    prepare(3)?;
    let warm = count.load(Relaxed);
    for length in 4..MOST_TOKENS {
        prepare(length)?;
        ensure!(count.load(Relaxed) == warm, "the length {length} needs a pipeline of its own");
    }
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.add("graphs/decoding/a_cache_that_grows", a_cache_that_grows);
    suite.add("graphs/decoding/a_cache_in_place", || a_cache_in_place(false));
    suite.add("graphs/decoding/a_cache_in_place_with_a_padded_mask", || a_cache_in_place(true));
    suite.add("graphs/decoding/the_same_buffers_for_every_token", the_same_buffers_for_every_token);
    suite.add("graphs/decoding/wrong_lengths_and_memory", wrong_lengths_and_memory);
    if !on_cpu() {
        suite.add("graphs/decoding/no_pipeline_for_a_cache_in_place", || {
            no_pipeline_after_the_first_token(true)
        });
        suite.add("graphs/decoding/no_pipeline_for_a_cache_that_grows", || {
            no_pipeline_after_the_first_token(false)
        });
    }
}
