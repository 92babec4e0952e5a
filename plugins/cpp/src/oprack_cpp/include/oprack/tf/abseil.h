// The few parts of Abseil that the op API is written in: views, joining strings, and statuses.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <limits>
#include <memory>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#define ABSL_PREDICT_TRUE(x) __builtin_expect(static_cast<bool>(x), 1)
#define ABSL_PREDICT_FALSE(x) __builtin_expect(static_cast<bool>(x), 0)
#define ABSL_MUST_USE_RESULT
#define ABSL_ATTRIBUTE_UNUSED __attribute__((unused))
#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
#define ABSL_IS_LITTLE_ENDIAN 1
#endif

namespace absl {

using std::make_unique;
using std::nullopt;
using std::optional;
using std::string_view;

template <typename T, size_t N>
using InlinedVector = std::vector<T>;

template <typename T>
class Span {
  template <typename Items>
  using IfHolds = std::enable_if_t<std::is_convertible_v<decltype(std::declval<Items&>().data()), T*>>;

 public:
  using value_type = std::remove_const_t<T>;
  using size_type = size_t;
  using iterator = T*;
  using const_iterator = const T*;

  Span() = default;
  Span(T* data, size_t size) : data_(data), size_(size) {}
  template <size_t N>
  Span(T (&items)[N]) : Span(items, N) {}
  template <typename Items, typename = IfHolds<Items>>
  Span(Items&& items) : Span(items.data(), items.size()) {}
  Span(std::initializer_list<value_type> items) : Span(items.begin(), items.size()) {}

  T* data() const { return data_; }
  size_t size() const { return size_; }
  size_t length() const { return size_; }
  bool empty() const { return !size_; }
  T* begin() const { return data_; }
  T* end() const { return data_ + size_; }
  T& operator[](size_t i) const { return data_[i]; }
  T& at(size_t i) const { return i < size_ ? data_[i] : throw std::out_of_range("an index is past the end of a span"); }
  T& front() const { return at(0); }
  T& back() const { return at(size_ - 1); }
  Span subspan(size_t start, size_t count = SIZE_MAX) const {
    if (start > size_) throw std::out_of_range("a subspan starts past the end of its span");
    return {data_ + start, count < size_ - start ? count : size_ - start};
  }
  Span first(size_t count) const { return subspan(0, count); }
  Span last(size_t count) const { return subspan(size_ - count); }
  void remove_prefix(size_t count) { *this = subspan(count); }
  void remove_suffix(size_t count) { size_ -= count; }

 private:
  T* data_ = nullptr;
  size_t size_ = 0;
};

template <typename T>
Span<T> MakeSpan(T* data, size_t size) { return {data, size}; }
template <typename T>
Span<T> MakeSpan(T* begin, T* end) { return {begin, static_cast<size_t>(end - begin)}; }
template <typename Items>
auto MakeSpan(Items& items) { return MakeSpan(std::data(items), std::size(items)); }
template <typename... Arguments>
auto MakeConstSpan(Arguments&&... arguments) {
  auto span = MakeSpan(arguments...);
  return Span<const typename decltype(span)::value_type>(span);
}

inline int bit_width(uint64_t n) { return n ? 64 - __builtin_clzll(n) : 0; }

template <typename... Parts>
std::string StrCat(const Parts&... parts) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  [[maybe_unused]] auto add = [&](const auto& part) {
    using Part = std::decay_t<decltype(part)>;  // An 8-bit integer is a number, not a letter.
    if constexpr (std::is_same_v<Part, int8_t> || std::is_same_v<Part, uint8_t>) text << +part;
    else text << part;
  };
  (add(parts), ...);
  return text.str();
}

template <typename... Parts>
void StrAppend(std::string* text, const Parts&... parts) { *text += StrCat(parts...); }

template <typename Items>
std::string StrJoin(const Items& items, string_view separator) {
  std::string text;
  size_t count = 0;
  for (const auto& item : items) StrAppend(&text, count++ ? separator : "", item);
  return text;
}

