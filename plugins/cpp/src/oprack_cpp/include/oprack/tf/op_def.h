// `REGISTER_OP`, and the translation of a definition into an oprack signature.
#pragma once

#include <functional>
#include <list>

#include "oprack/tf/types.h"

namespace tensorflow::shape_inference {
class InferenceContext;
}

namespace oprack::tf {

inline string trimmed(StringPiece text) {
  size_t first = text.find_first_not_of(" \t\n");
  return first == text.npos ? "" : string(text.substr(first, text.find_last_not_of(" \t\n") + 1 - first));
}

// Splits at `separator` where it stands outside quotes and brackets. Empty parts are dropped.
inline std::vector<string> split(StringPiece text, char separator) {
  std::vector<string> parts;
  char quote = 0;
  for (size_t i = 0, start = 0, depth = 0; i <= text.size(); i++) {
    char c = i < text.size() ? text[i] : separator;
    if (i == text.size() || (!quote && !depth && c == separator && (c != '=' || !i || text[i - 1] != '>'))) {
      if (string part = trimmed(text.substr(start, i - start)); !part.empty()) parts.push_back(part);
      start = i + 1;
    } else if (quote) {
      if (c == quote) quote = 0;
      else if (c == '\\' && i + 1 < text.size()) i++;
    } else if (c == '\'' || c == '"') {
      quote = c;
    } else {
      depth += (c == '{' || c == '[' || c == '(') - (c == '}' || c == ']' || c == ')');
    }
  }
  return parts;
}

// If the text is `open ... close`, leaves only what is between them.
inline bool unwrap(string* text, StringPiece open, char close) {
  if (text->size() <= open.size() || text->compare(0, open.size(), open) || text->back() != close) return false;
  *text = trimmed(text->substr(open.size(), text->size() - open.size() - 1));
  return true;
}

// A name that Python reserves gets an underscore.
inline string python_name(const string& name) {
  constexpr StringPiece reserved =
      " False None True and as assert async await break class continue def del elif else except finally for from"
      " global if import in is lambda name nonlocal not or pass raise return try while with yield ";
  return reserved.find(" " + name + " ") == reserved.npos ? name : name + "_";
}

inline std::pair<string, string> name_and_rest(const string& spec) {
  size_t colon = spec.find(':');
  string rest = colon == spec.npos ? "" : trimmed(spec.substr(colon + 1));
  if (rest.empty()) must(errors::InvalidArgument("`", spec, "` should read like `name: type`"));
  return {trimmed(spec.substr(0, colon)), rest};
}

// "x: float", "x: T", "values: N * T" or "ref: Ref(T)".
struct ArgDef {
  explicit ArgDef(const string& spec) {
    std::tie(name, type) = name_and_rest(spec);
    is_ref = unwrap(&type, "Ref(", ')');
    if (auto parts = split(type, '*'); parts.size() == 2) count_attr = parts[0], type = parts[1];
  }
  string name, type, count_attr;
  bool is_ref;
};

// "name: kind >= minimum = default", where a kind may be `list(kind)`, or a set of types or of strings.
struct AttrDef {
  explicit AttrDef(const string& spec) {
    std::tie(name, kind) = name_and_rest(spec);
    if (auto parts = split(kind, '='); parts.size() == 2) kind = parts[0], default_value = parts[1];
    if (auto parts = split(kind, '>'); parts.size() == 2) kind = parts[0], minimum = std::stoll(parts[1].substr(1));
    if (string items = kind.rfind("list", 0) ? "" : trimmed(kind.substr(4)); unwrap(&items, "(", ')')) {
      kind = items, is_list = true;
    }
    if (string set = kind; unwrap(&set, "{", '}') || (kind != "type" && kind.find("type") != kind.npos)) {
      for (string item : split(set, ',')) {
        if (unwrap(&item, "'", '\'') || unwrap(&item, "\"", '"')) choices.push_back("'" + item + "'");
        else allow(item);
      }
      kind = choices.empty() ? "type" : "string";
    }
  }

