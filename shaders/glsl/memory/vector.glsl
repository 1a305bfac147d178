// Loads and stores of one vector of an operand, in any type and layout, as widely as its format allows.

// What `load` fills and `store` takes. GLSL cannot return an array whose size is specialized.
Value vector[VECTOR];

// An Arg operator's indices, which `store` takes instead.
uvec2 indices[VECTOR];

// NVIDIA's driver puts each store in a branch of its own, and moves there all that only this store needs, loads too,
// so that one is in flight at a time. Every address seems to depend on what has been pinned, which keeps that outside.
uint pinned = 0;

void pin(Value value) { pinned ^= toBits(value).x; }

void load(uint operand, Position position) {
    uint format = formatOf(operand), type = TYPE_OF(format), bytes = bytesOf(type);
    uint offset = offsetOf(format, position);
    // The vector is read in pieces: whole if it is wide, else element by element.
    uint piece = HAS(format, WIDE) ? min(VECTOR * bytes, 16) : STORAGE_16BIT != 0 && bytes == 2 ? 2 : max(bytes, 4);
    uint perPiece = piece / bytes, at = 0;
    uvec4 bits = uvec4(0);
    vec4 texel;
    EACH(lane, VECTOR) {
        if (HAS(format, STRIDED) || lane == 0) {
            at = laneOffset(format, position, offset, laneExists(position, lane) ? lane : 0);
        }
        bool wide = HAS(format, WIDE), reads = wide ? lane % perPiece == 0 : HAS(format, STRIDED) || lane == 0;
        if (reads && wide && OPTION(OVERHANGS) && !position.whole) EACH(word, piece / 4) {
            uint first = lane + word * 4 / bytes;
            bits[word] = readPiece(operand, 4, (at + (laneExists(position, first) ? first : 0)) * bytes / 4 + word % max(bytes / 4, 1)).x;
        } else if (reads) {
            bits = readPiece(operand, piece, at / perPiece + (wide ? lane / perPiece : 0));
        }
        uint word = wide ? lane % perPiece * bytes / 4 : 0, shift = (wide ? lane : at) % perPiece * bytes % 4 * 8;
        vector[lane] = decode(type, uvec2(bits[word], bits[word | 1]), shift);
#if INPUT_IMAGE || OUTPUT_IMAGE
        if (IS_IMAGE(operand)) {
            if (HAS(format, STRIDED) || lane == 0) texel = readTexel(operand, format, at);
            vector[lane] = texel[wide ? lane % 4 : HAS(format, ONE_CHANNEL) ? 0 : at % 4];
        }
#endif
    }
}

void touch(uint operand, Position position) {
    load(operand, position);
    pin(vector[0]);
}

uvec2 bitsToStore(uint type, Position position, uint lane) {
    uvec2 bits = IS(ArgMax) || IS(ArgMin) ? indices[lane] : encode(type, vector[lane]);
    return OPTION(OVERHANGS) || laneExists(position, lane) ? bits : uvec2(0);
}

void storeWide(uint operand, uint type, Position position, uint at) {
    uint bytes = bytesOf(type), piece = min(VECTOR * bytes, 16), perPiece = piece / bytes;
    uvec4 bits = uvec4(0);
    EACH(lane, VECTOR) {
        uint byte = lane % perPiece * bytes;
        uvec2 element = bitsToStore(type, position, lane);
        bits[byte / 4] = byte % 4 == 0 ? element.x : bits[byte / 4] | element.x << byte % 4 * 8;
        if (bytes == 8) bits[byte / 4 | 1] = element.y;
#if !INTEGER
        bool hasPadding = (OPTIONS & (RAGGED | OVERHANGS)) == RAGGED;
        if (bytes == 2 && lane % 2 == 1 && !hasPadding) bits[byte / 4] = encodePair(type, vector[lane & ~1u], vector[lane]);
#endif
        if (lane % perPiece == perPiece - 1) writePiece(operand, piece, at / perPiece + lane / perPiece, bits);
    }
}

void store(uint operand, Position position) {
    uint format = formatOf(operand), type = TYPE_OF(format), bytes = bytesOf(type);
    uint offset = offsetOf(format, position) + (pinned & push.slots >> 31);
#if OUTPUT_IMAGE
    if (operand == OUTPUT) {
        EACH(first, VECTOR) if (first == 0 || HAS(format, LONE) && HAS(format, STRIDED)) {
            vec4 texel = vec4(vector[first], 0.0, 0.0, 0.0);
            if (HAS(format, WIDE)) EACH(lane, VECTOR) texel[lane % 4] = laneExists(position, lane) ? vector[lane] : 0.0;
            writeTexel(format, laneOffset(format, position, offset, first), texel);
        }
        return;
    }
#endif
    if (HAS(format, WIDE) && OPTION(OVERHANGS) && !laneExists(position, VECTOR - 1)) {
        EACH(lane, VECTOR - 1) if (laneExists(position, lane)) {
            writePiece(operand, bytes, offset + lane, uvec4(bitsToStore(type, position, lane), 0, 0));
        }
        return;
    }
    if (HAS(format, WIDE)) {
        storeWide(operand, type, position, laneOffset(format, position, offset, 0));
        return;
    }
    EACH(lane, VECTOR) if (lane == 0 || HAS(format, STRIDED) && laneExists(position, lane)) {
        uint at = laneOffset(format, position, offset, lane);
        writePiece(operand, bytes, at, uvec4(bitsToStore(type, position, lane), 0, 0));
        // Whoever writes the last channel zeroes the padding after it.
        if (HAS(format, LONE) || HAS(format, PACKED) && channelOf(position, lane) + 1 == CHANNELS) {
            uint padding = HAS(format, LONE) ? 3 : -CHANNELS % 4;
            for (uint next = 1; next <= padding; ++next) writePiece(operand, bytes, at + next, uvec4(0));
        }
    }
}
