// oprack's kernel ABI for C++17. An exception becomes the call's error, and views know their type.
// Copy this header and oprack.h into your project: a kernel library needs nothing else.
//
// SPDX-License-Identifier: Apache-2.0
#ifndef OPRACK_HPP
#define OPRACK_HPP

#include <atomic>
#include <memory>
#include <new>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "oprack.h"

namespace oprack {

// Raises the class of `oprack.errors` that its status names. From `prepare`, OPRACK_DECLINED tries the next kernel.
struct Error : std::runtime_error {
  Error(oprack_status code, const std::string& message) : std::runtime_error(message), status(code) {}
  oprack_status status;
};

inline void require(bool condition, const char* message) {
  if (!condition) throw Error(OPRACK_INVALID_ARGUMENT, message);
}

// A tensor's elements, in row-major order.
template <typename T>
struct View {
  T* data;
  int64_t size;
  T& operator[](int64_t index) const { return data[index]; }
  T* begin() const { return data; }
  T* end() const { return data + size; }
};

using Shape = std::vector<int64_t>;

namespace detail {

// No exception may reach the host, which is written in C.
template <typename Work>
oprack_status guarded(oprack_call* call, const Work& work) noexcept {
  try {
    work();
    return OPRACK_OK;
  } catch (const Error& error) {
    return oprack_fail(call, error.status ? error.status : OPRACK_INTERNAL, "%s", error.what());
  } catch (const std::bad_alloc&) {
    return oprack_fail(call, OPRACK_RESOURCE_EXHAUSTED, "out of memory");
  } catch (const std::invalid_argument& error) {
    return oprack_fail(call, OPRACK_INVALID_ARGUMENT, "%s", error.what());
  } catch (const std::exception& error) {
    return oprack_fail(call, OPRACK_INTERNAL, "the kernel threw an exception: %s", error.what());
  } catch (...) {
    return oprack_fail(call, OPRACK_INTERNAL, "the kernel threw an exception");
  }
}

// The host has recorded why it gave null, and its first failure stands.
template <typename T>
T* given(T* pointer, const char* what) {
  return pointer ? pointer : throw Error(OPRACK_INTERNAL, std::string("the kernel asked for ") + what + " in vain");
}

template <typename T>
T narrowed(int64_t value, const char* attr) {
  if (static_cast<int64_t>(static_cast<T>(value)) == value && (value >= 0 || std::is_signed_v<T>)) return T(value);
  throw Error(OPRACK_INVALID_ARGUMENT, std::string("the attr ") + attr + " is out of range: " + std::to_string(value));
}

// Types that C++ does not have, such as float16, can be viewed as any class of their size.
template <typename T>
constexpr bool holds(oprack_type type) {
  int family = std::is_same_v<T, bool>            ? 1
               : std::is_floating_point_v<T>      ? 4
               : std::is_signed_v<T>              ? 2
               : std::is_unsigned_v<T>            ? 3
               : std::is_same_v<T, oprack_string> ? 7
                                                  : 0;
  bool is_plain = type != OPRACK_STRING && type != OPRACK_RESOURCE;
  return (type & 0xff) == sizeof(T) && (family ? type >> 8 == family : is_plain);
}

template <typename T>
View<T> view(const oprack_tensor* tensor) {
  if (!holds<std::remove_const_t<T>>(tensor->type)) {
    throw Error(OPRACK_INTERNAL, "the kernel views a tensor as another type");
  }
  if (!tensor->data && tensor->size) throw Error(OPRACK_INTERNAL, "the kernel views a tensor that has no data yet");
  return {static_cast<T*>(tensor->data), tensor->size};
}

template <typename T, typename = void>
constexpr bool is_savable = false;
template <typename T>
constexpr bool is_savable<T, std::void_t<decltype(&T::save)>> = true;

template <typename T>
oprack_resource_type describe_resource() {
  oprack_resource_type type{};
  type.name = T::name;
  type.destroy = [](void* object) { delete static_cast<T*>(object); };
  if constexpr (is_savable<T>) {
    type.save = [](oprack_call* call, const void* object) {
      return guarded(call, [&] {
        std::string bytes = static_cast<const T*>(object)->save();
        oprack_save_bytes(call, bytes.data(), bytes.size());
      });
    };
    type.restore = [](oprack_call* call, const char* bytes, int64_t size) {
      void* object = nullptr;
      guarded(call, [&] { object = T::restore({bytes, static_cast<size_t>(size)}).release(); });
      return object;
    };
  }
  return type;
}

// Were it visible, the loader would give a rebuilt library, or one with a class of the same name, another's type.
template <typename T>
__attribute__((visibility("hidden"))) const oprack_resource_type* resource_type() {
  static const oprack_resource_type type = describe_resource<T>();
  return &type;
}

}  // namespace detail

// What a callback receives. It converts to an `oprack_call *`, for the functions of oprack.h.
class Call {
 public:
  explicit Call(oprack_call* call) : call_(call) {}
  operator oprack_call*() const { return call_; }

  Shape input_shape(int32_t index) const {
    const oprack_tensor* tensor = detail::given(oprack_input(call_, index), "an input");
    return {tensor->shape, tensor->shape + (tensor->rank < 0 ? 0 : tensor->rank)};
  }
  template <typename T>
  View<const T> input(int32_t index) const {
    return detail::view<const T>(detail::given(oprack_input(call_, index), "an input"));
  }
  std::string_view input_string(int32_t index, int64_t element) const {
    oprack_string text = input<oprack_string>(index)[element];
    return {text.data, static_cast<size_t>(text.size)};
  }

