// Statuses, logging, locks and small macros.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdio>
#include <cstring>
#include <mutex>
#include <shared_mutex>

#include "oprack/tf/abseil.h"

// What must be one for each library, however many are loaded and however they were linked.
#define OPRACK_TF_LOCAL __attribute__((visibility("hidden")))
#define OPRACK_TF_JOIN_(a, b) a##b
#define OPRACK_TF_JOIN(a, b) OPRACK_TF_JOIN_(a, b)

#define TF_PREDICT_TRUE ABSL_PREDICT_TRUE
#define TF_PREDICT_FALSE ABSL_PREDICT_FALSE
#define TF_ATTRIBUTE_UNUSED __attribute__((unused))
#define TF_ATTRIBUTE_NOINLINE __attribute__((noinline))
#define TF_ATTRIBUTE_ALWAYS_INLINE __attribute__((always_inline))
#define TF_FALLTHROUGH_INTENDED [[fallthrough]]
#define TF_MUST_USE_RESULT
#define TF_EXPORT
#define TF_ARRAYSIZE(array) (sizeof(array) / sizeof(*(array)))
#define TF_DISALLOW_COPY_AND_ASSIGN(Class) \
  Class(const Class&) = delete;            \
  void operator=(const Class&) = delete
#define TF_GUARDED_BY(...)
#define TF_PT_GUARDED_BY(...)
#define TF_EXCLUSIVE_LOCKS_REQUIRED(...)
#define TF_SHARED_LOCKS_REQUIRED(...)
#define TF_LOCKS_EXCLUDED(...)
#define TF_NO_THREAD_SAFETY_ANALYSIS
#define GUARDED_BY(...)
#define EXCLUSIVE_LOCKS_REQUIRED(...)
#define LOCKS_EXCLUDED(...)

#define TF_RETURN_IF_ERROR(...)                                    \
  do {                                                             \
    if (::absl::Status _status = (__VA_ARGS__); !_status.ok()) return _status; \
  } while (0)
#define TF_RETURN_WITH_CONTEXT_IF_ERROR(expression, ...)           \
  do {                                                             \
    if (::absl::Status _status = (expression); !_status.ok()) {    \
      ::tensorflow::errors::AppendToMessage(&_status, __VA_ARGS__); \
      return _status;                                              \
    }                                                              \
  } while (0)
#define TF_ASSIGN_OR_RETURN(target, ...) OPRACK_TF_ASSIGN(OPRACK_TF_JOIN(_result, __COUNTER__), target, __VA_ARGS__)
#define OPRACK_TF_ASSIGN(result, target, ...) \
  auto result = (__VA_ARGS__);                \
  if (!result.ok()) return result.status();   \
  target = std::move(result).value()

namespace tensorflow {

using absl::OkStatus;
using absl::Status;
using absl::StatusOr;
using std::string;
using StringPiece = std::string_view;

namespace strings {
using absl::StrAppend;
using absl::StrCat;
}  // namespace strings

namespace str_util {
template <typename Items>
string Join(const Items& items, StringPiece separator) { return absl::StrJoin(items, separator); }
}  // namespace str_util

namespace gtl {
using absl::InlinedVector;
template <typename T>
using ArraySlice = absl::Span<const T>;
template <typename T>
using MutableArraySlice = absl::Span<T>;
}  // namespace gtl

namespace error {
using Code = absl::StatusCode;
constexpr Code OK = Code::kOk;
#define OPRACK_TF_CODE(Name, NAME, number) constexpr Code NAME = Code::k##Name;
OPRACK_TF_CODES(OPRACK_TF_CODE)
#undef OPRACK_TF_CODE
}  // namespace error

namespace errors {
using Code = absl::StatusCode;
#define OPRACK_TF_CODE(Name, NAME, number)                                                  \
  template <typename... Parts>                                                              \
  Status Name(const Parts&... parts) { return {error::NAME, strings::StrCat(parts...)}; }   \
  using absl::Is##Name;
OPRACK_TF_CODES(OPRACK_TF_CODE)
#undef OPRACK_TF_CODE

template <typename... Parts>
void AppendToMessage(Status* status, const Parts&... parts) {
  *status = Status(status->code(), strings::StrCat(status->message(), "\n\t", parts...));
}
}  // namespace errors

using mutex = std::shared_mutex;
using mutex_lock = std::unique_lock<mutex>;
using tf_shared_lock = std::shared_lock<mutex>;
using condition_variable = std::condition_variable_any;

class BlockingCounter {
 public:
  explicit BlockingCounter(int count) : count_(count) {}
  void DecrementCount() {
    std::lock_guard<std::mutex> lock(lock_);
    if (--count_ <= 0) finished_.notify_all();
  }
  void Wait() {
    std::unique_lock<std::mutex> lock(lock_);
    finished_.wait(lock, [this] { return count_ <= 0; });
  }

