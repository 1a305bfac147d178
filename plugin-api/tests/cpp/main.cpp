// Uses all of vkreduce.hpp, as a host would. Its argument is the folder of ONNX's official cases.

// What Unreal, X11 and Windows have defined by the time they include a library's header.
enum class EReduceOperatorType : unsigned char { Average };
#define VKR_PREFIXED_NAMES
#include <vulkan/vulkan.h>

#include <array>
#include <fstream>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "../../examples/c/gpu.h"
#define check(condition) static_assert(false)
#define verify(condition) static_assert(false)
#define Status int
#define Bool int
#define None 0
#define Success 0
#define min(a, b) static_assert(false)
#define max(a, b) static_assert(false)

#include <vkreduce.hpp>

#define EXPECT(...) ((__VA_ARGS__) ? (void)0 : (std::fprintf(stderr, "line %d\n", __LINE__), std::exit(1)))

using vkreduce::Context;
using vkreduce::Descriptor;
using Floats = std::vector<float>;
using Integers = std::vector<int64_t>;

static const Floats MATRIX = {0, 1, 2, 3, 5, 4};
static const Descriptor ROW_SUMS(VkrOperator_Sum, {VkrType_Float32, {2, 3}}, {1});

template <class T> static bool refused(const vkreduce::Result<T> &result, const char *words) {
    return !result && std::string(result.error().what()).find(words) != std::string::npos;
}

