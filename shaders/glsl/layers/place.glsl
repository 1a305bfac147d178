// A thread's place: which slots it has, which lane of their reduction it is, and its workgroup's chunk.

// Results that one slot gives, elements that one step adds to each, results that a thread has, and elements of a
// tile that belong to one result.
const uint PER_SLOT = OPTION(VECTOR_IS_KEPT) ? VECTOR : 1;
const uint PER_STEP = VECTOR / PER_SLOT;
const uint RESULTS = SLOTS * PER_SLOT;
const uint TILE = STEPS * PER_STEP;

struct Place {
    uint number;
    uint group;
    uint keptLane;
    uint lane;
    uint lanes;
    uint firstSlot;
    uint chunk;
} me;

uint radix(uint digit) { return push.digits[digit] & 0x7ff; }

// Takes the lowest digit off a thread's number.
uint takeDigit(inout uint number, uint digit) {
    uint whole = number;
    number = whole * (push.digits[digit] >> 11) >> 20;
    return whole - number * radix(digit);
}

void findPlace() {
    uint number = gl_LocalInvocationIndex;
#if SUBGROUPS
    // Subgroups need not follow local ids.
    if (SUBGROUP != 0) number = gl_SubgroupID * SUBGROUP + gl_SubgroupInvocationID;
#endif
    me.number = number;
    if (SUBGROUP == 0 && SHARED_STATES == 0) {
        me.keptLane = number;
        me.lane = 0;
        me.lanes = 1;
    } else {
        uint keptRadix = radix(0);
        me.keptLane = takeDigit(number, 0);
        me.lane = takeDigit(number, 1);
        me.lanes = radix(1);
        if (OPTION(INTERLEAVED)) {
            me.keptLane += takeDigit(number, 2) * keptRadix;
            me.lane += takeDigit(number, 3) * me.lanes;
            keptRadix *= radix(2);
            me.lanes *= radix(3);
        }
        me.keptLane += number * keptRadix;
    }
    // A second pass starts where the first ended, which is what the cache still holds.
    uvec2 group = SOURCE == FROM_PARTIALS ? gl_NumWorkGroups.xy - 1 - gl_WorkGroupID.xy : gl_WorkGroupID.xy;
    if (SOURCE != FROM_TILE && push.chunksFirst != 0) group = group.yx;
    me.group = group.x;
    me.firstSlot = group.x * SLOTS * push.keptLanes + me.keptLane;
    me.chunk = SOURCE == FROM_TILE ? 0 : group.y;
}

bool slotExists(uint index) {
    return me.keptLane < push.keptLanes && me.firstSlot + index * push.keptLanes < push.slots;
}

// A thread past the end works on the last slot and stores nothing, so that no load needs a branch.
uint slotAt(uint index) { return min(me.firstSlot + index * push.keptLanes, push.slots - 1); }
