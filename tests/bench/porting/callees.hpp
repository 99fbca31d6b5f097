#pragma once

inline float polynomial(float x) { return (0.5F * x + 2) * x - 1; }

/// The same, in another file.
float polynomial_elsewhere(float x);
