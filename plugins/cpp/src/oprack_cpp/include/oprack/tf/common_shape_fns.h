// Shape functions that many ops share.
#pragma once

#include "oprack/tf/shape_inference.h"

namespace tensorflow::shape_inference {

inline Status UnknownShape(InferenceContext*) { return OkStatus(); }
inline Status NoOutputs(InferenceContext*) { return OkStatus(); }
inline Status ScalarShape(InferenceContext* c) { return c->set_output(0, c->Scalar()), OkStatus(); }
inline Status UnchangedShape(InferenceContext* c) { return c->set_output(0, c->input(0)), OkStatus(); }

namespace detail {
// Sets the first output to what `make` gives, if that succeeds.
template <typename Make>
Status FirstOutput(InferenceContext* c, Make make) {
  ShapeHandle shape;
  TF_RETURN_IF_ERROR(make(&shape));
  return c->set_output(0, shape), OkStatus();
}
}  // namespace detail

inline Status UnchangedShapeWithRank(InferenceContext* c, int32 rank) {
  return detail::FirstOutput(c, [&](ShapeHandle* out) { return c->WithRank(c->input(0), rank, out); });
}
inline Status UnchangedShapeWithRankAtLeast(InferenceContext* c, int32 rank) {
  return detail::FirstOutput(c, [&](ShapeHandle* out) { return c->WithRankAtLeast(c->input(0), rank, out); });
}
inline Status UnchangedShapeWithRankAtMost(InferenceContext* c, int32 rank) {
  return detail::FirstOutput(c, [&](ShapeHandle* out) { return c->WithRankAtMost(c->input(0), rank, out); });
}
inline Status MergeBothInputsShapeFn(InferenceContext* c) {
  return detail::FirstOutput(c, [&](ShapeHandle* out) { return c->Merge(c->input(0), c->input(1), out); });
}
inline Status RandomShape(InferenceContext* c) {
  return detail::FirstOutput(c, [&](ShapeHandle* out) { return c->MakeShapeFromShapeTensor(0, out); });
}
inline Status ExplicitShape(InferenceContext* c) {
  PartialTensorShape shape;
  TF_RETURN_IF_ERROR(c->GetAttr("shape", &shape));
  return detail::FirstOutput(c, [&](ShapeHandle* out) { return c->MakeShapeFromPartialTensorShape(shape, out); });
}

inline Status MatMulShape(InferenceContext* c) {
  ShapeHandle a, b;
  DimensionHandle inner;
  bool transpose_a = false, transpose_b = false;
  TF_RETURN_IF_ERROR(c->WithRank(c->input(0), 2, &a));
  TF_RETURN_IF_ERROR(c->WithRank(c->input(1), 2, &b));
  TF_RETURN_IF_ERROR(c->GetAttr("transpose_a", &transpose_a));
  TF_RETURN_IF_ERROR(c->GetAttr("transpose_b", &transpose_b));
  TF_RETURN_IF_ERROR(c->Merge(c->Dim(a, !transpose_a), c->Dim(b, transpose_b), &inner));
  return c->set_output(0, c->Matrix(c->Dim(a, transpose_a), c->Dim(b, !transpose_b))), OkStatus();
}

inline Status BroadcastBinaryOpOutputShapeFnHelper(InferenceContext* c, ShapeHandle x, ShapeHandle y,
                                                   bool is_mismatch_an_error, ShapeHandle* out) {
  *out = c->UnknownShape();
  if (!c->RankKnown(x) || !c->RankKnown(y)) return OkStatus();
  std::vector<DimensionHandle> dims;
  for (int d = -std::max(c->Rank(x), c->Rank(y)); d < 0; d++) {
    DimensionHandle a = -d > c->Rank(x) ? c->MakeDim(1) : c->Dim(x, d);
    DimensionHandle b = -d > c->Rank(y) ? c->MakeDim(1) : c->Dim(y, d);
    DimensionHandle& dim = dims.emplace_back();
    if (c->Value(a) == 1 || c->Value(b) == 1 || a.SameHandle(b)) {
      dim = c->Value(a) == 1 ? b : a;
    } else if (c->ValueKnown(a) || c->ValueKnown(b)) {
      if (Status merged = c->Merge(a, b, &dim); !merged.ok()) return is_mismatch_an_error ? merged : OkStatus();
    }
  }
  return *out = c->MakeShape(dims), OkStatus();
}
inline Status BroadcastBinaryOpShapeFn(InferenceContext* c) {
  return detail::FirstOutput(c, [&](ShapeHandle* out) {
    return BroadcastBinaryOpOutputShapeFnHelper(c, c->input(0), c->input(1), true, out);
  });
}

}  // namespace tensorflow::shape_inference
