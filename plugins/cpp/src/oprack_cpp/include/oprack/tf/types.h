// Element types, and their names in C++, in TensorFlow and in oprack.
#pragma once

#ifndef EIGEN_USE_THREADS
#define EIGEN_USE_THREADS
#endif

#include <complex>
#include <typeinfo>

#include "oprack.h"
#include "oprack/tf/platform.h"
#include "unsupported/Eigen/CXX11/Tensor"

namespace tensorflow {

using int8 = std::int8_t;
using int16 = std::int16_t;
using int32 = std::int32_t;
using int64 = std::int64_t;
using uint8 = std::uint8_t;
using uint16 = std::uint16_t;
using uint32 = std::uint32_t;
using uint64 = std::uint64_t;
using complex64 = std::complex<float>;
using complex128 = std::complex<double>;
using bfloat16 = Eigen::bfloat16;

constexpr uint8 kuint8max = UINT8_MAX;
constexpr uint16 kuint16max = UINT16_MAX;
constexpr uint32 kuint32max = UINT32_MAX;
constexpr uint64 kuint64max = UINT64_MAX;
constexpr int32 kint32min = INT32_MIN, kint32max = INT32_MAX;
constexpr int64 kint64min = INT64_MIN, kint64max = INT64_MAX;

template <typename Integer>
struct Quantized {
  Quantized(Integer number = 0) : value(number) {}
  operator Integer() const { return value; }
  Integer value;
};
using qint8 = Quantized<int8>;
using qint16 = Quantized<int16>;
using qint32 = Quantized<int32>;
using quint8 = Quantized<uint8>;
using quint16 = Quantized<uint16>;

// An element of a string tensor.
class tstring : public std::string {
 public:
  using std::string::basic_string;
  using std::string::operator=;
  tstring() = default;
  tstring(std::string text) : std::string(std::move(text)) {}
  char* mdata() { return data(); }
  void resize_uninitialized(size_t size) { resize(size); }
};

class ResourceBase;

// An element of a resource tensor. It names an object in the library's `ResourceMgr`, or owns one.
class ResourceHandle {
 public:
  // The name that asks for a new resource.
  static constexpr const char* ANONYMOUS_NAME = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";

  ResourceHandle() = default;
  ResourceHandle(string container, string name, const std::type_info& type)
      : container_(std::move(container)), name_(std::move(name)), type_(&type) {}
  template <typename T, typename... Unused>
  static ResourceHandle MakeRefCountingHandle(T* resource, const string& /*device*/, const Unused&...) {
    ResourceHandle handle;
    handle.resource_ = std::shared_ptr<T>(resource, [](T* owned) { owned->Unref(); });
    return handle;
  }
  const string& container() const { return container_; }
  const string& name() const { return name_; }
  const std::type_info& type() const { return *type_; }
  bool IsRefCounting() const { return resource_ != nullptr; }
  const std::shared_ptr<ResourceBase>& resource() const { return resource_; }
  string DebugString() const { return container_ + "/" + name_; }

