// Storage buffers that are read and written in pieces. A piece is what one instruction moves: 1, 2, 4, 8 or 16 bytes,
// aligned to its size. The shader that includes this has the constant STORAGE_16BIT.

#define VIEW(number, access, type, name) layout(binding = number) access buffer name##Block { type at[]; } name;

#ifdef REFLECTING
// The build looks only for the binding.
#define READ_BUFFER(number, access, name) VIEW(number, access, uint, name##Words)
#define WRITTEN_BUFFER(number, access, name) VIEW(number, access, uint, name##Words)
#else

// Declares `uvec4 nameRead(uint bytes, uint index)`, which reads the `index`th piece. Two bytes need 16-bit storage,
// and leave the upper half of the word to chance. One byte cannot be read alone.
#define READ_BUFFER(number, access, name) \
    VIEW(number, access, int16_t, name##Halves) \
    VIEW(number, access, uint, name##Words) \
    VIEW(number, access, uvec2, name##Pairs) \
    VIEW(number, access, uvec4, name##Quads) \
    uvec4 name##Read(uint bytes, uint index) { \
        if (bytes == 16) return name##Quads.at[index]; \
        if (bytes == 8) return uvec4(name##Pairs.at[index], 0, 0); \
        return uvec4(bytes == 4 ? name##Words.at[index] : int(name##Halves.at[index]), 0, 0, 0); \
    }

// Declares `void nameWrite(uint bytes, uint index, uvec4 bits)` too. Where the device has no store that narrow, part of
// a word is written with atomics, since the rest of it may be another invocation's, or not the tensor's at all.
#define WRITTEN_BUFFER(number, access, name) \
    READ_BUFFER(number, access, name) \
    void name##Write(uint bytes, uint index, uvec4 bits) { \
        if (bytes == 16) name##Quads.at[index] = bits; \
        else if (bytes == 8) name##Pairs.at[index] = bits.xy; \
        else if (bytes == 4) name##Words.at[index] = bits.x; \
        else if (bytes == 2 && STORAGE_16BIT) name##Halves.at[index] = int16_t(int(bits.x)); \
        else { \
            uint perWord = 4 / bytes, shift = index % perWord * 8 * bytes; \
            atomicAnd(name##Words.at[index / perWord], ~((bytes == 1 ? 0xffu : 0xffffu) << shift)); \
            atomicOr(name##Words.at[index / perWord], bits.x << shift); \
        } \
    }
#endif

// The bytes of the smallest piece that can be read and that holds an element of this size.
uint pieceBytesFor(uint elementBytes) { return STORAGE_16BIT && elementBytes == 2 ? 2 : max(elementBytes, 4); }
