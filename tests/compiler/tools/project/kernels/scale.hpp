#pragma once

inline constexpr int scale = 3;
