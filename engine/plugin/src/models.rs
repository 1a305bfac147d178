//! The model extension.

use std::ffi::{c_char, c_void};

use vkreduce_api::abi::{self, MemoryKind, Versioned, read_slice};
use vkreduce_api::{Error, Precision, Result, Status, Type};
use vkreduce_kernels::check_buffer;
use vkreduce_onnx::{Given, Image, Images};
use vkreduce_tensor::error::Within;
use vkreduce_tensor::files::zeros;
use vkreduce_tensor::{invalid, unsupported};

use crate::backend::{Model, Operation, StageBuffers, port_in};
use crate::boundary::{create, destroy, guard, null, object, text};
use crate::external::Externals;
use crate::operations::read_memories;

pub static TABLE: abi::Models = abi::Models {
    size: size_of::<abi::Models>() as u32,
    load,
    destroy_model: destroy,
    model_info,
    port_info,
    record_upload,
    finish_upload,
    prepare,
    prepare_in_stages,
    prepare_with_images,
};

pub unsafe extern "C" fn load_forced(
    context: *const abi::Context,
    source: *const abi::ModelSource,
    settings: *const c_char,
    out: *mut *mut abi::Model,
) -> Status {
    unsafe {
        create(out, || {
            let (context, source) = (object(context)?, abi::ModelSource::read(source)?);
            let (lent, mut bytes) =
                (read_slice(source.data, source.bytes as usize, "data")?, zeros(source.bytes)?);
            bytes.copy_from_slice(lent);
            let Some(precision) = source.precision.try_into().ok().and_then(Precision::from_repr) else {
                invalid!("`precision` is {}, which is no VkrPrecision", source.precision)
            };
            let externals = Externals::new(&source);
            let model = Model::load(
                context,
                bytes.into(),
                &mut |place| externals.fetch(place),
                precision,
                text(settings, "")?,
            )?;
            externals.check_all_are_returned().map(|()| model)
        })
    }
}

unsafe extern "C" fn load(
    context: *const abi::Context,
    source: *const abi::ModelSource,
    out: *mut *mut abi::Model,
) -> Status {
    unsafe { load_forced(context, source, std::ptr::null(), out) }
}

unsafe extern "C" fn model_info(model: *const abi::Model, info: *mut abi::ModelInfo) -> Status {
    guard(|| unsafe {
        let model = object(model)?;
        let filled = abi::ModelInfo {
            input_count: model.onnx.inputs.len() as u32,
            output_count: model.onnx.outputs.len() as u32,
            alignment: model.context.alignment(),
            weight_bytes: model.weights.bytes,
            ..abi::ModelInfo::blank()
        };
        filled.write(info)
    })
}

unsafe extern "C" fn port_info(model: *const abi::Model, slot: u32, info: *mut abi::PortInfo) -> Status {
    guard(|| unsafe {
        let Model { onnx, names, .. } = object(model)?;
        let number = port_in(slot, onnx.inputs.len(), onnx.outputs.len())?;
        let port = onnx.inputs.get(number).unwrap_or_else(|| &onnx.outputs[number - onnx.inputs.len()]);
        let shape = port.shape.as_deref().filter(|shape| shape.len() <= abi::VKR_MAX_RANK);
        let filled = abi::PortInfo {
            dtype: port.dtype.map_or(0, |dtype| dtype as u32),
            name: names[number].as_ptr(),
            flags: (u32::from(shape.is_none()) * abi::VKR_PORT_ANY_RANK)
                | (u32::from(port.has_default) * abi::VKR_PORT_HAS_DEFAULT)
                | (u32::from(port.decides_shapes) * abi::VKR_PORT_DECIDES_SHAPES),
            rank: shape.map_or(0, |shape| shape.len() as u32),
            shape: std::array::from_fn(|axis| {
                shape.and_then(|shape| *shape.get(axis)?).map_or(-1, |extent| extent as i64)
            }),
            ..abi::PortInfo::blank()
        };
        filled.write(info)
    })
}

unsafe extern "C" fn record_upload(
    model: *const abi::Model,
    weights: *const abi::Memory,
    command_buffer: *mut c_void,
) -> Status {
    guard(|| unsafe {
        let offered = (!weights.is_null()).then(|| abi::Memory::read(weights)).transpose()?;
        object(model)?.weights.record_upload(offered, command_buffer as u64)
    })
}

unsafe extern "C" fn finish_upload(model: *const abi::Model) -> Status {
    guard(|| unsafe { object(model) }?.weights.finish_upload())
}

unsafe fn given(view: &abi::View) -> Result<Given> {
    if view.rank as usize > abi::VKR_MAX_RANK {
        unsupported!("it has rank {}: the most is {}", view.rank, abi::VKR_MAX_RANK);
    }
    if !view.strides.is_null() || (view.offset, view.layout, view.storage) != (0, 0, 0) {
        unsupported!("it must be dense and row-major: for an image, use `prepare_with_images`");
    }
    let shape = unsafe { read_slice(view.shape, view.rank as usize, "shape") }?;
    let extents = shape.iter().map(|&extent| u64::try_from(extent).ok()).collect::<Option<_>>();
    Ok(Given {
        dtype: Type::from_repr(view.dtype)
            .ok_or_else(|| Error::invalid(format!("{} is not a value of VkrType", view.dtype)))?,
        shape: extents.ok_or_else(|| Error::invalid(format!("its shape {shape:?} has a negative extent")))?,
        values: None,
    })
}

