// `OpKernel`, and the contexts in which one is made and run.
#pragma once

#include "oprack/tf/node.h"
#include "oprack/tf/threads.h"

#define OP_REQUIRES(context, condition, ...)                          \
  do {                                                                \
    if (TF_PREDICT_FALSE(!(condition))) {                             \
      (context)->CtxFailure(__FILE__, __LINE__, (__VA_ARGS__));       \
      return;                                                         \
    }                                                                 \
  } while (0)
#define OP_REQUIRES_OK(context, ...)               \
  do {                                             \
    ::absl::Status _status = (__VA_ARGS__);        \
    OP_REQUIRES(context, _status.ok(), _status);   \
  } while (0)
#define OP_REQUIRES_ASYNC(context, condition, status, done)           \
  do {                                                                \
    if (TF_PREDICT_FALSE(!(condition))) {                             \
      (context)->CtxFailure(__FILE__, __LINE__, (status));            \
      (done)();                                                       \
      return;                                                         \
    }                                                                 \
  } while (0)
#define OP_REQUIRES_OK_ASYNC(context, status, done)              \
  do {                                                           \
    ::absl::Status _status = (status);                           \
    OP_REQUIRES_ASYNC(context, _status.ok(), _status, done);     \
  } while (0)
#define OP_REQUIRES_VALUE(target, context, ...) \
  OPRACK_TF_REQUIRES_VALUE(OPRACK_TF_JOIN(_result, __COUNTER__), target, context, __VA_ARGS__)
#define OPRACK_TF_REQUIRES_VALUE(result, target, context, ...) \
  auto result = (__VA_ARGS__);                                 \
  OP_REQUIRES_OK(context, result.status());                    \
  target = std::move(result).value()

namespace tensorflow {

class OpKernel;
class ResourceMgr;

// All memory is the host's, so these change nothing.
enum MemoryType { DEVICE_MEMORY, HOST_MEMORY };
struct AllocatorAttributes {
  void set_on_host(bool) {}
  void set_gpu_compatible(bool) {}
};

}  // namespace tensorflow

namespace oprack::tf {

// The ABI's resource type for a `ResourceHandle`.
OPRACK_TF_LOCAL inline const oprack_resource_type* handle_type() {
  static const oprack_resource_type type = {"tensorflow.ResourceHandle",
                                            [](void* handle) { delete static_cast<ResourceHandle*>(handle); }, nullptr,
                                            nullptr, 1};
  return &type;
}

// What a kernel can do both when it is made and when it runs.
class KernelScope : public Node {
 public:
  using Node::Node;

  DeviceBase* device() const { return DeviceBase::of(call_); }
  ResourceMgr* resource_manager() const;

  Status allocate_temp(DataType dtype, const TensorShape& shape, Tensor* out, AllocatorAttributes = {}) try {
    return *out = Tensor(dtype, shape), OkStatus();
  } catch (const std::bad_alloc&) {
    return errors::ResourceExhausted("cannot allocate a ", DataTypeString(dtype), " tensor of shape ", shape);
  }

  Status MatchSignature(DataTypeSlice inputs, DataTypeSlice outputs) const {
    bool fits = static_cast<int>(inputs.size()) == num_inputs() && static_cast<int>(outputs.size()) == num_outputs();
    for (int i = 0; fits && i < num_inputs(); i++) fits = inputs[i] == input_type(i);
    for (int i = 0; fits && i < num_outputs(); i++) fits = outputs[i] == output_type(i);
    return fits ? OkStatus() : errors::InvalidArgument("the kernel is for other types than the call has");
  }

  // The first failure stands. Tasks may report one too.
  Status status() const {
    std::lock_guard<std::mutex> guard(lock_);
    return status_;
  }
  void SetStatus(const Status& status) {
    std::lock_guard<std::mutex> guard(lock_);
    status_.Update(status);
  }
  void CtxFailure(const Status& status) { SetStatus(status); }
  void CtxFailure(const char*, int, const Status& status) { SetStatus(status); }
  void CtxFailureWithWarning(const Status& status) { SetStatus(status); }
  void CtxFailureWithWarning(const char*, int, const Status& status) { SetStatus(status); }

