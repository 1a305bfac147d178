// What a window shares with its planner. src/window.rs says what each part means.

#include "common/prelude.glsl"

CONSTANT_UINT(BLOCK_COLUMNS);
CONSTANT_UINT(BLOCK_ROWS);
CONSTANT_BOOL(ROWS_COME_LATE);
CONSTANT_UINT(COMBINATION);
CONSTANT_UINT(FIRST_OF_THE_EXPRESSION);
CONSTANT_UINT(ROUNDS);
CONSTANT_BOOL(IS_ROLLED);
CONSTANT_UINT(LEAD);
CONSTANT_BOOL(HAS_PATTERN);
CONSTANT_UINT(SLIDES);

#define FORM_WORD(slide, word) CONSTANT_AT(FORMS, (slide) * FORM_WORDS + (word))
#define AXIS_OF(slide) FORM_WORD(slide, 0)
#define BLOCK_TAPS_OF(slide) FORM_WORD(slide, 1)
#define ROUNDS_OF(slide) FORM_WORD(slide, 2)
#define STEP_OF(slide) FORM_WORD(slide, 3)
#define DILATION_OF(slide) FORM_WORD(slide, 4)
#define IS_PADDED(slide) (FORM_WORD(slide, 5) != 0)

#include "expression/interface.glsl"
