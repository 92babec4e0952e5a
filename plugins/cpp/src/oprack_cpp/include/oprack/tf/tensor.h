// `Tensor`: a type, a shape and a share in a buffer. A view of the wrong type or rank fails the call.
#pragma once

#include <new>

#include "oprack/tf/tensor_shape.h"

namespace oprack::tf {

// Elements that it owns, or numbers that it has borrowed from the host for one call.
class Buffer {
 public:
  Buffer(void* borrowed, size_t bytes) : data_(borrowed), bytes_(bytes) {}
  Buffer(DataType dtype, int64 count) {
    int64 bytes = MultiplyWithoutOverflow(count, info_of(dtype).size);
    if (bytes < 0) throw std::bad_alloc();
    bytes_ = static_cast<size_t>(bytes);
    if (dtype == DT_STRING) construct<tstring>(count);
    else if (dtype == DT_RESOURCE) construct<ResourceHandle>(count);
    else allocate();
  }
  void* data() const { return data_; }

  void stop_borrowing() {
    if (const void* borrowed = owned_ ? nullptr : data_) allocate(), std::memcpy(data_, borrowed, bytes_);
  }

 private:
  static constexpr std::align_val_t alignment{64};

  void allocate() {
    owned_.reset(::operator new(bytes_, alignment), [](void* memory) { ::operator delete(memory, alignment); });
    data_ = owned_.get();
  }
  template <typename T>
  void construct(int64 count) {
    owned_.reset(new T[count], std::default_delete<T[]>());
    data_ = owned_.get();
  }

  void* data_ = nullptr;
  size_t bytes_ = 0;
  std::shared_ptr<void> owned_;
};

}  // namespace oprack::tf

namespace tensorflow {

// Declares a view in both forms: for reading, and for writing. The arguments after `Kind` make it.
#define OPRACK_TF_VIEW(head, name, Rank, Kind, ...)                                     \
  head typename TTypes<T, Rank>::Kind name { return {aligned<T>(), __VA_ARGS__}; }      \
  head typename TTypes<T, Rank>::Const##Kind name const { return {aligned<T>(), __VA_ARGS__}; }
#define OPRACK_TF_OF_TYPE template <typename T>
#define OPRACK_TF_OF_RANK(...) template <typename T, size_t Rank __VA_ARGS__>

class Tensor {
 public:
  Tensor() : Tensor(DT_FLOAT) {}
  explicit Tensor(DataType dtype) : dtype_(dtype), shape_({0}) {}
  Tensor(DataType dtype, const TensorShape& shape)
      : Tensor(dtype, shape, std::make_shared<oprack::tf::Buffer>(dtype, shape.num_elements())) {}
  Tensor(DataType dtype, TensorShape shape, std::shared_ptr<oprack::tf::Buffer> buffer)
      : dtype_(dtype), shape_(std::move(shape)), buffer_(std::move(buffer)) {}
  template <typename T, DataType dtype = DataTypeToEnum<T>::value>
  explicit Tensor(T value) : Tensor(dtype, TensorShape()) { *base<T>() = std::move(value); }
  explicit Tensor(const char* text) : Tensor(tstring(text)) {}

  DataType dtype() const { return dtype_; }
  const TensorShape& shape() const { return shape_; }
  int dims() const { return shape_.dims(); }
  int64 dim_size(int d) const { return shape_.dim_size(d); }
  int64 NumElements() const { return shape_.num_elements(); }
  size_t TotalBytes() const { return static_cast<size_t>(NumElements()) * oprack::tf::info_of(dtype_).size; }
  size_t AllocatedBytes() const { return TotalBytes(); }
  bool IsSameSize(const Tensor& other) const { return shape_ == other.shape_; }
  bool IsInitialized() const { return buffer_ || !NumElements(); }
  bool IsAligned() const { return reinterpret_cast<uintptr_t>(data()) % std::max(EIGEN_MAX_ALIGN_BYTES, 1) == 0; }
  bool SharesBufferWith(const Tensor& other) const { return buffer_ && buffer_ == other.buffer_; }
  void* data() const { return buffer_ ? static_cast<char*>(buffer_->data()) + offset_ : nullptr; }
  StringPiece tensor_data() const { return {static_cast<const char*>(data()), TotalBytes()}; }
  string DebugString(int = 3) const {
    return absl::StrCat("Tensor<type: ", DataTypeString(dtype_), " shape: ", shape_, ">");
  }

