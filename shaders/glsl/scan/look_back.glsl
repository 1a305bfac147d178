// How a chunk of one round gets all that comes before it from the board. The workgroup is one team.
//
// A segment has a note for each chunk, and then one for each group of GROUP chunks. A chunk merges the groups before its own,
// and the chunks before it in its own. Which notes those are does not depend on who was quick, so neither do the bits.

#define NOTE_WORDS STATE_WORDS
uint words[STATE_WORDS];
#include "common/board.glsl"

// The first half of the lanes looks at groups, and the second at chunks.
const uint GROUP = LANES / 2;

const uint NO_NOTE = ~0u;

uint notesOfSegment(uint chunks) { return chunks + chunks / GROUP; }

// The segment's first cell.
uint counter;

uint noteAt(uint note) { return counter + 1 + note * NOTE_CELLS; }

// The last lane posts, since it is the least likely to poll.
void postNote(uint note, State state, bool isOwn) {
    if (lane != LANES - 1) return;
    EACH(word, STATE_WORDS) words[word] = state[word];
    if (isOwn) post(noteAt(note));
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

// Posts a chunk's total, gives the state of the chunks before it, and departs.
State lookBack(uint chunk, uint chunks, State total) {
    // Without polls, a workgroup gets even its own notes as it would get another's. Tests count on that.
    const bool POSTS_ITS_OWN = POLLS > 0;
    startLooking();
    if (POSTS_ITS_OWN) postNote(chunk, total, true);
    else postNote(chunk, totalOfAnotherRound(chunk * ROUND_STEPS), true);
    // A group whose note is to be posted first. The last chunk of a group posts that before it waits for any other group.
    uint ownGroup = chunk / GROUP, group = POSTS_ITS_OWN && chunk % GROUP == GROUP - 1 ? ownGroup : NO_NOTE, polls = POLLS;
    State state;
    bool isDone = false;
    [[dont_unroll]] do {
        bool isForGroup = group != NO_NOTE;
        uint looksAt = (isForGroup ? group : ownGroup) * GROUP + lane - GROUP;
        uint groupNote = all(bvec2(!isForGroup, lane < ownGroup)) ? chunks + lane : NO_NOTE;
        uint chunkNote = any(bvec2(isForGroup, looksAt < chunk)) ? looksAt : NO_NOTE;
        uint missing = await(lane < GROUP ? groupNote : chunkNote, polls, state);
        if (missing == NONE_MISSING) {
            if (!isForGroup) depart(counter);
            state = mergeTeam(state);
            if (isForGroup) postNote(chunks + group, state, true);
            isDone = !isForGroup;
            group = NO_NOTE;
        } else {
            if (missing < chunks) postNote(missing, totalOfAnotherRound(missing * ROUND_STEPS), false);
            else group = missing - chunks;
            polls = 1;
        }
        if (!isDone) {
            barrier();
            startLooking();
        }
    } while (!isDone);
    return state;
}
