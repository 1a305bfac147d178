// vkreduce for C++17: each object of vkreduce.h with an owner. MIT licence.
//
// A call that can fail gives a Result. Test it, or take its value(), which throws the Error. Built without exceptions,
// value() prints the message and aborts instead. vkreduce.h has the rules of each call.

#ifndef VKREDUCE_HPP
#define VKREDUCE_HPP

#include <cstdio>
#include <cstdlib>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "vkreduce.h"

namespace vkreduce {

// A failure. what() names the cause.
class Error : public std::runtime_error {
public:
    Error(VkrStatus code, const std::string &message) : std::runtime_error(message), status(code) {}
    VkrStatus status;
};

// A value or an Error.
template <class T = std::monostate> class [[nodiscard]] Result {
public:
    Result(T &&value) : outcome_(std::move(value)) {}
    Result(Error error) : outcome_(std::move(error)) {}
    explicit operator bool() const { return outcome_.index() == 0; }
    // Only of a failure.
    const Error &error() const { return *std::get_if<1>(&outcome_); }
    T &value() & { return raise_if_failed(), *std::get_if<0>(&outcome_); }
    T value() && { return std::move(value()); }

private:
    void raise_if_failed() const {
        if (*this) return;
#if defined(__cpp_exceptions) || defined(_CPPUNWIND)
        throw error();
#else
        std::fprintf(stderr, "vkreduce: %s\n", error().what());
        std::abort();
#endif
    }
    std::variant<T, Error> outcome_;
};

// Elements that live for a call: those of an array, a vector, a std::span or a list in braces.
template <class T> class Span {
public:
    Span() = default;
    Span(std::initializer_list<T> list) { data_ = std::data(list), size_ = list.size(); }
    template <class Range, class = std::enable_if_t<std::is_convertible_v<decltype(std::data(std::declval<const Range &>())), const T *>>>
    Span(const Range &range) : data_(std::data(range)), size_(std::size(range)) {}
    const T *begin() const { return data_; }
    const T *end() const { return data_ + size_; }
    uint32_t size() const { return static_cast<uint32_t>(size_); }

private:
    const T *data_ = nullptr;
    size_t size_ = 0;
};

// The bytes of any such range of plain elements.
struct Bytes {
    Bytes(const void *start, uint64_t length) : data(start), size(length) {}
    template <class Range, class Element = std::remove_pointer_t<decltype(std::data(std::declval<const Range &>()))>,
              class = std::enable_if_t<std::is_trivially_copyable_v<Element>>>
    Bytes(const Range &range) : Bytes(std::data(range), std::size(range) * sizeof(Element)) {}
    const void *data;
    uint64_t size;
};

// A struct of vkreduce.h with its size set, and zeros in the rest.
template <class T> T blank() {
    T value{};
    value.size = sizeof value;
    return value;
}

namespace detail {

// Vulkan's handles are pointers on some systems, and integers on others.
template <class Handle> uint64_t number_of(Handle handle) {
    if constexpr (std::is_pointer_v<Handle>) return reinterpret_cast<uintptr_t>(handle);
    else return handle;
}

inline uint64_t elements_in(Span<int64_t> shape) {
    uint64_t count = 1;
    for (int64_t extent : shape) count *= static_cast<uint64_t>(extent);
    return count;
}

template <class T> using Owned = std::unique_ptr<T, void (*)(T *)>;

inline Result<> outcome(const VkrPlugin *plugin, VkrStatus status) {
    if (status == VkrStatus_Ok) return std::monostate{};
    return Error(status, plugin->last_error());
}

template <class Table> Result<const Table *> extension(const VkrPlugin *plugin, const char *name) {
    auto table = static_cast<const Table *>(plugin->extension(name));
    if (table && table->size >= sizeof(Table)) return table;
    return Error(VkrStatus_Unsupported, std::string("the plugin is too old for ") + name);
}

}  // namespace detail

// Returns the Error of a Result that has one.
#define VKREDUCE_TRY(name, ...) \
    auto name = (__VA_ARGS__);  \
    if (!name) return name.error()

// The bytes of one element.
constexpr size_t size_of(VkrType dtype) {
    if (dtype == VkrType_Uint8 || dtype == VkrType_Int8 || dtype == VkrType_Bool) return 1;
    if (dtype == VkrType_Uint16 || dtype == VkrType_Int16 || dtype == VkrType_Float16 || dtype == VkrType_Bfloat16) return 2;
    return dtype == VkrType_Uint64 || dtype == VkrType_Int64 || dtype == VkrType_Float64 ? 8 : 4;
}

// The slots of a model's inputs and outputs.
constexpr uint32_t input_slot(uint32_t number) { return VKR_SLOT_FIRST_INPUT + number; }
constexpr uint32_t output_slot(uint32_t number) { return VKR_SLOT_FIRST_OUTPUT + number; }

// The memory of a slot, in a VkBuffer.
template <class Handle> VkrMemory buffer_memory(uint32_t slot, Handle buffer, uint64_t bytes, uint64_t offset = 0) {
    auto memory = blank<VkrMemory>();
    memory.slot = slot, memory.handle = detail::number_of(buffer), memory.offset = offset, memory.bytes = bytes;
    return memory;
}

// The same in a VkImageView, whose image has the VkImageLayout `layout` when the work runs.
template <class Handle> VkrMemory image_memory(uint32_t slot, Handle view, uint32_t layout, uint32_t width, uint32_t height) {
    auto memory = buffer_memory(slot, view, 0);
    memory.kind = VkrMemoryKind_Image, memory.image_layout = layout, memory.width = width, memory.height = height;
    return memory;
}

// The same in the host's memory, for the CPU. The bytes must outlive the work, and an output's must not be const.
inline VkrMemory host_memory(uint32_t slot, Bytes bytes) {
    auto memory = buffer_memory(slot, bytes.data, bytes.size);
    memory.kind = VkrMemoryKind_Host;
    return memory;
}

// A tensor without its memory. The fields are those of VkrView.
struct View {
    // An output of whatever shape the operation gives it.
    explicit View(VkrType type) : dtype(type) {}
    View(VkrType type, Span<int64_t> extents) : dtype(type), shape(std::in_place, extents.begin(), extents.end()) {}
    VkrType dtype;
    std::optional<std::vector<int64_t>> shape;
    // None for a dense tensor.
    std::vector<int64_t> strides;
    uint64_t offset = 0;
    VkrLayout layout = VkrLayout_Strided;
    VkrStorage storage = VkrStorage_Buffer;
    uint32_t x = 0, y = 0;

