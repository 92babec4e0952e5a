/* The kernels that have no use for the SIMD layer, and so are built once. */
#define TARGET scalar
#define SCALAR

#include "../elementwise/bucketize.h"
#include "../indexing/coordinates.h"
#include "../indexing/encoding.h"
#include "../indexing/ragged.h"
#include "../movement/gather.h"
#include "../movement/joining.h"
#include "../movement/layouts.h"
#include "../movement/pad.h"
#include "../movement/slices.h"
#include "../parsing/examples.h"
#include "../reduce/scans.h"
#include "../strings/farmhash.h"
#include "../strings/fast_bert.h"

/* Last, since it calls them all. */
#include "../entry_points.h"
