// The subgroup layer: merges the states of neighbouring lanes by shuffles. The planner turns it on only where the
// digits of a thread's number are powers of two.

#if SUBGROUPS
// Leaves in each of `lanes` neighbouring lanes the merge of them all.
void mergeByShuffles(uint lanes) {
    uint apart = radix(0);
    for (uint mask = apart; mask < apart * lanes; mask *= 2) EACH(result, RESULTS) {
        toWords(states[result]);
        EACH_WORD(word) words[word] = subgroupShuffleXor(words[word], mask);
        states[result] = merge(states[result], fromWords());
    }
#ifdef MERGE_IS_ORDERED
    // Only the first lane merged in the order of the indices.
    EACH(result, RESULTS) {
        toWords(states[result]);
        EACH_WORD(word) words[word] = subgroupShuffle(words[word], gl_SubgroupInvocationID & ~(apart * (lanes - 1)));
        states[result] = fromWords();
    }
#endif
}
#endif
