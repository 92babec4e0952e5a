// `InferenceContext`, in which a shape function runs. Its handles are plain values.
#pragma once

#include "oprack/tf/node.h"

namespace tensorflow::shape_inference {

class DimensionHandle {
 public:
  DimensionHandle() = default;
  bool SameHandle(DimensionHandle other) const { return size_ == other.size_ && size_ != -1; }

 private:
  friend class InferenceContext;
  friend struct DimensionOrConstant;
  int64 size_ = -1;  // Any negative size is unknown. Those below -1 are the host's names for unknown sizes.
};

struct DimensionOrConstant {
  DimensionOrConstant(DimensionHandle handle) : dim(handle) {}
  DimensionOrConstant(int64 size) {
    if (size < -1) oprack::tf::must(errors::InvalidArgument("a dimension cannot be ", size));
    dim.size_ = size;
  }
  DimensionHandle dim;
};

class ShapeHandle {
 private:
  friend class InferenceContext;
  std::optional<std::vector<DimensionHandle>> dims_;
};

class InferenceContext : public oprack::tf::Node {
  using Dims = std::vector<DimensionHandle>;

 public:
  static constexpr int64 kUnknownDim = -1;
  static constexpr int32 kUnknownRank = -1;

  InferenceContext(oprack_call* call, const oprack::tf::OpDef* op) : Node(call, op), outputs_(num_outputs()) {}

  // ---- Inputs and outputs ----

  ShapeHandle input(int64 index) const {
    const oprack_tensor& tensor = host_input(static_cast<int>(index));
    if (tensor.rank < 0) return {};
    Dims dims(tensor.rank);
    for (int d = 0; d < tensor.rank; d++) dims[d].size_ = tensor.shape[d];
    return MakeShape(dims);
  }
  Status input(StringPiece name, std::vector<ShapeHandle>* shapes) const {
    int start, stop;
    TF_RETURN_IF_ERROR(range_of(name, true, &start, &stop));
    for (shapes->clear(); start < stop; start++) shapes->push_back(input(start));
    return OkStatus();
  }
  // Null unless the input is a constant of the graph that is being traced. Many functions count on a constant, so at
  // times when TensorFlow would not have run them, they are stopped rather than given null.
  const Tensor* input_tensor(int index) {
    const Tensor* tensor = constant(index);
    return tensor || HasAttr("_is_traced") ? tensor : throw NoConstant();
  }
  ShapeHandle output(int index) const { return outputs_.at(index); }
  void set_output(int index, ShapeHandle shape) { host_output(index), outputs_[index] = std::move(shape); }
  Status set_output(StringPiece name, const std::vector<ShapeHandle>& shapes) {
    int start, stop;
    TF_RETURN_IF_ERROR(range_of(name, false, &start, &stop));
    if (start + static_cast<int>(shapes.size()) != stop)
      return errors::InvalidArgument(name, " needs ", stop - start, " shapes");
    std::copy(shapes.begin(), shapes.end(), outputs_.begin() + start);
    return OkStatus();
  }

  // ---- Reading ----

  static bool RankKnown(const ShapeHandle& s) { return s.dims_.has_value(); }
  static int32 Rank(const ShapeHandle& s) { return RankKnown(s) ? static_cast<int32>(s.dims_->size()) : kUnknownRank; }
  static bool ValueKnown(DimensionOrConstant d) { return d.dim.size_ >= 0; }
  static int64 Value(DimensionOrConstant d) { return std::max(d.dim.size_, kUnknownDim); }
  static DimensionHandle Dim(const ShapeHandle& s, int64 index) {
    return RankKnown(s) ? (*s.dims_)[axis(s, index)] : UnknownDim();
  }
  static DimensionHandle DimKnownRank(const ShapeHandle& s, int64 index) { return Dim(s, index); }
  static bool FullyDefined(const ShapeHandle& s) {
    return RankKnown(s) && std::all_of(s.dims_->begin(), s.dims_->end(), ValueKnown);
  }
  static DimensionHandle NumElements(const ShapeHandle& s) {
    DimensionHandle count = MakeDim(RankKnown(s) ? 1 : kUnknownDim);
    for (int d = 0; d < Rank(s); d++) oprack::tf::must(Multiply(count, Dim(s, d), &count));
    return count;
  }
  static string DebugString(DimensionHandle d) { return ValueKnown(d) ? std::to_string(Value(d)) : "?"; }
  static string DebugString(const ShapeHandle& s) {
    std::vector<string> sizes;
    for (int d = 0; d < Rank(s); d++) sizes.push_back(DebugString(Dim(s, d)));
    return RankKnown(s) ? "[" + absl::StrJoin(sizes, ",") + "]" : "?";
  }