 private:
  string container_, name_;
  const std::type_info* type_ = &typeid(void);
  std::shared_ptr<ResourceBase> resource_;
};

// Each type: in C++, as a `DataType` with its number, in an op's definition, in oprack, and in the ABI.
#define OPRACK_TF_TYPES(m)                                          \
  m(float, FLOAT, 1, "float", "float32", FLOAT32)                   \
  m(double, DOUBLE, 2, "double", "float64", FLOAT64)                \
  m(int32, INT32, 3, "int32", "int32", INT32)                       \
  m(uint8, UINT8, 4, "uint8", "uint8", UINT8)                       \
  m(int16, INT16, 5, "int16", "int16", INT16)                       \
  m(int8, INT8, 6, "int8", "int8", INT8)                            \
  m(tstring, STRING, 7, "string", "string", STRING)                 \
  m(complex64, COMPLEX64, 8, "complex64", "complex64", COMPLEX64)   \
  m(int64, INT64, 9, "int64", "int64", INT64)                       \
  m(bool, BOOL, 10, "bool", "bool", BOOL)                           \
  m(qint8, QINT8, 11, "qint8", "qint8", QINT8)                      \
  m(quint8, QUINT8, 12, "quint8", "quint8", QUINT8)                 \
  m(qint32, QINT32, 13, "qint32", "qint32", QINT32)                 \
  m(bfloat16, BFLOAT16, 14, "bfloat16", "bfloat16", BFLOAT16)       \
  m(qint16, QINT16, 15, "qint16", "qint16", QINT16)                 \
  m(quint16, QUINT16, 16, "quint16", "quint16", QUINT16)            \
  m(uint16, UINT16, 17, "uint16", "uint16", UINT16)                 \
  m(complex128, COMPLEX128, 18, "complex128", "complex128", COMPLEX128) \
  m(Eigen::half, HALF, 19, "half", "float16", FLOAT16)              \
  m(ResourceHandle, RESOURCE, 20, "resource", "resource", RESOURCE) \
  m(uint32, UINT32, 22, "uint32", "uint32", UINT32)                 \
  m(uint64, UINT64, 23, "uint64", "uint64", UINT64)

#define OPRACK_TF_TYPE(Type, NAME, number, ...) DT_##NAME = number,
enum DataType : int { DT_INVALID = 0, DT_VARIANT = 21, OPRACK_TF_TYPES(OPRACK_TF_TYPE) };
#undef OPRACK_TF_TYPE

using DataTypeVector = std::vector<DataType>;
using DataTypeSlice = absl::Span<const DataType>;

template <typename T>
struct DataTypeToEnum;
template <DataType dtype>
struct EnumToDataType;

#define OPRACK_TF_TYPE(Element, NAME, ...)              \
  template <>                                           \
  struct DataTypeToEnum<Element> {                      \
    static constexpr DataType value = DT_##NAME;        \
    static constexpr DataType v() { return value; }     \
  };                                                    \
  template <>                                           \
  struct EnumToDataType<DT_##NAME> {                    \
    using Type = Element;                               \
  };
OPRACK_TF_TYPES(OPRACK_TF_TYPE)
#undef OPRACK_TF_TYPE

// Both `long` and `long long` are 64 bits wide, and `int64` is only one of them.
template <>
struct DataTypeToEnum<std::conditional_t<std::is_same_v<int64, long>, long long, long>> : DataTypeToEnum<int64> {};
template <>
struct DataTypeToEnum<std::string> : DataTypeToEnum<tstring> {};

}  // namespace tensorflow

