//! Indexing past 2^32 elements and past 4 GiB. The tensor is zeros but for a few marks.

use anyhow::{Result, ensure};
use vkreduce_api::{Buffer, Descriptor, DeviceKind, Operator, Slot, Type, View};
use vkreduce_tensor::Number;

use crate::harness::{Skip, Suite, context};

const ROW: i64 = 1 << 14;
const ROWS: i64 = (1 << 18) + 40;

/// Indices and values. The largest is past 2^32, where a 32-bit index would find the first.
const MARKS: [(i64, f64); 3] = [(77, 2.0), ((1 << 31) + 5, 3.0), ((1 << 32) + 3 * ROW + 77, 9.0)];

fn element(buffer: &Buffer, dtype: Type, index: i64) -> Result<f64> {
    let mut bytes = vec![0; dtype.size()];
    buffer.read(index as u64 * dtype.size() as u64, &mut bytes)?;
    Ok(Number::read(dtype, &bytes).real())
}

fn check(dtype: Type) -> Result<()> {
    let (device, bytes) = (context().device()?, (ROWS * ROW) as u64 * dtype.size() as u64);
    let roomy = device.kind == DeviceKind::Cpu || device.kind == DeviceKind::Gpu && device.memory > 3 * bytes;
    ensure!(roomy, Skip(format!("it needs the CPU, or a GPU of {} GiB", (3 * bytes) >> 30)));
    let fits = device.largest_buffer == 0 || bytes <= device.largest_buffer;
    ensure!(
        fits,
        Skip(format!("it needs a buffer of {bytes} bytes, and the most is {}", device.largest_buffer))
    );
    let input = context().allocate(bytes)?;
    // The CPU's new pages are zeros, and take no memory until they are written.
    if device.kind == DeviceKind::Gpu {
        let zeros = vec![0; 40 * ROW as usize * 64];
        (0..bytes)
            .step_by(zeros.len())
            .try_for_each(|at| input.write(at, &zeros[..zeros.len().min((bytes - at) as usize)]))?;
    }
    for (index, value) in MARKS {
        let mut mark = Vec::new();
        Number::Real(value).write(dtype, &mut mark);
        input.write(index as u64 * dtype.size() as u64, &mark)?;
    }
    let (last, row) = (MARKS[2].0, MARKS[2].0 / ROW);
    let softmax = 9f64.exp() / (9f64.exp() + (ROW - 1) as f64);
    // The axes, and one result's index and value.
    let cases: [(Operator, &[i64], i64, f64); 5] = [
        (Operator::ArgMax, &[0, 1], 0, last as f64),
        (Operator::Sum, &[0, 1], 0, 14.0),
        (Operator::Max, &[1], row, 9.0),
        (Operator::Sum, &[0], 77, 11.0),
        (Operator::Softmax, &[1], last, softmax),
    ];
    let runs =
        |operator: Operator| !operator.normalizes() || dtype.is_float() && device.kind == DeviceKind::Gpu;
    for (operator, axes, index, expected) in cases.into_iter().filter(|(operator, ..)| runs(*operator)) {
        let operation =
            context().prepare(&Descriptor::new(operator, View::dense(dtype, &[ROWS, ROW]), axes))?;
        let output = context().allocate(operation.bytes(Slot::Output)?)?;
        context().run(&[&operation.bind(&[(Slot::Input, &input), (Slot::Output, &output)])?])?;
        let actual = element(&output, operation.dtype(Slot::Output)?, index)?;
        ensure!((actual - expected).abs() < 1e-3, "{operator} over {axes:?} gave {actual} for {expected}");
    }
    Ok(())
}

pub fn add(suite: &mut Suite) {
    for dtype in [Type::Float16, Type::Uint8] {
        suite.add(format!("huge/{dtype}"), move || check(dtype));
    }
}
