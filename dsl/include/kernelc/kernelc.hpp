// All of kernelc's language: arrays, launches and what kernels may call. docs/api.md is the reference.
#pragma once
#include <kernelc/array.hpp>
#include <kernelc/atomic.hpp>
#include <kernelc/const.hpp>
#include <kernelc/device.hpp>
#include <kernelc/errors.hpp>
#include <kernelc/groups.hpp>
#include <kernelc/half.hpp>
#include <kernelc/launch.hpp>
#include <kernelc/print.hpp>
#include <kernelc/reduce.hpp>
#include <kernelc/rng.hpp>
#include <kernelc/scan.hpp>
#include <kernelc/select.hpp>
#include <kernelc/sort.hpp>
#include <kernelc/stream.hpp>
#include <kernelc/vec.hpp>
