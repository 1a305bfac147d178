// An entry is a key, with the best as the greatest, and then its index inverted. So no two are equal, and the lower index wins
// a tie. Indices have 31 bits, which puts every entry above NOTHING.

#define Entry uvec3

const Entry NOTHING = Entry(0), WORST = Entry(0, 0, 1);

uint k;

uvec2 rankingKey(uvec2 element) { return keyOf(element) ^ (LEAST_WINS ? uvec2(HAS_WIDE_KEYS ? ~0u : 0u, ~0u) : uvec2(0)); }

Entry entryOf(uvec2 key, uint index, bool exists) { return mix(NOTHING, Entry(key, ~index), bvec3(exists)); }

Entry entryAt(uint index) { return entryOf(rankingKey(elementAt(index)), index, index < length); }

uint indexIn(Entry entry) { return ~entry.z; }

bool beats(Entry a, Entry b) {
    bool isEqual = HAS_WIDE_KEYS ? a.xy == b.xy : a.y == b.y;
    return any(bvec2(isLess(b.xy, a.xy), all(bvec2(isEqual, a.z > b.z))));
}

Entry better(Entry a, Entry b) { return mix(b, a, bvec3(beats(a, b))); }

// Loads the keys of `count` neighbours, from a multiple of VECTOR on. Those past the length repeat the last.
uvec2 keys[16];

void loadKeys(uint first, uint count, bool allExist) {
    if (REACH_OF(INPUT) == REACH_ALONG && allExist) readVector(INPUT, offsetOf(INPUT) + first, count);
    else EACH(i, count) vector[i] = elementAt(first + i);
    EACH(i, count) keys[i] = rankingKey(vector[i]);
}

// What every element beats or equals, as a register holds it. It fills the ranks past a length.
uvec2 worstElement() {
    uint type = TYPE_OF(INPUT), sign = LEAST_WINS ? 0 : TOP_BIT;
    if (isFloat(type)) return HAS_WIDE_KEYS ? uvec2(0, sign | 0x7ff00000u) : uvec2(sign | FLOAT_INFINITY, 0);
    uvec2 highest = uvec2(~0u);
    if (isSigned(type)) highest = HAS_WIDE_KEYS ? uvec2(~0u, ~TOP_BIT) : uvec2(~0u >> 33 - 8 * bytesOf(type), 0);
    return LEAST_WINS ? highest : ~highest;
}

// The value is read anew, since a key has lost the sign of a zero.
void storeResult(uint rank, Entry entry) {
    bool exists = rank < length;
    writeElement(offsetAlong(OUTPUT, rank), mix(worstElement(), elementAt(indexIn(entry)), bvec2(exists)));
    writeSecond(rank, mix(uvec2(~0u), uvec2(indexIn(entry), 0), bvec2(exists)));
}