    // It points into this one.
    Result<VkrView> to_c(uint32_t slot) const {
        // A scalar's shape must not be null either, which would ask for it to be inferred.
        static const int64_t no_extents = 0;
        auto view = blank<VkrView>();
        view.slot = slot, view.dtype = dtype, view.offset = offset, view.layout = layout, view.storage = storage, view.x = x, view.y = y;
        if (shape) view.rank = static_cast<uint32_t>(shape->size()), view.shape = shape->empty() ? &no_extents : shape->data();
        if (strides.empty()) return view;
        if (strides.size() != view.rank) return Error(VkrStatus_InvalidArgument, "a view needs one stride for each of its axes");
        view.strides = strides.data();
        return view;
    }
};

// An operator, its tensors and a set of axes.
struct Descriptor {
    Descriptor(VkrOperator op, View input, Span<int64_t> reduced) : axes(reduced.begin(), reduced.end()) {
        options.op = op, options.p = 2;
        with(VkrSlot_Input, std::move(input));
    }
    // Adds the view of one more slot.
    Descriptor &with(VkrSlot slot, View view) { return views.emplace_back(slot, std::move(view)), *this; }
    std::vector<std::pair<VkrSlot, View>> views;
    std::vector<int64_t> axes;
    // None, or one for each axis.
    std::vector<int64_t> tiles;
    // The flags and the numbers, such as `epsilon` and `k`. Its pointers and counts are ignored.
    VkrDescriptor options = blank<VkrDescriptor>();
};

// What an operation needs in one slot.
struct SlotInfo {
    VkrType dtype;
    std::vector<int64_t> shape;
    uint64_t bytes;
    uint32_t alignment;
};

// An operation and its memory. Keep it until the work that it is part of has completed.
class Binding {
public:
    // Records the work into a VkCommandBuffer.
    Result<> record(void *command_buffer) const { return detail::outcome(plugin_, plugin_->record(raw(), command_buffer)); }
    // Does the work on the CPU.
    Result<> execute(const VkrParallel *parallel = nullptr) const { return detail::outcome(plugin_, plugin_->execute(raw(), parallel)); }
    const VkrBinding *raw() const { return raw_.get(); }

private:
    friend class Operation;
    Binding(const VkrPlugin *plugin, VkrBinding *own) : plugin_(plugin), raw_(own, plugin->destroy_binding) {}
    const VkrPlugin *plugin_;
    detail::Owned<VkrBinding> raw_;
};

// Device memory that the plugin owns.
class Buffer {
public:
    // All of it, as the memory of a slot.
    VkrMemory in(uint32_t slot) const {
        VkrMemory memory = whole_;
        memory.slot = slot;
        return memory;
    }
    Result<> write(Bytes bytes, uint64_t offset = 0) const {
        return detail::outcome(plugin_, runtime_->upload(raw_.get(), offset, bytes.data, bytes.size));
    }
    // `count` elements, from the byte `offset` on.
    template <class T> Result<std::vector<T>> read(size_t count, uint64_t offset = 0) const {
        if (count > whole_.bytes / sizeof(T)) return Error(VkrStatus_InvalidArgument, "the buffer has fewer elements than " + std::to_string(count));
        std::vector<T> elements(count);
        VKREDUCE_TRY(done, detail::outcome(plugin_, runtime_->download(raw_.get(), offset, elements.data(), count * sizeof(T))));
        return elements;
    }
    const VkrBuffer *raw() const { return raw_.get(); }

private:
    friend class Context;
    Buffer(const VkrPlugin *plugin, const VkrRuntime *runtime, VkrBuffer *own) : plugin_(plugin), runtime_(runtime), raw_(own, runtime->destroy_buffer) {}
    const VkrPlugin *plugin_;
    const VkrRuntime *runtime_;
    detail::Owned<VkrBuffer> raw_;
    VkrMemory whole_ = blank<VkrMemory>();
};

class Model;
class Operation;

// A device and its pipelines. Copies share them. Each function takes the table of a library that you have loaded, or else
// that of the one that is linked in.
class Context {
public:
    // On a device of the plugin's own: "cpu", "vulkan", "vulkan:N", or "auto" for a GPU, else the CPU.
    static Result<Context> create(const char *device = "auto", const VkrPlugin *plugin = vkreduce_plugin_entry()) {
        auto info = blank<VkrContextInfo>();
        info.device = device;
        return create(info, plugin);
    }
    // On your own device. Its `size` is filled in here.
    static Result<Context> borrow(VkrVulkanDevice device, const VkrPlugin *plugin = vkreduce_plugin_entry()) {
        auto info = blank<VkrContextInfo>();
        device.size = sizeof device, info.vulkan = &device;
        return create(info, plugin);
    }
    // With any options. `size` and `abi_version` are filled in here.
    static Result<Context> create(VkrContextInfo info, const VkrPlugin *plugin = vkreduce_plugin_entry()) {
        VkrContext *own;
        info.size = sizeof info, info.abi_version = VKR_ABI_VERSION;
        VKREDUCE_TRY(done, detail::outcome(plugin, plugin->create_context(&info, &own)));
        return Context(plugin, own);
    }

