// Shapes: `TensorShape` is known in full, and `PartialTensorShape` need not be.
#pragma once

#include "oprack/tf/types.h"

namespace tensorflow {

class Tensor;

struct TensorShapeDim {
  int64 size;
};

template <typename Shape, bool is_partial>
class TensorShapeBase {
 public:
  struct Iterator {
    const int64* at;
    TensorShapeDim operator*() const { return {*at}; }
    Iterator& operator++() { return ++at, *this; }
    bool operator==(Iterator other) const { return at == other.at; }
    bool operator!=(Iterator other) const { return at != other.at; }
  };

  TensorShapeBase() = default;
  explicit TensorShapeBase(absl::Span<const int64> sizes) { oprack::tf::must(Assign({sizes.begin(), sizes.end()})); }
  TensorShapeBase(std::initializer_list<int64> sizes) { oprack::tf::must(Assign(sizes)); }
  static constexpr int MaxDimensions() { return 254; }

  bool unknown_rank() const { return unknown_rank_; }
  int dims() const { return unknown_rank_ ? -1 : static_cast<int>(sizes_.size()); }
  int64 dim_size(int d) const { return oprack::tf::must(Has(d, sizes_.size())), sizes_[d]; }
  std::vector<int64> dim_sizes() const { return sizes_; }
  const int64* data() const { return sizes_.data(); }
  int64 num_elements() const { return count_; }
  bool IsFullyDefined() const { return count_ >= 0; }
  Iterator begin() const { return {sizes_.data()}; }
  Iterator end() const { return {sizes_.data() + sizes_.size()}; }

  Status InsertDimWithStatus(int d, int64 size) {
    if (unknown_rank_) return OkStatus();
    TF_RETURN_IF_ERROR(Has(d, sizes_.size() + 1));
    std::vector<int64> sizes = sizes_;
    sizes.insert(sizes.begin() + d, size);
    return Assign(std::move(sizes));
  }
  Status SetDimWithStatus(int d, int64 size) {
    TF_RETURN_IF_ERROR(Has(d, sizes_.size()));
    std::vector<int64> sizes = sizes_;
    sizes[d] = size;
    return Assign(std::move(sizes));
  }
  // A negative bound counts from the end, where -1 is the end itself.
  Status RemoveDimRangeWithStatus(int first, int last) {
    if (unknown_rank_) return OkStatus();
    for (int* bound : {&first, &last})
      TF_RETURN_IF_ERROR(Has(*bound += *bound < 0 ? dims() + 1 : 0, sizes_.size() + 1));
    std::vector<int64> sizes = sizes_;
    if (first < last) sizes.erase(sizes.begin() + first, sizes.begin() + last);
    return Assign(std::move(sizes));
  }
  Status RemoveDimWithStatus(int d) {
    return unknown_rank_ || Has(d, sizes_.size()).ok() ? RemoveDimRangeWithStatus(d, d + 1) : Has(d, sizes_.size());
  }
  Status AddDimWithStatus(int64 size) { return InsertDimWithStatus(dims(), size); }
  Status AppendShapeWithStatus(Shape other) {
    if (other.unknown_rank()) *this = other;
    for (TensorShapeDim dim : other) TF_RETURN_IF_ERROR(AddDimWithStatus(dim.size));
    return OkStatus();
  }

  void AddDim(int64 size) { oprack::tf::must(AddDimWithStatus(size)); }
  void InsertDim(int d, int64 size) { oprack::tf::must(InsertDimWithStatus(d, size)); }
  void set_dim(int d, int64 size) { oprack::tf::must(SetDimWithStatus(d, size)); }
  void AppendShape(const Shape& other) { oprack::tf::must(AppendShapeWithStatus(other)); }
  void RemoveDim(int d) { oprack::tf::must(RemoveDimWithStatus(d)); }
  void RemoveDimRange(int first, int last) { oprack::tf::must(RemoveDimRangeWithStatus(first, last)); }
  void RemoveLastDims(int count) { RemoveDimRange(-count - 1, -1); }
  void Clear() { *this = TensorShapeBase(); }

  Status Assign(std::vector<int64> sizes) {
    int64 count = 1;
    for (int64 size : sizes) {
      if (size < (is_partial ? -1 : 0)) return errors::InvalidArgument("a shape cannot have the size ", size);
      if (size < 0 || count < 0) count = -1;
      else if ((count = MultiplyWithoutOverflow(count, size)) < 0)
        return errors::InvalidArgument("a shape is too large");
    }
    sizes_ = std::move(sizes), count_ = count, unknown_rank_ = false;
    return OkStatus();
  }

  string DebugString() const {
    std::vector<string> sizes;
    for (int64 size : sizes_) sizes.push_back(size < 0 ? "?" : std::to_string(size));
    return unknown_rank_ ? "<unknown>" : "[" + absl::StrJoin(sizes, ",") + "]";
  }
  friend std::ostream& operator<<(std::ostream& out, const Shape& shape) { return out << shape.DebugString(); }

