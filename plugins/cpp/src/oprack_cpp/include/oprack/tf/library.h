// `REGISTER_KERNEL_BUILDER`, and the table that shows the library's ops and kernels to the host.
#pragma once

#include <set>

#include "oprack/tf/op_kernel.h"
#include "oprack/tf/shape_inference.h"

namespace tensorflow {

class KernelDefBuilder {
 public:
  explicit KernelDefBuilder(string name) : op(std::move(name)) {}
  KernelDefBuilder& Device(StringPiece type) {
    return is_for_cpu = type == DEVICE_CPU || type == DEVICE_DEFAULT, *this;
  }
  KernelDefBuilder& TypeConstraint(const string& attr, DataTypeSlice allowed) {
    std::vector<string> names;
    for (DataType dtype : allowed) names.push_back(oprack::tf::info_of(dtype).oprack_name);
    types += (types.empty() ? "" : ", ") + oprack::tf::python_name(attr) + "=" + absl::StrJoin(names, "|");
    return *this;
  }
  KernelDefBuilder& TypeConstraint(const string& attr, DataType dtype) { return TypeConstraint(attr, {&dtype, 1}); }
  template <typename T>
  KernelDefBuilder& TypeConstraint(const string& attr) { return TypeConstraint(attr, DataTypeToEnum<T>::v()); }
  KernelDefBuilder& HostMemory(StringPiece) { return *this; }
  KernelDefBuilder& Priority(int32 value) { return priority = value, *this; }
  // Only a node that asks for the label would get such a kernel, and none does.
  KernelDefBuilder& Label(StringPiece label) { return has_label = !label.empty(), *this; }

  string op, types;
  int32 priority = 0;
  bool is_for_cpu = false, has_label = false;
};

namespace register_kernel {
using Name = KernelDefBuilder;
}

}  // namespace tensorflow

namespace oprack::tf {

// Makes a callback of the ABI from work that returns a status, and may throw.
template <typename Work>
oprack_status guarded(oprack_call* call, Work work) noexcept {
  try {
    ThreadScope scope({call, -1, nullptr});
    must(work());
    return OPRACK_OK;
  } catch (const absl::BadStatus& error) {
    return oprack_fail(call, error.status.raw_code(), "%s", error.what());
  } catch (const std::bad_alloc&) {
    return oprack_fail(call, OPRACK_RESOURCE_EXHAUSTED, "out of memory");
  } catch (const std::exception& error) {
    return oprack_fail(call, OPRACK_INTERNAL, "the kernel threw an exception: %s", error.what());
  } catch (...) {
    return oprack_fail(call, OPRACK_INTERNAL, "the kernel threw an exception");
  }
}

// Returns bytes that tell one set of attrs from every other.
inline string key_of_attrs(const oprack_call* call) {
  string key;
  auto add = [&](const void* data, size_t size) {
    key.append(std::to_string(size) + ":").append(size ? static_cast<const char*>(data) : "", size);
  };
  auto add_strings = [&](const oprack_string* strings, int64 count) {
    for (int64 i = 0; i < count; i++) add(strings[i].data, strings[i].size);
  };
  for (int32 index = 0; const oprack_attr* attr = oprack_attr_at(call, index); index++) {
    absl::StrAppend(&key, attr->name, "*", attr->count, "=");
    if (attr->ints) add(attr->ints, attr->count * sizeof *attr->ints);
    if (attr->floats) add(attr->floats, attr->count * sizeof *attr->floats);
    if (attr->strings) add_strings(attr->strings, attr->count);
    for (int64 i = 0; attr->tensors && i < attr->count; i++) {
      const oprack_tensor& tensor = *attr->tensors[i];
      absl::StrAppend(&key, tensor.type, ",", tensor.rank, ",");
      add(tensor.shape, std::max(tensor.rank, 0) * sizeof *tensor.shape);
      if (tensor.type == OPRACK_STRING) add_strings(static_cast<const oprack_string*>(tensor.data), tensor.size);
      else add(tensor.data, tensor.size * oprack_type_size(tensor.type));
    }
  }
  return key;
}

class KernelDef {
 public:
  using Factory = OpKernel* (*)(OpKernelConstruction*);
  KernelDef(KernelDefBuilder conditions, Factory factory) : conditions_(std::move(conditions)), factory_(factory) {}

  void add_row(std::vector<oprack_kernel>* rows) {
    if (!conditions_.is_for_cpu || conditions_.has_label) return;
    for (const OpDef& op : all_ops()) {
      if (op.name == conditions_.op) op_ = &op;
    }
    oprack_kernel& row = rows->emplace_back();
    row.op = conditions_.op.c_str(), row.types = conditions_.types.c_str(), row.context = this;
    row.priority = 200 + conditions_.priority;
    row.prepare = [](oprack_call* call) { return guarded(call, [&] { return of(call).prepare(call); }); };
    row.run = [](oprack_call* call) {
      return guarded(call, [&] { return OpKernelContext(call, of(call).op_, instance(call).get()).Run(); });
    };
    row.destroy = [](oprack_call* call) { instance(call).~shared_ptr(); };
  }