    Result<VkrDeviceInfo> device() const {
        auto info = blank<VkrDeviceInfo>();
        VKREDUCE_TRY(done, detail::outcome(plugin_, plugin_->device_info(raw(), &info)));
        return info;
    }
    Result<Operation> prepare(const Descriptor &descriptor) const;
    // From the contents of a .onnx file. `options` can name a precision, and a reader of external data.
    Result<Model> load_model(Bytes contents, VkrModelSource options = {}) const;

    // The rest needs the plugin's own device, or a VkrQueue.
    Result<Buffer> allocate(uint64_t bytes) const {
        VkrBuffer *own;
        VKREDUCE_TRY(runtime, detail::extension<VkrRuntime>(plugin_, VKR_EXTENSION_RUNTIME));
        VKREDUCE_TRY(allocated, detail::outcome(plugin_, runtime.value()->allocate(raw(), bytes, &own)));
        Buffer buffer(plugin_, runtime.value(), own);
        VKREDUCE_TRY(described, detail::outcome(plugin_, runtime.value()->memory(own, 0, &buffer.whole_)));
        return buffer;
    }
    Result<Buffer> upload(Bytes bytes) const {
        VKREDUCE_TRY(buffer, allocate(bytes.size));
        VKREDUCE_TRY(written, buffer.value().write(bytes));
        return buffer;
    }
    // Runs bindings in order, and waits for them.
    Result<> run(Span<const VkrBinding *> bindings) const {
        VKREDUCE_TRY(runtime, detail::extension<VkrRuntime>(plugin_, VKR_EXTENSION_RUNTIME));
        return detail::outcome(plugin_, runtime.value()->run(raw(), bindings.begin(), bindings.size(), nullptr));
    }
    // The same on Vulkan, without the wait. Gives the number that wait() takes.
    Result<uint64_t> submit(Span<const VkrBinding *> bindings) const {
        uint64_t number;
        VKREDUCE_TRY(calls, detail::extension<VkrSubmissions>(plugin_, VKR_EXTENSION_SUBMISSIONS));
        VKREDUCE_TRY(done, detail::outcome(plugin_, calls.value()->submit(raw(), bindings.begin(), bindings.size(), &number)));
        return number;
    }
    // Its value says whether the submission has completed within that time.
    Result<bool> wait(uint64_t number, uint64_t nanoseconds = UINT64_MAX) const {
        uint32_t has_completed;
        VKREDUCE_TRY(calls, detail::extension<VkrSubmissions>(plugin_, VKR_EXTENSION_SUBMISSIONS));
        VKREDUCE_TRY(done, detail::outcome(plugin_, calls.value()->wait(raw(), number, nanoseconds, &has_completed)));
        return has_completed != 0;
    }