static std::vector<char> file_of(const std::string &path) {
    std::ifstream file(path, std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
}

static void operators(const Context &context) {
    auto input = context.upload(MATRIX).value(), output = context.allocate(24).value(), indices = context.allocate(32).value();
    auto run = [&](const Descriptor &descriptor, size_t count) {
        context.prepare(descriptor).value().run({input.in(VkrSlot_Input), output.in(VkrSlot_Output)}).value();
        return output.read<float>(count).value();
    };
    EXPECT(run(ROW_SUMS, 2) == Floats{3, 12});
    EXPECT(run({VkrOperator_Max, {VkrType_Float32, {}}, {}}, 1) == Floats{0});

    Descriptor transposed(VkrOperator_Sum, {VkrType_Float32, std::array<int64_t, 2>{3, 2}}, Integers{1});
    transposed.views[0].second.strides = {1, 3};
    EXPECT(run(transposed, 3) == Floats{3, 6, 6});
    Descriptor tiled(VkrOperator_Max, {VkrType_Float32, {6}}, {0});
    tiled.tiles = {2};
    EXPECT(run(tiled, 3) == Floats{1, 3, 5});

    Descriptor top(VkrOperator_TopK, {VkrType_Float32, {2, 3}}, {1});
    top.with(VkrSlot_Indices, vkreduce::View(VkrType_Int64)).options.k = 2;
    auto operation = context.prepare(top).value();
    auto needs = operation.slot(VkrSlot_Indices).value();
    EXPECT(needs.shape == Integers{2, 2} && needs.dtype == VkrType_Int64 && needs.bytes == 32);
    operation.run({input.in(VkrSlot_Input), output.in(VkrSlot_Output), indices.in(VkrSlot_Indices)}).value();
    EXPECT(indices.read<int64_t>(4).value() == Integers{2, 1, 1, 2});

    EXPECT(refused(context.prepare({VkrOperator_Sum, {VkrType_Float32, {2, 3}}, {2}}), "axis 2 is out of range"));
    EXPECT(refused(context.prepare({VkrOperator_Softmax, {VkrType_Int32, {2}}, {0}}), "does not take int32"));
    transposed.views[0].second.strides = {1}, tiled.tiles = {2, 2};
    EXPECT(refused(context.prepare(transposed), "one stride for each") && refused(context.prepare(tiled), "one extent for each"));
    EXPECT(refused(operation.run({input.in(VkrSlot_Input)}), "Output"));
    EXPECT(refused(output.read<float>(7), "fewer elements") && refused(output.write(MATRIX, 4), "do not fit"));
}

static void models(const Context &context, const std::string &cases) {
    auto load = [&](const char *name) { return context.load_model(file_of(cases + "/" + name + "/model.onnx")).value(); };
    auto negation = load("test_neg_example");
    EXPECT(negation.inputs().size() == 1 && negation.outputs()[0].name == std::string("y") && negation.inputs()[0].shape[0] == 2);
    Floats x = {-4, 2};
    vkreduce::Input kept("x", VkrType_Float32, {2}, x);
    x[0] = 0;
    auto outputs = negation.run({kept}).value();
    EXPECT(outputs[0].name == "y" && outputs[0].shape == Integers{2} && outputs[0].read<float>().value() == Floats{4, -2});
    EXPECT(refused(outputs[0].read<int32_t>(), "read as another") && refused(outputs[0].read<double>(), "read as another"));
    EXPECT(refused(negation.run({{"z", VkrType_Float32, {2}, x}}), "no input `z`: its inputs are x"));
    EXPECT(refused(negation.run({{"x", VkrType_Float32, {2}, MATRIX}}), "needs 8 bytes"));
    EXPECT(refused(negation.run({{"x", VkrType_Int32, {2}, x}}), "int32") && refused(context.load_model(MATRIX), "ONNX"));

    // One whose shapes depend on data, and one whose shapes depend on an input's values.
    uint8_t condition[] = {1, 0, 1, 1};
    auto found = load("test_nonzero_example").run({{"condition", VkrType_Bool, {2, 2}, condition}}).value();
    EXPECT(found[0].read<int64_t>().value() == Integers{0, 1, 1, 0, 0, 1});
    Integers shape = {4, 2, 3};
    auto reshaped = load("test_reshape_reordered_all_dims").prepare({{"shape", VkrType_Int64, {3}, shape}, {"data", VkrType_Float32, {2, 3, 4}}});
    EXPECT(reshaped.value().slot(vkreduce::output_slot(0)).value().shape == shape);
}

static void in_place_on_the_cpu() {
    auto operation = Context::create("cpu").value().prepare(ROW_SUMS).value();
    std::vector<char> scratch(operation.slot(VkrSlot_Scratch).value().bytes);
    Floats sums(2);
    using vkreduce::host_memory;
    auto binding = operation.bind({host_memory(VkrSlot_Input, MATRIX), host_memory(VkrSlot_Output, sums), host_memory(VkrSlot_Scratch, scratch)});
    EXPECT(binding.value().execute() && sums == Floats{3, 12});
}

static void on_the_hosts_device(const std::string &cases) {
    Gpu gpu = gpu_create(1);
    Frame frame = frame_create(&gpu);
    Buffer texels = buffer_create(&gpu, 16), mean = buffer_create(&gpu, 8), negated = buffer_create(&gpu, 8);
    Image image = image_create(&gpu, 2, 2, VK_FORMAT_R32_SFLOAT, VK_IMAGE_USAGE_SAMPLED_BIT);
    for (int i = 0; i < 4; ++i) texels.data[i] = static_cast<float>(i * i);
    {
        VkrVulkanDevice device{};
        device.get_instance_proc_addr = reinterpret_cast<VkrVoidFn>(vkGetInstanceProcAddr);
        device.instance = gpu.instance, device.physical_device = gpu.physical, device.device = gpu.device;
        auto context = Context::borrow(device).value();
        EXPECT(refused(context.allocate(4), "`queue`"));
        vkreduce::View view(VkrType_Float32, {2, 2});
        view.storage = VkrStorage_ImageR;
        auto first = context.prepare({VkrOperator_Average, view, {1}}).value().bind(
            {vkreduce::image_memory(VkrSlot_Input, image.view, VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL, 2, 2),
             vkreduce::buffer_memory(VkrSlot_Output, mean.raw, 8)}).value();
        auto model = context.load_model(file_of(cases + "/test_neg_example/model.onnx")).value();
        frame_begin(&frame);
        model.record_upload(frame.commands).value();
        auto second = model.prepare({{"x", VkrType_Float32, {2}}}).value().bind(
            {vkreduce::buffer_memory(model.slot_of("x").value(), mean.raw, 8), vkreduce::buffer_memory(vkreduce::output_slot(0), negated.raw, 8)}).value();
        frame_render(&frame, &image, &texels);
        for (const vkreduce::Binding *binding : {&first, &second}) {
            binding->record(frame.commands).value();
            VkMemoryBarrier done = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, VK_ACCESS_SHADER_WRITE_BIT, VK_ACCESS_MEMORY_READ_BIT};
            vkCmdPipelineBarrier(frame.commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_HOST_BIT, 0, 1,
                                 &done, 0, nullptr, 0, nullptr);
        }
        frame_submit(&gpu, &frame);
        frame_wait(&gpu, &frame);
        EXPECT(model.finish_upload() && negated.data[0] == -0.5f && negated.data[1] == -6.5f);
    }
    for (const Buffer &buffer : {texels, mean, negated}) buffer_destroy(&gpu, &buffer);
    image_destroy(&gpu, &image);
    frame_destroy(&gpu, &frame);
    // The validation layer would now report whatever the owners had not destroyed.
    gpu_destroy(&gpu);
}

int main(int, char **argv) {
    for (const char *device : {"cpu", "vulkan"}) {
        VkrContextInfo info{};
        info.device = device, info.validate = 1;
        info.log = [](void *, uint32_t level, const char *message) { level == VkrLogLevel_Info || std::puts(message); };
        auto context = Context::create(info).value();
        EXPECT(std::string(context.device().value().selector).find(device) == 0);
        operators(context);
        models(context, argv[1]);
    }
    in_place_on_the_cpu();
    on_the_hosts_device(argv[1]);
    auto missing = Context::create("vulkan:99");
    EXPECT(refused(missing, "vulkan:99") && missing.error().status == VkrStatus_NoDevice);
#ifdef __cpp_exceptions
    try {
        missing.value();
    } catch (const std::exception &) {
        std::puts("it throws");
    }
#endif
    std::puts("all is right");
}