  // Its entry in a signature.
  string declaration() const {
    // A Python string would read an escape such as \377 as a character.
    bool is_bytes = kind == "string" && choices.empty() && default_value.find('\\') != string::npos;
    string item = is_bytes ? "bytes" : choices.empty() ? kind : absl::StrJoin(choices, " | ");
    string text = python_name(name) + ": " + (is_list ? "list[" + item + "]" : item);
    if (minimum && !is_list) absl::StrAppend(&text, " >= ", *minimum);
    if (!has_default()) return text;
    std::vector<string> values{default_value};
    if (is_list && unwrap(&values[0], "[", ']')) values = split(values[0], ',');
    for (string& value : values) value = (is_bytes ? "b" : "") + literal(value);
    return text + " = " + (is_list ? "[" + absl::StrJoin(values, ", ") + "]" : values[0]);
  }

  // A signature has no way to write a tensor, so such an attr must be passed.
  bool has_default() const { return !default_value.empty() && (kind != "tensor" || default_value == "[]"); }

  // The Python spelling of one value.
  string literal(string value) const {
    if (kind == "bool") return value == "true" || value == "True" || value == "1" ? "True"
                             : value == "false" || value == "False" || value == "0" ? "False" : value;
    if (kind == "type") return info_of(known_type(value)).oprack_name;
    if (kind == "float" && value.back() == 'f' && value.find("inf") == value.npos) value.pop_back();
    if (kind != "shape") return value;
    if (value.find("true") != value.npos) return "None";  // { unknown_rank: true }
    std::vector<int64> sizes;                             // { dim { size: 2 } dim { size: -1 } }
    for (size_t at = 0; (at = value.find("size", at)) != value.npos; at++) {
      sizes.push_back(std::stoll(value.substr(value.find(':', at) + 1)));
    }
    return "[" + absl::StrJoin(sizes, ", ") + "]";
  }

  string name, kind, default_value;
  bool is_list = false;
  std::optional<int64> minimum;
  std::vector<string> choices, types;

 private:
  DataType known_type(const string& text) const {
    if (type_named(text) == DT_INVALID) must(errors::InvalidArgument("the attr ", name, " names no type: ", text));
    return type_named(text);
  }

  void allow(const string& item) {
    bool is_number = item == "numbertype" || item == "numerictype";
    bool is_real = is_number || item == "realnumbertype" || item == "realnumerictype";
    if (!is_real && item != "quantizedtype") return types.push_back(info_of(known_type(item)).oprack_name);
    for (const TypeInfo& type : all_types) {
      bool is_exotic = DataTypeIsComplex(type.dtype) || DataTypeIsQuantized(type.dtype);
      bool is_plain = DataTypeIsInteger(type.dtype) || DataTypeIsFloating(type.dtype);
      if (is_real ? is_plain || (is_number && is_exotic) : DataTypeIsQuantized(type.dtype)) {
        types.push_back(type.oprack_name);
      }
    }
  }
};

// What `REGISTER_OP` builds. Its texts are read only when the library loads, where a mistake can be reported.
class OpDef {
 public:
  using ShapeFn = std::function<Status(shape_inference::InferenceContext*)>;

  explicit OpDef(string op) : name(std::move(op)) {}
  OpDef& Input(string spec) { return input_specs_.push_back(std::move(spec)), *this; }
  OpDef& Output(string spec) { return output_specs_.push_back(std::move(spec)), *this; }
  OpDef& Attr(string spec) { return attr_specs_.push_back(std::move(spec)), *this; }
  OpDef& Doc(StringPiece text) { return doc = trimmed(text), *this; }
  OpDef& SetShapeFn(ShapeFn function) { return shape_fn = std::move(function), *this; }
  OpDef& SetIsStateful() { return is_stateful = true, *this; }
  OpDef& SetDoNotOptimize() { return SetIsStateful(); }
  OpDef& SetIsCommutative() { return *this; }
  OpDef& SetIsAggregate() { return *this; }
  OpDef& SetAllowsUninitializedInput() { return *this; }
  OpDef& SetIsDistributedCommunication() { return *this; }
  OpDef& Deprecated(int, StringPiece) { return *this; }

