// How a chunk of one round gets all that comes before it from the board. The workgroup is one team.
//
// A segment has a note for each chunk. If those are more than the lanes, it also has one for each group of chunks. A chunk merges
// the notes of the latest chunks before it, and those of the groups before these. A group's note is the last to come, so the
// groups are as small as they can be, and a chunk uses only those that ended long before it.
//
// Which notes those are does not depend on who was quick, so neither do the bits.

#define NOTE_WORDS STATE_WORDS
uint words[STATE_WORDS];
#include "common/board.glsl"

// Each lane looks at one note.
const uint MOST_GROUPS = LANES / 2, LATEST_CHUNKS = LANES - MOST_GROUPS;

const uint NO_NOTE = ~0u, NO_GROUP = ~0u;

// Without polls, a workgroup gets even its own notes as it would get another's. Tests count on that.
const bool POSTS_ITS_OWN = POLLS > 0;

bool hasGroups(uint chunks) { return chunks > LANES; }

uint notesOfSegment(uint chunks) { return chunks + (hasGroups(chunks) ? MOST_GROUPS : 0); }

// The segment's first cell.
uint counter;

uint noteAt(uint note) { return counter + 1 + note * NOTE_CELLS; }

// The last lane posts, since it is the least likely to poll.
const uint POSTING_LANE = LANES - 1;

// Posts the workgroup's own total. It needs no fence, since `lookBack` reads it back before any result is written.
void announce(uint chunk, State total) {
    EACH(word, STATE_WORDS) words[word] = total[word];
    if (POSTS_ITS_OWN) if (lane == POSTING_LANE) post(noteAt(chunk));
}

// Posts the note of a group, or of a chunk that did not come.
void postNote(uint note, State state, bool isOfGroup) {
    if (lane != POSTING_LANE) return;
    EACH(word, STATE_WORDS) words[word] = state[word];
    if (isOfGroup) post(noteAt(note));
    else postForAnother(noteAt(note));
    memoryBarrierBuffer();
}

// Each lane waits for its note, if it has one. It gives the first note that any lane misses.
uint await(uint note, uint polls, out State state) {
    bool isMissing = note != NO_NOTE;
    EACH(word, STATE_WORDS) words[word] = identity()[word];
    [[dont_unroll]] for (uint left = polls; all(bvec2(left > 0, isMissing)); --left) isMissing = !peek(noteAt(note));
    EACH(word, STATE_WORDS) state[word] = words[word];
    return leastOfAll(isMissing ? note : NONE_MISSING);
}

// The lane's note among those that a chunk needs: the groups first, and then the chunks up to and with itself.
uint noteFor(uint chunk, uint chunks, uint groupBits) {
    uint groups = chunk < LANES ? 0 : (chunk - LATEST_CHUNKS >> groupBits) + 1;
    uint ofChunk = (groups << groupBits) + lane - groups;
    return lane < groups ? chunks + lane : ofChunk <= chunk ? ofChunk : NO_NOTE;
}

// The same among those that a group is made of.
uint noteIn(uint group, uint groupBits) { return lane >> groupBits == 0 ? (group << groupBits) + lane : NO_NOTE; }

// Gives the state of the chunks before one that has been announced, and departs.
State lookBack(uint chunk, uint chunks) {
    // A group's chunks are the least power of two that leaves few enough groups.
    uint groupBits = findMSB((chunks - 1) / MOST_GROUPS) + 1, ownGroup = chunk >> groupBits;
    bool endsGroup = all(bvec2(hasGroups(chunks), chunk + 1 >> groupBits != ownGroup));
    // A group whose note is to be posted first.
    uint group = POSTS_ITS_OWN && endsGroup ? ownGroup : NO_GROUP, polls = POLLS;
    State state;
    bool isDone = false;
    [[dont_unroll]] do {
        startLooking();
        bool isForGroup = group != NO_GROUP;
        uint note = isForGroup ? noteIn(group, groupBits) : noteFor(chunk, chunks, groupBits);
        uint missing = await(note, polls, state);
        if (missing == NONE_MISSING) {
            if (!isForGroup) depart(counter);
            state = mergeTeam(orIdentity(state, any(bvec2(isForGroup, note != chunk))));
            if (isForGroup) postNote(chunks + group, state, true);
            isDone = !isForGroup;
            group = NO_GROUP;
        } else {
            if (missing < chunks) postNote(missing, totalOfAnotherRound(missing * ROUND_STEPS), false);
            else group = missing - chunks;
            polls = 1;
        }
        if (!isDone) barrier();
    } while (!isDone);
    return state;
}
