// Loads and stores of bits, by operand number. Every choice here folds away when the pipeline is specialized.

#if INPUT_IMAGE
#define ON_INPUT(action)
#else
#define ON_INPUT(action) if (operand == INPUT) { action(input) }
#endif
#if OUTPUT_IMAGE
#define ON_OUTPUT(action)
#else
#define ON_OUTPUT(action) if (operand == OUTPUT) { action(output) }
#endif
#if BOUND(EXTRA)
#define ON_EXTRA(action) if (operand == EXTRA) { action(extra) }
#else
#define ON_EXTRA(action)
#endif
#if BOUND(SCALE)
#define ON_SCALE(action) if (operand == SCALE) { action(scale) }
#else
#define ON_SCALE(action)
#endif
#if BOUND(BIAS)
#define ON_BIAS_AND_SUM(read, write) if (operand == BIAS) { read(bias) } if (operand == SUM) { write(sum) }
#else
#define ON_BIAS_AND_SUM(read, write)
#endif
#if BOUND(MEAN)
#define ON_MEAN(action) if (operand == MEAN) { action(mean) }
#else
#define ON_MEAN(action)
#endif
#if BOUND(INV_STD_DEV)
#define ON_INV_STD_DEV(action) if (operand == INV_STD_DEV) { action(invStdDev) }
#else
#define ON_INV_STD_DEV(action)
#endif
#define NOTHING(name)

// Reads the `index`th piece of `bytes` bytes: 4, 8, 16, or 2 with 16-bit storage, which leaves the
// upper half of the word to chance.
uvec4 readPiece(uint operand, uint bytes, uint index) {
    uvec4 bits = uvec4(0);
#define READ(name) \
    if (bytes == 16) bits = name##Quads.at[index]; \
    if (bytes == 8) bits.xy = name##Pairs.at[index]; \
    if (bytes == 4) bits.x = name##Words.at[index]; \
    READ_HALF(name)
#if STORAGE_16BIT
#define READ_HALF(name) if (bytes == 2) bits.x = int(name##Halves.at[index]);
#else
#define READ_HALF(name)
#endif
    ON_INPUT(READ) ON_EXTRA(READ) ON_SCALE(READ) ON_BIAS_AND_SUM(READ, NOTHING)
#if !NORMALIZES
    ON_OUTPUT(READ)
#endif
    return bits;
}

// Writes the `index`th piece of `bytes` bytes. Part of a word is written with atomics where the device has no
// narrower store, since its neighbours may be another thread's, or not the output's at all.
void writePiece(uint operand, uint bytes, uint index, uvec4 bits) {
    uint perWord = max(4 / bytes, 1), shift = index % perWord * 8 * bytes, mask = (bytes == 1 ? 0xffu : 0xffffu) << shift;
#define WRITE(name) \
    if (bytes == 16) name##Quads.at[index] = bits; \
    else if (bytes == 8) name##Pairs.at[index] = bits.xy; \
    else if (bytes == 4) name##Words.at[index] = bits.x; \
    WRITE_HALF(name) \
    else { \
        atomicAnd(name##Words.at[index / perWord], ~mask); \
        atomicOr(name##Words.at[index / perWord], bits.x << shift); \
    }
#if STORAGE_16BIT
#define WRITE_HALF(name) else if (bytes == 2) name##Halves.at[index] = int16_t(int(bits.x));
#else
#define WRITE_HALF(name)
#endif
    ON_OUTPUT(WRITE) ON_BIAS_AND_SUM(NOTHING, WRITE) ON_MEAN(WRITE) ON_INV_STD_DEV(WRITE)
}
