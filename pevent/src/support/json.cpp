#include "support/json.hpp"

#include <rapidjson/writer.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <new>

#include "support/escape.hpp"

namespace pevent::support {

struct Json::State {
  // RapidJSON's output stream.
  struct Sink {
    using Ch = char;
    std::string& out;
    void Put(char character) { out.push_back(character); }
    void Flush() {}
    friend void PutUnsafe(Sink& sink, char character) { sink.Put(character); }
  };

  // RapidJSON's own does not notice a failure.
  struct Allocator : rapidjson::CrtAllocator {
    void* Realloc(void* block, std::size_t old_size, std::size_t size) {
      void* moved = CrtAllocator::Realloc(block, old_size, size);
      if (moved == nullptr && size != 0) throw std::bad_alloc();
      return moved;
    }
  };

  explicit State(std::string& out) : sink{out}, writer(sink) {}

  // RapidJSON writes a character at a time. So it gets only the comma or colon before a value that
  // needs no escapes, and the value is appended in one piece.
  std::string& begin_value(rapidjson::Type type) {
    writer.RawValue("", 0, type);
    return sink.out;
  }

  void number(auto value) {
    char digits[24];
    const char* end = std::to_chars(digits, digits + sizeof digits, value).ptr;
    begin_value(rapidjson::kNumberType).append(digits, static_cast<std::size_t>(end - digits));
  }

  void plain_string(std::string_view plain) {
    std::string& out = begin_value(rapidjson::kStringType);
    out += '"';
    out += plain;
    out += '"';
  }

  Sink sink;
  rapidjson::Writer<Sink, rapidjson::UTF8<>, rapidjson::ASCII<>, Allocator> writer;
  std::string text;
};

Json::Json(std::string& out) : state_(std::make_unique<State>(out)) {}
Json::~Json() = default;

Json& Json::begin_object() { return state_->writer.StartObject(), *this; }
Json& Json::end_object() { return state_->writer.EndObject(), *this; }
Json& Json::begin_array() { return state_->writer.StartArray(), *this; }
Json& Json::end_array() { return state_->writer.EndArray(), *this; }
Json& Json::key(std::string_view name) { return value(name); }
Json& Json::null() { return state_->writer.Null(), *this; }
Json& Json::value(bool flag) { return state_->writer.Bool(flag), *this; }
Json& Json::signed_value(std::int64_t number) { return state_->number(number), *this; }
Json& Json::unsigned_value(std::uint64_t number) { return state_->number(number), *this; }

Json& Json::value(double number) {
  if (!std::isfinite(number)) return null();
  state_->writer.Double(number);
  return *this;
}

Json& Json::value(std::string_view text) {
  const auto is_plain = [](char letter) {
    return letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\';
  };
  if (std::all_of(text.begin(), text.end(), is_plain)) return state_->plain_string(text), *this;
  std::string& valid = state_->text;
  valid.clear();
  append_utf8(valid, text);
  state_->writer.String(valid.data(), static_cast<rapidjson::SizeType>(valid.size()));
  return *this;
}

Json& Json::hex(std::uint64_t number) {
  char text[18] = "0x";
  state_->plain_string({text, std::to_chars(text + 2, text + sizeof text, number, 16).ptr});
  return *this;
}

Json& Json::hex(Bytes bytes) {
  std::string& out = state_->begin_value(rapidjson::kStringType);
  out += '"';
  append_hex(out, bytes);
  out += '"';
  return *this;
}

Json& Json::end_line() {
  state_->sink.Put('\n');
  state_->writer.Reset(state_->sink);
  return *this;
}

}  // namespace pevent::support