 private:
  mutable std::mutex lock_;
  Status status_;
};

}  // namespace oprack::tf

namespace tensorflow {

class OpKernelConstruction : public oprack::tf::KernelScope {
 public:
  OpKernelConstruction(oprack_call* call, const oprack::tf::OpDef* op, string name)
      : KernelScope(call, op), name_(std::move(name)) {}

 private:
  friend class OpKernel;
  string name_;
};

class OpKernelContext;

class OpKernel {
 public:
  explicit OpKernel(OpKernelConstruction* context) : name_(context->name_) {
    for (int i = 0; i < context->num_inputs(); i++) inputs_.push_back(context->input_type(i));
    for (int i = 0; i < context->num_outputs(); i++) outputs_.push_back(context->output_type(i));
  }
  virtual ~OpKernel() = default;
  virtual void Compute(OpKernelContext* context) = 0;
  virtual bool IsExpensive() { return true; }

  // A call has no name of its own, so both give the op's.
  const string& name() const { return name_; }
  const string& type_string() const { return name_; }
  int num_inputs() const { return static_cast<int>(inputs_.size()); }
  int num_outputs() const { return static_cast<int>(outputs_.size()); }
  DataType input_type(int index) const { return inputs_.at(index); }
  DataType output_type(int index) const { return outputs_.at(index); }
  const DataTypeVector& input_types() const { return inputs_; }
  const DataTypeVector& output_types() const { return outputs_; }

 private:
  string name_;
  DataTypeVector inputs_, outputs_;
};

// The call waits for `done`.
class AsyncOpKernel : public OpKernel {
 public:
  using DoneCallback = std::function<void()>;
  using OpKernel::OpKernel;
  virtual void ComputeAsync(OpKernelContext* context, DoneCallback done) = 0;
  void Compute(OpKernelContext* context) override {
    auto finished = std::make_shared<BlockingCounter>(1);
    ComputeAsync(context, [finished] { finished->DecrementCount(); });
    finished->Wait();
  }
};

class OpInputList : public absl::Span<const Tensor> {
 public:
  using Span::Span;
  int size() const { return static_cast<int>(Span::size()); }
};

class OpOutputList {
 public:
  OpOutputList() = default;
  OpOutputList(OpKernelContext* context, int start, int stop) : context_(context), start_(start), stop_(stop) {}
  int size() const { return stop_ - start_; }
  bool required(int) const { return true; }
  Tensor* operator[](int i);
  DataType expected_output_dtype(int i) const;
  Status allocate(int i, const TensorShape& shape, Tensor** out);
  void set(int i, const Tensor& tensor);

 private:
  OpKernelContext* context_ = nullptr;
  int start_ = 0, stop_ = 0;
};

class OpKernelContext : public oprack::tf::KernelScope {
 public:
  OpKernelContext(oprack_call* call, const oprack::tf::OpDef* op, OpKernel* kernel)
      : KernelScope(call, op), kernel_(kernel), outputs_(num_outputs()) {
    for (int i = 0; i < num_inputs(); i++) inputs_.push_back(Receive(i));
    for (int i = 0; i < num_outputs(); i++) is_planned_.push_back(host_output(i).rank >= 0);
  }

  // A kernel may have kept a tensor, which must then outlive the host's memory.
  ~OpKernelContext() {
    inputs_.clear(), outputs_.clear();
    for (auto& buffer : borrowed_) {
      if (buffer.use_count() > 1) buffer->stop_borrowing();
    }
  }

  const OpKernel& op_kernel() const { return *kernel_; }
  template <typename Device>
  const Device& eigen_device() const {
    static_assert(std::is_same_v<Device, Eigen::ThreadPoolDevice>, "oprack runs kernels on the CPU only");
    return eigen_cpu_device();
  }
  const Eigen::ThreadPoolDevice& eigen_cpu_device() const { return *device()->eigen_cpu_device(); }

  // ---- Inputs ----

