// What shape functions, constructors and kernels all know of a call: its attrs, and the layout of its arguments.
#pragma once

#include "oprack/tf/op_def.h"
#include "oprack/tf/tensor.h"

namespace oprack::tf {

class Node {
 public:
  // `op` is null in a kernel for an op that another library defines.
  Node(oprack_call* call, const OpDef* op) : call_(call), op_(op) {}

  int num_inputs() const { return oprack_input_count(call_); }
  int num_outputs() const { return oprack_output_count(call_); }
  DataType input_type(int index) const { return type_of_code(host_input(index).type); }
  DataType output_type(int index) const { return type_of_code(host_output(index).type); }

  bool HasAttr(StringPiece name) const { return find(name) != nullptr; }

  template <typename T>
  Status GetAttr(StringPiece name, T* value) const {
    const oprack_attr* attr = find(name);
    if (!attr) return errors::NotFound("the op has no attr ", name, " that a C++ kernel can read");
    return attr->is_list ? mismatch(*attr) : read(*attr, 0, value);
  }

  template <typename T>
  Status GetAttr(StringPiece name, std::vector<T>* values) const {
    const oprack_attr* attr = find(name);
    if (!attr) return errors::NotFound("the op has no attr ", name, " that a C++ kernel can read");
    if (!attr->is_list) return mismatch(*attr);
    values->clear();
    for (int64 i = 0; i < attr->count; i++) {
      T item{};
      TF_RETURN_IF_ERROR(read(*attr, i, &item));
      values->push_back(std::move(item));
    }
    return OkStatus();
  }

 protected:
  const oprack_tensor& host_input(int index) const { return existing(oprack_input(call_, index), "input", index); }
  const oprack_tensor& host_output(int index) const { return existing(oprack_output(call_, index), "output", index); }

  // Finds the flat positions of an input or an output.
  Status range_of(StringPiece name, bool is_input, int* start, int* stop) const {
    if (!op_) return errors::Unimplemented("only a kernel in the op's own library can name its argument ", name);
    *stop = 0;
    for (const ArgDef& argument : is_input ? op_->inputs : op_->outputs) {
      const oprack_attr* types = find(argument.type);
      const oprack_attr* count = argument.count_attr.empty() ? nullptr : find(argument.count_attr);
      *start = *stop;
      *stop += static_cast<int>(count ? count->ints[0] : types && types->is_list ? types->count : 1);
      if (argument.name == name) return OkStatus();
    }
    return errors::InvalidArgument("the op has no ", is_input ? "input " : "output ", name);
  }

  Status position_of(StringPiece name, bool is_input, int* index) const {
    int stop;
    TF_RETURN_IF_ERROR(range_of(name, is_input, index, &stop));
    return stop == *index + 1 ? OkStatus() : errors::InvalidArgument(name, " is a list, not one tensor");
  }

  const oprack_attr* find(StringPiece name) const { return oprack_find_attr(call_, python_name(string(name)).c_str()); }

  oprack_call* call_;
  const OpDef* op_;

 private:
  static const oprack_tensor& existing(const oprack_tensor* tensor, const char* side, int index) {
    if (!tensor) must(errors::Internal("the op has no ", side, " ", index));
    return *tensor;
  }

  static Status mismatch(const oprack_attr& attr) {
    return errors::InvalidArgument("the kernel reads the attr ", attr.name, " as another kind than it is");
  }

  template <typename T>
  static Status read(const oprack_attr& attr, int64 i, T* value) {
    if constexpr (std::is_same_v<T, bool>) {
      if (attr.kind != OPRACK_ATTR_BOOL) return mismatch(attr);
      *value = attr.ints[i];
    } else if constexpr (std::is_same_v<T, DataType>) {
      if (attr.kind != OPRACK_ATTR_TYPE) return mismatch(attr);
      *value = type_of_code(attr.ints[i]);
    } else if constexpr (std::is_integral_v<T>) {
      if (attr.kind != OPRACK_ATTR_INT) return mismatch(attr);
      *value = static_cast<T>(attr.ints[i]);
      if (static_cast<int64>(*value) != attr.ints[i]) {
        return errors::InvalidArgument("the attr ", attr.name, " is out of range: ", attr.ints[i]);
      }
    } else if constexpr (std::is_floating_point_v<T>) {
      if (attr.kind != OPRACK_ATTR_FLOAT) return mismatch(attr);
      *value = static_cast<T>(attr.floats[i]);
    } else if constexpr (std::is_base_of_v<string, T>) {
      if (attr.kind != OPRACK_ATTR_STRING) return mismatch(attr);
      value->assign(attr.strings[i].data, attr.strings[i].size);
    } else if constexpr (std::is_same_v<T, Tensor>) {
      if (attr.kind != OPRACK_ATTR_TENSOR) return mismatch(attr);
      *value = copy_of(*attr.tensors[i]);
    } else if constexpr (std::is_enum_v<T>) {
      string text;
      TF_RETURN_IF_ERROR(read(attr, i, &text));
      if (!ParseAttr(text, value)) return errors::InvalidArgument("the attr ", attr.name, " cannot be ", text);
    } else {
      if (attr.kind != OPRACK_ATTR_SHAPE) return mismatch(attr);
      const oprack_tensor& shape = *attr.tensors[i];
      if (shape.rank >= 0) return value->Assign({shape.shape, shape.shape + shape.rank});
      if (!(*value = T()).unknown_rank()) return errors::InvalidArgument("the attr ", attr.name, " needs a known rank");
    }
    return OkStatus();
  }
};

}  // namespace oprack::tf
