/* The kernels that have no use for the SIMD layer, and so are built once. */
#define TARGET scalar
#define SCALAR

#include "../elementwise/bucketize.h"
#include "../indexing/coordinates.h"
#include "../indexing/encoding.h"
#include "../indexing/ragged.h"
#include "../indexing/segments.h"
#include "../indexing/variables.h"
#include "../movement/gather.h"
#include "../movement/joining.h"
#include "../movement/layouts.h"
#include "../movement/pad.h"
#include "../movement/slices.h"
#include "../parsing/csv.h"
#include "../parsing/examples.h"
#include "../parsing/raw.h"
#include "../reduce/scans.h"
#include "../strings/base64.h"
#include "../strings/characters.h"
#include "../strings/editing.h"
#include "../strings/fast_bert.h"
#include "../strings/formatting.h"
#include "../strings/hashing.h"
#include "../strings/joining.h"
#include "../strings/lookup.h"
#include "../strings/patterns.h"
#include "../strings/splitting.h"
#include "../strings/unicode.h"
#include "../strings/wordpiece.h"

/* Last, since it calls them all. */
#include "../entry_points.h"