  // These share the buffer.
  bool CopyFrom(const Tensor& other, TensorShape shape) {
    if (other.NumElements() != shape.num_elements()) return false;
    *this = other;
    shape_ = std::move(shape);
    return true;
  }
  Status BitcastFrom(const Tensor& other, DataType dtype, TensorShape shape) {
    if (!DataTypeSize(dtype) || !DataTypeSize(other.dtype_) ||
        MultiplyWithoutOverflow(shape.num_elements(), DataTypeSize(dtype)) != static_cast<int64>(other.TotalBytes())) {
      return errors::InvalidArgument("cannot read ", other.DebugString(), " as ", DataTypeString(dtype), shape);
    }
    *this = other;
    dtype_ = dtype, shape_ = std::move(shape);
    return OkStatus();
  }
  Tensor Slice(int64 start, int64 limit) const {
    if (start < 0 || start > limit || limit > dim_size(0)) {
      oprack::tf::must(errors::InvalidArgument("the shape ", shape_, " has no rows ", start, " to ", limit));
    }
    Tensor rows = *this;
    rows.offset_ += start ? TotalBytes() / dim_size(0) * start : 0;
    rows.shape_.set_dim(0, limit - start);
    return rows;
  }
  Tensor SubSlice(int64 index) const {
    Tensor row = Slice(index, index + 1);
    return row.shape_.RemoveDim(0), row;
  }

  OPRACK_TF_VIEW(OPRACK_TF_OF_TYPE, flat(), 1, Flat, NumElements())
  OPRACK_TF_VIEW(OPRACK_TF_OF_TYPE, vec(), 1, Vec, shape_.AsEigenDSizes<1>())
  OPRACK_TF_VIEW(OPRACK_TF_OF_TYPE, matrix(), 2, Matrix, shape_.AsEigenDSizes<2>())
  OPRACK_TF_VIEW(OPRACK_TF_OF_RANK(), tensor(), Rank, Tensor, shape_.AsEigenDSizes<Rank>())
  OPRACK_TF_VIEW(OPRACK_TF_OF_RANK(), shaped(absl::Span<const int64> sizes), Rank, Tensor, Reshaped<Rank>(sizes))
  OPRACK_TF_VIEW(OPRACK_TF_OF_RANK(= 2), flat_inner_dims(), Rank, Tensor, Folded<Rank>(dims() - int{Rank}))
  OPRACK_TF_VIEW(OPRACK_TF_OF_RANK(= 2), flat_outer_dims(), Rank, Tensor, Folded<Rank>(0))
  OPRACK_TF_VIEW(OPRACK_TF_OF_RANK(= 3), flat_inner_outer_dims(int64 begin), Rank, Tensor, Folded<Rank>(begin))

  template <typename T>
  typename TTypes<T>::Scalar scalar() { return typename TTypes<T>::Scalar(only<T>()); }
  template <typename T>
  typename TTypes<T>::ConstScalar scalar() const { return typename TTypes<T>::ConstScalar(only<T>()); }
  template <typename T>
  typename TTypes<T>::UnalignedFlat unaligned_flat() { return {base<T>(), NumElements()}; }
  template <typename T>
  typename TTypes<T>::UnalignedConstFlat unaligned_flat() const { return {base<T>(), NumElements()}; }
  template <typename T, size_t Rank>
  typename TTypes<T, Rank>::UnalignedTensor unaligned_shaped(absl::Span<const int64> sizes) {
    return {base<T>(), Reshaped<Rank>(sizes)};
  }
  template <typename T, size_t Rank>
  typename TTypes<T, Rank>::UnalignedConstTensor unaligned_shaped(absl::Span<const int64> sizes) const {
    return {base<T>(), Reshaped<Rank>(sizes)};
  }