  // An output whose shape the op's check gave.
  template <typename T>
  View<T> output(int32_t index) const {
    const oprack_tensor* tensor = oprack_output(call_, index);
    return detail::view<T>(detail::given(tensor && tensor->rank >= 0 ? tensor : nullptr, "an allocated output"));
  }
  // An output whose shape depends on the data.
  template <typename T>
  View<T> allocate_output(int32_t index, const Shape& shape) const {
    auto rank = static_cast<int32_t>(shape.size());
    return detail::view<T>(detail::given(oprack_allocate_output(call_, index, rank, shape.data()), "an output"));
  }
  void set_string(int32_t index, int64_t element, std::string_view text) const {
    oprack_set_string(call_, index, element, text.data(), static_cast<int64_t>(text.size()));
  }
  void set_output_shape(int32_t index, const Shape& shape) const {
    oprack_set_output_shape(call_, index, static_cast<int32_t>(shape.size()), shape.data());
  }

  // A number, a bool or a `std::string`. One that the op does not have is an error.
  template <typename T>
  T attr(const char* name) const {
    if (const oprack_attr* found = oprack_find_attr(call_, name); found && !found->is_list) {
      if constexpr (std::is_integral_v<T>) {
        if (found->ints) return detail::narrowed<T>(found->ints[0], name);
      } else if constexpr (std::is_floating_point_v<T>) {
        if (found->floats) return static_cast<T>(found->floats[0]);
      } else {
        if (found->strings) return T(found->strings[0].data, static_cast<size_t>(found->strings[0].size));
      }
    }
    throw Error(OPRACK_INTERNAL, std::string("the op has no attr ") + name + " of the kind that the kernel reads");
  }

  // What `prepare` returned.
  template <typename T>
  const T& state() const {
    return *static_cast<const T*>(detail::given(oprack_state(call_), "its state"));
  }

  // A resource's class has a `static constexpr const char* name`. To be saved, it also needs
  // `std::string save() const` and `static std::unique_ptr<T> restore(std::string_view)`.
  template <typename T>
  T& resource(int32_t index) const {
    return *static_cast<T*>(detail::given(oprack_resource(call_, index, detail::resource_type<T>()), "a resource"));
  }
  template <typename T>
  void set_resource(int32_t index, std::unique_ptr<T> object) const {
    oprack_set_resource(call_, index, detail::resource_type<T>(), object.release());
  }

  // Calls `task(begin, end)` for pieces of `grain` items, on the host's threads.
  template <typename Task>
  void parallel_for(int64_t count, int64_t grain, const Task& task) const {
    struct Job {
      oprack_call* call;
      const Task& task;
      std::atomic<bool> has_failed;
    } job{call_, task, {false}};
    auto run = [](void* context, int64_t begin, int64_t end, int32_t) {
      Job& self = *static_cast<Job*>(context);
      if (detail::guarded(self.call, [&] { self.task(begin, end); })) self.has_failed = true;
    };
    oprack_parallel_for(call_, count, grain, run, &job);
    if (job.has_failed) throw Error(OPRACK_ABORTED, "a task failed");  // The task's own error stands.
  }

 private:
  oprack_call* call_;
};

// A row for OPRACK_LIBRARY, as in `Kernel("Cube").types("T=float32").run<cube>()`. Callbacks take a `Call`.
class Kernel {
 public:
  explicit Kernel(const char* op) { row_.op = op; }
  operator oprack_kernel() const { return row_; }

  Kernel& types(const char* text) { return row_.types = text, *this; }
  Kernel& features(const char* text) { return row_.features = text, *this; }
  Kernel& device(const char* text) { return row_.device = text, *this; }
  Kernel& priority(int32_t value) { return row_.priority = value, *this; }
  Kernel& flags(uint32_t bits) { return row_.flags = bits, *this; }
  Kernel& defines(const char* signature, const char* doc = nullptr) {
    return row_.signature = signature, row_.doc = doc, *this;
  }
  template <typename Resource>
  Kernel& makes() { return row_.resource = detail::resource_type<Resource>(), *this; }

  template <auto function>
  Kernel& shape() { return row_.shape = callback<function>, *this; }
  template <auto function>
  Kernel& run() { return row_.run = callback<function>, *this; }

  // What the function returns, if anything, is the plan's state.
  template <auto function>
  Kernel& prepare() {
    using State = decltype(function(std::declval<Call&>()));
    if constexpr (std::is_void_v<State>) {
      row_.prepare = callback<function>;
    } else {
      row_.prepare = callback<keep<function, State>>;
      row_.destroy = [](oprack_call* call) { static_cast<State*>(oprack_state(call))->~State(); };
    }
    return *this;
  }

 private:
  template <auto function>
  static oprack_status callback(oprack_call* raw) {
    Call call(raw);
    return detail::guarded(raw, [&] { function(call); });
  }
  template <auto function, typename State>
  static void keep(Call& call) {
    new (detail::given(oprack_allocate_state(call, sizeof(State)), "state")) State(function(call));
  }

  oprack_kernel row_{};
};

}  // namespace oprack

#endif
