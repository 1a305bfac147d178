// Elements between memory and registers.

uvec2 decode(uint type, uvec2 bits, uint shift) {
    if (type == TYPE_Float64) return bits;
    if (fitsFloat(type)) return uvec2(floatBitsToUint(decodeFloat(type, bits.x, shift)), 0);
    return decodeInteger(type, bits, shift);
}

// The bits above the element's own are 0.
uvec2 encode(uint type, uvec2 element) {
    if (type == TYPE_Float16) return uvec2(encodeHalf(uintBitsToFloat(element.x)), 0);
    if (type == TYPE_Bfloat16) return uvec2(roundToBfloat(uintBitsToFloat(element.x), false) >> 16, 0);
    if (bytesOf(type) == 8) return element;
    return uvec2(element.x & ~0u >> 32 - 8 * bytesOf(type), 0);
}

uvec4 readPiece(uint operand, uint bytes, uint index) {
    switch (operand) {
    case 0: return operand0Read(bytes, index);
    case 1: return operand1Read(bytes, index);
    case 2: return operand2Read(bytes, index);
    case 3: return operand3Read(bytes, index);
    case 4: return operand4Read(bytes, index);
    case 5: return operand5Read(bytes, index);
    case 6: return operand6Read(bytes, index);
    case 7: return operand7Read(bytes, index);
    case 8: return operand8Read(bytes, index);
    case 9: return operand9Read(bytes, index);
    }
    return uvec4(0);
}

uvec2 readElement(uint operand, uint at) {
    uint type = TYPE_OF(operand), bytes = bytesOf(type), pieceBytes = pieceBytesFor(bytes), perPiece = pieceBytes / bytes;
    return decode(type, readPiece(operand, pieceBytes, at / perPiece).xy, at % perPiece * bytes % 4 * 8);
}

void writeElement(uint at, uvec2 element) {
    operand0Write(bytesOf(TYPE_OF(OUTPUT)), at, uvec4(encode(TYPE_OF(OUTPUT), element), 0, 0));
}

// Neighbouring elements. In memory they fill whole pieces of at least a word, and `at` is a multiple of their count.
uvec2 vector[16];

// Only the bits of `mask` are kept of each word.
void readMaskedVector(uint operand, uint at, uint count, uint mask) {
    uint type = TYPE_OF(operand), bytes = bytesOf(type), perPiece = min(count, 16 / bytes);
    EACH(number, count / perPiece) {
        uvec4 piece = readPiece(operand, perPiece * bytes, at / perPiece + number) & mask;
        EACH(i, perPiece) {
            uint word = i * bytes / 4;
            vector[number * perPiece + i] = decode(type, uvec2(piece[word], piece[word | 1]), i * bytes % 4 * 8);
        }
    }
}

void readVector(uint operand, uint at, uint count) { readMaskedVector(operand, at, count, ~0u); }

void writeVector(uint at, uint count) {
    uint type = TYPE_OF(OUTPUT), bytes = bytesOf(type), perPiece = min(count, 16 / bytes);
    EACH(number, count / perPiece) {
        uvec4 piece = uvec4(0);
        EACH(i, perPiece) {
            uvec2 bits = encode(type, vector[number * perPiece + i]);
            piece[i * bytes / 4] |= bits.x << i * bytes % 4 * 8;
            if (bytes == 8) piece[2 * i + 1] = bits.y;
        }
        operand0Write(perPiece * bytes, at / perPiece + number, piece);
    }
}
