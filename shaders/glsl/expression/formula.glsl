// Formulas: short expressions of one given element and at most one operand. They need no memory and no parameter, so any
// family can run them, as on its loads. A formula is named by the id of its first constant, which has its length.

#define HAS_FORMULA(formula) (constantWords[formula] != 0)

uvec2 applyFormula(uint formula, uvec2 given, uvec2 operand) {
    uint code = formula + 1;
    uvec2 results[MOST_IN_A_FORMULA], result = given;
    EACH(instruction, constantWords[formula]) {
        switch (FUNCTION_OF(code, instruction)) {
        case FUNCTION_GIVEN: result = given; break;
        case FUNCTION_OPERAND: result = operand; break;
        default:
            uvec2 a = results[ARGUMENT(code, instruction, 0)], b = results[ARGUMENT(code, instruction, 1)];
            result = computed(code, instruction, a, b, results[ARGUMENT(code, instruction, 2)]);
        }
        results[instruction] = result = inItsType(RESULT_TYPE(code, instruction), result);
    }
    return result;
}
