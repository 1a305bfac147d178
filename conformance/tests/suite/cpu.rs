//! What the CPU back end promises beyond its results.

use std::ffi::c_void;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::{Result, ensure};
use rand::SeedableRng;
use rand_pcg::Pcg64;
use vkreduce_api::abi::{self, Versioned};
use vkreduce_api::{Context, HostMemory, Operator, Slot, Storage, Type};
use vkreduce_tensor::Array;

use crate::harness::process::Usage;
use crate::harness::{Case, Suite, allocations, options, plugin, random_array, refused};

fn with_threads(threads: u32) -> Result<Context> {
    let mut options = options();
    options.threads = threads;
    Ok(plugin().create_context(options)?)
}

fn case(operator: Operator, dtype: Type, shape: &[i64]) -> Case {
    Case::new(operator, random_array(&mut Pcg64::seed_from_u64(3), dtype, shape), &[1])
}

/// A host's loop, which counts its calls in `user` and runs its tasks backwards, each on a thread of its own.
unsafe extern "C" fn backwards(user: *mut c_void, count: usize, task: abi::TaskFn, data: *mut c_void) {
    // SAFETY: `user` is a counter, and the ABI lets tasks run on any thread.
    unsafe {
        (*user.cast::<AtomicUsize>()).fetch_add(1, Relaxed);
        let data = data as usize;
        std::thread::scope(|scope| {
            (0..count).rev().for_each(|index| drop(scope.spawn(move || task(data as _, index))))
        });
    }
}

/// The output, and how often the calling thread allocated. All memory has its exact size and starts `skew` bytes in.
fn execute(
    context: &Context,
    case: &Case,
    skew: usize,
    parallel: Option<&abi::Parallel>,
) -> Result<(Array, u64)> {
    let operation = context.prepare(&case.descriptor)?;
    let slots = [Slot::Input, Slot::Output, Slot::Scratch];
    let mut memory = slots.map(|slot| vec![0xff; skew + operation.bytes(slot).unwrap() as usize]);
    memory[0][skew..].copy_from_slice(case.arrays[&Slot::Input].bytes());
    let pointer = |bytes: &mut Vec<u8>| HostMemory::Pointer {
        address: bytes[skew..].as_mut_ptr(),
        bytes: (bytes.len() - skew) as u64,
    };
    // SAFETY: the memory outlives the binding.
    let allocated = unsafe {
        let binding = operation
            .bind_host(&slots.into_iter().zip(memory.iter_mut().map(pointer)).collect::<Vec<_>>())?;
        allocations::during(|| binding.execute(parallel).unwrap())?
    };
    Ok((
        Array::new(
            operation.dtype(Slot::Output)?,
            operation.shape(Slot::Output)?,
            memory[1].split_off(skew),
        )?,
        allocated,
    ))
}

fn hosts(calls: &AtomicUsize) -> abi::Parallel {
    abi::Parallel {
        run: Some(backwards),
        user: std::ptr::from_ref(calls).cast_mut().cast(),
        ..abi::Parallel::blank()
    }
}

fn any_threads_give_the_same_bits(case: &Case) -> Result<()> {
    let (alone, allocated) = execute(&with_threads(1)?, case, 0, None)?;
    ensure!(allocated == 0, "{allocated} allocations on one thread");
    case.compare(&[(Slot::Output, alone.clone())].into())?;
    let calls = AtomicUsize::new(0);
    for (threads, skew, parallel) in [(2, 0, None), (16, 1, None), (5, 4, Some(hosts(&calls)))] {
        ensure!(
            execute(&with_threads(threads)?, case, skew, parallel.as_ref())?.0 == alone,
            "other bits on {threads} threads"
        );
    }
    ensure!(calls.load(Relaxed) > 0, "the host's threads were not used");
    Ok(())
}

pub fn add(suite: &mut Suite) {
    use Operator::*;
    let shapes: [&[i64]; 5] = [&[1, 500_001], &[3001, 197], &[30_001, 17], &[1, 5003, 77], &[2, 100_001, 3]];
    for (number, operator) in [Sum, ArgMax, LogSumExp, Softmax, LayerNormalization].into_iter().enumerate() {
        for (index, shape) in shapes.into_iter().enumerate() {
            let dtype = [Type::Float32, Type::Float16, Type::Float32, Type::Float64][(number + index) % 4];
            suite.add(format!("cpu/threads/{operator}/{dtype}/{index}"), move || {
                any_threads_give_the_same_bits(&case(operator, dtype, shape))
            });
        }
    }
    // A sum that converts nothing has tiles of 32,768 elements, which are copied if the memory is skewed. A row's last
    // tile takes a rest of up to 15.
    let around_a_tile: [&[i64]; 6] =
        [&[200, 512], &[9, 10_928], &[5, 32_783], &[5, 32_784], &[3, 65_551], &[3, 43, 1100]];
    for (index, shape) in around_a_tile.into_iter().enumerate() {
        for dtype in [Type::Float32, Type::Float64, Type::Int64] {
            suite.add(format!("cpu/plain_sums/{dtype}/{index}"), move || {
                any_threads_give_the_same_bits(&case(Sum, dtype, shape))
            });
        }
    }
    suite.add("cpu/small_inputs_stay_on_the_calling_thread", || {
        let calls = AtomicUsize::new(0);
        let (_, allocated) =
            execute(&with_threads(8)?, &case(Softmax, Type::Float32, &[32, 384]), 0, Some(&hosts(&calls)))?;
        ensure!((calls.load(Relaxed), allocated) == (0, 0));
        Ok(())
    });
    suite.add_alone("cpu/threads_end_with_the_context", || {
        let (before, context) = (Usage::now()?.threads, with_threads(4)?);
        execute(&context, &case(Sum, Type::Float32, &[1000, 1000]), 0, None)?;
        ensure!(Usage::now()?.threads == before + 3);
        drop(context);
        ensure!(Usage::now()?.threads == before);
        Ok(())
    });
    suite.add("cpu/wrong_memory", || {
        let (context, mut sum) = (with_threads(1)?, case(Sum, Type::Float16, &[3, 5]));
        let (operation, output) = (context.prepare(&sum.descriptor)?, &mut [0; 6]);
        operation.execute(&[(Slot::Input, &[0; 30])], &mut [(Slot::Output, output)])?;
        refused(
            operation.execute(&[(Slot::Input, &[0; 29])], &mut [(Slot::Output, output)]),
            &["Input", "too small", "30"],
        )?;
        refused(
            operation.execute(&[(Slot::Input, &[0; 30]), (Slot::Output, output)], &mut []),
            &["Output is written"],
        )?;
        let buffer = HostMemory::Buffer { handle: 1, offset: 0, bytes: 32 };
        // SAFETY: it is refused.
        refused(unsafe { operation.bind_host(&[(Slot::Input, buffer)]) }, &["host pointer"])?;
        sum.view(Slot::Input).storage = Storage::ImageR;
        refused(context.prepare(&sum.descriptor), &["image", "Vulkan"])
    });
}
