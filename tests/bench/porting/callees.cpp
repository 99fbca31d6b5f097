#include "callees.hpp"

float polynomial_elsewhere(float x) { return polynomial(x); }
