// The subgroup's layer: merges the states of neighbouring lanes by shuffles. The planner turns it on only where the
// digits of an invocation's number are powers of two.

// Leaves in each of `lanes` neighbouring lanes the merge of them all.
void mergeByShuffles(uint lanes) {
    // Invocations from one lane of a team to the next.
    uint apart = valueOfSmall(push.innerTeams);
    for (uint mask = apart; mask < apart * lanes; mask *= 2) EACH(result, RESULTS) {
        toWords(states[result]);
        EACH_WORD(word) words[word] = subgroupShuffleXor(words[word], mask);
        states[result] = merge(states[result], fromWords());
    }
#ifdef MERGE_IS_ORDERED
    // `merge(a, b)` and `merge(b, a)` differ in their last bits, and only the first lane merged in the order of the
    // indices. The others take its outcome.
    EACH(result, RESULTS) {
        toWords(states[result]);
        EACH_WORD(word) words[word] = subgroupShuffle(words[word], gl_SubgroupInvocationID & ~(apart * (lanes - 1)));
        states[result] = fromWords();
    }
#endif
}
