"""The fields of TensorFlow's messages that running a model needs. The rest are skipped as unknown."""

from typing import Any

from oprack.pack import provided

Message = Any

TensorProto = provided("format", "tensor_proto")

_GRAPH = {
    "GraphDef": "1 node: list[NodeDef]; 2 library: FunctionDefLibrary; 4 versions: VersionDef",
    "VersionDef": "1 producer: int32; 2 min_consumer: int32",
    "NodeDef": "1 name: string; 2 op: string; 3 input: list[string]; 4 device: string; 5 attr: map[string, AttrValue]",
    "AttrValue": """
        1 list: AttrList in value; 2 s: bytes in value; 3 i: int64 in value; 4 f: float in value; 5 b: bool in value;
        6 type: int32 in value; 7 shape: TensorShapeProto in value; 8 tensor: TensorProto in value;
        9 placeholder: string in value; 10 func: NameAttrList in value
    """,
    "AttrList": """
        2 s: list[bytes]; 3 i: list[int64]; 4 f: list[float]; 5 b: list[bool]; 6 type: list[int32];
        7 shape: list[TensorShapeProto]; 8 tensor: list[TensorProto]; 9 func: list[NameAttrList]
    """,
    "NameAttrList": "1 name: string; 2 attr: map[string, AttrValue]",
    "FunctionDefLibrary": "1 function: list[FunctionDef]; 3 registered_gradients: list[RegisteredGradient]",
    "RegisteredGradient": "1 gradient_func: string; 2 registered_op_type: string",
    "FunctionDef": """
        1 signature: OpDef; 3 node_def: list[NodeDef]; 4 ret: map[string, string];
        5 attr: map[string, AttrValue]; 6 control_ret: map[string, string]
    """,
    "OpDef": """
        1 name: string; 2 input_arg: list[ArgDef]; 3 output_arg: list[ArgDef]; 17 is_stateful: bool;
        20 control_output: list[string]
    """,
    "ArgDef": "1 name: string; 3 type: int32; 7 handle_data: list[DtypeAndShape]",
    "DtypeAndShape": "1 dtype: int32; 2 shape: TensorShapeProto",
}

_META_GRAPH = {
    "SavedModel": "1 saved_model_schema_version: int64; 2 meta_graphs: list[MetaGraphDef]",
    "MetaGraphDef": """
        1 meta_info_def: MetaInfoDef; 2 graph_def: GraphDef; 3 saver_def: SaverDef;
        4 collection_def: map[string, CollectionDef]; 5 signature_def: map[string, SignatureDef];
        6 asset_file_def: list[AssetFileDef]; 7 object_graph_def: SavedObjectGraph
    """,
    "MetaInfoDef": "4 tags: list[string]; 5 tensorflow_version: string; 6 tensorflow_git_version: string",
    "SaverDef": """
        1 filename_tensor_name: string; 2 save_tensor_name: string; 3 restore_op_name: string; 7 version: int32
    """,
    "CollectionDef": "1 node_list: NodeList; 2 bytes_list: BytesList; 5 any_list: AnyList",
    "NodeList": "1 value: list[string]",
    "BytesList": "1 value: list[bytes]",
    "AnyList": "1 value: list[Packed]",
    "Packed": "1 type_url: string; 2 value: bytes; 100 asset: AssetFileDef",  # The last is for the text form only.
    "SignatureDef": """
        1 inputs: map[string, TensorInfo]; 2 outputs: map[string, TensorInfo]; 3 method_name: string;
        4 defaults: map[string, TensorProto]
    """,
    "TensorInfo": """
        1 name: string; 2 dtype: int32; 3 tensor_shape: TensorShapeProto; 4 coo_sparse: CooSparse;
        5 composite_tensor: CompositeTensor
    """,
    "CooSparse": "1 values_tensor_name: string; 2 indices_tensor_name: string; 3 dense_shape_tensor_name: string",
    "CompositeTensor": "1 type_spec: TypeSpecProto; 2 components: list[TensorInfo]",
    "AssetFileDef": "1 tensor_info: TensorInfo; 2 filename: string",
    "VariableDef": """
        1 variable_name: string; 2 initializer_name: string; 4 save_slice_info_def: SaveSliceInfoDef; 7 trainable: bool
    """,
    "SaveSliceInfoDef": """
        1 full_name: string; 2 full_shape: list[int64]; 3 var_offset: list[int64]; 4 var_shape: list[int64]
    """,
}

