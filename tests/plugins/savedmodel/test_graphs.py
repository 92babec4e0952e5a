import tracemalloc

import numpy as np
import pytest

import oprack
from oprack import errors, float32

X = ("Placeholder", {"dtype": float32})


def function(name, nodes, **results):
    outputs = "".join(f"output_arg {{ name: '{key}' type: DT_FLOAT }}" for key in results)
    returns = "".join(f"ret {{ key: '{key}' value: '{value}' }}" for key, value in results.items())
    signature = f"signature {{ name: '{name}' input_arg {{ name: 'x' type: DT_FLOAT }} {outputs} }}"
    return f"function {{ {signature} {nodes} {returns} }}"


def calling(name, *functions):
    placeholder = "node { name: 'x' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } } }"
    return f"{placeholder} node {{ name: 'y' op: '{name}' input: 'x' }} library {{ {' '.join(functions)} }}"


def test_any_tensor_is_fed_or_fetched(graph_of):
    graph = graph_of(
        x=X, odd=("Mystery", "x"), y=("Neg", "odd", {"T": float32}), z=("Square", "y"), done=("NoOp", "^z")
    )
    assert float(graph.run("z", {"odd:0": 3.0})) == 9
    results = graph.run({"both": ["y:0", "z:0"], "done": "done"}, {"y": np.float64(2)})
    assert ([*map(float, results["both"])], results["done"]) == ([2, 4], None)


@pytest.mark.parametrize(
    ("fetch", "feeds", "message"),
    [
        ("result", {}, "placeholder 'x' must be fed"),
        ("resalt", {}, "no node named 'resalt'; did you mean 'result'"),
        ("result:3", {"x": 1.0}, "no tensor result:3"),
        ("result:a", {}, "not the name of a tensor"),
        ("result", {"x": "text"}, "'x' must be float32"),
        ("result", {"x": 1.0, "x:0": 2.0}, "fed twice"),
        ("result", {"x": [1.0, 2.0, 3.0]}, "in the node 'result'"),
        ("switch:1", {"x": 1.0}, r"shape \[2\]"),
        ("cycle", {}, "depends on itself"),
        (3, {}, "named by strings"),
    ],
)
def test_bad_runs(graph_of, fetch, feeds, message):
    graph = graph_of(
        x=X,
        pair=[1.0, 2.0],
        result=("Mul", "x", "pair"),
        cycle=("Neg", "cycle"),
        no=[False, False],
        switch=("Switch", "x", "no"),
    )
    with pytest.raises(errors.OpError, match=message):
        graph.run(fetch, feeds)


def test_dead_and_inner_tensors_cannot_be_fetched(models):
    graph = oprack.load_graph(models / "frames.pb")
    assert float(graph.run("switch:1", {"x": 2.0})) == 2
    with pytest.raises(errors.InvalidArgumentError, match="branch that was not taken"):
        graph.run("switch:0", {"x": 2.0})
    with pytest.raises(errors.InvalidArgumentError, match="inside a loop"):
        graph.run("while/Merge", {"x": 2.0, "n": 1})
    with pytest.raises(ValueError, match="must have shape"):
        graph.run("switch:1", {"x": [2.0]})


def test_text_with_halves_and_repeated_values(text_graph):
    graph = text_graph("""
        # DT_NONSENSE in a comment
        node { name: "DT_HALF" op: "Const" device: "/device:GPU:0" experimental_debug_info { original_node_names: "a" }
               attr { key: "value" value {
                 tensor { dtype: DT_HALF tensor_shape { dim { size: 3 } } half_val: 15872 } } } }
    """)
    result = graph.run("DT_HALF")
    assert (result.dtype, result.numpy().tolist()) == (oprack.float16, [1.5] * 3)


def test_one_error_lists_all_missing_ops(graph_of):
    graph = graph_of(a=("XlaCallModule",), b=("TFText>Split", "a"), c=("PyFunc", "b"), d=("FIFOQueueV2", "^c"))
    with pytest.raises(errors.UnimplementedError) as caught:
        graph.run("d:0")
    for words in ("graph.pb", "XlaCallModule: a program", "TensorFlow Text", "PyFunc: calls", "FIFOQueueV2: in Tensor"):
        assert words in str(caught.value)


def test_a_function_needs_only_the_ops_of_the_results_that_are_used(text_graph):
    nodes = "node_def { name: 'n' op: 'Neg' input: 'x' } node_def { name: 'm' op: 'Mystery' input: 'x' }"
    graph = text_graph(calling("f", function("f", nodes, good="n:y:0", bad="m:y:0")))
    assert float(graph.run("y:0", {"x": 2.0})) == -2
    with pytest.raises(errors.UnimplementedError, match="Mystery"):
        graph.run("y:1", {"x": 2.0})


