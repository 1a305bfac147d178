// A team's stretch: the steps that it has, where lengths or offsets say so when the work runs. It then has one segment.
//
// Offsets cut the axis into sequences, which are the outermost kept axis. One dispatch gives each sequence a team, which
// leaves it alone if it is as long as a chunk. Other dispatches share out those long sequences, with a workgroup for each milestone:
// a multiple of a chunk's steps. Each whole chunk of a sequence covers one milestone, and its last also takes the rest.

// What follows the strides in the entry of BOUNDS, for sequences.
#define OFFSET_STRIDE table(PACK_STRIDE_AT(BOUNDS))
#define SEQUENCES table(PACK_STRIDE_AT(BOUNDS) + 1)
#define LEAST_LONG_STEPS table(PACK_STRIDE_AT(BOUNDS) + 2)

// A softmax's mask only changes the values of its elements.
#define MASKS_TERMS (IS_PRESENT(MASK) && !IS_A_SOFTMAX)

// Whether a reduction may have fewer elements than its axes, or none.
#define LEAVES_OUT (IS_PRESENT(BOUNDS) || MASKS_TERMS)

uint boundAt(uint at, uint most) {
    uint shift;
    uvec2 bits = readBits(BOUNDS, at, shift);
    return heldLength(TYPE_OF(BOUNDS), decodeInteger(TYPE_OF(BOUNDS), bits, shift), most);
}

void takeLength(uint at) {
    uint length = boundAt(at, push.count.x);
    ownLength = min(length - min(push.firstIndex.x, length), push.steps * ELEMENTS_PER_STEP);
    me.steps = (ownLength + ELEMENTS_PER_STEP - 1) / ELEMENTS_PER_STEP;
}

// Gives false if it ends before it starts.
bool takeSequence(uint at) {
    uint start = boundAt(at, push.steps), end = boundAt(at + OFFSET_STRIDE, push.steps);
    // An empty one is read too, so it must start inside the axis.
    me.start = min(start, push.steps - 1);
    me.steps = max(start, end) - start;
    return start <= end;
}

// Gives false if the milestone is that of no chunk.
bool takeSequenceAtMilestone(uint firstAt) {
    uint milestone = me.chunk, sequence = 0;
    [[dont_unroll]] for (uint left = SEQUENCES; left > 1; left -= left / 2) {
        uint middle = sequence + left / 2;
        sequence = boundAt(firstAt + middle * OFFSET_STRIDE, push.steps) <= milestone * push.chunkSteps ? middle : sequence;
    }
    takeSequence(firstAt + sequence * OFFSET_STRIDE);
    me.earlierSegments = sequence * push.segments;
    me.firstPartial = (me.start + push.chunkSteps - 1) / push.chunkSteps;
    me.partials = me.steps / push.chunkSteps;
    me.chunk = milestone - me.firstPartial;
    return me.chunk < me.partials;
}

// Gives false if the whole workgroup has nothing to do. `onlyMerges` is for a dispatch that reads no element.
bool findStretch(bool onlyMerges) {
    if (STRETCH == STRETCH_WHOLE) return true;
    uint at = offsetOf(BOUNDS, positionOf(segmentAt(0), 0));
    if (STRETCH == STRETCH_LONG_SEQUENCE) return takeSequenceAtMilestone(at) && (!onlyMerges || me.chunk == 0);
    if (STRETCH == STRETCH_LENGTH) {
        takeLength(at);
    } else {
        if (!takeSequence(at)) reportWords.at[0] = 1;
        isExcused = me.steps >= LEAST_LONG_STEPS;
        me.steps = isExcused ? 0 : me.steps;
    }
    return true;
}

// Where the chunk that starts at this step ends.
uint endOfChunk(uint start) {
    bool takesRest = STRETCH == STRETCH_LONG_SEQUENCE && me.chunk + 1 == me.partials;
    uint end = takesRest ? me.steps : min(start + push.chunkSteps, me.steps);
    return STRETCH == STRETCH_WHOLE ? end : max(start, end);
}
