"""Nests, type specs and composite tensors."""

import collections
import gc
import pickle
import random
import re
import types
import weakref

import pytest
from fresh import ROOT, python

import oprack
from oprack import IndexedSlices, IndexedSlicesSpec, TensorSpec, errors, nest
from oprack._structure.containers import transparent
from oprack.pack import structure

Point = collections.namedtuple("Point", "y x")


class Record:
    """What the attrs library makes."""

    __attrs_attrs__ = (types.SimpleNamespace(name="b"), types.SimpleNamespace(name="_a"))

    def __init__(self, b, a):
        self.b, self._a = b, a


class Tagged(dict):
    def __init__(self, tag, **items):
        super().__init__(items)
        self.tag = tag


def random_nest(rng, depth):
    if not depth or rng.random() < 0.2:
        return rng.choice([None, "text", rng.random()])
    items = [random_nest(rng, depth - 1) for _ in range(rng.randrange(4))]
    keyed = list(zip(rng.sample([2, 10, "a", "B", (1,)], len(items)), items))
    return rng.choice([items, tuple(items), dict(keyed), collections.OrderedDict(keyed), Point(items, 0)])


@pytest.mark.parametrize("seed", range(20))
def test_a_nest_is_its_leaves_and_its_treedef(seed):
    value = random_nest(random.Random(seed), 4)
    leaves, treedef = structure.flatten(value)
    assert repr(treedef.unflatten(leaves)) == repr(value)
    assert treedef.flatten_up_to(value, check_types=True) == leaves
    assert {treedef, structure.flatten(treedef.unflatten(range(len(leaves))))[1]} == {treedef}
    for path, leaf in zip(treedef.paths(), leaves, strict=True):
        found = value
        for key in path:
            found = getattr(found, key) if isinstance(found, Point) else found[key]
        assert found is leaf


def test_keys_are_sorted_and_fields_are_not():
    assert nest.flatten([{10: "ten", 2: "two"}, Point("y", "x"), Record("b", "a")]) == ["two", "ten", *"yxba"]
    assert structure.flatten({"a": 1, "b": 2})[1] == structure.flatten({"b": 0, "a": 0})[1]
    assert structure.flatten([1])[1] != structure.flatten((1,))[1]
    assert nest.flatten([oprack.TensorShape([1, 2]), {3}, b"ab", range(2)]) == [(1, 2), {3}, b"ab", 0, 1]


def test_containers_come_back_as_they_were():
    @transparent
    class Watched(list):
        pass

    value = collections.defaultdict(list, a=1), Tagged("tag", a=2), types.MappingProxyType({"a": 3}), Record(4, 5)
    default, tagged, proxy, record, watched = nest.map_structure(lambda n: -n, (*value, Watched([6])))
    assert (default["a"], default["new"], tagged, tagged.tag, value[1]) == (-1, [], {"a": -2}, "tag", {"a": 2})
    assert type(proxy) is types.MappingProxyType and proxy["a"] == -3 and vars(record) == {"b": -4, "_a": -5}
    assert type(watched) is list and watched == [-6]


def test_a_treedef_keeps_no_leaf_alive():
    tensor = oprack.constant(1.0)
    alive, treedef = weakref.ref(tensor), structure.flatten([{"a": tensor}, Tagged("", a=Point(tensor, 1))])[1]
    del tensor
    gc.collect()
    assert alive() is None and treedef.num_leaves == 3


@pytest.mark.parametrize(
    ("first", "second", "error"),
    [
        ([1, 2], [1], ValueError),
        ([1], [[1]], ValueError),
        ([[1]], [1], ValueError),
        ({"a": 1}, {"b": 1}, ValueError),
        ([1], (1,), TypeError),
        (Point(1, 2), (1, 2), TypeError),
    ],
)
def test_nests_that_differ(first, second, error):
    with pytest.raises(error, match="the second structure"):
        nest.assert_same_structure(first, second)
    if error is TypeError:
        nest.assert_same_structure(first, second, check_types=False)


def test_a_mismatch_names_its_path_and_count():
    treedef = structure.flatten({"a": [0, 0]})[1]
    assert treedef.flatten_up_to({"a": ([1], 2)}) == [[1], 2]
    with pytest.raises(ValueError, match=r"x\['a'\] should be like \[\*, \*\], but is 3"):
        treedef.flatten_up_to({"a": 3}, name="x")
    with pytest.raises(ValueError, match="has 2 leaves, but 3 were given"):
        nest.pack_sequence_as({"a": [0, 0]}, [1, 2, 3])


def test_composites_expand_to_their_components():
    slices = IndexedSlices([[1.0, 2.0]], [2], [3, 2])
    spec = oprack.type_spec_from_value(slices)
    assert spec == IndexedSlicesSpec([3, 2], "float32", "int32", "int32", [1]) == pickle.loads(pickle.dumps(spec))
    assert len(nest.flatten([slices])) == 1
    parts = nest.flatten([slices], expand_composites=True)
    assert list(map(TensorSpec.from_tensor, parts)) == nest.flatten([spec], expand_composites=True)
    [rebuilt] = nest.pack_sequence_as([spec], parts, expand_composites=True)
    assert rebuilt.numpy().tolist() == [[0, 0], [0, 0], [1, 2]]


def test_specs_relax_only_sizes():
    one, two = (IndexedSlicesSpec([rows, 2], indices_shape=[1]) for rows in (3, 4))
    common = one.most_specific_common_supertype([two])
    assert common == IndexedSlicesSpec([None, 2], indices_shape=[1])
    assert one.is_subtype_of(common) and not common.is_subtype_of(one)
    assert common.is_compatible_with(one) and not one.is_compatible_with(two)
    assert one.most_specific_common_supertype([IndexedSlicesSpec([3, 2], "int32")]) is None
    assert TensorSpec([1]).most_specific_common_supertype([TensorSpec([1, 1])]) == TensorSpec(None) != TensorSpec([])
    assert not TensorSpec(None).is_compatible_with(IndexedSlices([1.0], [0]))
    with pytest.raises(ValueError, match="no spec covers both"):
        TensorSpec([]).most_specific_compatible_type(one)


def test_batching_and_finding_specs():
    assert TensorSpec([2]).batch(None) == TensorSpec([None, 2]) and TensorSpec([3, 2]).unbatch() == TensorSpec([2])
    with pytest.raises(ValueError, match="no rows"):
        TensorSpec([]).unbatch()
    assert oprack.type_spec_from_value(None) == oprack.NoneTensorSpec()
    assert oprack.type_spec_from_value([[1, 2]]) == TensorSpec([1, 2], "int32")
    with pytest.raises(TypeError, match="has no TypeSpec"):
        oprack.type_spec_from_value(object())
    assert structure.spec_class_named("IndexedSlicesSpec") is IndexedSlicesSpec
    with pytest.raises(errors.NotFoundError, match="AbsentSpec"):
        structure.spec_class_named("AbsentSpec")


def test_the_documented_examples_run():
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/structures.md").read_text(), re.S)
    assert python("\n".join([*examples, "print(leaves)"])) == "[0, 1, 2]"