// Each status code: its two spellings and its number.
#define OPRACK_TF_CODES(m)                                                                               \
  m(Cancelled, CANCELLED, 1) m(Unknown, UNKNOWN, 2) m(InvalidArgument, INVALID_ARGUMENT, 3)              \
  m(DeadlineExceeded, DEADLINE_EXCEEDED, 4) m(NotFound, NOT_FOUND, 5) m(AlreadyExists, ALREADY_EXISTS, 6) \
  m(PermissionDenied, PERMISSION_DENIED, 7) m(ResourceExhausted, RESOURCE_EXHAUSTED, 8)                  \
  m(FailedPrecondition, FAILED_PRECONDITION, 9) m(Aborted, ABORTED, 10) m(OutOfRange, OUT_OF_RANGE, 11)  \
  m(Unimplemented, UNIMPLEMENTED, 12) m(Internal, INTERNAL, 13) m(Unavailable, UNAVAILABLE, 14)          \
  m(DataLoss, DATA_LOSS, 15) m(Unauthenticated, UNAUTHENTICATED, 16)

#define OPRACK_TF_CODE(Name, NAME, number) k##Name = number,
enum class StatusCode : int { kOk = 0, OPRACK_TF_CODES(OPRACK_TF_CODE) };
#undef OPRACK_TF_CODE

class Status {
 public:
  Status() = default;
  Status(StatusCode code, string_view message) : code_(code), message_(code == StatusCode::kOk ? "" : message) {}
  static Status OK() { return {}; }

  bool ok() const { return code_ == StatusCode::kOk; }
  StatusCode code() const { return code_; }
  int raw_code() const { return static_cast<int>(code_); }
  string_view message() const { return message_; }
  const std::string& error_message() const { return message_; }
  std::string ToString() const {
#define OPRACK_TF_CODE(Name, NAME, number) if (raw_code() == number) return #NAME ": " + message_;
    OPRACK_TF_CODES(OPRACK_TF_CODE)
#undef OPRACK_TF_CODE
    return ok() ? "OK" : message_;
  }
  void Update(const Status& other) {
    if (ok()) *this = other;
  }
  void IgnoreError() const {}
  bool operator==(const Status& other) const { return code_ == other.code_ && message_ == other.message_; }
  bool operator!=(const Status& other) const { return !(*this == other); }
  friend std::ostream& operator<<(std::ostream& out, const Status& status) { return out << status.ToString(); }

 private:
  StatusCode code_ = StatusCode::kOk;
  std::string message_;
};

inline Status OkStatus() { return {}; }

#define OPRACK_TF_CODE(Name, NAME, number)                                                  \
  inline Status Name##Error(string_view message) { return {StatusCode::k##Name, message}; } \
  inline bool Is##Name(const Status& status) { return status.code() == StatusCode::k##Name; }
OPRACK_TF_CODES(OPRACK_TF_CODE)
#undef OPRACK_TF_CODE

// Thrown where TensorFlow would abort the process. It becomes the call's error.
struct BadStatus : std::runtime_error {
  explicit BadStatus(const Status& cause) : std::runtime_error(cause.error_message()), status(cause) {}
  Status status;
};

template <typename T>
class StatusOr {
 public:
  StatusOr() : status_(UnknownError("there is no value")) {}
  StatusOr(const Status& status) : status_(status.ok() ? InternalError("there is no value") : status) {}
  template <typename U = T, typename = std::enable_if_t<std::is_convertible_v<U, T>>>
  StatusOr(U&& value) : value_(std::forward<U>(value)) {}
  template <typename U, typename = std::enable_if_t<std::is_convertible_v<U, T>>>
  StatusOr(StatusOr<U> other) : status_(other.status()) {
    if (other.ok()) value_ = std::move(other).value();
  }

  bool ok() const { return status_.ok(); }
  const Status& status() const { return status_; }
  T& value() & { return ok() ? *value_ : throw BadStatus(status_); }
  const T& value() const& { return ok() ? *value_ : throw BadStatus(status_); }
  T&& value() && { return std::move(value()); }
  T& operator*() & { return value(); }
  const T& operator*() const& { return value(); }
  T&& operator*() && { return std::move(value()); }
  T* operator->() { return &value(); }
  const T* operator->() const { return &value(); }

 private:
  Status status_;
  std::optional<T> value_;
};

}  // namespace absl
