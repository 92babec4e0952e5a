// Nothing here is oprack's: the same file builds against TensorFlow.
#define EIGEN_USE_THREADS

#include "tensorflow/core/framework/common_shape_fns.h"
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/framework/register_types.h"

using namespace tensorflow;

REGISTER_OP("Examples>SoftClip")
    .Attr("T: {float, double}")
    .Attr("limit: float = 1.0")
    .Input("x: T")
    .Output("y: T")
    .SetShapeFn(shape_inference::UnchangedShape)
    .Doc("Squeezes each element smoothly into the range from -limit to limit.");

template <typename T>
class SoftClipOp : public OpKernel {
 public:
  explicit SoftClipOp(OpKernelConstruction* context) : OpKernel(context) {
    OP_REQUIRES_OK(context, context->GetAttr("limit", &limit_));
    OP_REQUIRES(context, limit_ > 0, errors::InvalidArgument("limit must be positive, not ", limit_));
  }

  void Compute(OpKernelContext* context) override {
    const Tensor& input = context->input(0);
    Tensor* output = nullptr;
    OP_REQUIRES_OK(context, context->allocate_output(0, input.shape(), &output));
    auto x = input.flat<T>();
    output->flat<T>().device(context->eigen_device<Eigen::ThreadPoolDevice>()) = x / (x.abs() / T(limit_) + T(1));
  }

 private:
  float limit_;
};

#define REGISTER(T) \
  REGISTER_KERNEL_BUILDER(Name("Examples>SoftClip").Device(DEVICE_CPU).TypeConstraint<T>("T"), SoftClipOp<T>);
TF_CALL_float(REGISTER);
TF_CALL_double(REGISTER);