 private:
  int count_;
  std::mutex lock_;
  std::condition_variable finished_;
};

// Whether 0 <= index < limit.
template <typename Index, typename Limit>
bool FastBoundsCheck(Index index, Limit limit) {
  using Unsigned = std::make_unsigned_t<decltype(index + limit)>;
  return static_cast<Unsigned>(index) < static_cast<Unsigned>(limit);
}

// The product of two sizes, or -1 if it overflows or one is negative.
inline int64_t MultiplyWithoutOverflow(int64_t x, int64_t y) {
  int64_t product;
  return x < 0 || y < 0 || __builtin_mul_overflow(x, y, &product) ? -1 : product;
}

inline int Log2Floor64(uint64_t n) { return n ? 63 - __builtin_clzll(n) : -1; }
inline int Log2Ceiling64(uint64_t n) { return n > 1 ? Log2Floor64(n - 1) + 1 : Log2Floor64(n); }
inline int Log2Floor(uint32_t n) { return Log2Floor64(n); }
inline int Log2Ceiling(uint32_t n) { return Log2Ceiling64(n); }

namespace internal {
template <typename T>
T SubtleMustCopy(const T& value) { return *static_cast<const volatile T*>(&value); }
}  // namespace internal

}  // namespace tensorflow

namespace oprack::tf {

inline void must(const absl::Status& status) {
  if (!status.ok()) throw absl::BadStatus(status);
}

// A line of the log. `Logger() & line` prints it, or if it is fatal, fails the call with it.
struct LogLine {
  LogLine(const char* file, int line) { text << file << ":" << line << ": "; }
  template <typename Part>
  LogLine& operator<<(const Part& part) { return text << part, *this; }
  LogLine& operator<<(std::ostream& (*manipulator)(std::ostream&)) { return text << manipulator, *this; }
  std::ostringstream text;
};
struct LogINFO {
  void operator&(const LogLine& line) const { std::fprintf(stderr, "%s\n", line.text.str().c_str()); }
};
struct LogFATAL {
  [[noreturn]] void operator&(const LogLine& line) const {
    throw absl::BadStatus(absl::InternalError(line.text.str()));
  }
};
using LogWARNING = LogINFO;
using LogERROR = LogINFO;
using LogQFATAL = LogFATAL;

// A size is often compared with an int, which is no reason to warn.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wsign-compare"
template <typename A, typename B>
bool equal(const A& a, const B& b) { return a == b; }
template <typename A, typename B>
bool less(const A& a, const B& b) { return a < b; }
template <typename A, typename B>
bool at_most(const A& a, const B& b) { return a <= b; }
#pragma GCC diagnostic pop

template <typename Pointer>
Pointer&& not_null(Pointer&& pointer, const char* text) {
  if (pointer == nullptr) must(tensorflow::errors::Internal("check failed: ", text, " is null"));
  return std::forward<Pointer>(pointer);
}

}  // namespace oprack::tf

#define LOG(severity) ::oprack::tf::Log##severity() & ::oprack::tf::LogLine(__FILE__, __LINE__)
#define LOG_IF(severity, condition) !(condition) ? (void)0 : LOG(severity)
#define VLOG_IS_ON(level) false
#define VLOG(level) LOG_IF(INFO, false)
#define DVLOG VLOG

#define OPRACK_TF_CHECK(condition, text) LOG_IF(FATAL, TF_PREDICT_FALSE(!(condition))) << "check failed: " text " "
#define CHECK(...) OPRACK_TF_CHECK((__VA_ARGS__), #__VA_ARGS__)
#define CHECK_EQ(a, b) OPRACK_TF_CHECK(::oprack::tf::equal((a), (b)), #a " == " #b)
#define CHECK_NE(a, b) OPRACK_TF_CHECK(!::oprack::tf::equal((a), (b)), #a " != " #b)
#define CHECK_LT(a, b) OPRACK_TF_CHECK(::oprack::tf::less((a), (b)), #a " < " #b)
#define CHECK_GT(a, b) OPRACK_TF_CHECK(::oprack::tf::less((b), (a)), #a " > " #b)
#define CHECK_LE(a, b) OPRACK_TF_CHECK(::oprack::tf::at_most((a), (b)), #a " <= " #b)
#define CHECK_GE(a, b) OPRACK_TF_CHECK(::oprack::tf::at_most((b), (a)), #a " >= " #b)
#define CHECK_NOTNULL(pointer) ::oprack::tf::not_null((pointer), #pointer)
#define TF_CHECK_OK(...) \
  for (::absl::Status _status = (__VA_ARGS__); !_status.ok();) LOG(FATAL) << _status << " "
#define CHECK_OK TF_CHECK_OK
#define QCHECK CHECK

#ifdef NDEBUG
#define OPRACK_TF_IF_DEBUG while (false)
#else
#define OPRACK_TF_IF_DEBUG
#endif
#define DCHECK OPRACK_TF_IF_DEBUG CHECK
#define DCHECK_EQ OPRACK_TF_IF_DEBUG CHECK_EQ
#define DCHECK_NE OPRACK_TF_IF_DEBUG CHECK_NE
#define DCHECK_LT OPRACK_TF_IF_DEBUG CHECK_LT
#define DCHECK_GT OPRACK_TF_IF_DEBUG CHECK_GT
#define DCHECK_LE OPRACK_TF_IF_DEBUG CHECK_LE
#define DCHECK_GE OPRACK_TF_IF_DEBUG CHECK_GE
#define TF_DCHECK_OK OPRACK_TF_IF_DEBUG TF_CHECK_OK