  const Tensor& input(int index) const { return host_input(index), inputs_[index]; }
  Status input(StringPiece name, const Tensor** tensor) const {
    int index;
    TF_RETURN_IF_ERROR(position_of(name, true, &index));
    return *tensor = &input(index), OkStatus();
  }
  Status input_list(StringPiece name, OpInputList* list) const {
    int start, stop;
    TF_RETURN_IF_ERROR(range_of(name, true, &start, &stop));
    return *list = OpInputList(inputs_.data() + start, stop - start), OkStatus();
  }
  DataType input_dtype(int index) const { return input_type(index); }
  bool has_input(int index) const { return FastBoundsCheck(index, num_inputs()); }
  MemoryType input_memory_type(int) const { return DEVICE_MEMORY; }
  bool input_is_ref(int) const { return false; }
  bool ValidateInputsAreSameShape(OpKernel*) {
    for (const Tensor& other : inputs_) {
      if (other.IsSameSize(inputs_[0])) continue;
      SetStatus(
          errors::InvalidArgument("the inputs must have one shape, not ", inputs_[0].shape(), " and ", other.shape()));
      return false;
    }
    return true;
  }

  // ---- Outputs ----

  DataType expected_output_dtype(int index) const { return output_type(index); }
  bool output_required(int) const { return true; }
  MemoryType output_memory_type(int) const { return DEVICE_MEMORY; }
  AllocatorAttributes output_alloc_attr(int) const { return {}; }
  Tensor* mutable_output(int index) { return host_output(index), outputs_[index] ? &*outputs_[index] : nullptr; }

  Status allocate_output(int index, const TensorShape& shape, Tensor** out, AllocatorAttributes = {}) {
    if (mutable_output(index)) return errors::Internal("the kernel gave output ", index, " twice");
    std::optional<Tensor> tensor;
    if (shape.num_elements()) {  // An empty tensor is often only there to be assigned to, with another shape.
      TF_RETURN_IF_ERROR(GiveShape(index, shape));
      tensor = Borrow(host_output(index));
    }
    if (!tensor) TF_RETURN_IF_ERROR(allocate_temp(output_type(index), shape, &tensor.emplace()));
    return *out = &*(outputs_[index] = std::move(tensor)), OkStatus();
  }
  Status allocate_output(StringPiece name, const TensorShape& shape, Tensor** out, AllocatorAttributes = {}) {
    int index;
    TF_RETURN_IF_ERROR(position_of(name, false, &index));
    return allocate_output(index, shape, out);
  }
  void set_output(int index, const Tensor& tensor) { host_output(index), outputs_[index] = tensor; }
  Status set_output(StringPiece name, const Tensor& tensor) {
    int index;
    TF_RETURN_IF_ERROR(position_of(name, false, &index));
    return set_output(index, tensor), OkStatus();
  }
  Status output_list(StringPiece name, OpOutputList* list) {
    int start, stop;
    TF_RETURN_IF_ERROR(range_of(name, false, &start, &stop));
    return *list = OpOutputList(this, start, stop), OkStatus();
  }

  // Tensors never change, so no input is ever forwarded.
  std::unique_ptr<Tensor> forward_input(int, int, DataType, const TensorShape&, MemoryType, AllocatorAttributes) {
    return nullptr;
  }
  bool forward_input_to_output_with_shape(int, int, const TensorShape&, Tensor**) { return false; }
  Status forward_input_or_allocate_output(absl::Span<const int>, int index, const TensorShape& shape, Tensor** out,
                                          int* forwarded = nullptr) {
    if (forwarded) *forwarded = -1;
    return allocate_output(index, shape, out);
  }
  Status forward_input_or_allocate_output(absl::Span<const StringPiece>, StringPiece name, const TensorShape& shape,
                                          Tensor** out) {
    return allocate_output(name, shape, out);
  }
  Status forward_input_or_allocate_temp(absl::Span<const int>, DataType dtype, const TensorShape& shape, Tensor* out) {
    return allocate_temp(dtype, shape, out);
  }

