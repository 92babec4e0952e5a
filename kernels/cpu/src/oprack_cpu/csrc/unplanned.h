/* The `prepare` of a kernel that takes every call, and has nothing to plan. */
#pragma once

#include "common.h"

static inline oprack_status nothing_to_prepare(oprack_call *call) { return (void)call, OPRACK_OK; }
