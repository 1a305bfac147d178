// The elementwise work that a graph has fused in: a formula on each element that is loaded, and one on each result. The
// first may have its operand in the place of EXTRA, and the second in that of BIAS. Only float32 kernels get formulas.

#define HAS_OWN_EXTRA (IS_PRESENT(EXTRA) && !LOADS_READ_EXTRA)
#define HAS_OWN_BIAS (IS_PRESENT(BIAS) && !RESULTS_READ_BIAS)

#if INTEGER || FLOAT64
Value onLoad(Value element, Value extra) { return element; }
Value onResult(Value result, Value bias) { return result; }
#else
#include "expression/arithmetic.glsl"
#include "expression/formula.glsl"

uvec2 registerOfOperand(uint operand, Value value) { return TYPE_OF(operand) == TYPE_Bool ? uvec2(value != 0.0, 0) : toBits(value); }

Value onLoad(Value element, Value extra) {
    if (!HAS_FORMULA(ID_ON_LOADS)) return element;
    return fromBits(applyFormula(ID_ON_LOADS, toBits(element), registerOfOperand(EXTRA, extra)));
}

Value onResult(Value result, Value bias) {
    if (!HAS_FORMULA(ID_ON_RESULTS)) return result;
    return fromBits(applyFormula(ID_ON_RESULTS, toBits(result), toBits(bias)));
}
#endif
