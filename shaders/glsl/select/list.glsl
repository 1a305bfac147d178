// The workgroup's list of entries in shared memory, and how it is sorted, best first.

shared uvec2 listed[CAPACITY];
shared uint lowWords[CAPACITY];

Entry fromList(uint at) { return Entry(HAS_WIDE_KEYS ? lowWords[at] : 0, listed[at]); }

void putInList(uint at, Entry entry) {
    listed[at] = entry.yz;
    if (HAS_WIDE_KEYS) lowWords[at] = entry.x;
}

shared uint ranks[MOST_COUNTED];

// The entries that beat each are counted. That takes three barriers, where a network takes dozens. Invocations that have no
// entry of their own help with another's count.
void sortByCounting(uint count) {
    const uint AT_ONCE = 8;
    uint own = gl_LocalInvocationIndex, placeBits = findMSB(max(count, AT_ONCE) - 1) + 1;
    uint place = own & (1u << placeBits) - 1, helper = own >> placeBits, helpers = WORKGROUP_SIZE >> placeBits;
    if (own < count) ranks[own] = 0;
    if (all(bvec2(own >= count, helper == 0))) putInList(own, NOTHING);
    barrier();
    Entry entry = fromList(place);
    if (place < count) {
        uint rank = 0;
        [[dont_unroll]] for (uint first = helper * AT_ONCE; first < count; first += helpers * AT_ONCE) {
            EACH(i, AT_ONCE) rank += uint(beats(fromList(first + i), entry));
        }
        atomicAdd(ranks[place], rank);
    }
    barrier();
    if (own < count) putInList(ranks[own], entry);
    barrier();
}

// A bitonic network in the form where every comparison points the same way, so that places past the count can be left out.
void sortByNetwork(uint count) {
    uint pairs = 1u << findMSB(count - 1);
    [[dont_unroll]] for (uint merged = 1; merged < count; merged *= 2) [[dont_unroll]] for (uint apart = merged; apart > 0; apart /= 2) {
        EACH(turn, (CAPACITY / 2 + WORKGROUP_SIZE - 1) / WORKGROUP_SIZE) {
            uint pair = turn * WORKGROUP_SIZE + gl_LocalInvocationIndex;
            uint first = pair + (pair & -apart), second = first ^ (apart == merged ? 2 * apart - 1 : apart);
            if (all(bvec2(pair < pairs, second < count))) {
                Entry a = fromList(first), b = fromList(second);
                if (beats(b, a)) {
                    putInList(first, b);
                    putInList(second, a);
                }
            }
        }
        barrier();
    }
}

// The list has been written before a barrier, and is sorted before another.
void sortList(uint count) {
    if (count <= min(WORKGROUP_SIZE, MOST_COUNTED)) sortByCounting(count);
    else sortByNetwork(count);
}