 private:
  using Instance = std::shared_ptr<OpKernel>;
  static KernelDef& of(oprack_call* call) { return *static_cast<KernelDef*>(const_cast<void*>(oprack_context(call))); }
  static Instance& instance(oprack_call* call) { return *static_cast<Instance*>(oprack_state(call)); }

  // The host prepares once for each shape, but one object serves all calls with the same attrs. Those of a stateful op
  // include `_site`, so each node has its own, which is kept for ever.
  Status prepare(oprack_call* call) {
    string key = key_of_attrs(call);
    std::lock_guard<std::mutex> guard(lock_);
    for (auto entry = instances_.begin(); entry != instances_.end();) {
      entry = entry->second.expired() ? instances_.erase(entry) : std::next(entry);
    }
    Instance kernel = instances_[key].lock();
    if (!kernel) {
      OpKernelConstruction construction(call, op_, conditions_.op);
      kernel.reset(factory_(&construction));
      TF_RETURN_IF_ERROR(construction.status());
      instances_[key] = kernel;
      if (op_ && op_->is_stateful) kept_.push_back(kernel);
    }
    void* state = oprack_allocate_state(call, sizeof kernel);
    return state ? (new (state) Instance(kernel), OkStatus()) : errors::Aborted();
  }

  KernelDefBuilder conditions_;
  Factory factory_;
  const OpDef* op_ = nullptr;
  std::mutex lock_;
  std::map<string, std::weak_ptr<OpKernel>> instances_;
  std::vector<Instance> kept_;
};

OPRACK_TF_LOCAL inline std::list<KernelDef>& all_kernels() {
  static auto* kernels = new std::list<KernelDef>;
  return *kernels;
}

inline oprack_status infer_shapes(oprack_call* call) {
  const auto* op = static_cast<const OpDef*>(oprack_context(call));
  return guarded(call, [&] {
    for (const auto* arguments : {&op->inputs, &op->outputs}) {
      for (const ArgDef& argument : *arguments) {
        if (argument.is_ref) return errors::Unimplemented(argument.name, " is a reference, which oprack does not have");
      }
    }
    return shape_inference::InferenceContext(call, op).Run();
  });
}

OPRACK_TF_LOCAL inline std::vector<oprack_kernel>* make_rows() {
  auto* rows = new std::vector<oprack_kernel>;
  std::set<string> names;
  for (OpDef& op : all_ops()) {
    oprack_kernel& row = rows->emplace_back();
    row.flags = OPRACK_DEFINITION | OPRACK_PARTIAL_SHAPES | OPRACK_SHAPES_FOR_GRAPHS;
    try {
      if (!names.insert(op.name).second) must(errors::AlreadyExists("it is registered twice"));
      op.translate();
    } catch (const std::exception& error) {
      op.doc = absl::StrCat("REGISTER_OP(\"", op.name, "\"): ", error.what());
      row.flags = OPRACK_UNUSABLE;
    }
    if (op.is_stateful) row.flags |= OPRACK_STATEFUL;
    row.op = op.name.c_str(), row.signature = op.signature.c_str(), row.doc = op.doc.c_str();
    row.types = op.types.c_str(), row.default_types = op.default_types.c_str();
    row.shape = infer_shapes, row.context = &op;
  }
  for (KernelDef& kernel : all_kernels()) kernel.add_row(rows);
  return rows;
}

}  // namespace oprack::tf

// Every file of the library has a copy, and the linker keeps one.
extern "C" __attribute__((weak)) const oprack_library* oprack_get_library(void) {
  static const std::vector<oprack_kernel>* rows = oprack::tf::make_rows();
  static const oprack_library library = {OPRACK_ABI_VERSION, sizeof(oprack_kernel), static_cast<uint32_t>(rows->size()),
                                         rows->data()};
  return &library;
}

#define REGISTER_KERNEL_BUILDER(builder, ...)                                                       \
  [[maybe_unused]] static ::oprack::tf::KernelDef& OPRACK_TF_JOIN(oprack_tf_kernel_, __COUNTER__) = \
      ::oprack::tf::all_kernels().emplace_back(                                                     \
          ::tensorflow::register_kernel::builder,                                                   \
          +[](::tensorflow::OpKernelConstruction* context) -> ::tensorflow::OpKernel* {             \
            return new __VA_ARGS__(context);                                                        \
          });
