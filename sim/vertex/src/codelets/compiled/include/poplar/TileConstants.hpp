// Facts of the second-generation tile.
#pragma once

#define CTXT_WORKERS 6
#define TMEM_REGION0_BASE_ADDR 0x4c000
#define TMEM_SIZE 0x9c000
