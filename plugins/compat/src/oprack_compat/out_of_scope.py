"""The parts of TensorFlow's API that oprack has no plans for, and what comes nearest."""

from oprack_compat.absent import absent


def out_of_scope(names: str, nearest: str = "") -> None:
    absent(names, f"it is out of scope; {nearest}".removesuffix("; "))


for _name, _op in {
    "conv": "Conv",
    "conv2d_backprop_filter_v2": "Conv2DBackpropFilter",
    "conv2d_backprop_input_v2": "Conv2DBackpropInput",
    "io.match_filenames_once": "MatchingFiles",
    "ragged_fill_empty_rows": "RaggedFillEmptyRows",
    "ragged_fill_empty_rows_grad": "RaggedFillEmptyRowsGrad",
}.items():
    out_of_scope(_name, f"call `oprack.raw_ops.{_op}`")

out_of_scope(
    "tpu xla mlir config.experimental.enable_mlir_bridge config.experimental.disable_mlir_bridge",
    "oprack has no TPUs, XLA or MLIR",
)
out_of_scope("queue train.Coordinator", "use `oprack.data`, or Python's own queues and threads")
out_of_scope(
    "train.ClusterDef train.ClusterSpec train.JobDef train.ServerDef test.create_local_cluster "
    "config.experimental.ClusterDeviceFilters config.experimental_connect_to_cluster "
    "config.experimental_connect_to_host experimental.dtensor dtensor",
    "oprack has no servers, and runs on several hosts through MPI",
)
out_of_scope(
    "config.experimental.get_memory_info config.experimental.get_memory_usage config.experimental.reset_memory_stats",
    "all memory is the host's, which the operating system reports",
)
out_of_scope(
    "profiler.experimental.ProfilerOptions profiler.experimental.client profiler.experimental.server",
    "`oprack.profiler.trace` records a block in this process",
)
out_of_scope("debugging.experimental", "`oprack.debugging.enable_check_numerics` finds the first infinity or NaN")
out_of_scope("dtypes.experimental", "there are no floats of fewer than 16 bits, or integers of fewer than 8")
out_of_scope("experimental.numpy", "use the functions of `oprack` and `oprack.math`")
out_of_scope("io.decode_proto io.encode_proto", "use the `protobuf` library")
out_of_scope("quantization.quantized_concat", "dequantize, and use `oprack.concat`")
out_of_scope("feature_column estimator", "Keras has layers for preprocessing, and `fit` for training")
out_of_scope("data.experimental", "many of its functions are methods of `oprack.data.Dataset` too")
out_of_scope(
    "distribute.CrossDeviceOps distribute.HierarchicalCopyAllReduce distribute.InputOptions "
    "distribute.InputReplicationMode distribute.NcclAllReduce distribute.ParameterServerStrategy "
    "distribute.ReductionToOneDevice distribute.RunOptions distribute.Server distribute.StrategyExtended "
    "distribute.TPUStrategy distribute.cluster_resolver distribute.coordinator distribute.experimental "
    "distribute.experimental_set_strategy",
    "oprack runs on several hosts through MPI",
)
out_of_scope("load_library", "`oprack.load_op_library` loads kernels that were built for oprack")
out_of_scope("train.CheckpointView train.TrackableView", "`oprack.train.list_variables` lists what a checkpoint holds")
out_of_scope("nn.RNNCellDeviceWrapper nn.RNNCellDropoutWrapper nn.RNNCellResidualWrapper", "use Keras's own cells")
out_of_scope(
    "autograph.experimental.Feature autograph.to_code autograph.trace check_pinned "
    "compat.forward_compatibility_horizon experimental.BatchableExtensionType experimental.ExtensionType "
    "experimental.StructuredTensor experimental.tensorrt io.decode_jxl linalg.experimental "
    "nondifferentiable_batch_function quantization.experimental saved_model.experimental.Fingerprint "
    "saved_model.experimental.read_fingerprint test.Benchmark test.assert_equal_graph_def "
    "test.benchmark_config test.disable_with_predicate test.experimental test.is_cpu_target_available "
    "test.with_eager_op_as_function train.experimental types"
)
