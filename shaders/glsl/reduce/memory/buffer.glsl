// The buffer of each operand, by its number. Every choice here folds away when the pipeline is specialized.

// Reads the `index`th piece of `bytes` bytes.
uvec4 readPiece(uint operand, uint bytes, uint index) {
    if (!HAS(operand, UNBOUND)) switch (operand) {
    case INPUT: return inputRead(bytes, index);
    case OUTPUT: return outputRead(bytes, index);
    case EXTRA: return extraRead(bytes, index);
    case SCALE: return scaleRead(bytes, index);
    case BIAS: return biasRead(bytes, index);
    case MASK: return maskRead(bytes, index);
    case BOUNDS: return boundsRead(bytes, index);
    }
    return uvec4(0);
}

void writePiece(uint operand, uint bytes, uint index, uvec4 bits) {
    if (!HAS(operand, UNBOUND)) switch (operand) {
    case OUTPUT: outputWrite(bytes, index, bits); break;
    case SUM: sumWrite(bytes, index, bits); break;
    case MEAN: meanWrite(bytes, index, bits); break;
    case SECOND: secondWrite(bytes, index, bits); break;
    }
}

// The words that hold an element, and in `shift` the bit at which it starts.
uvec2 readBits(uint operand, uint at, out uint shift) {
    uint bytes = bytesOf(TYPE_OF(operand)), pieceBytes = pieceBytesFor(bytes), perPiece = pieceBytes / bytes;
    shift = at % perPiece * bytes % 4 * 8;
    return readPiece(operand, pieceBytes, at / perPiece).xy;
}

Value readElement(uint operand, uint at) {
    uint shift;
    uvec2 bits = readBits(operand, at, shift);
    return decode(TYPE_OF(operand), bits, shift);
}

void writeElement(uint operand, uint at, uvec2 bits) {
    writePiece(operand, bytesOf(TYPE_OF(operand)), at, uvec4(bits, 0, 0));
}
