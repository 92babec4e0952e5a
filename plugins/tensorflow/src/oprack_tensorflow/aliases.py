"""The stand-in's names that are merely other names for something public in `oprack`."""

OF_KERAS = {"keras": "keras"} | {name: f"keras.{name}" for name in ("initializers", "losses", "metrics", "optimizers")}

ALIASES = {
    "__git_version__": "version.GIT_VERSION",
    "__version__": "version.VERSION",
    "python.data.ops.dataset_ops.Dataset": "data.Dataset",
    "python.distribute.input_lib.DistributedDataset": "distribute.DistributedDataset",
    "python.eager.context.executing_eagerly": "executing_eagerly",
    "python.framework.errors": "errors",
    "python.framework.errors_impl": "errors",
    "python.framework.ops.RegisterGradient": "RegisterGradient",
    "python.framework.ops.Tensor": "Tensor",
    "python.framework.ops.convert_to_tensor": "convert_to_tensor",
    "python.framework.ops.disable_eager_execution": "compat.v1.disable_eager_execution",
    "python.framework.sparse_tensor.SparseTensor": "SparseTensor",
    "python.framework.tensor.Tensor": "Tensor",
    "python.framework.tensor_shape.TensorShape": "TensorShape",
    "python.framework.tensor_util.is_tf_type": "is_tensor",
    "python.ops.math_ops.is_nan": "math.is_nan",
    "python.ops.ragged.ragged_tensor.RaggedTensor": "RaggedTensor",
}