    // For the calls of vkreduce.h that have no method here.
    const VkrPlugin *plugin() const { return plugin_; }
    const VkrContext *raw() const { return raw_.get(); }

private:
    Context(const VkrPlugin *plugin, VkrContext *own) : plugin_(plugin), raw_(own, plugin->destroy_context) {}
    const VkrPlugin *plugin_;
    std::shared_ptr<VkrContext> raw_;
};

// A prepared descriptor or model.
class Operation {
public:
    Result<SlotInfo> slot(uint32_t slot) const {
        auto info = blank<VkrSlotInfo>();
        VKREDUCE_TRY(done, detail::outcome(context_.plugin(), context_.plugin()->slot_info(raw(), slot, &info)));
        return SlotInfo{static_cast<VkrType>(info.dtype), {info.shape, info.shape + info.rank}, info.bytes, info.alignment};
    }
    Result<Binding> bind(Span<VkrMemory> memories) const {
        VkrBinding *own;
        const VkrPlugin *plugin = context_.plugin();
        VKREDUCE_TRY(done, detail::outcome(plugin, plugin->bind(raw(), memories.begin(), memories.size(), &own)));
        return Binding(plugin, own);
    }
    // Where Context::run works: allocates the scratch, binds it beside these, runs and waits.
    Result<> run(Span<VkrMemory> memories) const {
        VKREDUCE_TRY(needs, slot(VkrSlot_Scratch));
        VKREDUCE_TRY(scratch, context_.allocate(needs.value().bytes));
        std::vector<VkrMemory> all(memories.begin(), memories.end());
        all.push_back(scratch.value().in(VkrSlot_Scratch));
        VKREDUCE_TRY(binding, bind(all));
        return context_.run({binding.value().raw()});
    }
    const VkrOperation *raw() const { return raw_.get(); }

private:
    friend class Context;
    friend class Model;
    Operation(const Context &context, VkrOperation *own) : context_(context), raw_(own, context.plugin()->destroy_operation) {}
    Context context_;
    detail::Owned<VkrOperation> raw_;
};

// One input of a model. Its elements are dense and row-major, and it keeps a copy of their bytes.
struct Input {
    Input(std::string input_name, VkrType type, Span<int64_t> extents, std::optional<Bytes> elements = {})
        : name(std::move(input_name)), dtype(type), shape(extents.begin(), extents.end()) {
        auto first = static_cast<const char *>(elements ? elements->data : nullptr);
        if (elements) data.emplace(first, first + elements->size);
    }
    std::string name;
    VkrType dtype;
    std::vector<int64_t> shape;
    // Model::run needs those of every input, and Model::prepare of the ones that decide shapes.
    std::optional<std::vector<char>> data;
};

// One output of Model::run.
struct Output {
    std::string name;
    VkrType dtype;
    std::vector<int64_t> shape;
    Buffer buffer;
    // A copy of its elements. T has the size of one.
    template <class T> Result<std::vector<T>> read() const {
        // C++ has no type for the floats of two bytes, so any of that size will do for them.
        bool is_float = dtype == VkrType_Float32 || dtype == VkrType_Float64;
        if (sizeof(T) != size_of(dtype) || std::is_floating_point_v<T> != is_float) {
            return Error(VkrStatus_InvalidArgument, "the output `" + name + "` has the VkrType " + std::to_string(dtype) + ", and is read as another");
        }
        return buffer.read<T>(static_cast<size_t>(detail::elements_in(shape)));
    }
};

// An ONNX model, with its weights.
class Model {
public:
    // In the model's order. Their names live as long as it does.
    const std::vector<VkrPortInfo> &inputs() const { return inputs_; }
    const std::vector<VkrPortInfo> &outputs() const { return outputs_; }
    uint64_t weight_bytes() const { return weight_bytes_; }

