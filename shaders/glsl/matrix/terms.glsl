// What a product sums in, and four of those that adjoin in shared memory.

#if INTEGER
#define Term uvec2
struct Quad { uvec4 low, high; };

Term termIn(uint type, uvec2 register) { return register; }
uvec2 registerOfTerm(Term term) { return term; }
Term multiplyAdd(Term a, Term b, Term sum) { return WRAPS_AT_32_BITS ? uvec2(a.x * b.x + sum.x, 0) : wideAdd(wideMultiply(a, b), sum); }
Term plus(Term a, Term b) { return wideAdd(a, b); }
Quad quadOf(Term a, Term b, Term c, Term d) { return Quad(uvec4(a.x, b.x, c.x, d.x), uvec4(a.y, b.y, c.y, d.y)); }
Term termOf(Quad quad, uint i) { return uvec2(quad.low[i], quad.high[i]); }
#define SET_TERM(quad, i, term) { quad.low[i] = (term).x; quad.high[i] = (term).y; }
#else
#define Term Real
#if FLOAT64
#define Quad dvec4
#else
#define Quad vec4
#endif

Term termIn(uint type, uvec2 register) { return realIn(type, register); }
uvec2 registerOfTerm(Term term) { return toBits(term); }
Term multiplyAdd(Term a, Term b, Term sum) { return fma(a, b, sum); }
Term plus(Term a, Term b) { return a + b; }
Quad quadOf(Term a, Term b, Term c, Term d) { return Quad(a, b, c, d); }
Term termOf(Quad quad, uint i) { return quad[i]; }
#define SET_TERM(quad, i, term) quad[i] = term;
#endif