 private:
  template <typename T>
  T* base() const {
    constexpr DataType wanted = DataTypeToEnum<std::remove_const_t<T>>::value;
    if (wanted != dtype_) {
      oprack::tf::must(errors::InvalidArgument("the kernel reads ", DebugString(), " as ", DataTypeString(wanted)));
    }
    return static_cast<T*>(data());
  }
  template <typename T>
  T* aligned() const {
    if (DataTypeCanUseMemcpy(dtype_) && NumElements() && !IsAligned()) {
      oprack::tf::must(errors::InvalidArgument("the kernel needs `unaligned_flat` for a slice that is not aligned"));
    }
    return base<T>();
  }
  template <typename T>
  T* only() const {
    if (NumElements() != 1) oprack::tf::must(errors::InvalidArgument("the kernel needs a scalar, not ", DebugString()));
    return base<T>();
  }
  template <int Rank>
  Eigen::DSizes<Eigen::DenseIndex, Rank> Reshaped(absl::Span<const int64> sizes) const {
    TensorShape shape(sizes);
    if (shape.num_elements() != NumElements()) {
      oprack::tf::must(errors::InvalidArgument("the kernel cannot view the shape ", shape_, " as ", shape));
    }
    return shape.AsEigenDSizes<Rank>();
  }
  // The dimensions from `first` on, with those before and after folded into the ends, and 1 for any that is missing.
  template <int Rank>
  Eigen::DSizes<Eigen::DenseIndex, Rank> Folded(int64 first) const {
    Eigen::DSizes<Eigen::DenseIndex, Rank> sizes;
    for (int d = 0; d < Rank; d++) sizes[d] = 1;
    for (int d = 0; d < dims(); d++) sizes[std::clamp<int64>(d - first, 0, Rank - 1)] *= dim_size(d);
    return sizes;
  }

  DataType dtype_;
  TensorShape shape_;
  std::shared_ptr<oprack::tf::Buffer> buffer_;
  size_t offset_ = 0;
};

#undef OPRACK_TF_VIEW
#undef OPRACK_TF_OF_TYPE
#undef OPRACK_TF_OF_RANK

namespace tensor {

inline void DeepCopy(const Tensor& from, Tensor* to) {
  if (from.dtype() != to->dtype() || from.NumElements() != to->NumElements()) {
    oprack::tf::must(errors::InvalidArgument("cannot copy ", from.DebugString(), " to ", to->DebugString()));
  }
  auto copy = [&](auto* out, size_t count) { std::copy_n(static_cast<decltype(out)>(from.data()), count, out); };
  if (from.dtype() == DT_STRING) copy(static_cast<tstring*>(to->data()), from.NumElements());
  else if (from.dtype() == DT_RESOURCE) copy(static_cast<ResourceHandle*>(to->data()), from.NumElements());
  else copy(static_cast<char*>(to->data()), from.TotalBytes());
}

inline Tensor DeepCopy(const Tensor& from) {
  Tensor copy(from.dtype(), from.shape());
  return DeepCopy(from, &copy), copy;
}

template <typename Shape>
Status MakeShape(const Tensor& sizes, Shape* out) {
  if (sizes.dims() != 1) return errors::InvalidArgument("a shape must be a vector, not ", sizes.DebugString());
  if (sizes.dtype() == DT_INT32) return TensorShapeUtils::MakeShape(sizes.flat<int32>(), out);
  if (sizes.dtype() == DT_INT64) return TensorShapeUtils::MakeShape(sizes.flat<int64>(), out);
  return errors::InvalidArgument("a shape must be int32 or int64, not ", DataTypeString(sizes.dtype()));
}

}  // namespace tensor

template <typename Shape>
Status TensorShapeUtils::MakeShape(const Tensor& sizes, Shape* out) { return tensor::MakeShape(sizes, out); }

}  // namespace tensorflow

namespace oprack::tf {

inline TensorShape shape_of(const oprack_tensor& tensor) {
  return TensorShape(absl::Span<const int64>(tensor.shape, static_cast<size_t>(tensor.rank)));
}

// Returns a copy of numbers or strings that the host holds.
inline Tensor copy_of(const oprack_tensor& from) {
  Tensor to(type_of_code(from.type), shape_of(from));
  if (from.type == OPRACK_STRING) {
    const auto* strings = static_cast<const oprack_string*>(from.data);
    for (int64 i = 0; i < from.size; i++) static_cast<tstring*>(to.data())[i].assign(strings[i].data, strings[i].size);
  } else if (from.size) {
    std::memcpy(to.data(), from.data, to.TotalBytes());
  }
  return to;
}

}  // namespace oprack::tf
