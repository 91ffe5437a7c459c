// The simulator's stack is larger than any tile's, so these say nothing.
#pragma once

#define DEF_STACK_USAGE(...)
#define DEF_FUNC_CALL_PTRS(...)