    // On your own device without a VkrQueue: records the copy of the weights, to `weights` or to a buffer of the plugin's.
    Result<> record_upload(void *command_buffer, const VkrMemory *weights = nullptr) const {
        return detail::outcome(context_.plugin(), calls_->record_upload(raw(), weights, command_buffer));
    }
    // Once that has completed.
    Result<> finish_upload() const { return detail::outcome(context_.plugin(), calls_->finish_upload(raw())); }

    // The slot of the input with this name.
    Result<uint32_t> slot_of(const std::string &name) const {
        std::string names;
        for (uint32_t number = 0; number < inputs_.size(); ++number) {
            if (name == inputs_[number].name) return input_slot(number);
            names += (number ? ", " : "") + std::string(inputs_[number].name);
        }
        return Error(VkrStatus_InvalidArgument, "the model has no input `" + name + "`: its inputs are " + names);
    }

    // Plans the model for these inputs, in any order, with some inputs and outputs as images if you like.
    Result<Operation> prepare(Span<Input> given, Span<VkrModelImage> images = {}) const {
        VkrOperation *own;
        VKREDUCE_TRY(lists, describe(given));
        Span<VkrView> views = lists.value().views;
        Span<VkrMemory> values = lists.value().values;
        VKREDUCE_TRY(done, detail::outcome(context_.plugin(), calls_->prepare_with_images(raw(), views.begin(), views.size(), values.begin(),
                                                                                          values.size(), images.begin(), images.size(), &own)));
        return Operation(context_, own);
    }

