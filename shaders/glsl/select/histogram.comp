#version 450
// Histograms. A workgroup counts a chunk of one segment, in shared memory if the bins fit there, and adds to the output.
// The counts are integers, so the order of the additions changes nothing.

#include "select/kernel.glsl"
#include "expression/sampling.glsl"

// An input that is an image is a table. This counter has the offsets in it.
const uint TEXEL_OFFSETS = 2;

shared uint counts[CAPACITY];

// The keys of the least and the greatest element that is counted, and the bins that any element can reach.
uvec2 firstKey, lastKey;
uint bins;

// A guess at an element's bin is (element - low) * scale, and is off by less than the margin.
float low, scale, margin;

// The source has the key of each bin's lower edge. Only an element near an edge has to look.
uint binOf(uvec2 element, uvec2 key) {
    uint type = TYPE_OF(INPUT), least = 0, most = bins - 1;
    if (!HAS_WIDE_KEYS) {
        float value = isFloat(type) ? uintBitsToFloat(element.x) : isSigned(type) ? float(int(element.x)) : float(element.x);
        float guess = (value - low) * scale;
        least = uint(clamp(guess - margin, 0.0, float(most)));
        most = uint(clamp(guess + margin, 0.0, float(most)));
    }
    while (least < most) {
        uint middle = (least + most + 1) / 2;
        if (isLess(key, uvec2(sourceWords.at[2 * middle], sourceWords.at[2 * middle + 1]))) most = middle - 1;
        else least = middle;
    }
    return least;
}

// A count of 64 bits is two words, and whoever wraps the first adds the carry.
void addToOutput(uint at, uint count) {
    uint words = bytesOf(TYPE_OF(OUTPUT)) / 4, before = atomicAdd(operand0Words.at[words * at], count);
    if (words == 2) if (before + count < before) atomicAdd(operand0Words.at[2 * at + 1], 1);
}

void main() {
    uint segmentSize = takeParameter(), chunkSize = takeParameter(), firstIndex = takeParameter(), binStride = takeParameter();
    Radix chunks = takeRadix();
    bins = takeParameter();
    firstKey = takePair();
    lastKey = takePair();
    low = uintBitsToFloat(takeParameter());
    scale = uintBitsToFloat(takeParameter());
    margin = uintBitsToFloat(takeParameter());
    workgroups = takeParameter();
    takeCommonParameters();
    uint segment = workgroupNumber(), own = gl_LocalInvocationIndex;
    if (segment >= workgroups) return;
    uint start = takeDigit(segment, chunks) * chunkSize, origin = segment * segmentSize;
    locate(origin);
    uint firstBin = offsetOf(OUTPUT), end = min(start + chunkSize, max(lengthHere(firstIndex + segmentSize), firstIndex) - firstIndex);
    if (start >= end) return;

    bool countsInWorkgroup = PASS == PASS_COUNT_IN_WORKGROUP;
    if (countsInWorkgroup) {
        for (uint bin = own; bin < bins; bin += WORKGROUP_SIZE) counts[bin] = 0;
        barrier();
    }
    [[dont_unroll]] for (uint first = start + own; first < end; first += STEPS * WORKGROUP_SIZE) {
        uvec2 elements[STEPS];
        bool isLive[STEPS];
        EACH(step, STEPS) {
            uint at = first + step * WORKGROUP_SIZE;
            locate(origin + min(at, end - 1));
            if (REACH_OF(INPUT) == REACH_SAMPLED) elements[step] = sampleElement(INPUT, extras[TEXEL_OFFSETS].x + offsetOf(TEXEL_OFFSETS));
            else elements[step] = readElement(INPUT, offsetOf(INPUT));
            isLive[step] = all(bvec2(at < end, MASK == 0 || readElement(MASK, offsetOf(MASK)).x != 0));
        }
        EACH(step, STEPS) {
            uvec2 key = keyOf(elements[step]);
            if (all(bvec3(isLive[step], !isLess(key, firstKey), !isLess(lastKey, key)))) {
                uint bin = binOf(elements[step], key);
                if (countsInWorkgroup) atomicAdd(counts[bin], 1);
                else addToOutput(firstBin + bin * binStride, 1);
            }
        }
    }
    if (!countsInWorkgroup) return;
    barrier();
    for (uint bin = own; bin < bins; bin += WORKGROUP_SIZE) if (counts[bin] != 0) addToOutput(firstBin + bin * binStride, counts[bin]);
}