  // ---- Making ----

  static DimensionHandle UnknownDim() { return {}; }
  static DimensionHandle MakeDim(DimensionOrConstant d) { return d.dim; }
  static ShapeHandle UnknownShape() { return {}; }
  static ShapeHandle UnknownShapeOfRank(int64 rank) { return rank < 0 ? UnknownShape() : MakeShape(Dims(rank)); }
  static ShapeHandle MakeShape(const Dims& dims) {
    ShapeHandle shape;
    return shape.dims_ = dims, shape;
  }
  static ShapeHandle MakeShape(std::initializer_list<DimensionOrConstant> sizes) {
    Dims dims;
    for (DimensionOrConstant size : sizes) dims.push_back(size.dim);
    return MakeShape(dims);
  }
  static ShapeHandle Scalar() { return MakeShape(Dims()); }
  static ShapeHandle Vector(DimensionOrConstant size) { return MakeShape({size}); }
  static ShapeHandle Matrix(DimensionOrConstant rows, DimensionOrConstant columns) {
    return MakeShape({rows, columns});
  }
  static Status MakeShapeFromPartialTensorShape(const PartialTensorShape& shape, ShapeHandle* out) {
    Dims dims;
    for (TensorShapeDim dim : shape) dims.push_back(MakeDim(dim.size));
    return give(shape.unknown_rank() ? UnknownShape() : MakeShape(dims), out);
  }
  static Status MakeShapeFromTensorShape(const TensorShape& shape, ShapeHandle* out) {
    return MakeShapeFromPartialTensorShape(shape, out);
  }
  Status MakeShapeFromShapeTensor(int index, ShapeHandle* out) {
    ShapeHandle vector;
    PartialTensorShape shape;
    TF_RETURN_IF_ERROR(WithRank(input(index), 1, &vector));
    const Tensor* sizes = constant(index);
    if (!sizes) return give(UnknownShapeOfRank(Value(Dim(vector, 0))), out);
    TF_RETURN_IF_ERROR(tensor::MakeShape(*sizes, &shape));
    return MakeShapeFromPartialTensorShape(shape, out);
  }
  static Status GetScalarFromTensor(const Tensor* tensor, int64* value) {
    return give(tensor->dtype() == DT_INT32 ? int64{tensor->scalar<int32>()()} : tensor->scalar<int64>()(), value);
  }
  Status MakeDimForScalarInput(int index, DimensionHandle* out) {
    int64 size = 0;
    const Tensor* tensor = constant(index);
    if (!tensor) return give(UnknownDim(), out);
    TF_RETURN_IF_ERROR(GetScalarFromTensor(tensor, &size));
    return size < 0 ? errors::InvalidArgument("input ", index, " is a size, but is ", size) : give(MakeDim(size), out);
  }

  // ---- Requiring and combining ----