def test_limits(text_graph):
    def chain(count, calls):
        nodes = "".join(f"node_def {{{{ name: 'n{at}' op: 'f{{}}' input: 'x' }}}}" for at in range(calls))
        nodes += "node_def {{ name: 'sum' op: 'AddN' " + "".join(f"input: 'n{at}:y:0'" for at in range(calls)) + "}}"
        links = [function(f"f{at}", nodes.format(*[at + 1] * calls), y="sum:sum:0") for at in range(count)]
        return text_graph(calling("f0", *links, function(f"f{count}", "", y="x")))

    assert float(chain(39, 1).run("y", {"x": 2.0})) == 2
    recursive = text_graph(calling("f", function("f", "node_def { name: 'n' op: 'f' input: 'x' }", y="n:y:0")))
    huge = "attr { key: 'value' value { tensor { dtype: DT_FLOAT tensor_shape { dim { size: 99999999999 } } } } }"
    filled = text_graph(calling("f", function("f", f"node_def {{ name: 'n' op: 'Const' {huge} }}", y="n:output:0")))
    for graph in (chain(41, 1), chain(30, 2), recursive, filled):
        with pytest.raises(errors.ResourceExhaustedError, match="limit"):
            graph.run("y", {"x": 2.0})


def test_a_long_chain_needs_no_recursion(graph_of):
    graph = graph_of(n0=X, **{f"n{at + 1}": ("Identity", f"n{at}") for at in range(3000)})
    assert float(graph.run("n3000", {"n0": 1.5})) == 1.5


def test_writing_needs_permission(graph_of, tmp_path):
    nodes = {"path": str(tmp_path / "out/note"), "text": "hello", "write": ("WriteFile", "path", "text")}
    with pytest.raises(errors.PermissionDeniedError):
        graph_of({"allow_read": tmp_path}, **nodes).run("write")
    assert not (tmp_path / "out").exists()
    graph_of({"allow_write": [tmp_path / "out"]}, **nodes).run("write")
    assert (tmp_path / "out/note").read_text() == "hello"


def test_reference_variables(graph_of):
    graph = graph_of(
        v=("VariableV2", {"dtype": float32}),
        start=[4.0, 6.0],
        rate=0.5,
        ready=("IsVariableInitialized", "v"),
        assign=("Assign", "v", "start"),
        descend=("ApplyGradientDescent", "v", "rate", "start"),
        wrong=("Assign", "v", "rate"),
    )
    results = [graph.run(name).numpy().tolist() for name in ("ready", "assign", "descend", "v", "ready")]
    assert results == [False, [4, 6], [2, 3], [2, 3], True]
    with pytest.raises(errors.InvalidArgumentError, match="shape"):
        graph.run("wrong")


CONV = {"strides": [1, 1, 1, 1], "padding": b"VALID"}
OLD_OPS = {
    "Squeeze": (("image", {"squeeze_dims": [0]}), [[[1], [3]], [[5], [7]]]),
    "TopK": (("row", {"k": 1}), [4]),
    "BatchMatrixDiag": (("row",), [[1, 0], [0, 4]]),
    "AccumulateNV2": (("row", "row"), [2, 8]),
    "SegmentSumV2": (("row", "ids", "two"), [0, 5]),
    "ParallelConcat": (("row", "row"), [1, 4, 1, 4]),
    "Print": (("row", "two", {"message": b"two: "}), [1, 4]),
    "BatchNormWithGlobalNormalization": (
        ("matrix", "row", "row", "row", "row", {"variance_epsilon": 0.0, "scale_after_normalization": True}),
        [[1, 0], [3, -12]],
    ),
    "AdjustContrast": (("image", "gain", "gain", "top"), [[[[2], [2]], [[6], [9]]]]),
    "FusedPadConv2D": (
        ("image", "pads", "filter", {"mode": b"REFLECT", **CONV}),
        [[[[6], [2], [6]], [[14], [10], [14]]]],
    ),
    "_FusedMatMul": (("matrix", "matrix", "row", {"fused_ops": [b"BiasAdd", b"Relu"]}), [[8, 0], [0, 26]]),
}


