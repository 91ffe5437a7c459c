// It stands for each of the headers that declare a part of the field types, or their alignment.
#pragma once
#include <poplar/Vertex.hpp>
