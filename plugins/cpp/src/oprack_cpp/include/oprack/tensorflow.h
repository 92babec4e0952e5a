// TensorFlow's C++ API for custom ops, over oprack's C ABI. Each of TensorFlow's include paths leads here.
//
// SPDX-License-Identifier: Apache-2.0
#pragma once

#if __cplusplus < 201703L
#error "compile with -std=c++17 or later, as oprack.sysconfig.get_compile_flags() does"
#endif

// Ops count on TensorFlow's headers to bring these in.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <deque>
#include <iostream>
#include <list>
#include <numeric>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "oprack/tf/common_shape_fns.h"
#include "oprack/tf/library.h"
#include "oprack/tf/random.h"
#include "oprack/tf/resources.h"
#include "oprack/tf/tensor_format.h"
#include "oprack/tf/type_macros.h"

// The release whose API this follows.
#define TF_MAJOR_VERSION 2
#define TF_MINOR_VERSION 22
#define TF_PATCH_VERSION 0
#define TF_VERSION_STRING "2.22.0"

namespace tsl {
using namespace ::tensorflow;
}
