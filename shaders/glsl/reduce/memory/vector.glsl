// Loads and stores of one vector of an operand, in any type and layout, as widely as its format allows.

// What `load` fills and `store` takes. GLSL cannot return an array whose size is specialized.
Value vector[VECTOR];

// An Arg operator's indices, which `store` takes instead.
uvec2 indices[VECTOR];

// The piece of a wide vector that starts at the component `first`. The words of it that are past the end of the axis
// may be past the end of the buffer too, and the vector's first word is read in their place.
uvec4 readOverhangingPiece(uint operand, Position position, uint at, uint first, uint pieceBytes) {
    uint bytes = bytesOf(TYPE_OF(operand)), wordsPerElement = max(bytes / 4, 1);
    uvec4 bits = uvec4(0);
    EACH(word, pieceBytes / 4) {
        uint component = first + word * 4 / bytes;
        uint element = at + (componentExists(position, component) ? component : 0);
        bits[word] = readPiece(operand, 4, element * bytes / 4 + word % wordsPerElement).x;
    }
    return bits;
}

void loadWide(uint operand, Position position, uint at) {
    uint type = TYPE_OF(operand), bytes = bytesOf(type), pieceBytes = min(VECTOR * bytes, 16), perPiece = pieceBytes / bytes;
    bool mayOverhang = OVERHANGS && !position.isWhole;
    EACH(piece, VECTOR / perPiece) {
        uvec4 bits = mayOverhang ? readOverhangingPiece(operand, position, at, piece * perPiece, pieceBytes)
                                 : readPiece(operand, pieceBytes, at / perPiece + piece);
        EACH(i, perPiece) {
            uint word = i * bytes / 4;
            vector[piece * perPiece + i] = decode(type, uvec2(bits[word], bits[word | 1]), i * bytes % 4 * 8);
        }
    }
}

// One element, from a buffer or an image.
Value loadAlone(uint operand, uint at) {
    if (!isImage(operand)) return readElement(operand, at);
    vec4 texel = readTexel(operand, at);
    return valueOfChannel(texel[HAS(operand, ONE_CHANNEL) ? 0 : at % 4]);
}

void load(uint operand, Position position) {
    uint offset = offsetOf(operand, position);
    if (HAS(operand, STRIDED)) {
        // A component that does not exist repeats the first.
        EACH(component, VECTOR) {
            uint existing = componentExists(position, component) ? component : 0;
            vector[component] = loadAlone(operand, componentOffset(operand, position, offset, existing));
        }
        return;
    }
    uint at = componentOffset(operand, position, offset, 0);
    if (!HAS(operand, WIDE)) {
        Value element = loadAlone(operand, at);
        EACH(component, VECTOR) vector[component] = element;
    } else if (isImage(operand)) {
        vec4 texel = readTexel(operand, at);
        EACH(component, VECTOR) vector[component] = valueOfChannel(texel[component]);
    } else {
        loadWide(operand, position, at);
    }
}

// Brings a vector into the cache.
void prefetch(uint operand, Position position) {
    load(operand, position);
    anchor(vector[0]);
}

// Padding is written as zero.
uvec2 bitsToStore(uint operand, Position position, uint component) {
    bool isIndex = (IS(ArgMax) || IS(ArgMin)) && operand == OUTPUT;
    uvec2 bits = isIndex ? indices[component] : encode(TYPE_OF(operand), vector[component]);
    return OVERHANGS || componentExists(position, component) ? bits : uvec2(0);
}

void storeWide(uint operand, Position position, uint at) {
    uint type = TYPE_OF(operand), bytes = bytesOf(type), pieceBytes = min(VECTOR * bytes, 16), perPiece = pieceBytes / bytes;
    uvec4 bits = uvec4(0);
    EACH(component, VECTOR) {
        uint byte = component % perPiece * bytes;
        uvec2 element = bitsToStore(operand, position, component);
        bits[byte / 4] = byte % 4 == 0 ? element.x : bits[byte / 4] | element.x << byte % 4 * 8;
        if (bytes == 8) bits[byte / 4 | 1] = element.y;
#if !INTEGER
        // One instruction converts both halves of a word.
        bool hasPadding = RAGGED && !OVERHANGS, endsPair = bytes == 2 && component % 2 == 1;
        if (endsPair && !hasPadding) bits[byte / 4] = encodePair(type, vector[component - 1], vector[component]);
#endif
        if (component % perPiece == perPiece - 1) writePiece(operand, pieceBytes, at / perPiece + component / perPiece, bits);
    }
}

// A vector is the four channels of one texel or, in a tensor with one channel, a texel for each component.
void storeTexels(Position position, uint offset) {
    EACH(first, HAS(OUTPUT, LONE | ONE_CHANNEL) && HAS(OUTPUT, STRIDED) ? VECTOR : 1) if (componentExists(position, first)) {
        vec4 texel = vec4(channelOfValue(vector[first]), 0.0, 0.0, 0.0);
        if (HAS(OUTPUT, WIDE)) EACH(component, VECTOR) {
            texel[component] = componentExists(position, component) ? channelOfValue(vector[component]) : 0.0;
        }
        writeTexel(componentOffset(OUTPUT, position, offset, first), texel);
    }
}

void storeComponents(uint operand, Position position, uint offset) {
    EACH(component, HAS(operand, STRIDED) ? VECTOR : 1) if (componentExists(position, component)) {
        uint at = componentOffset(operand, position, offset, component);
        writeElement(operand, at, bitsToStore(operand, position, component));
        // Whoever writes the last channel zeroes the padding after it.
        bool isLastChannel =
            HAS(operand, LONE) || HAS(operand, PACKED) && coordinateOf(position, component) + 1 == coordinateEnd();
        if (isLastChannel) {
            uint padding = HAS(operand, LONE) ? 3 : -coordinateEnd() % 4;
            for (uint next = 1; next <= padding; ++next) writeElement(operand, at + next, uvec2(0));
        }
    }
}

void store(uint operand, Position position) {
    uint offset = offsetOf(operand, position) + zeroFromAnchors();
    if (isImage(operand)) {
        storeTexels(position, offset);
    } else if (!HAS(operand, WIDE)) {
        storeComponents(operand, position, offset);
    } else if (OVERHANGS && !componentExists(position, VECTOR - 1)) {
        EACH(component, VECTOR - 1) if (componentExists(position, component)) {
            writeElement(operand, offset + component, bitsToStore(operand, position, component));
        }
    } else {
        storeWide(operand, position, componentOffset(operand, position, offset, 0));
    }
}
