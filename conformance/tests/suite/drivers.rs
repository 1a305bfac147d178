//! What is asked of a driver, and what is assumed of it.

use anyhow::{Result, ensure};
use ash::vk::{DriverId, PhysicalDeviceType};
use rspirv::dr::{Module, Operand};
use rspirv::spirv::{Capability, Decoration, ExecutionMode, Op};
use vkreduce_api::abi::VKR_FEATURE_FLOAT_CONTROLS;
use vkreduce_api::{Context, Descriptor, Features, Operator, Slot, Type, View};

use crate::harness::disguise::modules_of;
use crate::harness::{Skip, Suite, host, options, plugin, refused};

fn rows(operator: Operator, length: i64) -> Descriptor {
    Descriptor::new(operator, View::dense(Type::Float32, &[64, length]), &[1])
}

/// The one module of an operator, on a device with no optional feature.
fn module_on(driver: DriverId, operator: Operator) -> Result<Module> {
    let prepare = |context: &Context| Ok(context.prepare(&rows(operator, 2048)).map(drop)?);
    Ok(modules_of(driver, &[], Features::default(), prepare)?.remove(0))
}

fn count(module: &Module, operand: impl Into<Operand>) -> usize {
    let operand = operand.into();
    module.all_inst_iter().filter(|instruction| instruction.operands.contains(&operand)).count()
}

fn shuffles_need_full_subgroups() -> Result<()> {
    let shuffles =
        |driver| anyhow::Ok(count(&module_on(driver, Operator::Sum)?, Capability::GroupNonUniformShuffle));
    ensure!(shuffles(DriverId::MESA_NVK)? == 0 && shuffles(DriverId::MESA_DOZEN)? == 0);
    ensure!(shuffles(DriverId::NVIDIA_PROPRIETARY)? == 1);
    Ok(())
}

fn contraction_is_forbidden_but_on_moltenvk() -> Result<()> {
    let marked_and_sums = |driver| {
        let module = module_on(driver, Operator::Sum)?;
        let sums =
            module.all_inst_iter().filter(|one| [Op::FAdd, Op::FSub].contains(&one.class.opcode)).count();
        anyhow::Ok((count(&module, Decoration::NoContraction), sums))
    };
    let ((marked, sums), (marked_on_metal, _)) =
        (marked_and_sums(DriverId::MESA_RADV)?, marked_and_sums(DriverId::MOLTENVK)?);
    // A compensated sum still needs its own.
    ensure!(
        marked == sums && (1..sums).contains(&marked_on_metal),
        "{marked} and {marked_on_metal} of {sums}"
    );
    let softmax = module_on(DriverId::MOLTENVK, Operator::Softmax)?;
    ensure!(count(&softmax, Decoration::NoContraction) == 0);
    Ok(())
}

fn special_values_are_asked_for() -> Result<()> {
    let (host, controls) = (host::device_of(host::gpu()), Features(VKR_FEATURE_FLOAT_CONTROLS));
    // SAFETY: the handles are valid.
    let (unasked, asked) =
        unsafe { (plugin().wanted_features(&host)?, plugin().wanted_features_among(&host, controls)?) };
    ensure!(!unasked.has(controls.0), "a host that does not know the feature was asked for it");
    ensure!(asked != Features::default(), Skip("the device has no float controls".into()));
    ensure!(asked == controls);
    let prepare = |context: &Context| Ok(context.prepare(&rows(Operator::Softmax, 100)).map(drop)?);
    let with = modules_of(DriverId::MESA_RADV, &[ash::khr::shader_float_controls::NAME], controls, prepare)?;
    let without = module_on(DriverId::MESA_RADV, Operator::Softmax)?;
    ensure!(
        [&with[0], &without].map(|module| count(module, ExecutionMode::SignedZeroInfNanPreserve)) == [1, 0]
    );
    Ok(())
}

fn restricted(settings: &str) -> Result<Context> {
    let mut options = options();
    options.restrict =
        Some(options.restrict.map_or(settings.into(), |others| format!("{others},{settings}")));
    Ok(plugin().create_context(options)?)
}

fn few_storage_buffers() -> Result<()> {
    let (context, row) = (restricted("storage_buffers=4")?, |length| View::dense(Type::Float32, &[length]));
    // The second needs partials, and so a buffer more than it has tensors.
    for (length, slots) in [(768, &[Slot::Scale, Slot::Bias][..]), (200_000, &[Slot::Scale])] {
        let plain = rows(Operator::LayerNormalization, length);
        context.prepare(&slots.iter().fold(plain, |descriptor, &slot| descriptor.with(slot, row(length))))?;
    }
    let mut five = rows(Operator::LayerNormalization, 768);
    five.views.extend([Slot::Scale, Slot::Bias, Slot::Residual].map(|slot| (slot, row(768))));
    refused(context.prepare(&five), &["5 storage buffers", "4"])
}

/// Where it can, the plugin joins several allocations into one buffer.
fn largest_buffer() -> Result<()> {
    let context = restricted("allocation_bytes=8388608,buffer_bytes=20971520")?;
    let largest = context.device()?.largest_buffer;
    ensure!([8 << 20, 20 << 20].contains(&largest), "{largest}");
    refused(context.allocate(largest + 1), &[&largest.to_string(), "that a buffer can have"])?;
    let elements: Vec<u32> = (0..largest as u32 / 4).collect();
    let (input, output) = (context.upload(bytemuck::cast_slice(&elements))?, context.allocate(8)?);
    let sum = Descriptor::new(Operator::Sum, View::dense(Type::Uint32, &[elements.len() as i64]), &[0]);
    let sum = context.prepare(&sum.with(Slot::Output, View::inferred(Type::Uint64)))?;
    context.run(&[&sum.bind(&[(Slot::Input, &input), (Slot::Output, &output)])?])?;
    ensure!(output.download()? == elements.into_iter().map(u64::from).sum::<u64>().to_le_bytes());
    Ok(())
}

fn a_card_is_said_to_be_discrete() -> Result<()> {
    let gpu = host::gpu();
    // SAFETY: the handle is the instance's.
    let properties = unsafe { gpu.instance.get_physical_device_properties(gpu.physical) };
    let (name, listed) = (properties.device_name_as_c_str()?.to_str()?, plugin().devices()?);
    let is_discrete = listed.iter().find(|device| device.name == name).map(|device| device.is_discrete);
    ensure!(is_discrete == Some(properties.device_type == PhysicalDeviceType::DISCRETE_GPU));
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.add("drivers/shuffles_need_full_subgroups", shuffles_need_full_subgroups);
    suite.add("drivers/contraction_is_forbidden_but_on_moltenvk", contraction_is_forbidden_but_on_moltenvk);
    suite.add("drivers/special_values_are_asked_for", special_values_are_asked_for);
    suite.add("drivers/nothing_is_restrict", || {
        ensure!(count(&module_on(DriverId::MESA_RADV, Operator::Softmax)?, Decoration::Restrict) == 0);
        Ok(())
    });
    suite.add("drivers/few_storage_buffers", few_storage_buffers);
    suite.add("drivers/largest_buffer", largest_buffer);
    suite.add("drivers/a_card_is_said_to_be_discrete", a_card_is_said_to_be_discrete);
}
