// Ops that between them use most of the API, written as they would be for TensorFlow.
#define EIGEN_USE_THREADS

#include "tensorflow/core/framework/common_shape_fns.h"
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/framework/register_types.h"
#include "tensorflow/core/framework/resource_mgr.h"
#include "tensorflow/core/framework/shape_inference.h"
#include "tensorflow/core/lib/random/simple_philox.h"
#include "tensorflow/core/util/guarded_philox_random.h"
#include "tensorflow/core/util/work_sharder.h"

using namespace tensorflow;
using shape_inference::InferenceContext;
using shape_inference::ShapeHandle;

// Registers a kernel whose `Compute` is the function that follows.
#define KERNEL(op)                                                        \
  struct op##Kernel : OpKernel {                                          \
    explicit op##Kernel(OpKernelConstruction* c) : OpKernel(c) {}         \
    void Compute(OpKernelContext* c) override;                            \
  };                                                                      \
  REGISTER_KERNEL_BUILDER(Name("Test>" #op).Device(DEVICE_CPU), op##Kernel); \
  void op##Kernel::Compute(OpKernelContext* c)

// ---- Types, attrs, and Eigen on the pool ----

REGISTER_OP("Test>Scale")
    .Attr("T: {float, double, int32} = DT_DOUBLE")
    .Attr("lambda: float = 2.0")
    .Input("in: T")
    .Output("out: T")
    .SetShapeFn(shape_inference::UnchangedShape)
    .Doc("Multiplies by lambda.");

template <typename T>
class ScaleOp : public OpKernel {
 public:
  explicit ScaleOp(OpKernelConstruction* c) : OpKernel(c) {
    OP_REQUIRES_OK(c, c->GetAttr("lambda", &factor_));
    OP_REQUIRES(c, factor_ != 0, errors::InvalidArgument("lambda cannot be ", factor_));
  }
  void Compute(OpKernelContext* c) override {
    Tensor* out = nullptr;
    OP_REQUIRES_OK(c, c->forward_input_or_allocate_output({0}, 0, c->input(0).shape(), &out));
    out->flat<T>().device(c->eigen_device<Eigen::ThreadPoolDevice>()) = c->input(0).flat<T>() * T(factor_);
  }

 private:
  float factor_;
};

#define REGISTER(T) REGISTER_KERNEL_BUILDER(Name("Test>Scale").Device(DEVICE_CPU).TypeConstraint<T>("T"), ScaleOp<T>);
TF_CALL_float(REGISTER) TF_CALL_double(REGISTER)
REGISTER_KERNEL_BUILDER(Name("Test>Scale").Device(DEVICE_GPU).TypeConstraint<int32>("T"), ScaleOp<float>);

REGISTER_OP("Test>Product")
    .Input("a: float")
    .Input("b: float")
    .Attr("transpose_a: bool = false")
    .Attr("transpose_b: bool = false")
    .Output("product: float")
    .SetShapeFn(shape_inference::MatMulShape);

KERNEL(Product) {
  auto a = c->input(0).matrix<float>(), b = c->input(1).matrix<float>();
  Tensor* out = nullptr;
  OP_REQUIRES_OK(c, c->allocate_output("product", {a.dimension(0), b.dimension(1)}, &out));
  Eigen::array<Eigen::IndexPair<int>, 1> axes{Eigen::IndexPair<int>(1, 0)};
  out->matrix<float>().device(c->eigen_cpu_device()) = a.contract(b, axes);
}

REGISTER_OP("Test>Describe")
    .Attr("mode: {'a', 'b c'} = 'b c'")
    .Attr("count: int >= 1")
    .Attr("sizes: list(int) >= 2 = [1, 2]")
    .Attr("words: list(string) = ['x,y', '=']")
    .Attr("shape: shape = { dim { size: 2 } dim { size: -1 } }")
    .Attr("open: shape = { unknown_rank: true }")
    .Attr("dtype: realnumbertype = DT_HALF")
    .Attr("flag: bool = true")
    .Output("text: string")
    .SetShapeFn(shape_inference::ScalarShape);

struct DescribeOp : OpKernel {
  explicit DescribeOp(OpKernelConstruction* c) : OpKernel(c) {
    string mode;
    int count;
    std::vector<int32> sizes;
    std::vector<string> words;
    PartialTensorShape shape, open;
    DataType dtype;
    bool flag;
    for (const Status& status : {c->GetAttr("mode", &mode), c->GetAttr("count", &count), c->GetAttr("sizes", &sizes),
                                 c->GetAttr("words", &words), c->GetAttr("shape", &shape), c->GetAttr("open", &open),
                                 c->GetAttr("dtype", &dtype), c->GetAttr("flag", &flag)}) {
      OP_REQUIRES_OK(c, status);
    }
    text = strings::StrCat(mode, "|", count, "|", sizes.back(), "|", words[0], words[1], "|", shape.DebugString(),
                           open.DebugString(), "|", DataTypeString(dtype), "|", flag);
  }
  void Compute(OpKernelContext* c) override { c->set_output(0, Tensor(text)); }
  tstring text;
};
REGISTER_KERNEL_BUILDER(Name("Test>Describe").Device(DEVICE_CPU), DescribeOp);

// ---- Lists, strings and slices ----

REGISTER_OP("Test>Swap")
    .Input("words: N * string")
    .Input("others: Ts")
    .Output("tails: Ts")
    .Output("loud: N * string")
    .Attr("N: int >= 2")
    .Attr("Ts: list(type)");

KERNEL(Swap) {
  OpInputList words, others;
  OpOutputList loud, tails;
  OP_REQUIRES_OK(c, c->input_list("words", &words));
  OP_REQUIRES_OK(c, c->input_list("others", &others));
  OP_REQUIRES_OK(c, c->output_list("loud", &loud));
  OP_REQUIRES_OK(c, c->output_list("tails", &tails));
  for (int i = 0; i < others.size(); i++) tails.set(i, others[i].Slice(1, others[i].dim_size(0)));
  for (int i = 0; i < words.size(); i++) {
    Tensor* out = nullptr;
    OP_REQUIRES_OK(c, loud.allocate(i, words[i].shape(), &out));
    for (int64 j = 0; j < out->NumElements(); j++) out->flat<tstring>()(j) = words[i].flat<tstring>()(j) + "!";
  }
}

// ---- Shard, temporaries and failures ----

REGISTER_OP("Test>RowSums").Input("x: int64").Output("sums: int64").SetShapeFn([](InferenceContext* c) {
  ShapeHandle rows;
  TF_RETURN_IF_ERROR(c->WithRankAtLeast(c->input(0), 1, &rows));
  TF_RETURN_IF_ERROR(c->Subshape(rows, 0, -1, &rows));
  c->set_output(0, rows);
  return absl::OkStatus();
});

KERNEL(RowSums) {
  auto x = c->input(0).flat_inner_dims<int64>();
  TensorShape shape = c->input(0).shape();
  shape.RemoveLastDims(1);
  Tensor sums;
  OP_REQUIRES_OK(c, c->allocate_temp(DT_INT64, shape, &sums));
  auto out = sums.flat<int64>();
  auto* pool = c->device()->tensorflow_cpu_worker_threads();
  Shard(pool->num_threads, pool->workers, x.dimension(0), 10000, [&](int64 begin, int64 end) {
    for (int64 i = begin; i < end; i++) {
      out(i) = 0;
      for (int64 j = 0; j < x.dimension(1); j++) {
        OP_REQUIRES(c, x(i, j) != -1, errors::OutOfRange("row ", i, " has -1"));
        CHECK_NE(x(i, j), -2) << "in row " << i;
        if (x(i, j) == -3) throw std::runtime_error("minus three");
        out(i) += x(i, j);
      }
    }
  });
  c->set_output(0, sums);
}

// Its shape function is wrong, as many are, and its kernel checks nothing.
REGISTER_OP("Test>Careless").Input("x: float").Output("y: float").SetShapeFn(shape_inference::UnchangedShape);
KERNEL(Careless) { c->set_output(0, Tensor(c->input(0).vec<float>()(0))); }

REGISTER_OP("Test>Forgetful").Output("y: float");
KERNEL(Forgetful) { (void)c; }

REGISTER_OP("Test>OldAssign").Input("ref: Ref(float)");

// A library with a mistake does not load. This one makes it on request, which saves a second build.
REGISTER_OP("Test>Mistyped").Input(std::getenv("TEST_MISTYPED") ? "x: flaot" : "x: float");

// ---- Constants in shape functions ----

// Like many, it takes for granted that `k` is a constant.
REGISTER_OP("Test>Head").Input("x: float").Input("k: int32").Output("y: float").SetShapeFn([](InferenceContext* c) {
  c->set_output(0, c->Vector(c->input_tensor(1)->scalar<int32>()()));
  return absl::OkStatus();
});
KERNEL(Head) { c->set_output(0, c->input(0).Slice(0, c->input(1).scalar<int32>()())); }

REGISTER_OP("Test>Fold")
    .Input("x: float")
    .Input("shape: int32")
    .Output("name: float")
    .SetShapeFn([](InferenceContext* c) {
      ShapeHandle shape = c->UnknownShapeOfRank(2);
      if (c->input_tensor(1)) TF_RETURN_IF_ERROR(c->MakeShapeFromShapeTensor(1, &shape));
      c->set_output(0, shape);
      return absl::OkStatus();
    });

KERNEL(Fold) {
  TensorShape shape;
  Tensor* out = nullptr;
  OP_REQUIRES_OK(c, tensor::MakeShape(c->input(1), &shape));
  CHECK(!c->forward_input(0, 0, DT_FLOAT, shape, c->output_memory_type(0), c->output_alloc_attr(0)));
  OP_REQUIRES_OK(c, c->allocate_output(0, {0}, &out));
  OP_REQUIRES(c, out->CopyFrom(c->input(0), shape), errors::InvalidArgument("x does not have that size"));
}

// ---- State ----

REGISTER_OP("Test>Previous").Input("x: float").Output("y: float").SetIsStateful();

struct PreviousOp : OpKernel {
  using OpKernel::OpKernel;
  void Compute(OpKernelContext* c) override {
    mutex_lock guard(lock);
    c->set_output(0, std::exchange(last, c->input(0)));
  }
  mutex lock;
  Tensor last TF_GUARDED_BY(lock);
};
REGISTER_KERNEL_BUILDER(Name("Test>Previous").Device(DEVICE_CPU), PreviousOp);

REGISTER_OP("Test>Draw").Attr("seed: int").Attr("seed2: int").Output("y: float").SetIsStateful();

struct DrawOp : OpKernel {
  explicit DrawOp(OpKernelConstruction* c) : OpKernel(c) { OP_REQUIRES_OK(c, stream.Init(c)); }
  void Compute(OpKernelContext* c) override {
    Tensor* out = nullptr;
    OP_REQUIRES_OK(c, c->allocate_output(0, TensorShape({6}), &out));
    random::PhiloxRandom stretch = stream.ReserveSamples32(6);
    random::SimplePhilox source(&stretch);
    for (int i = 0; i < 6; i++) out->vec<float>()(i) = source.RandFloat();
  }
  GuardedPhiloxRandom stream;
};
REGISTER_KERNEL_BUILDER(Name("Test>Draw").Device(DEVICE_CPU), DrawOp);

struct TestTally : ResourceBase {
  string DebugString() const override { return "a tally"; }
  std::atomic<int32> count{0};
};
REGISTER_RESOURCE_HANDLE_OP(TestTally);
REGISTER_RESOURCE_HANDLE_KERNEL(TestTally);

struct TestOther : TestTally {};
REGISTER_RESOURCE_HANDLE_OP(TestOther);
REGISTER_RESOURCE_HANDLE_KERNEL(TestOther);

REGISTER_OP("Test>Count").Input("tally: resource").Output("count: int32");

KERNEL(Count) {
  core::RefCountPtr<TestTally> tally;
  OP_REQUIRES_OK(c, LookupOrCreateResource<TestTally>(c, HandleFromInput(c, 0), &tally, [](TestTally** made) {
                   *made = new TestTally;
                   return absl::OkStatus();
                 }));
  c->set_output(0, Tensor(++tally->count));
}