  static Status WithRank(ShapeHandle s, int64 rank, ShapeHandle* out) {
    if (!RankKnown(s)) return give(UnknownShapeOfRank(rank), out);
    return Rank(s) == rank ? give(s, out) : wrong_rank(s, "", rank);
  }
  static Status WithRankAtLeast(ShapeHandle s, int64 rank, ShapeHandle* out) {
    return !RankKnown(s) || Rank(s) >= rank ? give(s, out) : wrong_rank(s, "at least ", rank);
  }
  static Status WithRankAtMost(ShapeHandle s, int64 rank, ShapeHandle* out) {
    return Rank(s) <= rank ? give(s, out) : wrong_rank(s, "at most ", rank);
  }
  static Status WithValue(DimensionHandle d, int64 value, DimensionHandle* out) {
    return Merge(d, MakeDim(value), out);
  }
  static Status Merge(DimensionHandle a, DimensionHandle b, DimensionHandle* out) {
    if (ValueKnown(a) && ValueKnown(b) && Value(a) != Value(b)) {
      return errors::InvalidArgument("two dimensions must be equal, but are ", Value(a), " and ", Value(b));
    }
    return give(ValueKnown(b) || a.size_ == kUnknownDim ? b : a, out);
  }
  static Status Merge(ShapeHandle a, ShapeHandle b, ShapeHandle* out) {
    if (!RankKnown(a) || !RankKnown(b)) return give(RankKnown(a) ? a : b, out);
    Dims dims(Rank(a));
    bool fits = Rank(a) == Rank(b);
    for (int d = 0; fits && d < Rank(a); d++) fits = Merge(Dim(a, d), Dim(b, d), &dims[d]).ok();
    if (fits) return give(MakeShape(dims), out);
    return errors::InvalidArgument("the shapes ", DebugString(a), " and ", DebugString(b), " must be equal");
  }
  static Status MergePrefix(ShapeHandle s, ShapeHandle prefix, ShapeHandle* s_out, ShapeHandle* prefix_out) {
    if (!RankKnown(s) || !RankKnown(prefix)) return *prefix_out = prefix, give(s, s_out);
    ShapeHandle head, tail;
    TF_RETURN_IF_ERROR(WithRankAtLeast(s, Rank(prefix), &s));
    TF_RETURN_IF_ERROR(Subshape(s, 0, Rank(prefix), &head));
    TF_RETURN_IF_ERROR(Subshape(s, Rank(prefix), &tail));
    TF_RETURN_IF_ERROR(Merge(head, prefix, prefix_out));
    return Concatenate(*prefix_out, tail, s_out);
  }
  static Status Subshape(ShapeHandle s, int64 start, ShapeHandle* out) { return Subshape(s, start, kint64max, out); }
  static Status Subshape(ShapeHandle s, int64 start, int64 end, ShapeHandle* out) {
    if (!RankKnown(s)) return give(s, out);
    auto place = [&](int64 bound) { return bound < 0 ? bound + Rank(s) : std::min<int64>(bound, Rank(s)); };
    if (place(start) < 0 || place(start) > place(end)) {
      return errors::InvalidArgument("the shape ", DebugString(s), " has no dimensions from ", start, " to ", end);
    }
    return give(MakeShape(Dims(s.dims_->begin() + place(start), s.dims_->begin() + place(end))), out);
  }
  static Status Concatenate(ShapeHandle a, ShapeHandle b, ShapeHandle* out) {
    if (!RankKnown(a) || !RankKnown(b)) return give(UnknownShape(), out);
    a.dims_->insert(a.dims_->end(), b.dims_->begin(), b.dims_->end());
    return give(a, out);
  }
  static Status ReplaceDim(ShapeHandle s, int64 index, DimensionHandle d, ShapeHandle* out) {
    if (RankKnown(s)) (*s.dims_)[axis(s, index)] = d;
    return give(s, out);
  }

  // ---- Arithmetic ----

