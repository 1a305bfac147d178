// CUB on whole tensors and on rows, by the benchmark's method. Each line of input is "OP DTYPE ROWS LENGTH COPIES";
// each line of output is the microseconds of one call.

#include <cuda_fp16.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include <algorithm>
#include <cub/cub.cuh>
#include <iostream>
#include <string>
#include <vector>

constexpr int CALLS = 20, REPEATS = 7;

void check(cudaError_t error) {
    if (error == cudaSuccess) return;
    std::cerr << cudaGetErrorString(error) << '\n';
    std::exit(1);
}

template <class T> __global__ void fill(T *data, size_t count) {
    size_t at = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (at < count) data[at] = T(float(unsigned(at) * 2654435761u >> 8) / (1 << 22) - 2);
}

struct RowStart {
    int length;
    __host__ __device__ int operator()(int row) const { return row * length; }
};

template <class T> float measure(const std::string &op, int rows, int length, int copies) {
    size_t count = size_t(rows) * length, pitch = (count + 127) / 128 * 128, room = 64 << 20;
    T *input, *output;
    void *scratch;
    check(cudaMalloc(&input, pitch * copies * sizeof(T)));
    check(cudaMalloc(&output, (rows + 1) * 16));
    check(cudaMalloc(&scratch, room));
    fill<<<(pitch * copies + 255) / 256, 256>>>(input, pitch * copies);
    check(cudaDeviceSynchronize());
    auto starts = thrust::make_transform_iterator(thrust::counting_iterator<int>(0), RowStart{length});
    auto *pairs = reinterpret_cast<cub::KeyValuePair<int, T> *>(output);
    auto *index = reinterpret_cast<long long *>(output) + 1;

    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t calls;
    check(cudaStreamCreate(&stream));
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
    for (int call = 0; call < CALLS; ++call) {
        using Whole = cub::DeviceReduce;
        using Rows = cub::DeviceSegmentedReduce;
        T *x = input + call % copies * pitch;
        if (op == "ReduceSum") {
            check(rows == 1 ? Whole::Sum(scratch, room, x, output, length, stream)
                            : Rows::Sum(scratch, room, x, output, rows, starts, starts + 1, stream));
        } else if (op == "ReduceMax") {
            check(rows == 1 ? Whole::Max(scratch, room, x, output, length, stream)
                            : Rows::Max(scratch, room, x, output, rows, starts, starts + 1, stream));
        } else {
            check(rows == 1 ? Whole::ArgMax(scratch, room, x, output, index, length, stream)
                            : Rows::ArgMax(scratch, room, x, pairs, rows, starts, starts + 1, stream));
        }
    }
    check(cudaStreamEndCapture(stream, &graph));
    check(cudaGraphInstantiate(&calls, graph));

    std::vector<float> times(REPEATS + 1);
    cudaEvent_t start, end;
    check(cudaEventCreate(&start));
    check(cudaEventCreate(&end));
    for (float &time : times) {
        check(cudaEventRecord(start, stream));
        check(cudaGraphLaunch(calls, stream));
        check(cudaEventRecord(end, stream));
        check(cudaEventSynchronize(end));
        check(cudaEventElapsedTime(&time, start, end));
    }
    for (void *memory : {static_cast<void *>(input), static_cast<void *>(output), scratch}) check(cudaFree(memory));
    std::sort(times.begin() + 1, times.end());
    return times[1 + REPEATS / 2] * 1000 / CALLS;
}

int main() {
    std::string op, dtype;
    for (int rows, length, copies; std::cin >> op >> dtype >> rows >> length >> copies;) {
        std::cout << (dtype == "float32" ? measure<float> : measure<__half>)(op, rows, length, copies) << '\n';
    }
}
