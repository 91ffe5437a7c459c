// Each line that a vertex prints goes to standard error, marked with its tile.
#pragma once
#include <stdio.h>