  static Status Add(DimensionHandle a, DimensionOrConstant b, DimensionHandle* out) {
    if (Value(a) == 0 || Value(b) == 0) return give(Value(a) == 0 ? b.dim : a, out);
    return combine(a, b, Value(a) > kint64max - std::max<int64>(Value(b), 0) ? -1 : Value(a) + Value(b), "+", out);
  }
  static Status Subtract(DimensionHandle a, DimensionOrConstant b, DimensionHandle* out) {
    return Value(b) == 0 ? give(a, out) : combine(a, b, Value(a) - std::max<int64>(Value(b), 0), "-", out);
  }
  static Status Multiply(DimensionHandle a, DimensionOrConstant b, DimensionHandle* out) {
    if (Value(a) == 0 || Value(b) == 1) return give(a, out);
    if (Value(b) == 0 || Value(a) == 1) return give(b.dim, out);
    return combine(a, b, MultiplyWithoutOverflow(Value(a), Value(b)), "*", out);
  }
  static Status Divide(DimensionHandle a, DimensionOrConstant b, bool evenly, DimensionHandle* out) {
    if (Value(b) == 1) return give(a, out);
    return combine(a, b, Value(b) <= 0 || (evenly && Value(a) % Value(b)) ? -1 : Value(a) / Value(b), "/", out);
  }
  static Status Min(DimensionHandle a, DimensionOrConstant b, DimensionHandle* out) {
    return give(MakeDim(Value(a) == 0 || Value(b) == 0 ? 0 : std::min(Value(a), Value(b))), out);
  }
  static Status Max(DimensionHandle a, DimensionOrConstant b, DimensionHandle* out) {
    return combine(a, b, std::max(Value(a), Value(b)), "max", out);
  }

  // Runs the op's shape function, and tells the host what it found.
  Status Run() {
    for (const oprack::tf::AttrDef& attr : op_->attrs) {
      const oprack_attr* value = find(attr.name);
      if (attr.minimum && value && (value->is_list ? value->count : value->ints[0]) < *attr.minimum) {
        return errors::InvalidArgument(value->is_list ? "the length of " : "", attr.name, " must be at least ",
                                       *attr.minimum);
      }
    }
    try {
      if (op_->shape_fn) TF_RETURN_IF_ERROR(op_->shape_fn(this));
    } catch (const NoConstant&) {
      return OkStatus();
    }
    for (int index = 0; index < num_outputs(); index++) {
      if (!RankKnown(outputs_[index])) continue;
      std::vector<int64> sizes;
      for (DimensionHandle dim : *outputs_[index].dims_) sizes.push_back(dim.size_);
      oprack_set_output_shape(call_, index, Rank(outputs_[index]), sizes.data());
    }
    return OkStatus();
  }

 private:
  struct NoConstant {};

  const Tensor* constant(int index) {
    const oprack_tensor& tensor = host_input(index);
    return tensor.data ? &constants_.emplace_back(oprack::tf::copy_of(tensor)) : nullptr;
  }

  template <typename T>
  static Status give(const T& value, T* out) { return *out = value, OkStatus(); }

  static size_t axis(const ShapeHandle& s, int64 index) {
    if (index < -Rank(s) || index >= Rank(s)) {
      oprack::tf::must(errors::InvalidArgument("the shape ", DebugString(s), " has no dimension ", index));
    }
    return static_cast<size_t>(index < 0 ? index + Rank(s) : index);
  }
  static Status wrong_rank(const ShapeHandle& s, const char* bound, int64 rank) {
    return errors::InvalidArgument("a shape must have rank ", bound, rank, ", but is ", DebugString(s));
  }
  // `result` counts only if both sizes are known, and is negative if there is none.
  static Status combine(DimensionHandle a, DimensionOrConstant b, int64 result, const char* sign,
                        DimensionHandle* out) {
    if (!ValueKnown(a) || !ValueKnown(b)) return give(UnknownDim(), out);
    if (result < 0) return errors::InvalidArgument("a dimension cannot be ", Value(a), " ", sign, " ", Value(b));
    return give(MakeDim(result), out);
  }

  std::vector<ShapeHandle> outputs_;
  std::list<Tensor> constants_;
};

}  // namespace tensorflow::shape_inference