@pytest.mark.parametrize("op", OLD_OPS)
def test_superseded_ops(graph_of, op):
    arguments, expected = OLD_OPS[op]
    constants = {
        "row": [1.0, 4.0],
        "matrix": [[1.0, 2.0], [3.0, -4.0]],
        "ids": [1, 1],
        "two": 2,
        "gain": 2.0,
        "top": 9.0,
    }
    images = {
        "image": [[[[1.0], [3.0]], [[5.0], [7.0]]]],
        "filter": [[[[2.0]]]],
        "pads": [[0, 0], [0, 0], [1, 0], [0, 0]],
    }
    assert graph_of(**constants, **images, y=(op, *arguments)).run("y").numpy().tolist() == expected


def test_the_first_tensor_arrays(graph_of):
    graph = graph_of(
        size=2,
        flow=0.0,
        rows=[[1, 2], [3, 4]],
        array=("TensorArray", "size", {"dtype": oprack.int32}),
        filled=("TensorArrayUnpack", "array", "rows", "flow"),
        packed=("TensorArrayPack", "array", "filled", {"dtype": oprack.int32}),
    )
    assert graph.run("packed").numpy().tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize(
    ("op", "inputs", "attrs", "expected"),
    [
        ("GRUBlockCell", "h h w_ru w_c b_ru pair", {}, [0.10054111, 0.84540737]),
        ("LSTMBlockCell", "h h h w pair pair pair b", {}, [0.16860746, 0.3048474]),
        (
            "BlockLSTM",
            "n x h h w pair pair pair b",
            {"use_peephole": True},
            [0.168607, 0.441866, 0.159574, 0.507278, 0, 0],
        ),
        (
            "BlockLSTMV2",
            "n x h h w pair pair pair b",
            {"use_peephole": True},
            [-0.160059, -0.082289, -0.293984, -0.480559, 0, 0],
        ),
    ],
)
def test_fused_recurrent_layers(graph_of, op, inputs, attrs, expected):
    shapes = {
        "x": (3, 1, 2),
        "h": (1, 2),
        "w": (4, 8),
        "b": (8,),
        "pair": (2,),
        "w_ru": (4, 4),
        "w_c": (4, 2),
        "b_ru": (4,),
    }
    arrays = {name: np.sin(np.arange(np.prod(shape))).reshape(shape).astype("f") for name, shape in shapes.items()}
    graph = graph_of(n=np.int64(2), y=(op, *inputs.split(), attrs), **arrays)
    found = graph.run("y:3" if op == "GRUBlockCell" else "y:6")
    np.testing.assert_allclose(found.numpy().ravel(), expected, atol=2e-6)


def test_a_missing_op_matters_only_in_the_branch_that_is_taken(graph_of, text_graph):
    switched = graph_of(
        x=X,
        zero=0.0,
        test=("Greater", "x", "zero"),
        switch=("Switch", "x", "test"),
        odd=("Mystery", "switch:0"),
        later=("Neg", "odd"),
        good=("Neg", "switch:1"),
        y=("Merge", "later", "good"),
    )
    branches = [
        function(name, f"node_def {{ name: 'n' op: '{op}' input: 'x' }}", y="n:y:0")
        for name, op in (("then", "Neg"), ("else", "Mystery"))
    ]
    attrs = "".join(
        f"attr {{ key: '{name}_branch' value {{ func {{ name: '{name}' }} }} }}" for name in ("then", "else")
    )
    attrs += "attr { key: 'Tout' value { list { type: DT_FLOAT } } }"
    functional = text_graph(calling("If", *branches).replace("op: 'If'", f"op: 'If' input: 'x' {attrs}"))
    for graph in (switched, functional):
        assert float(graph.run("y:0", {"x": 2.0})) == -2
        with pytest.raises(errors.OpError, match="Mystery"):
            graph.run("y:0", {"x": 0.0})


def test_a_control_trigger_follows_a_branch_that_was_not_taken(graph_of):
    graph = graph_of(
        x=X,
        no=False,
        s=("Switch", "x", "no"),
        dead=("Neg", "s:1"),
        go=("ControlTrigger", "^dead"),
        y=("Neg", "x", "^go"),
    )
    assert float(graph.run("y", {"x": 2.0})) == -2


def test_limits_are_checked_before_memory_is_taken(text_graph):
    tensor = "dtype: DT_FLOAT tensor_shape { dim { size: 402653184 } } float_val: 1"
    value = f"attr {{ key: 'value' value {{ tensor {{ {tensor} }} }} }}"
    graph = text_graph("".join(f"node {{ name: '{name}' op: 'Const' {value} }}" for name in "abc"))
    tracemalloc.start()
    try:
        with pytest.raises(errors.ResourceExhaustedError, match="limit"):
            graph.run(["a", "b", "c"])
        assert tracemalloc.get_traced_memory()[1] < 1 << 26
    finally:
        tracemalloc.stop()
