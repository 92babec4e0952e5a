#include <unordered_map>

#include "oprack.hpp"

using oprack::Call;
using oprack::Kernel;

// Numbers words in the order in which it first sees them. Calls on one vocabulary take turns, so it needs no lock.
struct Vocabulary {
  static constexpr const char* name = "vocabulary.Vocabulary";

  std::vector<std::string> words;
  std::unordered_map<std::string, int64_t> ids;

  int64_t add(std::string_view word) {
    auto [entry, is_new] = ids.emplace(word, words.size());
    if (is_new) words.emplace_back(word);
    return entry->second;
  }

  // A version byte, and then each word after its length in four bytes, the lowest first.
  std::string save() const {
    std::string bytes(1, 1);
    for (const std::string& word : words) {
      for (int shift = 0; shift < 32; shift += 8) bytes += static_cast<char>(word.size() >> shift);
      bytes += word;
    }
    return bytes;
  }

  // The bytes come from a file, so nothing in them is trusted.
  static std::unique_ptr<Vocabulary> restore(std::string_view bytes) {
    auto take = [&](size_t size) {
      if (size > bytes.size()) throw oprack::Error(OPRACK_DATA_LOSS, "its state is cut short");
      std::string_view part = bytes.substr(0, size);
      return bytes.remove_prefix(size), part;
    };
    if (take(1)[0] != 1) throw oprack::Error(OPRACK_DATA_LOSS, "its state has an unknown version");
    auto vocabulary = std::make_unique<Vocabulary>();
    while (!bytes.empty()) {
      size_t size = 0;
      for (int shift = 0; shift < 32; shift += 8) size |= size_t{static_cast<uint8_t>(take(1)[0])} << shift;
      vocabulary->add(take(size));
    }
    return vocabulary;
  }
};

static void scalar(Call& call) { call.set_output_shape(0, {}); }
static void like_second_input(Call& call) { call.set_output_shape(0, call.input_shape(1)); }

static void create(Call& call) { call.set_resource(0, std::make_unique<Vocabulary>()); }

static void encode(Call& call) {
  Vocabulary& vocabulary = call.resource<Vocabulary>(0);
  auto ids = call.output<int64_t>(0);
  for (auto word : call.input<oprack_string>(1)) oprack::require(word.size <= UINT32_MAX, "a word is too long");
  for (int64_t i = 0; i < ids.size; i++) ids[i] = vocabulary.add(call.input_string(1, i));
}

static void decode(Call& call) {
  const std::vector<std::string>& words = call.resource<Vocabulary>(0).words;
  auto ids = call.input<int64_t>(1);
  for (int64_t i = 0; i < ids.size; i++) {
    if (static_cast<uint64_t>(ids[i]) >= words.size()) {
      throw oprack::Error(OPRACK_INVALID_ARGUMENT, "no word has the id " + std::to_string(ids[i]));
    }
    call.set_string(0, i, words[ids[i]]);
  }
}

OPRACK_LIBRARY(Kernel("Vocabulary>Create")
                   .defines("Vocabulary>Create() -> vocabulary: resource", "Makes an empty vocabulary.")
                   .makes<Vocabulary>()
                   .shape<scalar>()
                   .run<create>(),
               Kernel("Vocabulary>Encode")
                   .defines("Vocabulary>Encode(vocabulary: resource, words: string) -> ids: int64",
                            "Gives each word's id. A new word gets the next one.")
                   .shape<like_second_input>()
                   .run<encode>(),
               Kernel("Vocabulary>Decode")
                   .defines("Vocabulary>Decode(vocabulary: resource, ids: int64) -> words: string",
                            "Gives the word that has each id.")
                   .shape<like_second_input>()
                   .run<decode>())