    // Where Context::run works: uploads, prepares and runs, also where shapes depend on data. The outputs are in the model's order.
    Result<std::vector<Output>> run(Span<Input> given) const {
        std::vector<Buffer> uploaded;
        std::vector<VkrMemory> memories;
        VKREDUCE_TRY(lists, describe(given));
        Span<VkrView> views = lists.value().views;
        Span<VkrMemory> values = lists.value().values;
        for (const Input &input : given) {
            uint64_t needed = detail::elements_in(input.shape) * size_of(input.dtype);
            if (!input.data || input.data->size() != needed) {
                return Error(VkrStatus_InvalidArgument, "the input `" + input.name + "` needs " + std::to_string(needed) + " bytes of data");
            }
            VKREDUCE_TRY(buffer, context_.upload(*input.data));
            memories.push_back(buffer.value().in(views.begin()[uploaded.size()].slot));
            uploaded.push_back(std::move(buffer).value());
        }
        VkrOperation *own;
        VKREDUCE_TRY(prepared, detail::outcome(context_.plugin(), calls_->prepare_in_stages(raw(), views.begin(), views.size(), values.begin(),
                                                                                            values.size(), memories.data(), views.size(), &own)));
        Operation operation(context_, own);
        std::vector<Output> results;
        for (uint32_t number = 0; number < outputs_.size(); ++number) {
            VKREDUCE_TRY(needs, operation.slot(output_slot(number)));
            VKREDUCE_TRY(buffer, context_.allocate(needs.value().bytes));
            memories.push_back(buffer.value().in(output_slot(number)));
            results.push_back({outputs_[number].name, needs.value().dtype, needs.value().shape, std::move(buffer).value()});
        }
        VKREDUCE_TRY(done, operation.run(memories));
        return results;
    }
    const VkrModel *raw() const { return raw_.get(); }

private:
    friend class Context;
    struct Lists {
        std::vector<VkrView> views;
        std::vector<VkrMemory> values;
    };
    Model(const Context &context, const VkrModels *calls, VkrModel *own) : context_(context), calls_(calls), raw_(own, calls->destroy_model) {}
    Result<Lists> describe(Span<Input> given) const {
        Lists lists;
        for (const Input &input : given) {
            VKREDUCE_TRY(slot, slot_of(input.name));
            VkrView &view = lists.views.emplace_back(blank<VkrView>());
            view.slot = slot.value(), view.dtype = input.dtype;
            view.rank = static_cast<uint32_t>(input.shape.size()), view.shape = input.shape.data();
            bool decides_shapes = inputs_[slot.value() - input_slot(0)].flags & VKR_PORT_DECIDES_SHAPES;
            if (decides_shapes && input.data) lists.values.push_back(host_memory(slot.value(), *input.data));
        }
        return lists;
    }
    Context context_;
    const VkrModels *calls_;
    detail::Owned<VkrModel> raw_;
    std::vector<VkrPortInfo> inputs_, outputs_;
    uint64_t weight_bytes_ = 0;
};

inline Result<Operation> Context::prepare(const Descriptor &descriptor) const {
    std::vector<VkrView> views;
    for (const auto &[slot, view] : descriptor.views) {
        VKREDUCE_TRY(converted, view.to_c(slot));
        views.push_back(converted.value());
    }
    if (!descriptor.tiles.empty() && descriptor.tiles.size() != descriptor.axes.size()) {
        return Error(VkrStatus_InvalidArgument, "the tiles need one extent for each of the axes");
    }
    VkrDescriptor lent = descriptor.options;
    lent.views = views.data(), lent.view_count = static_cast<uint32_t>(views.size());
    lent.axes = descriptor.axes.data(), lent.axis_count = static_cast<uint32_t>(descriptor.axes.size());
    lent.tiles = descriptor.tiles.empty() ? nullptr : descriptor.tiles.data();
    VkrOperation *own;
    VKREDUCE_TRY(done, detail::outcome(plugin_, plugin_->prepare(raw(), &lent, &own)));
    return Operation(*this, own);
}

inline Result<Model> Context::load_model(Bytes contents, VkrModelSource options) const {
    VkrModel *own;
    options.size = sizeof options, options.data = static_cast<const uint8_t *>(contents.data), options.bytes = contents.size;
    VKREDUCE_TRY(calls, detail::extension<VkrModels>(plugin_, VKR_EXTENSION_MODEL));
    VKREDUCE_TRY(loaded, detail::outcome(plugin_, calls.value()->load(raw(), &options, &own)));
    Model model(*this, calls.value(), own);
    auto info = blank<VkrModelInfo>();
    VKREDUCE_TRY(described, detail::outcome(plugin_, calls.value()->model_info(own, &info)));
    model.weight_bytes_ = info.weight_bytes;
    for (uint32_t number = 0; number < info.input_count + info.output_count; ++number) {
        bool is_input = number < info.input_count;
        VkrPortInfo &port = (is_input ? model.inputs_ : model.outputs_).emplace_back(blank<VkrPortInfo>());
        uint32_t slot = is_input ? input_slot(number) : output_slot(number - info.input_count);
        VKREDUCE_TRY(listed, detail::outcome(plugin_, calls.value()->port_info(own, slot, &port)));
    }
    return model;
}

#undef VKREDUCE_TRY

}  // namespace vkreduce

#endif