_OBJECTS = {
    "SavedObjectGraph": "1 nodes: list[SavedObject]; 2 concrete_functions: map[string, SavedConcreteFunction]",
    "SavedObject": """
        1 children: list[ObjectReference]; 3 slot_variables: list[SlotReference];
        4 user_object: SavedUserObject in kind; 5 asset: SavedAsset in kind; 6 function: SavedFunction in kind;
        7 variable: SavedVariable in kind; 8 bare_concrete_function: SavedBareConcreteFunction in kind;
        9 constant: SavedConstant in kind; 10 resource: SavedResource in kind;
        11 saveable_objects: map[string, SaveableObject]; 12 captured_tensor: CapturedTensor in kind
    """,
    "SaveableObject": "2 save_function: int32; 3 restore_function: int32",
    "CapturedTensor": "1 name: string; 2 concrete_function: string",
    "ObjectReference": "1 node_id: int32; 2 local_name: string",
    "SlotReference": "1 original_variable_node_id: int32; 2 slot_name: string; 3 slot_variable_node_id: int32",
    "SavedUserObject": "1 identifier: string; 2 version: VersionDef",
    "SavedAsset": "1 asset_file_def_index: int32",
    "SavedFunction": "1 concrete_functions: list[string]; 2 function_spec: FunctionSpec",
    "SavedVariable": "1 dtype: int32; 2 shape: TensorShapeProto; 3 trainable: bool; 6 name: string",
    "SavedBareConcreteFunction": """
        1 concrete_function_name: string; 2 argument_keywords: list[string]; 3 allowed_positional_arguments: int64;
        4 function_spec: FunctionSpec
    """,
    "SavedConstant": "1 operation: string",
    "SavedResource": "1 device: string",
    "SavedConcreteFunction": """
        2 bound_inputs: list[int32]; 3 canonicalized_input_signature: StructuredValue;
        4 output_signature: StructuredValue
    """,
    "FunctionSpec": "1 fullargspec: StructuredValue; 2 is_method: bool; 5 input_signature: StructuredValue",
}

_STRUCTURES = {
    "StructuredValue": """
        1 none_value: NoneValue in kind; 11 float64_value: double in kind; 12 int64_value: sint64 in kind;
        13 string_value: string in kind; 14 bool_value: bool in kind; 31 tensor_shape_value: TensorShapeProto in kind;
        32 tensor_dtype_value: int32 in kind; 33 tensor_spec_value: TensorSpecProto in kind;
        34 type_spec_value: TypeSpecProto in kind; 35 bounded_tensor_spec_value: TensorSpecProto in kind;
        51 list_value: ListValue in kind; 52 tuple_value: ListValue in kind; 53 dict_value: DictValue in kind;
        54 named_tuple_value: NamedTupleValue in kind; 55 tensor_value: TensorProto in kind;
        56 numpy_value: TensorProto in kind
    """,
    "NoneValue": "",
    "ListValue": "1 values: list[StructuredValue]",
    "DictValue": "1 fields: map[string, StructuredValue]",
    "PairValue": "1 key: string; 2 value: StructuredValue",
    "NamedTupleValue": "1 name: string; 2 values: list[PairValue]",
    "TensorSpecProto": "1 name: string; 2 shape: TensorShapeProto; 3 dtype: int32",
    "TypeSpecProto": """
        1 type_spec_class: int32; 2 type_state: StructuredValue; 3 type_spec_class_name: string;
        4 num_flat_components: int32
    """,
}

MESSAGES: dict[str, Any] = provided("format", "protobuf_schema")(
    "tensorflow", TensorProto.SCHEMA | _GRAPH | _META_GRAPH | _OBJECTS | _STRUCTURES
)
