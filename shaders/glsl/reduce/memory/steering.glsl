// Tricks that change no result, and keep NVIDIA's compiler from making loads wait for each other. Both rest on a fact
// that it cannot know: a dispatch has at least one segment, and fewer than 2^31.

// The compiler puts each store in a branch of its own, and moves there all that only this store needs, loads too. Then
// one load is in flight at a time. A value that has been anchored seems to decide every store's address, and so is
// loaded before the first of those branches.
uint anchoredBits = 0;

void anchor(Value value) { anchoredBits ^= toBits(value).x; }

// To be added to the address of a store.
uint zeroFromAnchors() { return anchoredBits & push.segments >> 31; }

// The compiler saves registers by mixing loads with the arithmetic on earlier ones, so that few are in flight. It moves
// none out of a branch, so loads that are put under this condition all start together.
bool trueButOpaque() { return push.segments != 0; }
