// The buffer of each operand, by its number. Every choice here folds away when the pipeline is specialized.

// Reads the `index`th piece of `bytes` bytes.
uvec4 readPiece(uint operand, uint bytes, uint index) {
    if (!HAS(operand, UNBOUND)) switch (operand) {
    case INPUT: return inputRead(bytes, index);
    case OUTPUT: return outputRead(bytes, index);
    case EXTRA: return extraRead(bytes, index);
    case SCALE: return scaleRead(bytes, index);
    case BIAS: return biasRead(bytes, index);
    }
    return uvec4(0);
}

void writePiece(uint operand, uint bytes, uint index, uvec4 bits) {
    if (!HAS(operand, UNBOUND)) switch (operand) {
    case OUTPUT: outputWrite(bytes, index, bits); break;
    case SUM: sumWrite(bytes, index, bits); break;
    case MEAN: meanWrite(bytes, index, bits); break;
    case INV_STD_DEV: invStdDevWrite(bytes, index, bits); break;
    }
}

Value readElement(uint operand, uint at) {
    uint type = TYPE_OF(operand), bytes = bytesOf(type), pieceBytes = pieceBytesFor(bytes), perPiece = pieceBytes / bytes;
    return decode(type, readPiece(operand, pieceBytes, at / perPiece).xy, at % perPiece * bytes % 4 * 8);
}

void writeElement(uint operand, uint at, uvec2 bits) {
    writePiece(operand, bytesOf(TYPE_OF(operand)), at, uvec4(bits, 0, 0));
}