 protected:
  std::vector<int64> sizes_;
  int64 count_ = is_partial ? -1 : 1;
  bool unknown_rank_ = is_partial;

 private:
  Status Has(int d, size_t limit) const {
    return FastBoundsCheck(d, limit) ? OkStatus() : errors::InvalidArgument(DebugString(), " has no dimension ", d);
  }
};

class TensorShape : public TensorShapeBase<TensorShape, false> {
 public:
  using TensorShapeBase::TensorShapeBase;
  static Status BuildTensorShape(absl::Span<const int64> sizes, TensorShape* out) {
    return out->Assign({sizes.begin(), sizes.end()});
  }

  bool IsSameSize(const TensorShape& other) const { return sizes_ == other.sizes_; }
  bool operator==(const TensorShape& other) const { return IsSameSize(other); }
  bool operator!=(const TensorShape& other) const { return !IsSameSize(other); }

  template <int Rank, typename Index = Eigen::DenseIndex>
  Eigen::DSizes<Index, Rank> AsEigenDSizes() const {
    if (dims() < Rank) oprack::tf::must(WrongRank(Rank));
    return AsEigenDSizesWithPadding<Rank, Index>();
  }
  template <int Rank, typename Index = Eigen::DenseIndex>
  Eigen::DSizes<Index, Rank> AsEigenDSizesWithPadding() const {
    if (dims() > Rank) oprack::tf::must(WrongRank(Rank));
    Eigen::DSizes<Index, Rank> sizes;
    for (int d = 0; d < Rank; d++) sizes[d] = static_cast<Index>(d < dims() ? sizes_[d] : 1);
    return sizes;
  }

 private:
  Status WrongRank(int rank) const {
    return errors::InvalidArgument("the kernel needs a tensor of rank ", rank, ", not one of shape ", DebugString());
  }
};

class PartialTensorShape : public TensorShapeBase<PartialTensorShape, true> {
 public:
  using TensorShapeBase::TensorShapeBase;
  PartialTensorShape() = default;
  PartialTensorShape(const TensorShape& shape) : TensorShapeBase(shape.dim_sizes()) {}

  bool IsIdenticalTo(const PartialTensorShape& other) const { return dims() == other.dims() && sizes_ == other.sizes_; }
  bool IsCompatibleWith(const PartialTensorShape& other) const {
    PartialTensorShape merged;
    return MergeWith(other, &merged).ok();
  }
  Status MergeWith(const PartialTensorShape& other, PartialTensorShape* out) const {
    if (unknown_rank_ || other.unknown_rank_) return *out = unknown_rank_ ? other : *this, OkStatus();
    std::vector<int64> sizes = sizes_;
    bool fits = dims() == other.dims();
    for (int d = 0; fits && d < dims(); d++) {
      fits = sizes[d] < 0 || other.sizes_[d] < 0 || sizes[d] == other.sizes_[d];
      sizes[d] = std::max(sizes[d], other.sizes_[d]);
    }
    return fits ? out->Assign(sizes) : errors::InvalidArgument("the shapes ", *this, " and ", other, " do not match");
  }
  PartialTensorShape Concatenate(int64 size) const { return Concatenate(PartialTensorShape({size})); }
  PartialTensorShape Concatenate(const PartialTensorShape& other) const {
    PartialTensorShape joined = *this;
    return joined.AppendShape(other), joined;
  }
  bool AsTensorShape(TensorShape* out) const { return IsFullyDefined() && out->Assign(sizes_).ok(); }
};

struct TensorShapeUtils {
  static bool IsScalar(const TensorShape& shape) { return shape.dims() == 0; }
  static bool IsVector(const TensorShape& shape) { return shape.dims() == 1; }
  static bool IsVectorOrHigher(const TensorShape& shape) { return shape.dims() >= 1; }
  static bool IsMatrix(const TensorShape& shape) { return shape.dims() == 2; }
  static bool IsMatrixOrHigher(const TensorShape& shape) { return shape.dims() >= 2; }
  static bool IsSquareMatrix(const TensorShape& s) { return IsMatrix(s) && s.dim_size(0) == s.dim_size(1); }
  static bool StartsWith(const TensorShape& shape, const TensorShape& part) {
    return shape.dims() >= part.dims() && std::equal(part.data(), part.data() + part.dims(), shape.data());
  }
  static bool EndsWith(const TensorShape& shape, const TensorShape& part) {
    int skipped = shape.dims() - part.dims();
    return skipped >= 0 && std::equal(part.data(), part.data() + part.dims(), shape.data() + skipped);
  }
  template <typename Size, typename Shape>
  static Status MakeShape(const Size* sizes, int64 count, Shape* out) { return out->Assign({sizes, sizes + count}); }
  template <typename Shape>
  static Status MakeShape(const Tensor& sizes, Shape* out);
  template <typename Sizes, typename Shape>
  static Status MakeShape(const Sizes& sizes, Shape* out) { return MakeShape(sizes.data(), sizes.size(), out); }
};

}  // namespace tensorflow
