// Blocks: the elements that an invocation works on together, BLOCK_COLUMNS along axis 0 by BLOCK_ROWS along axis 1,
// from `position` on. The family defines those two, and BLOCKS: how many it loads before it computes the first.

#include "expression/evaluate.glsl"

const uint BLOCK_ELEMENTS = BLOCK_COLUMNS * BLOCK_ROWS;

uvec2 loaded[MOST_OPERANDS][BLOCKS * BLOCK_ELEMENTS];

// Columns past `lastColumn` repeat that one. An operand that does not move along an axis is read once for it.
void loadOperand(uint operand, uint block, uint lastColumn) {
    uint at = offsetOf(operand), first = block * BLOCK_ELEMENTS, reach = REACH_OF(operand);
    uint columns = MOVES(operand, 0) ? BLOCK_COLUMNS : 1, rows = MOVES(operand, 1) ? BLOCK_ROWS : 1;
    if (reach == REACH_ALONG) EACH(row, rows) {
        readVector(operand, at + row * strides[operand][1], columns);
        EACH(column, columns) loaded[operand][first + row * BLOCK_COLUMNS + column] = vector[column];
    } else if (reach == REACH_ACROSS) EACH(column, columns) {
        readVector(operand, at + column * strides[operand][0], rows);
        EACH(row, rows) loaded[operand][first + row * BLOCK_COLUMNS + column] = vector[row];
    } else EACH(row, rows) EACH(column, columns) {
        uint own = at + row * strides[operand][1] + min(column, lastColumn) * strides[operand][0];
        loaded[operand][first + row * BLOCK_COLUMNS + column] = readOrCount(operand, own);
    }
    EACH(row, BLOCK_ROWS) EACH(column, BLOCK_COLUMNS) {
        uvec2 element = loaded[operand][first + row % rows * BLOCK_COLUMNS + column % columns];
        loaded[operand][first + row * BLOCK_COLUMNS + column] = element;
    }
}

// Loads the operands from `firstOperand` on.
void loadBlock(uint firstOperand, uint block, uint lastColumn) {
    EACH(operand, OPERANDS) if (operand >= firstOperand && !IS_A_TABLE(operand)) {
        loadOperand(operand, block, lastColumn);
    }
}

uvec2 evaluateElement(uint block, uint element, uvec2 given) {
    EACH(operand, OPERANDS) operands[operand] = loaded[operand][block * BLOCK_ELEMENTS + element];
    return evaluate(given);
}

// Stores `vector` as one row of a block.
void storeRow(uint at, uint lastColumn) {
    if (REACH_OF(OUTPUT) == REACH_TEXELS) storeTexel(at);
    else if (REACH_OF(OUTPUT) == REACH_ALONG) writeVector(at, BLOCK_COLUMNS);
    else EACH(column, BLOCK_COLUMNS) if (column <= lastColumn) writeElement(at + column * strides[OUTPUT][0], vector[column]);
}