  // Fills the fields below.
  void translate() {
    for (const string& spec : attr_specs_) attrs.emplace_back(spec);
    for (const string& spec : input_specs_) inputs.emplace_back(spec);
    for (const string& spec : output_specs_) outputs.emplace_back(spec);
    std::vector<string> required, optional;
    for (const AttrDef& attr : attrs) {
      string key = python_name(attr.name) + "=";
      if (attr.kind == "type") {
        std::vector<string> allowed = attr.types;
        for (const TypeInfo& type : all_types) {
          if (attr.types.empty()) allowed.push_back(type.oprack_name);
        }
        types += key + absl::StrJoin(allowed, "|") + ",";
      }
      if (!is_inferred(attr)) {
        (attr.has_default() ? optional : required).push_back(attr.declaration());
      } else if (attr.kind == "type" && attr.has_default() && !attr.is_list) {
        default_types += key + attr.literal(attr.default_value) + ",";
      }
    }
    required.insert(required.end(), optional.begin(), optional.end());  // The order of positional arguments.
    signature = absl::StrCat(name, "(", listed(inputs), "; ", absl::StrJoin(required, ", "), ") -> ", listed(outputs));
  }

  const AttrDef* find_attr(const string& attr_name) const {
    auto found = std::find_if(attrs.begin(), attrs.end(), [&](const AttrDef& attr) { return attr.name == attr_name; });
    return found == attrs.end() ? nullptr : &*found;
  }

  string name, doc;
  ShapeFn shape_fn;
  bool is_stateful = false;

  std::vector<ArgDef> inputs, outputs;
  std::vector<AttrDef> attrs;
  string signature, types, default_types;

 private:
  bool is_inferred(const AttrDef& attr) const {
    return std::any_of(inputs.begin(), inputs.end(),
                       [&](const ArgDef& input) { return input.type == attr.name || input.count_attr == attr.name; });
  }

  string listed(const std::vector<ArgDef>& arguments) {
    std::vector<string> items;
    for (const ArgDef& argument : arguments) {
      const AttrDef* attr = find_attr(argument.type);
      DataType fixed = attr ? DT_INVALID : type_named(argument.type);
      if (attr ? attr->kind != "type" : fixed == DT_INVALID) {
        must(errors::InvalidArgument("the type of ", argument.name, ", ", argument.type, ", is no type or type attr"));
      }
      is_stateful |= fixed == DT_RESOURCE;
      string stars = !argument.count_attr.empty() ? python_name(argument.count_attr) + " * "
                     : attr && attr->is_list      ? "*"
                                                  : "";
      string type = attr ? python_name(attr->name) : info_of(fixed).oprack_name;
      items.push_back(python_name(argument.name) + ": " + stars + type);
    }
    return absl::StrJoin(items, ", ");
  }

  std::vector<string> input_specs_, output_specs_, attr_specs_;
};

// Never freed, since plans may outlive the library's static objects.
OPRACK_TF_LOCAL inline std::list<OpDef>& all_ops() {
  static auto* ops = new std::list<OpDef>;
  return *ops;
}

}  // namespace oprack::tf

#define REGISTER_OP(name)                                                                     \
  [[maybe_unused]] static ::oprack::tf::OpDef& OPRACK_TF_JOIN(oprack_tf_op_, __COUNTER__) = \
      ::oprack::tf::all_ops().emplace_back(name)
#define REGISTER_OP_NO_GRADIENT(name) static_assert(true, "")
