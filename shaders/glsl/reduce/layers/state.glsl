// An operator's State as words, for shuffles, shared memory and scratch. The operator lists its fields in
// STATE_FIELDS, each with a condition; a field that is not in use is not moved, and keeps the identity's value.
//
// Beside STATE_FIELDS, an operator's file has `identity`, `accumulate`, `merge` and `finish`, and for a normalisation
// `Factors`, `factorsOf` and `rewrite`. It may define MERGE_IS_ORDERED, if `merge(a, b)` and `merge(b, a)` can differ,
// KEEPS_TERMS, if `rewrite` is to get what `accumulate` left in `x`, and SECOND_RESULT as the function that gives one.

State states[RESULTS];

uint words[STATE_WORDS];
bool wordInUse[STATE_WORDS];

void put(inout uint at, uint field, bool used) {
    words[at] = field;
    wordInUse[at++] = used;
}

void put(inout uint at, uvec2 field, bool used) {
    put(at, field.x, used);
    put(at, field.y, used);
}

void take(inout uint at, inout uint field, bool used) {
    if (used) field = words[at];
    ++at;
}

void take(inout uint at, inout uvec2 field, bool used) {
    take(at, field.x, used);
    take(at, field.y, used);
}

#if !INTEGER
void put(inout uint at, Real field, bool used) {
    put(at, toBits(field).x, used);
    if (FLOAT64 != 0) put(at, toBits(field).y, used);
}

void take(inout uint at, inout Real field, bool used) {
    uvec2 bits = toBits(field);
    take(at, bits.x, used);
    if (FLOAT64 != 0) take(at, bits.y, used);
    field = fromBits(bits);
}
#endif

void toWords(State state) {
    uint at = 0;
#define PUT(field, used) put(at, state.field, used);
    STATE_FIELDS(PUT)
}

State fromWords() {
    State state = identity();
    uint at = 0;
#define TAKE(field, used) take(at, state.field, used);
    STATE_FIELDS(TAKE)
    return state;
}

#define EACH_WORD(word) EACH(word, STATE_WORDS) if (wordInUse[word])
