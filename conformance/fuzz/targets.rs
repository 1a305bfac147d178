//! The fuzz targets, which cargo fuzz and the suite share. Each panics on a fault, and says whether its input was
//! accepted.

use std::path::Path;

use arbitrary::Unstructured;
use vkreduce_api::{Context, Descriptor, Layout, ModelInput, Operator, Slot, Status, Storage, Type, View};
use vkreduce_tensor::{Array, files};

use super::draw::{number, rarely};

/// Work is done only on this many bytes, and this many elements.
const SMALL: u64 = 1 << 18;

/// The plugin reports a panic inside it as this status.
fn sound<T>(result: vkreduce_api::Result<T>, descriptor: &Descriptor) -> Option<T> {
    result.inspect_err(|error| assert_ne!(error.status, Status::Internal, "{error}: {descriptor:?}")).ok()
}

fn view(data: &mut Unstructured, mut view: View) -> arbitrary::Result<View> {
    view.dtype = rarely(data, |data| data.choose(Type::ALL).copied())?.unwrap_or(view.dtype);
    view.strides = rarely(data, |data| view.shape.iter().flatten().map(|_| number(data)).collect())?;
    view.offset = rarely(data, number)?.unwrap_or(0) as u64;
    view.layout =
        rarely(data, |data| data.choose(&[Layout::NHWC, Layout::NC4HW4]).copied())?.unwrap_or_default();
    view.storage =
        rarely(data, |data| data.choose(&[Storage::Buffer, Storage::ImageR, Storage::ImageRGBA]).copied())?
            .unwrap_or_default();
    (view.x, view.y) =
        rarely(data, |data| Ok((number(data)? as u32, number(data)? as u32)))?.unwrap_or_default();
    Ok(view)
}

fn any_descriptor(data: &mut Unstructured) -> arbitrary::Result<Descriptor> {
    let (operator, rank) = (*data.choose(Operator::ALL)?, *data.choose(&[2, 1, 3, 4, 4, 0, 5, 16, 17])?);
    let shape = (0..rank).map(|_| number(data)).collect::<Result<Vec<_>, _>>()?;
    let set: u32 = data.arbitrary()?;
    let axes: Vec<_> = (0..rank).filter(|axis| set >> axis & 1 != 0).chain(rarely(data, number)?).collect();
    let mut descriptor = Descriptor::new(operator, view(data, View::dense(Type::Float32, &shape))?, &axes);
    let dtype = descriptor.views[&Slot::Input].dtype;
    for _ in 0..*data.choose(&[0, 0, 1, 1, 2, 3])? {
        let slot = *data.choose(&Slot::ALL[1..])?;
        let start = data.choose_index(shape.len() + 1)?;
        let plain =
            if slot.is_written() { View::inferred(dtype) } else { View::dense(dtype, &shape[start..]) };
        descriptor.views.insert(slot, view(data, plain)?);
    }
    for flag in [
        &mut descriptor.keep_dims,
        &mut descriptor.select_last_index,
        &mut descriptor.update,
        &mut descriptor.partial,
        &mut descriptor.smallest,
        &mut descriptor.exclusive,
        &mut descriptor.reverse,
        &mut descriptor.zero_empty_rows,
    ] {
        *flag = rarely(data, |_| Ok(()))?.is_some();
    }
    descriptor.groups = number(data)? as u32;
    if operator == Operator::TopK {
        descriptor.k = number(data)? as u64;
    }
    if operator == Operator::Histogram {
        descriptor.bins = number(data)? as u64;
        (descriptor.low, descriptor.high) = rarely(data, |data| data.arbitrary())?.unwrap_or((-1.0, 3.0));
    }
    descriptor.tiles = rarely(data, |data| axes.iter().map(|_| number(data)).collect())?;
    descriptor.scale = rarely(data, |data| data.arbitrary())?;
    descriptor.epsilon = rarely(data, |data| data.arbitrary())?.unwrap_or(1e-5);
    descriptor.p = rarely(data, |data| data.arbitrary())?.unwrap_or(2.0);
    Ok(descriptor)
}

