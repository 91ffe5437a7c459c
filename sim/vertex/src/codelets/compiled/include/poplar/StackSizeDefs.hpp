// The simulator's stack is larger than any tile's. A report reads the declared sizes from the source's text.
#pragma once

#define DEF_STACK_USAGE(...)
#define DEF_FUNC_CALL_PTRS(...)