namespace oprack::tf {

using namespace tensorflow;

struct TypeInfo {
  DataType dtype;
  const char *enum_name, *name, *oprack_name;
  oprack_type code;
  int size;
};

#define OPRACK_TF_TYPE(Type, NAME, number, name, oprack_name, CODE) \
  {DT_##NAME, "DT_" #NAME, name, oprack_name, OPRACK_##CODE, sizeof(Type)},
inline constexpr TypeInfo all_types[] = {OPRACK_TF_TYPES(OPRACK_TF_TYPE)  //
                                         {DT_VARIANT, "DT_VARIANT", "variant", "variant", -1, 0}};
#undef OPRACK_TF_TYPE

template <typename Predicate>
TypeInfo find_type(Predicate matches) {
  for (const TypeInfo& type : all_types) {
    if (matches(type)) return type;
  }
  return {DT_INVALID, "DT_INVALID", "INVALID", "", 0, 0};
}

inline TypeInfo info_of(DataType dtype) {
  return find_type([&](const TypeInfo& type) { return type.dtype == dtype; });
}
inline DataType type_of_code(int64_t code) {
  return find_type([&](const TypeInfo& type) { return type.code == code; }).dtype;
}
inline DataType type_named(StringPiece name) {
  return find_type([&](const TypeInfo& t) { return name == t.name || name == t.oprack_name || name == t.enum_name; })
      .dtype;
}

// The second byte of a code is its family.
inline bool is_in_families(DataType dtype, std::initializer_list<int> families) {
  return std::find(families.begin(), families.end(), info_of(dtype).code >> 8) != families.end();
}

}  // namespace oprack::tf

namespace tensorflow {

inline string DataTypeString(DataType dtype) { return oprack::tf::info_of(dtype).name; }
inline string DataType_Name(DataType dtype) { return oprack::tf::info_of(dtype).enum_name; }
inline bool DataTypeFromString(StringPiece name, DataType* dtype) {
  return (*dtype = oprack::tf::type_named(name)) != DT_INVALID;
}
inline bool DataTypeIsSigned(DataType dtype) { return oprack::tf::is_in_families(dtype, {2}); }
inline bool DataTypeIsUnsigned(DataType dtype) { return oprack::tf::is_in_families(dtype, {3}); }
inline bool DataTypeIsInteger(DataType dtype) { return oprack::tf::is_in_families(dtype, {2, 3}); }
inline bool DataTypeIsFloating(DataType dtype) { return oprack::tf::is_in_families(dtype, {4, 5}); }
inline bool DataTypeIsComplex(DataType dtype) { return oprack::tf::is_in_families(dtype, {6}); }
inline bool DataTypeIsQuantized(DataType dtype) { return oprack::tf::is_in_families(dtype, {8, 9}); }
inline bool DataTypeCanUseMemcpy(DataType dtype) { return oprack::tf::is_in_families(dtype, {1, 2, 3, 4, 5, 6, 8, 9}); }
inline int DataTypeSize(DataType dtype) { return DataTypeCanUseMemcpy(dtype) ? oprack::tf::info_of(dtype).size : 0; }

inline constexpr const char* DEVICE_CPU = "CPU";
inline constexpr const char* DEVICE_GPU = "GPU";
inline constexpr const char* DEVICE_DEFAULT = "DEFAULT";

// Eigen's views of a tensor's memory.
template <typename T, int Rank = 1, typename Index = Eigen::DenseIndex>
struct TTypes {
 private:
  template <typename Element, int N, int Alignment = Eigen::Aligned, typename I = Index>
  using Map = Eigen::TensorMap<Eigen::Tensor<Element, N, Eigen::RowMajor, I>, Alignment>;
  template <typename Element, int Alignment = Eigen::Aligned>
  using One = Eigen::TensorMap<Eigen::TensorFixedSize<Element, Eigen::Sizes<>, Eigen::RowMajor, Index>, Alignment>;

 public:
  using Tensor = Map<T, Rank>;
  using ConstTensor = Map<const T, Rank>;
  using UnalignedTensor = Map<T, Rank, Eigen::Unaligned>;
  using UnalignedConstTensor = Map<const T, Rank, Eigen::Unaligned>;
  using Tensor32Bit = Map<T, Rank, Eigen::Aligned, int>;
  using Scalar = One<T>;
  using ConstScalar = One<const T>;
  using UnalignedScalar = One<T, Eigen::Unaligned>;
  using UnalignedConstScalar = One<const T, Eigen::Unaligned>;
  using Flat = Map<T, 1>;
  using ConstFlat = Map<const T, 1>;
  using UnalignedFlat = Map<T, 1, Eigen::Unaligned>;
  using UnalignedConstFlat = Map<const T, 1, Eigen::Unaligned>;
  using Vec = Flat;
  using ConstVec = ConstFlat;
  using UnalignedVec = UnalignedFlat;
  using UnalignedConstVec = UnalignedConstFlat;
  using Matrix = Map<T, 2>;
  using ConstMatrix = Map<const T, 2>;
  using UnalignedMatrix = Map<T, 2, Eigen::Unaligned>;
  using UnalignedConstMatrix = Map<const T, 2, Eigen::Unaligned>;
};

template <typename View>
typename TTypes<typename View::Scalar, View::NumIndices>::Tensor32Bit To32Bit(View view) {
  Eigen::DSizes<int, View::NumIndices> sizes;
  for (int i = 0; i < View::NumIndices; i++) sizes[i] = static_cast<int>(view.dimension(i));
  return {view.data(), sizes};
}

}  // namespace tensorflow

template <>
struct std::hash<tensorflow::tstring> : std::hash<std::string> {};