/// Plans a descriptor for `other`, and runs it on the CPU, in memory of exactly the sizes that it asks for.
pub fn descriptor(cpu: &Context, other: &Context, bytes: &[u8]) -> bool {
    let Ok(descriptor) = &any_descriptor(&mut Unstructured::new(bytes)) else { return false };
    sound(other.supports(descriptor), descriptor);
    let Some(operation) = sound(cpu.prepare(descriptor), descriptor) else { return false };
    let sizes: Vec<_> =
        Slot::ALL.iter().filter_map(|&slot| Some((slot, operation.bytes(slot).ok()?))).collect();
    let elements =
        operation.shape(Slot::Input).unwrap().iter().map(|&extent| extent.max(1) as u64).product::<u64>();
    if elements <= SMALL && sizes.iter().all(|&(_, size)| size <= SMALL) {
        let mut memories: Vec<_> =
            sizes.iter().map(|&(slot, size)| (slot, vec![bytes.len() as u8; size as usize])).collect();
        let mut memories: Vec<_> = memories.iter_mut().map(|(slot, bytes)| (*slot, &mut bytes[..])).collect();
        operation.execute(&[], &mut memories).unwrap_or_else(|error| panic!("{error}: {descriptor:?}"));
    }
    true
}

/// The first byte picks the kind of file.
pub fn tensor(bytes: &[u8]) -> bool {
    let Some((kind, contents)) = bytes.split_first() else { return false };
    let name = ["x.npy", "x.pb", "x.safetensors", "x.npz"][usize::from(kind % 4)];
    files::parse(Path::new(name), None, contents.to_vec()).is_ok()
}

/// Small numbers, and now and then huge ones, since these may be shapes. `None` for a large tensor.
fn made_up(dtype: Type, shape: &[i64], seed: &[u8]) -> Option<Array> {
    let room = Array::bytes_for(dtype, &Vec::from_iter(shape.iter().map(|&extent| extent.max(1)))).ok()?;
    let length = Array::bytes_for(dtype, shape).ok().filter(|_| room as u64 <= SMALL)?;
    let is_set = |index: usize| index.is_multiple_of(dtype.size()) || seed.len().is_multiple_of(8);
    let bytes = (0..length).map(|index| if is_set(index) { seed[index % seed.len()] % 3 } else { 0 });
    Array::new(dtype, shape.to_vec(), Vec::from_iter(bytes)).ok()
}

/// Reads a model, prepares it for the shapes that it declares, and runs it if those are small.
pub fn model(context: &Context, bytes: &[u8]) -> bool {
    let run = || {
        let model = without_a_fault(context.load_model(bytes, None))?;
        let mut inputs = Vec::new();
        for port in model.inputs().iter().filter(|port| !port.has_default) {
            let shape = Vec::from_iter(port.shape.as_ref()?.iter().map(|extent| extent.unwrap_or(2)));
            inputs.push((&port.name, port.dtype?, made_up(port.dtype?, &shape, bytes), shape));
        }
        let lent = Vec::from_iter(inputs.iter().map(|(name, dtype, array, shape)| {
            let input = ModelInput::new(name, *dtype, shape);
            array.as_ref().map_or(input, |array| input.with_data(array.bytes()))
        }));
        let prepared = without_a_fault(model.prepare(&lent))?;
        let is_small = prepared.scratch_bytes() <= SMALL
            && prepared.outputs().iter().all(|output| output.bytes() <= SMALL)
            && lent.iter().all(|input| input.data.is_some());
        is_small.then(|| without_a_fault(model.run(&lent)))?
    };
    run().is_some()
}

fn without_a_fault<T>(result: vkreduce_api::Result<T>) -> Option<T> {
    result.inspect_err(|error| assert_ne!(error.status, Status::Internal, "{error}")).ok()
}
