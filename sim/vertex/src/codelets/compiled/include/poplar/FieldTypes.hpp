// It stands for each of the headers that declare a part of the field types.
#pragma once
#include <poplar/Vertex.hpp>