  // Runs the kernel, and hands its outputs to the host.
  Status Run() {
    kernel_->Compute(this);
    TF_RETURN_IF_ERROR(status());
    for (int i = 0; i < num_outputs(); i++) TF_RETURN_IF_ERROR(Deliver(i));
    return OkStatus();
  }

 private:
  // Eigen's views need more alignment than the host promises. What lacks it, or is not numbers, has to be copied.
  std::optional<Tensor> Borrow(const oprack_tensor& from) {
    DataType dtype = oprack::tf::type_of_code(from.type);
    auto buffer = std::make_shared<oprack::tf::Buffer>(from.data, from.size * oprack_type_size(from.type));
    Tensor tensor(dtype, oprack::tf::shape_of(from), buffer);
    if (!DataTypeCanUseMemcpy(dtype) || !tensor.IsAligned()) return std::nullopt;
    std::lock_guard<std::mutex> guard(borrowing_);
    return borrowed_.push_back(std::move(buffer)), tensor;
  }

  Tensor Receive(int index) {
    const oprack_tensor& from = host_input(index);
    if (from.type == OPRACK_RESOURCE) {
      auto* handle = static_cast<ResourceHandle*>(oprack_resource(call_, index, oprack::tf::handle_type()));
      if (!handle) oprack::tf::must(errors::Aborted());  // The host has recorded why.
      return Tensor(*handle);
    }
    std::optional<Tensor> tensor = Borrow(from);
    return tensor ? *tensor : oprack::tf::copy_of(from);
  }

  Status GiveShape(int index, const TensorShape& shape) {
    const oprack_tensor& to = host_output(index);
    if (to.rank < 0) {  // On failure, the host has recorded why.
      return oprack_allocate_output(call_, index, shape.dims(), shape.data()) ? OkStatus() : errors::Aborted();
    }
    if (oprack::tf::shape_of(to) == shape) return OkStatus();
    if (!is_planned_[index]) {
      return errors::Unimplemented("the kernel allocates output ", index, " as ", oprack::tf::shape_of(to),
                                   " and then makes it ", shape, "; allocate an empty one, or use set_output alone");
    }
    return errors::Internal("the kernel gives output ", index, " the shape ", shape, ", but the graph was planned for ",
                            oprack::tf::shape_of(to), ", as the op's shape function said; correct that function");
  }

  Status Deliver(int index) {
    const Tensor* from = mutable_output(index);
    if (!from) return errors::Internal("the kernel did not give output ", index);
    if (from->dtype() != output_type(index)) {
      return errors::Internal("output ", index, " must be ", DataTypeString(output_type(index)), ", not ",
                              from->DebugString());
    }
    TF_RETURN_IF_ERROR(GiveShape(index, from->shape()));
    const oprack_tensor& to = host_output(index);
    if (to.type == OPRACK_RESOURCE) {
      oprack_set_resource(call_, index, oprack::tf::handle_type(),
                          new ResourceHandle(from->scalar<ResourceHandle>()()));
    } else if (to.type == OPRACK_STRING) {
      auto strings = from->unaligned_flat<tstring>();
      for (int64 i = 0; i < to.size; i++) oprack_set_string(call_, index, i, strings(i).data(), strings(i).size());
    } else if (to.size && to.data != from->data()) {
      std::memmove(to.data, from->data(), from->TotalBytes());
    }
    return OkStatus();
  }

  OpKernel* kernel_;
  std::mutex borrowing_;
  std::vector<std::shared_ptr<oprack::tf::Buffer>> borrowed_;
  std::vector<Tensor> inputs_;
  std::vector<std::optional<Tensor>> outputs_;
  std::vector<bool> is_planned_;  // Whether the host came with a shape for the output.
};

inline Tensor* OpOutputList::operator[](int i) { return context_->mutable_output(start_ + i); }
inline DataType OpOutputList::expected_output_dtype(int i) const { return context_->expected_output_dtype(start_ + i); }
inline void OpOutputList::set(int i, const Tensor& tensor) { context_->set_output(start_ + i, tensor); }
inline Status OpOutputList::allocate(int i, const TensorShape& shape, Tensor** out) {
  return context_->allocate_output(start_ + i, shape, out);
}

}  // namespace tensorflow