unsafe fn values_in(memory: &abi::Memory, given: &Given) -> Result<Vec<u8>> {
    let bytes = given.shape.iter().product::<u64>() * given.dtype.size() as u64;
    check_buffer("its values", MemoryKind::Host, bytes, 1, memory)?;
    if memory.handle == 0 && bytes > 0 {
        return Err(null("handle"));
    }
    unsafe { read_slice((memory.handle + memory.offset) as *const u8, bytes as usize, "handle") }
        .map(<[u8]>::to_vec)
}

unsafe fn parse_inputs(
    model: &Model,
    (views, view_count): (*const abi::View, u32),
    (values, value_count): (*const abi::Memory, u32),
) -> Result<Vec<Option<Given>>> {
    let ports = &model.onnx.inputs;
    if view_count as usize > ports.len() {
        invalid!("{view_count} inputs are given, and the model has {}", ports.len());
    }
    let (views, values) = unsafe {
        (&abi::View::read_array(views, view_count)?, &read_memories(values, value_count, ports.len())?)
    };
    let (mut inputs, label) =
        (vec![None; ports.len()], |number: usize| format!("the input `{}`", ports[number].name));
    for view in views {
        let number = port_in(view.slot, ports.len(), 0)?;
        if inputs[number]
            .replace(unsafe { given(view) }.within(format_args!("the input `{}`", ports[number].name))?)
            .is_some()
        {
            invalid!("{} is given twice", label(number));
        }
    }
    for memory in values {
        let number = port_in(memory.slot, ports.len(), 0)?;
        if let Some(given) = inputs[number].as_mut().filter(|given| given.must_have_values(&ports[number])) {
            given.values = Some(unsafe { values_in(memory, given) }.within(label(number))?);
        }
    }
    Ok(inputs)
}

unsafe extern "C" fn prepare(
    model: *const abi::Model,
    views: *const abi::View,
    view_count: u32,
    values: *const abi::Memory,
    value_count: u32,
    out: *mut *mut abi::Operation,
) -> Status {
    unsafe { prepare_with_images(model, views, view_count, values, value_count, std::ptr::null(), 0, out) }
}

unsafe fn image(image: &abi::ModelImage) -> Result<Image> {
    if image.flags & !(abi::VKR_IMAGE_CHANNELS_LAST | abi::VKR_IMAGE_BGR) != 0 {
        invalid!("an image has the unknown flags {:#x}", image.flags);
    }
    let bits = |numbers: *const f32, usual: f32| {
        if numbers.is_null() { [usual; 4] } else { unsafe { numbers.cast::<[f32; 4]>().read() } }
            .map(f32::to_bits)
    };
    Ok(Image {
        has_channels_last: image.flags & abi::VKR_IMAGE_CHANNELS_LAST != 0,
        is_bgr: image.flags & abi::VKR_IMAGE_BGR != 0,
        scale: bits(image.scale, 1.0),
        bias: bits(image.bias, 0.0),
        format: image.format,
    })
}

unsafe fn parse_images(model: &Model, images: *const abi::ModelImage, count: u32) -> Result<Images> {
    let (inputs, outputs, mut parsed) = (model.onnx.inputs.len(), model.onnx.outputs.len(), Images::new());
    if count as usize > inputs + outputs {
        invalid!("{count} images are given, and the model has {} inputs and outputs", inputs + outputs);
    }
    for one in unsafe { abi::ModelImage::read_array(images, count) }? {
        let port = port_in(one.slot, inputs, outputs)?;
        if parsed.insert(port, unsafe { image(&one) }?).is_some() {
            invalid!("the image of {:?} is given twice", model.names[port]);
        }
    }
    Ok(parsed)
}

unsafe extern "C" fn prepare_with_images(
    model: *const abi::Model,
    views: *const abi::View,
    view_count: u32,
    values: *const abi::Memory,
    value_count: u32,
    images: *const abi::ModelImage,
    image_count: u32,
    out: *mut *mut abi::Operation,
) -> Status {
    unsafe {
        create(out, || {
            let model = object(model)?;
            let inputs = parse_inputs(model, (views, view_count), (values, value_count))?;
            Ok(Operation::Model(
                model.prepare(inputs, parse_images(model, images, image_count)?)?,
                StageBuffers::default(),
            ))
        })
    }
}

unsafe extern "C" fn prepare_in_stages(
    model: *const abi::Model,
    views: *const abi::View,
    view_count: u32,
    values: *const abi::Memory,
    value_count: u32,
    memories: *const abi::Memory,
    memory_count: u32,
    out: *mut *mut abi::Operation,
) -> Status {
    unsafe {
        create(out, || {
            let model = object(model)?;
            let (inputs, ports) =
                (parse_inputs(model, (views, view_count), (values, value_count))?, model.onnx.inputs.len());
            let memories = read_memories(memories, memory_count, ports)?;
            memories.iter().try_for_each(|memory| port_in(memory.slot, ports, 0).map(drop))?;
            model.prepare_in_stages(inputs, &memories)
        })
    }
}
